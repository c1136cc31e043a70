package volume

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/container"
)

// Archive is a volume of files whose names stand for their content, such as git's objects. They are large, so each
// is sent once and not by way of the store.
type Archive struct {
	// Mount shows the volume, at any Target.
	Mount container.Mount
	maker *Maker
	// sent is nil until the volume is made.
	sent map[string]bool
}

// Archive returns an Archive whose volume has a name that is new to the run. Add comes first.
func (m *Maker) Archive(name string) *Archive { return &Archive{Mount: volume(name), maker: m} }

// Add sends the regular files below dir that are wanted and new, unless they are over MaxBytes.
func (a *Archive) Add(ctx context.Context, dir string, wanted func(name string) bool) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var names []string
	var size int64
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || a.sent[name] || !wanted(name) {
			return ignoreGone(err)
		}
		info, err := entry.Info()
		if err == nil {
			names, size = append(names, name), size+info.Size()
		}
		return ignoreGone(err)
	})
	switch {
	case err != nil || len(names) == 0 && a.sent != nil:
		return err
	case size > a.maker.MaxBytes:
		return fmt.Errorf("%s (%s) is over --snapshot-size; raise that, or use a shallow clone", dir, units.BytesSize(float64(size)))
	}
	if err := a.maker.stream(ctx, a.Mount, func(w io.Writer) error { return sendFiles(w, root, names) }); err != nil {
		return err
	}
	if a.sent == nil {
		a.sent = map[string]bool{}
	}
	for _, name := range names {
		a.sent[name] = true
	}
	return nil
}

// sendFiles takes names that are one directory deep.
func sendFiles(w io.Writer, root *os.Root, names []string) error {
	out := bufio.NewWriterSize(w, 64<<10)
	archive, folder := tar.NewWriter(out), "."
	for _, name := range names {
		if path.Dir(name) != folder {
			folder = path.Dir(name)
			if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o755}); err != nil {
				return err
			}
		}
		if err := sendWhole(archive, root, name); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), out.Flush())
}

func sendWhole(archive *tar.Writer, root *os.Root, name string) error {
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o444, Size: info.Size()})
	}
	if err == nil {
		_, err = io.CopyN(archive, file, info.Size())
	}
	return err
}
