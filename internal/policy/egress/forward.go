package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// forward sends one request over dialed, relays the response, and closes dialed. It reports whether another request
// may follow on the client's connection.
func (s *session) forward(ctx context.Context, req *http.Request, dialed net.Conn, r route) bool {
	defer dialed.Close()
	defer context.AfterFunc(ctx, func() { dialed.Close() })()
	server := &connTransport{conn: dialed, abort: dialed.Close}
	if r.forwarded(req.URL.Scheme == "http") {
		server.via = r.via
	}
	// BusyBox's wget and some libraries leave TLS to the proxy.
	if req.URL.Scheme == "https" {
		var err error
		if server.conn, err = startTLS(ctx, dialed, r.Host); err != nil {
			s.respond(http.StatusBadGateway, fmt.Sprintf("TLS with %s failed: %v", r.Host, err))
			return false
		}
	}

	upload := trackBody(req.Body, req.ContentLength, server.abort)
	req.Body = io.NopCloser(upload)
	// ReverseProxy would pass these two on. A client that wants another protocol must use a tunnel.
	req.Header.Del("Upgrade")
	req.Header.Del("Te")
	client := &responseWriter{conn: s.conn, req: req, header: http.Header{}}
	proxy := httputil.ReverseProxy{
		Rewrite:   func(pr *httputil.ProxyRequest) { rewrite(pr, r.target) },
		Transport: server,
		ModifyResponse: func(response *http.Response) error {
			client.prepare(response, server.abort)
			return screen(response, server.via != nil && server.via.User != nil)
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			failure, ok := errors.AsType[*statusError](err)
			if !ok {
				failure = &statusError{http.StatusBadGateway, "the server gave no valid answer"}
			}
			s.respond(failure.status, failure.text)
		},
		BufferPool: &copyBuffers,
		ErrorLog:   log.New(io.Discard, "", 0),
	}
	proxy.ServeHTTP(client, req)
	keepAlive := client.finish()

	dialed.Close()
	if !upload.complete.Load() {
		// What the client sends next is the rest of the body, and no request.
		keepAlive = false
		_ = s.conn.SetReadDeadline(past())
	}
	server.sending.Wait()
	return keepAlive
}

// rewrite addresses a request to the target that was decided on, whatever Host the client wrote.
func rewrite(pr *httputil.ProxyRequest, t target) {
	in, out := pr.In, pr.Out
	out.Host = strings.TrimSuffix(t.String(), ":"+defaultPort(in.URL.Scheme))
	out.URL.Host, out.URL.User, out.Trailer, out.Close = out.Host, nil, nil, true
	dropProxyHeaders(out.Header)

	// ReverseProxy has cleaned the query and removed these headers, to protect a server behind it. Here they are
	// between the client and a server of its own choice.
	out.URL.RawQuery = in.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := in.Header[name]; ok && !httpguts.HeaderValuesContainsToken(in.Header["Connection"], name) {
			out.Header[name] = values
		}
	}
}

func dropProxyHeaders(header http.Header) {
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Proxy-") })
}

// statusError is a response of the proxy's own, which takes the place of the server's.
type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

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
