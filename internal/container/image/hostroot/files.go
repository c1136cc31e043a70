package hostroot

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// File is a directory, a symbolic link or a regular file of the skeleton root.
type File struct {
	// Name is relative to /, with slashes.
	Name string
	// Mode is the type and the permissions.
	Mode fs.FileMode
	// Link is a link's target. It may resolve only once the Binds are mounted.
	Link string
	// Data is a regular file's content.
	Data []byte
}

// nsswitch replaces the host's, which may name services that need a daemon.
const nsswitch = `passwd: files
group: files
shadow: files
hosts: files
networks: files
protocols: files
services: files
rpc: files
`

// Files returns the skeleton root, sorted by name, so parents come first. It
// has the mount points and links for the system's directories, and the allowed and
// the pristine parts of /etc as far as every user of the host can read them.
//
// The caller adds /tmp, and passwd, group, hosts and gitconfig in /etc.
func Files() ([]File, error) {
	return filesUnder("/")
}

func filesUnder(root string) ([]File, error) {
	s := skeleton{root: root, files: map[string]File{}}
	if err := s.build(); err != nil {
		return nil, fmt.Errorf("cannot make the host image: %w; choose another with --image", err)
	}
	return slices.SortedFunc(maps.Values(s.files), func(a, b File) int { return strings.Compare(a.Name, b.Name) }), nil
}

type skeleton struct {
	root  string
	files map[string]File
}

func (s skeleton) build() error {
	s.addDir("usr")
	s.add(File{Name: "var/tmp", Mode: fs.ModeSymlink | 0o777, Link: "/tmp"})
	s.add(File{Name: "etc/nsswitch.conf", Mode: 0o644, Data: []byte(nsswitch)})
	for _, name := range systemDirs {
		if target, ok := linkIntoUsr(s.root, name); ok {
			s.add(File{Name: name, Mode: fs.ModeSymlink | 0o777, Link: target})
		} else if isDir(s.hostPath(name)) {
			s.addDir(name)
		}
	}
	for _, name := range expand(s.root, allowed) {
		if !s.openToAll(path.Dir(name)) {
			continue
		}
		if err := s.copy(name); err != nil {
			return err
		}
	}
	s.addPristine()
	return nil
}

// linkIntoUsr returns the target of the system directory name, if it is a link
// that will still resolve in a container. Any other has to be mounted.
func linkIntoUsr(root, name string) (target string, ok bool) {
	target, err := os.Readlink(filepath.Join(root, name))
	if err != nil || name == "usr" {
		return "", false
	}
	first, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(target), "/"), "/")
	return target, slices.Contains(systemDirs, first)
}

func (s skeleton) hostPath(name string) string { return filepath.Join(s.root, name) }

func (s skeleton) add(f File) {
	if parent := path.Dir(f.Name); parent != "." {
		s.addDir(parent)
	}
	s.files[f.Name] = f
}

func (s skeleton) addDir(name string) {
	if _, ok := s.files[name]; !ok {
		s.add(File{Name: name, Mode: fs.ModeDir | 0o755})
	}
}

// openToAll reports whether every user can pass through dir and its parents.
func (s skeleton) openToAll(dir string) bool {
	for ; dir != "."; dir = path.Dir(dir) {
		if info, err := os.Stat(s.hostPath(dir)); err != nil || info.Mode()&0o001 == 0 {
			return false
		}
	}
	return true
}

// copy adds name and all below it. What is absent or closed to us is left out.
func (s skeleton) copy(name string) error {
	err := s.copyEntry(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}

// copyEntry keeps a link as a link, so it cannot bring in a file that is not
// allowed.
func (s skeleton) copyEntry(name string) error {
	if hasSecretName(name) {
		return nil
	}
	source := s.hostPath(name)
	info, err := os.Lstat(source)
	if err != nil {
		return err
	}
	switch mode := info.Mode(); {
	case mode&fs.ModeSymlink != 0:
		target, err := os.Readlink(source)
		if err != nil {
			return err
		}
		s.add(File{Name: name, Mode: fs.ModeSymlink | 0o777, Link: target})
	case mode.IsRegular() && mode&0o004 != 0:
		data, err := os.ReadFile(source)
		if err != nil {
			return err
		}
		if !holdsSecret(data) {
			s.add(File{Name: name, Mode: 0o644 | mode&0o111, Data: data})
		}
	case mode.IsDir() && mode&0o005 == 0o005:
		entries, err := os.ReadDir(source)
		if err != nil {
			return err
		}
		s.addDir(name)
		for _, entry := range entries {
			if err := s.copy(path.Join(name, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
