// Package image says what nestbox's images are made of: their recipes, and the nestbox binary that runs in them as
// the guest. It talks to no engine; an engine builds a Recipe.
package image

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/nestbox/nestbox/images"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// The names that --image takes besides an image's reference.
const (
	Host    = "host"
	Toolbox = "toolbox"
)

// DefaultToolboxBase is what the toolbox is built from unless the user names another image.
const DefaultToolboxBase = "debian:stable-slim"

// Recipe is an image that nestbox builds.
type Recipe struct {
	Name       string
	Dockerfile []byte
	Args       map[string]string
	// Offline is set for a build that gets no network. Any other takes long enough to show its steps.
	Offline bool
	// Guest, unless zero, is put in the image.
	Guest Binary

	// key holds all that the image depends on.
	key string
	// files, if set, returns the build context without its Dockerfile and the guest.
	files func() ([]hostroot.File, error)
}

// ToolboxRecipe returns the recipe that installs the toolbox's packages on the image with the id base.
func ToolboxRecipe(base string) Recipe {
	return Recipe{
		Name: Toolbox, Dockerfile: images.Toolbox, Args: map[string]string{"BASE": base},
		key: base + string(images.Toolbox),
	}
}

// Base returns the id of the image that the recipe builds on, or "" if it starts from nothing.
func (r Recipe) Base() string {
	if base := r.Args["BASE"]; base != "scratch" {
		return base
	}
	return ""
}

// Tag changes whenever the image would, so an engine that has this tag need not build.
func (r Recipe) Tag() string {
	return fmt.Sprintf("nestbox/%s:%.12x", r.Name, sha256.Sum256([]byte(r.key)))
}

// WithGuestOf returns the recipe of the same image, which takes the guest from another and not from its context.
func (r Recipe) WithGuestOf(image string) Recipe {
	r.Guest = Binary{}
	r.Dockerfile = fmt.Appendf(slices.Clip(r.Dockerfile), "COPY --from=%s %s %[2]s\n", image, protocol.GuestPath)
	return r
}

// Files returns the build context without the guest. Call it only if the image is missing.
func (r Recipe) Files() (files []hostroot.File, err error) {
	if r.files != nil {
		files, err = r.files()
	}
	return append(files, hostroot.File{Name: "Dockerfile", Mode: 0o644, Data: r.Dockerfile}), err
}

// WriteContext writes a recipe's files and, unless that is zero, its guest as a tar stream.
func WriteContext(out io.Writer, files []hostroot.File, guest Binary) error {
	w := tar.NewWriter(out)
	for _, file := range files {
		header := &tar.Header{
			Typeflag: tar.TypeReg, Name: file.Name, Mode: int64(file.Mode.Perm()), Size: int64(len(file.Data)),
			Linkname: file.Link, ModTime: time.Now(),
		}
		if file.Mode&fs.ModeSticky != 0 {
			header.Mode |= 0o1000
		}
		switch file.Mode.Type() {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := w.Write(file.Data); err != nil {
			return err
		}
	}
	if guest.Path != "" {
		if err := writeGuest(w, guest); err != nil {
			return err
		}
	}
	return w.Close()
}

func writeGuest(w *tar.Writer, guest Binary) error {
	file, err := os.Open(guest.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: "root" + protocol.GuestPath, Mode: 0o755, Size: info.Size(), ModTime: time.Now()}
	if err := w.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return err
}
