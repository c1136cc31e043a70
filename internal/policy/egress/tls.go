package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
)

// ends reports whether the proxy must read the requests in a tunnel, and so end its TLS.
func (p *Proxy) ends(r route) bool { return r.inspected() || len(p.credentials.boundTo(r.target)) > 0 }

// endTunnel takes the place of the server at the end of a tunnel. Nothing but the HTTP requests in it gets further.
func (s *session) endTunnel(ctx context.Context, r route) {
	inner := &session{Client: s.Client, conn: s.conn, in: s.in, ended: &endedTunnel{r, "http"}}
	if startsTLS(s.in.Reader, r.Port) {
		conn := s.acceptTLS(ctx, r)
		if conn == nil {
			return
		}
		defer conn.Close()
		inner.conn, inner.in, inner.ended.scheme = conn, newHeadReader(conn), "https"
		if conn.ConnectionState().NegotiatedProtocol == "h2" {
			inner.serveHTTP2(ctx, conn)
			return
		}
	}
	if _, err := inner.in.Peek(1); err == nil {
		inner.serveHTTP(ctx)
	}
}

// endedTunnel is where the requests in a tunnel go. They leave the host with TLS if they came with it.
type endedTunnel struct {
	route  route
	scheme string
}

// acceptTLS shakes hands with the client. If that fails, it puts the reason on record and returns nil.
func (s *session) acceptTLS(ctx context.Context, r route) *tls.Conn {
	var refused *refusal
	conn := tls.Server(bufferedConn{s.conn, s.in}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			protocol, ok := chooseProtocol(hello.SupportedProtos)
			if refused = checkServerName(hello.ServerName, r.target); refused == nil && !ok {
				refused = notHTTP(r.target)
			}
			if refused != nil {
				_, _ = io.WriteString(s.conn, accessDenied)
				return nil, errors.ErrUnsupported
			}
			certificate, err := s.proxy.credentials.authority.Issue(r.Host)
			return &tls.Config{
				Certificates: []tls.Certificate{certificate}, NextProtos: []string{protocol},
				SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
			}, err
		},
	})
	// The end of ctx unblocks this through the connection's deadline.
	switch err := conn.Handshake(); {
	case err == nil:
		return conn
	case ctx.Err() != nil, errors.Is(err, io.EOF):
	case refused != nil:
		s.hooks.Decided(r.refuse(refused).Decision)
	default:
		s.hooks.Decided(r.fail(fmt.Errorf("the client broke off TLS with the proxy (%w); "+
			"it must trust the certificates in $SSL_CERT_FILE", err)).Decision)
	}
	return nil
}

// chooseProtocol prefers HTTP/1.1, which alone has a status line for the reason of a refusal, and WebSockets.
func chooseProtocol(offered []string) (protocol string, ok bool) {
	for _, protocol := range []string{"http/1.1", "http/1.0", "h2"} {
		if slices.Contains(offered, protocol) {
			return protocol, true
		}
	}
	return "http/1.1", len(offered) == 0
}

func notHTTP(t target) *refusal {
	return &refusal{reason: fmt.Sprintf("only HTTP may go to %s, which has a credential or a rule for paths", t)}
}

// bufferedConn is a connection of which a reader may already hold some bytes.
type bufferedConn struct {
	net.Conn
	in io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// secure starts TLS with the server of a route, and checks its certificate against the host's roots. If that fails, it
// closes conn, notes the failure in the route and returns nil.
func (p *Proxy) secure(ctx context.Context, conn net.Conn, r *route, protocols ...string) net.Conn {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	config := &tls.Config{ServerName: r.Host, RootCAs: p.config.Roots, NextProtos: protocols}
	if r.target.name == HostLoopback {
		// The same check is made there, for more names.
		config.InsecureSkipVerify, config.VerifyConnection = true, p.verifyLoopback
	}
	secured, err := startTLS(ctx, conn, config)
	if err != nil {
		*r = r.fail(fmt.Errorf("TLS with %s failed: %s", r.Host, p.credentials.vault.Scrubber().String(err.Error())))
	}
	return secured
}

// verifyLoopback accepts a certificate for HostLoopback, or for a name by which the host knows its own loopback.
func (p *Proxy) verifyLoopback(state tls.ConnectionState) error {
	leaf := state.PeerCertificates[0]
	options := x509.VerifyOptions{DNSName: HostLoopback, Roots: p.config.Roots, Intermediates: x509.NewCertPool()}
	for _, name := range []string{"localhost", "127.0.0.1", "::1"} {
		if leaf.VerifyHostname(name) == nil {
			options.DNSName = name
		}
	}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := leaf.Verify(options)
	return err
}

// startTLS closes conn if it fails.
func startTLS(ctx context.Context, conn net.Conn, config *tls.Config) (net.Conn, error) {
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}
