package verify

import (
	"path"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/ignore"
)

// withBytecode adds the patterns for what Python compiles the matches to. Python runs that in place of its source if
// the two agree in size and in the second of the last change, as they can after an edit that was put back.
func withBytecode(patterns []string) []string {
	all := patterns
	for _, pattern := range patterns {
		dir, name := path.Split(pattern)
		if stem, isSource := strings.CutSuffix(name, ".py"); isSource || strings.HasSuffix(name, "*") && name != "**" {
			all = append(all, dir+ignore.BytecodeDir+"/"+stem+".*.pyc")
		}
	}
	return all
}
