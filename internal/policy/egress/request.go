package egress

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/nestbox/nestbox/internal/policy/egress/scope"
)

// maxRequestLine bounds the method and path in a refusal.
const maxRequestLine = 200

// requestRules are the rules on method and path that hold for one route. The zero value allows every request.
type requestRules struct {
	// limited is set if only the rules in allow let the route be taken.
	limited     bool
	allow, deny []Rule
}

// requestRules finds those of an allowed route.
func (p *Proxy) requestRules(r route) requestRules {
	var found requestRules
	whole := Policy{Open: p.config.Policy.Open}
	for _, rule := range p.config.Policy.Allow {
		if rule.scope.Whole() {
			whole.Allow = append(whole.Allow, rule)
		} else if rule.names(r.target) {
			found.allow = append(found.allow, rule)
		}
	}
	for _, rule := range p.config.Policy.Deny {
		deniesAddress := func(addr netip.Addr) bool { return rule.denies(target{host{addr: addr}, r.target.port}) }
		if !rule.scope.Whole() && (rule.denies(r.target) || slices.ContainsFunc(r.addrs, deniesAddress)) {
			found.deny = append(found.deny, rule)
		}
	}
	if len(found.allow) == 0 {
		return found
	}
	_, named := whole.ruleNaming(r.target)
	// An open network holds no name that only the host's proxy can resolve.
	open := whole.Open && r.target.name != HostLoopback && len(r.addrs) > 0
	found.limited = !named && !open || p.checkAddresses(whole, r.target, r.addrs) != nil
	// A rule that could not reach these addresses by itself allows no request to them.
	found.allow = slices.DeleteFunc(found.allow, func(rule Rule) bool {
		alone := Policy{Allow: append(slices.Clip(whole.Allow), rule)}
		return p.checkAddresses(alone, r.target, r.addrs) != nil
	})
	return found
}

// inspectsAny reports whether any route can be inspected.
func (p Policy) inspectsAny() bool {
	return slices.ContainsFunc(slices.Concat(p.Allow, p.Deny), func(r Rule) bool { return !r.scope.Whole() })
}

// inspected reports whether each request on the route must be put to checkRequest. It can then carry only HTTP.
func (r route) inspected() bool { return r.rules.limited || len(r.rules.deny) > 0 }

// checkRequest returns nil if req may be sent. On an inspected route it normalises the path of req, and may read the
// start of its body, which it puts back.
func (r route) checkRequest(req *http.Request) *refusal {
	if !r.inspected() {
		return nil
	}
	subject := printable(req.Method+" "+ruleFor(r.target).String()+req.URL.EscapedPath(), maxRequestLine)
	request, err := scope.Inspect(req)
	if err != nil {
		return &refusal{reason: fmt.Sprintf("%s cannot be checked against the rules: %v", subject, err)}
	}
	// What a rule that denies all pushes leaves is what the rules for pushes allow.
	onlyNamedPushes := false
	for _, rule := range r.rules.deny {
		switch {
		case !rule.scope.Denies(request):
		case rule.scope.IsPush() && !rule.scope.NamesBranch():
			onlyNamedPushes = true
		default:
			return &refusal{reason: fmt.Sprintf("%s is denied by the rule %s", subject, rule)}
		}
	}
	allowed := !r.rules.limited || slices.ContainsFunc(r.rules.allow, func(rule Rule) bool {
		return rule.scope.Allows(request) && (!request.Pushes || !rule.scope.IsPush())
	})
	switch {
	case request.Pushes && (onlyNamedPushes || !allowed):
		return r.checkPush(request)
	case !allowed:
		return &refusal{"no rule allows " + subject, r.flagFor(scope.For(request))}
	}
	return nil
}

// checkPush refuses all of a push unless the rules for pushes allow each of its updates.
func (r route) checkPush(request scope.Request) *refusal {
	for _, update := range request.Updates {
		allows := func(rule Rule) bool { return rule.scope.AllowsUpdate(request, update) }
		if slices.ContainsFunc(r.rules.allow, allows) {
			continue
		}
		ref := printable(update.Ref, maxRequestLine)
		if update.Deletes {
			return &refusal{reason: fmt.Sprintf("no push to %s may delete %s", r.target.host, ref)}
		}
		refused := &refusal{reason: fmt.Sprintf("no rule allows a push of %s to %s", ref, r.target.host)}
		if needed, ok := scope.ForUpdate(request, update); ok {
			refused.flag = r.flagFor(needed)
		}
		return refused
	}
	allows := func(rule Rule) bool { return rule.scope.Allows(request) }
	if r.rules.limited && !slices.ContainsFunc(r.rules.allow, allows) {
		reason := fmt.Sprintf("no rule allows a push to that repository on %s", r.target.host)
		needed, _ := scope.ForUpdate(request, scope.Update{Ref: "refs/heads/BRANCH"})
		return &refusal{reason, r.flagFor(needed)}
	}
	return nil
}

// flagFor returns the flag that allows the requests of a scope on the route.
func (r route) flagFor(needed scope.Scope) string {
	rule := ruleFor(r.target)
	rule.scope = needed
	rule.private = slices.ContainsFunc(r.rules.allow, func(other Rule) bool { return other.private })
	return printable(rule.flag(), 2*maxRequestLine)
}
