package hostroot

import (
	"io/fs"
	"os"
	"path/filepath"
)

// maxLinks is the kernel's limit on the links in one path.
const maxLinks = 40

// A realPath is a path without links.
type realPath struct {
	path string
	// tainted means that the way there led through the workspace, so a container
	// could have chosen where it ends.
	tainted bool
}

// A resolver follows links as filepath.EvalSymlinks does, but notices the
// workspace on the way, and looks at each directory only once.
type resolver struct {
	workspace     string // as it is mounted
	realWorkspace string
	seen          map[string]realPath // the zero value for what does not exist
}

func newResolver(workspace string) *resolver {
	r := &resolver{seen: map[string]realPath{}}
	if abs, err := filepath.Abs(workspace); err == nil && workspace != "" {
		r.workspace, r.realWorkspace = abs, abs
		if resolved, err := filepath.EvalSymlinks(abs); err == nil {
			r.realWorkspace = resolved
		}
	}
	return r
}

// resolve fails if path is relative or does not exist.
func (r *resolver) resolve(path string) (realPath, bool) {
	if !filepath.IsAbs(path) {
		return realPath{}, false
	}
	p := r.lookUp(filepath.Clean(path), maxLinks)
	return p, p.path != ""
}

func (r *resolver) exists(path string) bool {
	_, ok := r.resolve(path)
	return ok
}

func (r *resolver) lookUp(path string, linksLeft int) realPath {
	p, ok := r.seen[path]
	if !ok {
		p = r.step(path, linksLeft)
		r.seen[path] = p
	}
	return p
}

// step resolves the last element of path.
func (r *resolver) step(path string, linksLeft int) realPath {
	if filepath.Dir(path) == path {
		return realPath{path: path, tainted: r.realWorkspace == path}
	}
	parent := r.lookUp(filepath.Dir(path), linksLeft)
	if parent.path == "" {
		return realPath{}
	}
	path = filepath.Join(parent.path, filepath.Base(path))
	info, err := os.Lstat(path)
	if err != nil {
		return realPath{}
	}
	tainted := parent.tainted || within(r.realWorkspace, path)
	if info.Mode()&fs.ModeSymlink == 0 {
		return realPath{path: path, tainted: tainted}
	}

	target, err := os.Readlink(path)
	if err != nil || linksLeft == 0 {
		return realPath{}
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(parent.path, target)
	}
	end := r.lookUp(filepath.Clean(target), linksLeft-1)
	end.tainted = end.tainted || tainted
	return end
}
