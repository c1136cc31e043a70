package safefs

import "strings"

// Parent returns the directory of a slash-separated path from some root, and "" for an entry of that root.
func Parent(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }
