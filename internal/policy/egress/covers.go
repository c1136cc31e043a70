package egress

import (
	"slices"
	"strings"
)

// Covers reports whether a policy, given by its allow rules and its mode, allows all that the rules in text do.
// It returns false where it cannot tell.
func Covers(allow []string, open bool, text string) bool {
	wanted, err := ParseRules(text)
	// Rules that cannot be read allow nothing.
	have, _ := ParseRules(strings.Join(allow, ","))
	return err == nil && !slices.ContainsFunc(wanted, func(w Rule) bool {
		publicName := w.name != "" && w.name != HostLoopback && !w.private && !w.scope.IsPush()
		covered := open && publicName || slices.ContainsFunc(have, func(h Rule) bool { return h.covers(w) })
		return !covered
	})
}

func (r Rule) covers(other Rule) bool {
	if !r.scope.Covers(other.scope) {
		return false
	}
	other.scope = r.scope
	if r == other {
		return true
	}
	plainName := other.name != "" && other.name != HostLoopback && !other.wildcard
	return plainName && r.matchesName(other.name) && (r.private || !other.private) &&
		(r.port == other.port || r.allowsPort(other.port))
}
