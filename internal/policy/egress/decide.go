package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"
)

const (
	lookupTimeout = 10 * time.Second
	// Behind a proxy, queries often go unanswered, and every request would wait for them.
	upstreamLookupTimeout = 2 * time.Second
	maxFailure            = 300
)

// request is what a container wants to reach, not yet checked.
type request struct {
	host string
	port int
	// plain is set for an http:// request, and not for a tunnel.
	plain bool
}

// route is a decision and, if that allows, the way to the target.
type route struct {
	Decision
	target target
	// addrs have all been checked. There are none if only the host's proxy can resolve the name.
	addrs []netip.Addr
	// via is the host's proxy, or nil.
	via *url.URL
	// named is set if a rule or the user named the target, and not if only an open network allows it.
	named bool
	rules requestRules
}

func (r route) refuse(why *refusal) route {
	r.Allowed, r.Reason, r.Flag, r.By, r.addrs = false, why.reason, why.flag, ByPolicy, nil
	return r
}

func (r route) fail(err error) route {
	r.Failed, r.addrs = printable(err.Error(), maxFailure), nil
	return r
}

// decide checks the name, then resolves it, then checks each address. A name that it refuses is not looked up.
func (p *Proxy) decide(ctx context.Context, req request, approve approveFunc) route {
	r := route{Decision: Decision{Host: printable(req.host, maxName), Port: req.port}}
	h, err := parseHost(req.host)
	if err == nil && req.port == 0 {
		err = errors.New("it has no port from 1 to 65535")
	}
	if err != nil {
		return r.refuse(&refusal{reason: fmt.Sprintf("%q is not a valid host: %v", r.Host, err)})
	}
	r.Host, r.target = h.String(), target{h, req.port}
	if why := p.config.Policy.denial(r.target); why != nil {
		return r.refuse(why)
	}
	if h.isLocalhost() {
		return r.refuse(loopbackRefusal(r.target))
	}

	// What needs no lookup is checked first, so that the user is not prompted for what cannot be allowed.
	switch {
	case h.addr.IsValid():
		r.addrs = []netip.Addr{h.addr}
	case h.name == HostLoopback:
		r.addrs = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	if why := p.checkAddresses(p.config.Policy, r.target, r.addrs); why != nil {
		return r.refuse(why)
	}
	if r = p.admit(ctx, r, approve); !r.Allowed {
		return r
	}
	if r.via, err = p.upstream.proxyFor(r.target, req.plain); err != nil {
		return r.fail(err)
	}
	if r.addrs == nil {
		r = p.resolve(ctx, r)
	}
	r.rules = p.requestRules(r)
	return r
}

// admit finds who allows the target: a rule, the open network or the user.
func (p *Proxy) admit(ctx context.Context, r route, approve approveFunc) route {
	t := r.target
	if rule, ok := p.config.Policy.ruleNaming(t); ok {
		r.Allowed, r.By, r.Reason, r.named = true, ByPolicy, "allowed by the rule "+rule.String(), true
		return r
	}
	if t.name == HostLoopback {
		return r.refuse(&refusal{fmt.Sprintf("%s is the host's loopback, and no rule allows that port", t), flagFor(t)})
	}
	if p.config.Policy.Open {
		r.Allowed, r.By, r.Reason = true, ByPolicy, "the network is open"
		return r
	}
	refused := r.refuse(&refusal{fmt.Sprintf("no rule allows %s", t), flagFor(t)})
	yes, known := p.approvals.get(ctx, t, refused.Decision, approve)
	if yes {
		r.Allowed, r.By, r.Reason, r.named = true, ByUser, "allowed by the user", true
		return r
	}
	if known {
		refused.By, refused.Reason = ByUser, fmt.Sprintf("the user did not allow %s", t)
	}
	return refused
}

func (p *Proxy) resolve(ctx context.Context, r route) route {
	timeout := lookupTimeout
	if r.via != nil && r.named {
		timeout = upstreamLookupTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, err := p.config.Resolver.LookupNetIP(ctx, "ip", r.target.name)
	if err != nil || len(found) == 0 {
		switch {
		case r.via == nil:
			return r.fail(lookupError(r.target.name, err))
		case r.named:
			return r
		}
		reason := fmt.Sprintf("only the host's proxy could resolve %s, so it needs a rule that names it", r.Host)
		return r.refuse(&refusal{reason, flagFor(r.target)})
	}
	for _, addr := range found {
		r.addrs = append(r.addrs, normalize(addr))
	}
	if why := p.checkAddresses(p.config.Policy, r.target, r.addrs); why != nil {
		return r.refuse(why)
	}
	if slices.ContainsFunc(r.addrs, netip.Addr.IsLoopback) {
		r.via = nil
	}
	return r
}

// lookupError leaves out the address of the host's name server.
func lookupError(name string, err error) error {
	var dns *net.DNSError
	if err == nil || errors.As(err, &dns) && dns.IsNotFound {
		return fmt.Errorf("the name %s does not exist", name)
	}
	return fmt.Errorf("the host could not look up %s", name)
}

// checkAddresses refuses the target if any of its addresses is not allowed.
func (p *Proxy) checkAddresses(policy Policy, t target, addrs []netip.Addr) *refusal {
	if len(addrs) == 0 {
		return nil
	}
	// The host's addresses are read each time, since those of a laptop change during a run.
	hostAddrs, err := p.config.Interfaces()
	if err != nil {
		return &refusal{reason: fmt.Sprintf("%s cannot be told from the host's own addresses: %s",
			t.host, printable(err.Error(), maxFailure))}
	}
	for _, addr := range addrs {
		if why := policy.checkAddress(t, addr, hostAddrs); why != nil {
			return why
		}
	}
	return nil
}
