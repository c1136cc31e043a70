package egress

import (
	"fmt"
	"slices"
)

// Allowing returns a proxy like p, with the same approvals, that also allows what the text of a rule names. It fails
// for a host that a rule denies.
func (p *Proxy) Allowing(text string) (*Proxy, error) {
	rules, err := ParseRules(text)
	if err != nil {
		return nil, err
	}
	if len(rules) == 1 && !rules[0].wildcard {
		if denied := p.config.Policy.denial(rules[0].sample()); denied != nil {
			return nil, fmt.Errorf("%s, which wins; remove that rule, and resume the run", denied.reason)
		}
	}
	with := *p
	with.config.Policy.Allow = slices.Concat(p.config.Policy.Allow, rules)
	return &with, with.config.Policy.Check()
}
