package volume

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
)

// ErrTooLarge is why Add has sent nothing, if the files are over MaxBytes.
var ErrTooLarge = errors.New("is over --snapshot-size")

// Archive is a volume of files that never change once they have a name, such as git's objects. They are large, so each
// is sent once, and does not pass through the snapshot store.
type Archive struct {
	// Mount shows the volume, at any Target.
	Mount container.Mount
	maker *Maker
	// sent is nil until the volume is made.
	sent map[string]bool
}

// Archive returns an Archive. name must be unique in the run. The first Add creates the volume.
func (m *Maker) Archive(name string) *Archive { return &Archive{Mount: volume(name), maker: m} }

// Names returns the files that the volume has, or that count as there.
func (a *Archive) Names() []string { return slices.Collect(maps.Keys(a.sent)) }

// Omit makes files count as there, once the volume is made.
func (a *Archive) Omit(names []string) {
	for _, name := range names {
		if a.sent != nil {
			a.sent[name] = true
		}
	}
}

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
		if err == nil && entry.Type().IsRegular() && !a.sent[name] && wanted(name) {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				names, size = append(names, name), size+info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	switch {
	case err != nil || len(names) == 0 && a.sent != nil:
		return err
	case size > a.maker.MaxBytes:
		return fmt.Errorf("%s (%s) %w; raise that, or use a shallow clone",
			dir, units.BytesSize(float64(size)), ErrTooLarge)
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

func sendFiles(w io.Writer, root *os.Root, names []string) error {
	stream, made := guestcopy.NewWriter(w), map[string]bool{}
	for _, name := range names {
		for end, c := range name {
			dir := name[:end]
			if c != '/' || made[dir] {
				continue
			}
			made[dir] = true
			if err := stream.Add(guestcopy.Change{Kind: guestcopy.Dir, Path: dir, Mode: 0o755}, nil); err != nil {
				return err
			}
		}
		if err := sendFile(stream, root, name); err != nil {
			return err
		}
	}
	return stream.Close()
}

func sendFile(stream *guestcopy.Writer, root *os.Root, name string) error {
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return stream.Add(guestcopy.Change{Kind: guestcopy.File, Path: name, Mode: 0o444, Size: info.Size()}, file)
}
