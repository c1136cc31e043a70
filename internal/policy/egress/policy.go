package egress

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
)

// Policy says what containers may reach. The zero value refuses everything.
type Policy struct {
	// Open allows every public address, on every port.
	Open bool
	// Deny wins over Allow and Open.
	Allow, Deny []Rule
}

// Check reports the rules in Allow that could never allow anything. New calls it too.
func (p Policy) Check() error {
	var errs []error
	for _, r := range p.Allow {
		switch {
		case host{name: r.name}.isLocalhost():
			errs = append(errs, fmt.Errorf("%s: in a container, localhost is the container. "+
				"For a server on the host, allow and use %s:PORT", r.flag(), HostLoopback))
		case r.port == 0 && (r.name == HostLoopback || r.prefix.Addr().IsLoopback()):
			errs = append(errs, fmt.Errorf("%s: the host's loopback is allowed one port at a time. Write %s:PORT",
				r.flag(), HostLoopback))
		case r.scope.IsPush() && !r.scope.NamesBranch():
			errs = append(errs, fmt.Errorf("%s: pushes are allowed for a repository and a branch. "+
				"Write --allow-push '%s/OWNER/REPO:BRANCH'", r.flag(), r.host()))
		}
	}
	return errors.Join(errs...)
}

// refusal is why something is not allowed, and the flag that would allow it, if there is one.
type refusal struct{ reason, flag string }

func (p Policy) denial(t target) *refusal {
	for _, r := range p.Deny {
		if r.scope.Whole() && r.denies(t) {
			return &refusal{reason: fmt.Sprintf("%s is denied by the rule %s", t, r)}
		}
	}
	return nil
}

// ruleNaming returns a rule that allows t, or some requests to it.
func (p Policy) ruleNaming(t target) (Rule, bool) {
	for _, r := range p.Allow {
		if r.names(t) {
			return r, true
		}
	}
	return Rule{}, false
}

// checkAddress judges one address of t. It does not say whether t itself is allowed.
func (p Policy) checkAddress(t target, addr netip.Addr, hostAddrs []netip.Addr) *refusal {
	at := target{host{addr: addr}, t.port}
	subject := addr.String() + " is"
	if t.name != "" {
		subject = fmt.Sprintf("%s resolves to %s, which is", t.name, addr)
	}
	if denied := p.denial(at); denied != nil {
		if t.name != "" {
			denied.reason = fmt.Sprintf("%s resolves to %s, and %s", t.name, addr, denied.reason)
		}
		return denied
	}
	b := classify(addr, hostAddrs)
	if b.kind == public || t.name == HostLoopback {
		return nil
	}
	refused := &refusal{reason: fmt.Sprintf("%s %s", subject, b.kind)}
	if b.kind == unusable {
		return refused
	}
	if slices.ContainsFunc(p.Allow, func(r Rule) bool { return r.opens(t, addr, b) }) {
		return nil
	}
	rule := ruleFor(t)
	rule.private = t.name != ""
	if b.kind == loopback {
		rule.port = t.port
		if t.name == "" {
			return loopbackRefusal(t)
		}
	}
	refused.flag = rule.flag()
	return refused
}

// opens reports whether r allows t to reach addr, which lies in the block b and is not public.
func (r Rule) opens(t target, addr netip.Addr, b block) bool {
	if !r.allowsPort(t.port) || b.kind == loopback && r.port == 0 || !r.scope.Whole() && !r.names(t) {
		return false
	}
	// A range wider than the block, such as 0.0.0.0/0, was not written with that block in mind.
	return r.private && r.matchesName(t.name) || r.prefix.Contains(addr) && r.prefix.Bits() >= b.Bits()
}

func loopbackRefusal(t target) *refusal {
	proper := target{host{name: HostLoopback}, t.port}
	reason := fmt.Sprintf("%s is a loopback address, and the host's is reached as %s", t.host, proper)
	return &refusal{reason, flagFor(proper)}
}
