package ignore

import (
	"path"
	"strings"
)

// BytecodeDir is where Python keeps what it has compiled, beside the source.
const BytecodeDir = "__pycache__"

// IsBytecode reports whether a path is in Python's cache, which changes whenever the tests run.
func IsBytecode(file string) bool { return strings.Contains("/"+file+"/", "/"+BytecodeDir+"/") }

// Disposable is Ignored that also reports what tools generate and no pattern of the project names. mayBeDir is false
// only for a path that is known to be no directory.
func (r *Rules) Disposable(file string, mayBeDir bool) bool {
	// A new directory may be only in a private copy, so nothing but its name tells that it is a tool's cache.
	isCache, _ := path.Match(".*_cache", path.Base(file))
	// Projects ignore Python's bytecode by its directory, and delete it by its extension.
	return path.Ext(file) == ".pyc" || r.Ignored(file, mayBeDir) ||
		mayBeDir && (r.IgnoresItself(file) || isCache && r.IsNew(file))
}
