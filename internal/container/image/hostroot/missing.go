package hostroot

import (
	"path/filepath"
	"slices"
	"strings"
)

// Absent is something that the host has and a container lacks.
type Absent struct {
	// Path is where the host has it.
	Path string
	// Mount is the directory to mount for it. It is empty if sharing the user's tools does that.
	Mount string
}

// AbsentProgram looks for a program that the user can run and a container of the host image cannot.
func AbsentProgram(workspace, name string, shareTools bool) (Absent, bool) {
	return absentProgram("/", workspace, name, shareTools)
}

func absentProgram(root, workspace, name string, shareTools bool) (Absent, bool) {
	if !isPlainName(name) {
		return Absent{}, false
	}
	now := detect(root, workspace, shareTools)
	if now.runs(name) {
		return Absent{}, false
	}
	path, ok := now.addNamed(name)
	switch {
	case !ok:
		return Absent{}, false
	case !shareTools && detect(root, workspace, true).runs(name):
		return Absent{Path: path}, true
	}
	return Absent{Path: path, Mount: filepath.Dir(path)}, true
}

// runs reports whether a container finds the program on its PATH.
func (d *detector) runs(name string) bool {
	return slices.ContainsFunc(d.programs, func(dir string) bool {
		_, ok := d.inside(filepath.Join(dir, name))
		return ok && !d.isShim(filepath.Join(dir, name))
	})
}

// AbsentInterpreter looks for a Python that one of the workspace's virtual environments was made from, and that a
// container of the host image lacks.
func AbsentInterpreter(workspace string, shareTools bool) (Absent, bool) {
	return absentInterpreter("/", workspace, shareTools)
}

func absentInterpreter(root, workspace string, shareTools bool) (Absent, bool) {
	d := detect(root, workspace, shareTools)
	for _, venv := range d.findVenvs() {
		for _, path := range d.interpretersOf(venv) {
			if _, mounted := d.inside(path); mounted {
				continue
			}
			if _, shared := detect(root, workspace, true).inside(path); shared {
				return Absent{Path: path}, true
			}
			// The workspace has chosen the path, so nothing but a Python is worth the user's thought.
			prefix := filepath.Dir(filepath.Dir(path))
			if hasStandardLibrary(prefix) && !d.holdsHome(prefix) && !strings.HasSuffix(prefix, "/.local") {
				return Absent{Path: path, Mount: prefix}, true
			}
		}
	}
	return Absent{}, false
}
