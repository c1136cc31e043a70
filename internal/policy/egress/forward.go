package egress

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
)

// errSwitched stops the relay of a response that starts a WebSocket.
var errSwitched = errors.New("the server has switched protocols")

// forward decides one HTTP/1 request on a route, sends it, and relays the response. It reports whether another request
// may follow on the client's connection.
func (s *session) forward(ctx context.Context, req *http.Request, r route) bool {
	// Any other protocol would carry requests that nobody checks. Outside a tunnel, a WebSocket too must open one.
	if s.ended == nil || !strings.EqualFold(req.Header.Get("Upgrade"), "websocket") {
		req.Header.Del("Upgrade")
	}
	// ReverseProxy would pass this on, but the response gets no trailers.
	req.Header.Del("Te")
	x := s.admitWaiting(req, r)
	if x.Allowed && x.Failed == "" {
		s.connect(ctx, &x.route, req.URL.Scheme)
	}
	s.hooks.Decided(x.Decision)
	if answer := s.answerTo(x.Decision); answer != nil {
		s.respond(answer.status, answer.text)
		return false
	} else if ctx.Err() != nil {
		return false
	}

	upload := trackBody(req.Body, req.ContentLength, s.server.abort)
	req.Body = io.NopCloser(upload)
	client := &responseWriter{conn: s.conn, req: req, header: http.Header{}}
	var switched *http.Response
	whole, err := x.relay(ctx, client, s.transport(ctx, x), func(response *http.Response) error {
		if response.StatusCode == http.StatusSwitchingProtocols {
			switched = response
			return errSwitched
		}
		client.prepare(response, s.server.hasBuffered())
		return screen(response, s.server.via != nil && s.server.via.User != nil)
	})
	switch {
	case errors.Is(err, errSwitched) && upload.complete.Load():
		s.joinWebSocket(x, switched)
	case errors.Is(err, errStale):
		// The client's connection has been used before too, so it knows what to do when that closes.
	case err != nil:
		answer := answerFor(err)
		s.respond(answer.status, answer.text)
	}
	keepAlive := client.finish(whole)

	if !upload.complete.Load() {
		// What the client sends next is the rest of the body, and no request.
		keepAlive = false
		_ = s.conn.SetReadDeadline(past())
	}
	if !keepAlive || !s.server.rest() {
		s.disconnect()
	}
	return keepAlive
}

// admitWaiting is admit for a client that may be waiting for 100 Continue. Unless the rules need to see the body, it is
// left to the server to send that.
func (s *session) admitWaiting(req *http.Request, r route) *exchange {
	if !strings.EqualFold(req.Header.Get("Expect"), "100-continue") || !req.ProtoAtLeast(1, 1) {
		return s.admit(req, r)
	}
	body := &promptedBody{ReadCloser: req.Body, prompt: func() {
		req.Header.Del("Expect")
		_, _ = io.WriteString(s.conn, "HTTP/1.1 100 Continue\r\n\r\n")
	}}
	req.Body = body
	defer func() { body.prompt = nil }()
	return s.admit(req, r)
}

// promptedBody calls prompt, unless that is nil, before the first read.
type promptedBody struct {
	io.ReadCloser
	prompt func()
}

func (b *promptedBody) Read(p []byte) (int, error) {
	if b.prompt != nil {
		b.prompt()
		b.prompt = nil
	}
	return b.ReadCloser.Read(p)
}

// transport sends over the session's connection. If the server has closed that just now, it repeats a request that only
// reads over a new one.
func (s *session) transport(ctx context.Context, x *exchange) http.RoundTripper {
	return roundTripFunc(func(req *http.Request) (*http.Response, error) {
		response, err := s.server.RoundTrip(req)
		onlyReads := req.Body == nil && (req.Method == http.MethodGet || req.Method == http.MethodHead)
		if !errors.Is(err, errStale) || !onlyReads {
			return response, err
		}
		s.disconnect()
		s.connect(ctx, &x.route, req.URL.Scheme)
		if s.server == nil {
			s.hooks.Decided(x.Decision)
			return nil, s.answerTo(x.Decision)
		}
		return s.server.RoundTrip(req)
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// screen rejects a response that the client must not see. If the host's proxy was sent credentials, only the status
// of an error passes, since its error page may quote them.
func screen(response *http.Response, sentCredentials bool) error {
	switch status := response.StatusCode; {
	case status == http.StatusProxyAuthRequired:
		return &statusError{http.StatusBadGateway, "the host's proxy answered 407 Proxy Authentication Required"}
	case status >= 400 && sentCredentials:
		return &statusError{status, http.StatusText(status) + ", through the host's proxy"}
	}
	return nil
}

// joinWebSocket passes on the response that starts a WebSocket, and then its frames until either side ends.
func (s *session) joinWebSocket(x *exchange, response *http.Response) {
	server, scrubber := s.server, x.vault.Scrubber()
	<-server.sent
	scrubber.Header(response.Header)
	head := &responseWriter{conn: s.conn, req: x.req, header: response.Header}
	head.writeHead(response.StatusCode, http.StatusText(response.StatusCode))

	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_, _ = io.Copy(server.conn, s.in)
		closeWrite(server.conn)
	}()
	if x.scrubbed {
		_ = scrubber.CopyWebSocket(s.conn, server.in)
	} else {
		_, _ = io.Copy(s.conn, server.in)
	}
	_, _ = server.abort(), s.conn.SetReadDeadline(past())
	<-sent
}
