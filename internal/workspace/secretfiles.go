package workspace

import (
	"slices"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// SecretsNow returns a test of whether a file of the host must stay out of containers, by the masks that hold at this
// moment. It is quick enough for every file of a tree. The paths are absolute and hold no links.
func (m *Masks) SecretsNow() (func(path string) bool, error) {
	masks, err := m.tracker.Masks()
	closed := slices.Clone(m.hiddenDirs)
	for _, one := range masks {
		closed = append(closed, one.Path)
	}
	return func(path string) bool {
		if !locate.Within(path, m.root) {
			return m.tracker.IsSecret(path)
		}
		return slices.ContainsFunc(closed, func(secret string) bool { return locate.Within(path, secret) })
	}, err
}
