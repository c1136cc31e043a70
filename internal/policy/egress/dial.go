package egress

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	dialTimeout = 30 * time.Second
	// attemptTimeout is for an address that has others after it.
	attemptTimeout = 5 * time.Second
)

// dial connects along an allowed route, and notes in it the address or the failure. For a request that the host's proxy
// is to forward, the connection leads to that proxy.
func (p *Proxy) dial(ctx context.Context, r *route, plainHTTP bool) net.Conn {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var conn net.Conn
	var err error
	switch {
	case r.forwarded(plainHTTP):
		r.Address = proxyAddress(r.via)
		conn, err = p.dialProxy(ctx, r.via)
	case r.via != nil && r.named:
		// Proxies that have a list of their own go by the name, and refuse a bare address.
		r.Address = proxyAddress(r.via)
		conn, err = p.tunnelThrough(ctx, r.via, r.target.String())
	default:
		conn, err = p.dialChecked(ctx, r)
	}
	if err != nil {
		*r = r.fail(err)
		return nil
	}
	return conn
}

// dialChecked tries the route's addresses in turn. IPv4 goes first: where it is missing it fails at once, while
// broken IPv6 often hangs.
func (p *Proxy) dialChecked(ctx context.Context, r *route) (net.Conn, error) {
	// The requests of a tunnel share its addresses.
	r.addrs = slices.Clone(r.addrs)
	slices.SortStableFunc(r.addrs, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	var first error
	for i, addr := range r.addrs {
		timeout := attemptTimeout
		if i == len(r.addrs)-1 {
			timeout = dialTimeout
		}
		address := netip.AddrPortFrom(addr, uint16(r.Port)).String()
		conn, err := p.attempt(ctx, r, address, timeout)
		if err == nil {
			r.Address = address
			return conn, nil
		}
		r.Address, first = cmp.Or(r.Address, address), cmp.Or(first, err)
	}
	return nil, cmp.Or(first, lookupError(r.Host, nil))
}

func (p *Proxy) attempt(ctx context.Context, r *route, address string, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if r.via != nil {
		return p.tunnelThrough(ctx, r.via, address)
	}
	return p.config.Dial(ctx, "tcp", address)
}
