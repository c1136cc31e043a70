package egress

import (
	"cmp"
	"context"
	"io"
	"net/http"
)

// serveHTTP decides each request on the connection by itself.
func (s *session) serveHTTP(ctx context.Context) {
	defer s.disconnect()
	for s.serveRequest(ctx) && ctx.Err() == nil {
		if _, err := s.in.Peek(1); err != nil {
			return
		}
	}
}

// serveRequest reports whether another request may follow.
func (s *session) serveRequest(ctx context.Context) bool {
	req, invalid := s.readRequest()
	switch {
	case invalid != nil && s.ended != nil && ctx.Err() == nil:
		refused := s.ended.route.refuse(notHTTP(s.ended.route.target))
		s.hooks.Decided(refused.Decision)
		s.respond(invalid.status, refused.Reason)
	case invalid != nil:
		s.respond(invalid.status, invalid.text)
	case s.ended != nil:
		req.URL.Scheme, req.URL.Host = s.ended.scheme, s.ended.route.target.String()
		return s.forward(ctx, req, s.ended.route)
	case req.Method == http.MethodConnect:
		s.serveCONNECT(ctx, request{host: req.URL.Hostname(), port: parsePort(req.URL.Port())})
	case req.URL.Host == "" || req.URL.Scheme != "http" && req.URL.Scheme != "https":
		s.respond(http.StatusBadRequest, "this is a proxy, and a request to it needs a whole http or https URL")
	case req.Method == http.MethodTrace:
		// It sends the request back, with the credentials of the host's proxy.
		s.respond(http.StatusMethodNotAllowed, "this proxy does not pass TRACE on")
	default:
		// BusyBox's wget and some libraries leave TLS to the proxy, and so the scheme may be https.
		port := parsePort(cmp.Or(req.URL.Port(), defaultPort(req.URL.Scheme)))
		req.Host = ""
		return s.forward(ctx, req, s.decide(ctx, request{req.URL.Hostname(), port, req.URL.Scheme == "http"}))
	}
	return false
}

func (s *session) readRequest() (*http.Request, *statusError) {
	// SOCKS4 and TLS would wait for an answer without ever ending a line.
	if first, err := s.in.Peek(1); err != nil || first[0] < 'A' || first[0] > 'Z' {
		return nil, &statusError{http.StatusBadRequest, "this proxy speaks HTTP and SOCKS5"}
	}
	s.in.limit()
	req, err := http.ReadRequest(s.in.Reader)
	switch tooLarge := s.in.unlimit(); {
	case tooLarge:
		return nil, &statusError{http.StatusRequestHeaderFieldsTooLarge, "the request's headers are too large"}
	// An opaque URL, as in "GET a:b", would reach the server unchecked.
	case err != nil || req.ProtoMajor != 1 || req.URL.Opaque != "":
		return nil, &statusError{http.StatusBadRequest, "the request is not valid HTTP"}
	}
	return req, nil
}

func (s *session) serveCONNECT(ctx context.Context, wanted request) {
	s.openTunnel(ctx, wanted, func(d Decision) {
		if answer := s.answerTo(d); answer != nil {
			s.respond(answer.status, answer.text)
		} else {
			_, _ = io.WriteString(s.conn, "HTTP/1.1 200 Connection established\r\n\r\n")
		}
	})
}
