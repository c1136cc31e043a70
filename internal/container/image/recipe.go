// Package image says what nestbox's images are made of: their recipes, and the nestbox binary that runs in them as
// the guest. It talks to no engine; an engine builds a Recipe.
package image

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/nestbox/nestbox/images"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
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

	// key holds all that the image depends on.
	key string
	// files, if set, returns the build context without its Dockerfile. It is called only if the image is missing.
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

// Context returns the build context as a tar stream, which the caller must close.
func (r Recipe) Context() (io.ReadCloser, error) {
	var files []hostroot.File
	if r.files != nil {
		var err error
		if files, err = r.files(); err != nil {
			return nil, err
		}
	}
	files = append(files, hostroot.File{Name: "Dockerfile", Mode: 0o644, Data: r.Dockerfile})
	archive, w := io.Pipe()
	go func() { _ = w.CloseWithError(writeTar(w, files)) }()
	return archive, nil
}

func writeTar(out io.Writer, files []hostroot.File) error {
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
	return w.Close()
}
