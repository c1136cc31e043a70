package workspace

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
)

var (
	errOutside = errors.New("it leads out of the workspace; put a copy in its place")
	errMasked  = errors.New("it is masked, or leads to a file that is")
)

// Visible is the beginning of a file that commands can read.
type Visible struct {
	// Path is from the workspace's root, and holds no links.
	Path string
	Data []byte
	// More is set if the file goes on.
	More bool
}

// ReadVisible returns up to limit bytes of a regular file of the workspace, for a prompt. It follows links that end
// inside the workspace, and refuses whatever commands cannot read. Commands may be running meanwhile.
func (h *Host) ReadVisible(name string, limit int) (Visible, error) {
	file, path, err := h.openVisible(name)
	if err != nil {
		return Visible{}, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return Visible{}, errors.New("it is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	return Visible{Path: path, Data: data[:min(len(data), limit)], More: len(data) > limit}, err
}

// ListVisible is ReadVisible for a directory. It returns up to limit entries, sorted by name.
func (h *Host) ListVisible(name string, limit int) ([]fs.DirEntry, error) {
	dir, _, err := h.openVisible(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

// openVisible judges what it has opened by the inodes on the way there, since a command can change where a path leads.
func (h *Host) openVisible(name string) (file *os.File, path string, err error) {
	root := h.Location.Root
	resolved, err := locate.Resolve(filepath.Join(root, name))
	holds := func(dir string) bool { return locate.Within(resolved, dir) }
	switch {
	case err != nil:
		return nil, "", err
	case !holds(root):
		return nil, "", errOutside
	case slices.ContainsFunc(slices.Concat(h.Masks.hiddenDirs, h.Location.Git), holds):
		return nil, "", errMasked
	}
	path, _ = filepath.Rel(root, resolved)
	fd, inodes, err := safefs.OpenPath(root, path)
	if err != nil {
		return nil, "", err
	}
	masks, err := h.Masks.tracker.Masks()
	if err != nil || slices.ContainsFunc(masks, func(m mask.Mask) bool { return slices.Contains(inodes, m.Inode) }) {
		return nil, "", errors.Join(errMasked, err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), resolved), path, nil
}
