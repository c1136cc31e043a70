package egress

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/policy/egress/scope"
)

const privateMark = "private:"

// Rule is a name, a wildcard, an address or a range, with or without a port, and the requests to it that are meant.
// The zero value matches nothing.
type Rule struct {
	name     string
	wildcard bool
	// private lets the name resolve to addresses that are not public.
	private bool
	prefix  netip.Prefix
	// port 0 means 80 and 443 in a rule that allows, and every port in one that denies.
	port  int
	scope scope.Scope
}

// ruleFor returns the plainest rule that names t.
func ruleFor(t target) Rule {
	rule := Rule{name: t.name}
	if t.addr.IsValid() {
		rule.prefix = netip.PrefixFrom(t.addr, t.addr.BitLen())
	}
	if !rule.allowsPort(t.port) || t.name == HostLoopback {
		rule.port = t.port
	}
	return rule
}

// String returns the rule as ParseRules reads it.
func (r Rule) String() string { return r.scope.At(r.host()) }

// host returns the rule without its methods and path.
func (r Rule) host() string {
	text := r.name
	switch {
	case r.prefix.IsSingleIP():
		text = r.prefix.Addr().String()
	case r.prefix.IsValid():
		text = r.prefix.String()
	case r.wildcard:
		text = "*." + text
	}
	if r.port != 0 {
		if r.prefix.Addr().Is6() {
			text = "[" + text + "]"
		}
		text += ":" + strconv.Itoa(r.port)
	}
	if r.private {
		text = privateMark + text
	}
	return text
}

// flag is ready to be pasted into a shell.
func (r Rule) flag() string {
	flag, text := "--allow-host ", r.String()
	if r.scope.NamesBranch() {
		flag, text = "--allow-push ", r.scope.Location(r.host())
	}
	if !r.scope.Whole() || strings.ContainsAny(text, "[*") {
		text = "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return flag + text
}

// names reports whether r, as a rule that allows, covers t by its name or, for an address, by a range.
func (r Rule) names(t target) bool {
	if t.name == HostLoopback {
		return r.name == HostLoopback && !r.wildcard && r.port == t.port
	}
	return r.allowsName(t) || r.prefix.Contains(t.addr) && r.allowsPort(t.port)
}

func (r Rule) matchesName(name string) bool {
	if r.wildcard {
		return strings.HasSuffix(name, "."+r.name)
	}
	return name != "" && name == r.name
}

func (r Rule) allowsPort(port int) bool {
	return r.port == port || r.port == 0 && (port == 80 || port == 443)
}

func (r Rule) allowsName(t target) bool { return r.matchesName(t.name) && r.allowsPort(t.port) }

func (r Rule) denies(t target) bool {
	if r.port != 0 && r.port != t.port {
		return false
	}
	return r.matchesName(t.name) || r.prefix.Contains(t.addr) || r.prefix.Contains(embedded(t.addr)) ||
		t.addr.IsLoopback() && r.name == HostLoopback
}
