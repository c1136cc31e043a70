package verify

import (
	"path"
	"strings"
)

const bytecodeDir = "__pycache__"

// withBytecode adds the patterns for what Python compiles the matches to. Python runs that in place of its source if
// the two agree in size and in the second of the last change, as they can after an edit that was put back.
func withBytecode(patterns []string) []string {
	all := patterns
	for _, pattern := range patterns {
		dir, name := path.Split(pattern)
		if stem, isSource := strings.CutSuffix(name, ".py"); isSource || strings.HasSuffix(name, "*") && name != "**" {
			all = append(all, dir+bytecodeDir+"/"+stem+".*.pyc")
		}
	}
	return all
}

// IsBytecode reports whether a path is in Python's cache, which changes whenever an agent runs the tests.
func IsBytecode(file string) bool { return strings.Contains("/"+file+"/", "/"+bytecodeDir+"/") }
