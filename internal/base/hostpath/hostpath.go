// Package hostpath keeps the host from finding a program that a container has written.
package hostpath

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Outside returns $PATH without the entries in which a container could put a program: those in or through the
// writable directories, such as that of a project's active virtual environment.
func Outside(writable ...string) string {
	var avoided []os.FileInfo
	for _, dir := range writable {
		if info, err := os.Stat(dir); err == nil {
			avoided = append(avoided, info)
		}
	}
	unsafe := func(entry string) bool {
		resolved, err := filepath.EvalSymlinks(entry)
		return err != nil || !filepath.IsAbs(entry) || leadsThrough(entry, avoided) || leadsThrough(resolved, avoided)
	}
	return strings.Join(slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), unsafe), ":")
}

func leadsThrough(path string, dirs []os.FileInfo) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		if err != nil || slices.ContainsFunc(dirs, func(dir os.FileInfo) bool { return os.SameFile(dir, info) }) {
			return true
		}
	}
	return false
}
