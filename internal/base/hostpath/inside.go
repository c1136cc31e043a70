package hostpath

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is Linux's limit for one path.
const maxLinks = 40

// Inside reports whether the way to a file leads through one of the given files or directories, also by way of any
// link. The file need not exist.
func Inside(path string, places ...string) bool {
	var avoided []os.FileInfo
	for _, place := range places {
		if info, err := os.Stat(place); err == nil {
			avoided = append(avoided, info)
		}
	}
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return true
		}
		// Join would drop a .. together with the link before it.
		path = dir + "/" + path
	}
	at, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return false
		}
		if slices.ContainsFunc(avoided, func(place os.FileInfo) bool { return os.SameFile(place, info) }) {
			return true
		}
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		links++
		if links > maxLinks {
			return true
		}
		rest = append(strings.Split(target, "/"), rest...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return false
}
