package mask

import (
	"slices"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// IsSecret reports whether a file anywhere on the host must stay out of containers: it is masked or hidden, or it is
// one that containers do not see and has the name of a secret. The path is absolute and holds no links.
func (t *Tracker) IsSecret(path string) bool {
	holds := func(dir string) bool { return locate.Within(path, dir) }
	if slices.ContainsFunc(t.options.Hidden, holds) || slices.Contains(t.options.Always, path) {
		return true
	}
	rel, inWorkspace := t.rel(path)
	switch {
	case !inWorkspace:
		return new(Options).reasonFor(path[1:]) == secretName
	case t.inGit(path):
		return t.options.reasonFor(rel) == secretName
	}
	masks, err := t.Masks()
	return err != nil || slices.ContainsFunc(masks, func(m Mask) bool { return holds(m.Path) })
}
