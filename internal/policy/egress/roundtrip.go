package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strconv"
)

// RoundTrip sends a request that the host makes on a container's behalf, under the same rules and with the same hooks
// as one of the container's own. To the host, localhost is its own loopback, which needs a rule for HostLoopback.
func (c *Client) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, name := req.Context(), req.URL.Hostname()
	if h, err := parseHost(name); err == nil && (h.isLocalhost() || h.addr.IsLoopback()) {
		name = HostLoopback
	}
	port, _ := strconv.ParseUint(cmp.Or(req.URL.Port(), defaultPort(req.URL.Scheme)), 10, 16)
	r := c.proxy.decide(ctx, request{host: name, port: int(port)}, c.hooks.Approve)
	req = req.Clone(ctx)
	if r.Allowed && r.Failed == "" {
		if why := r.checkRequest(req); why != nil {
			r = r.refuse(why)
		}
	}
	var conn net.Conn
	if r.Allowed && r.Failed == "" {
		conn = c.proxy.dial(ctx, &r, false)
	}
	c.hooks.Decided(r.Decision)
	if conn == nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, errors.New(cmp.Or(r.Failed, c.hooks.Explain(r.Decision)))
	}
	if ctx.Err() != nil {
		// The hook has ended the request.
		return nil, errors.Join(ctx.Err(), conn.Close())
	}
	// It can use only the connection that was checked, and closes that with the response.
	transport := &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		TLSClientConfig:   &tls.Config{RootCAs: c.proxy.config.Roots},
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxHead,
	}
	response, err := transport.RoundTrip(req)
	if err != nil {
		_ = conn.Close()
	}
	return response, err
}
