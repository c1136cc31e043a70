// Package hostroot says what the "host" image is made of: a skeleton root with
// a small /etc (Files), and the host directories that are mounted into it to supply
// the programs (Detect). It changes nothing, and does not talk to the engine.
package hostroot

import (
	"path/filepath"
	"strings"
)

// systemDirs hold the host's programs and libraries. With a merged /usr, all
// but the first are links into it.
var systemDirs = []string{"usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32"}

// below returns path relative to dir, if it is dir or lies inside it. Both must
// be clean. Nothing is below "".
func below(dir, path string) (rel string, ok bool) {
	switch dir {
	case "":
		return "", false
	case path:
		return "", true
	}
	separator := string(filepath.Separator)
	if rel, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, separator)+separator); ok {
		return rel, true
	}
	return "", false
}

func within(dir, path string) bool {
	_, ok := below(dir, path)
	return ok
}

func withinAny(dirs []string, path string) bool {
	for _, dir := range dirs {
		if within(dir, path) {
			return true
		}
	}
	return false
}
