package egress

import (
	"cmp"
	"context"
	"io"
	"net/http"
)

// serveHTTP decides each request on the connection by itself.
func (s *session) serveHTTP(ctx context.Context) {
	for s.serveRequest(ctx) && ctx.Err() == nil {
		if _, err := s.in.Peek(1); err != nil {
			return
		}
	}
}

// serveRequest reports whether another request may follow.
func (s *session) serveRequest(ctx context.Context) bool {
	// SOCKS4 and TLS would wait for an answer without ever ending a line.
	if first, err := s.in.Peek(1); err != nil || first[0] < 'A' || first[0] > 'Z' {
		s.respond(http.StatusBadRequest, "this proxy speaks HTTP and SOCKS5")
		return false
	}
	s.in.limit()
	req, err := http.ReadRequest(s.in.Reader)
	if s.in.unlimit() {
		s.respond(http.StatusRequestHeaderFieldsTooLarge, "the request's headers are too large")
		return false
	}
	if err != nil {
		s.respond(http.StatusBadRequest, "the request is not valid HTTP")
		return false
	}
	wanted := request{host: req.URL.Hostname(), port: parsePort(req.URL.Port())}
	if req.Method != http.MethodConnect {
		if req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https" {
			s.respond(http.StatusBadRequest, "this is a proxy, and a request to it needs a whole http or https URL")
			return false
		}
		// TRACE sends the request back, with the credentials of the host's proxy.
		if req.Method == http.MethodTrace {
			s.respond(http.StatusMethodNotAllowed, "this proxy does not pass TRACE on")
			return false
		}
		wanted.port = parsePort(cmp.Or(req.URL.Port(), defaultPort(req.URL.Scheme)))
		wanted.plain = req.URL.Scheme == "http"
	}

	switch server, r := s.open(ctx, wanted); {
	case server != nil && req.Method == http.MethodConnect:
		_, _ = io.WriteString(s.conn, "HTTP/1.1 200 Connection established\r\n\r\n")
		s.tunnel(ctx, server, r)
	case server != nil:
		return s.forward(ctx, req, server, r)
	case r.Allowed:
		s.respond(http.StatusBadGateway, r.Failed)
	case s.overLimit:
		s.respond(http.StatusServiceUnavailable, r.Reason)
	default:
		s.respond(http.StatusForbidden, s.hooks.Explain(r.Decision))
	}
	return false
}
