package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/nestbox/nestbox/internal/policy/egress/inject"
)

// maxPath bounds the path in a Decision.
const maxPath = 500

// exchange is one HTTP request that the proxy reads, with its response. It is the same for every version of HTTP.
type exchange struct {
	route
	req   *http.Request
	vault *inject.Vault
	// wanted names the credentials that the request gets.
	wanted []string
	// scrubbed is set if the response could hold the value of a credential.
	scrubbed bool
}

// admit decides a request on a route. The request's URL must have its scheme.
func (c *Client) admit(req *http.Request, r route) *exchange {
	credentials := c.proxy.credentials
	x := &exchange{route: r, req: req, vault: credentials.vault, scrubbed: credentials.knownTo(r.target)}
	if r.Allowed && r.Failed == "" {
		x.wanted = x.vault.Wanted(req.Header, credentials.boundTo(r.target))
		if why := x.check(); why != nil {
			x.route, x.wanted = r.refuse(why), nil
		}
	}
	// The query stays out of the record, since it often holds a signature or a token.
	x.Method, x.Path = printable(req.Method, 32), printable(req.URL.EscapedPath(), maxPath)
	x.Credential = strings.Join(x.wanted, ",")
	return x
}

func (x *exchange) check() *refusal {
	onThisMachine := len(x.addrs) > 0 && x.via == nil &&
		!slices.ContainsFunc(x.addrs, func(addr netip.Addr) bool { return !addr.IsLoopback() })
	switch {
	case x.req.Method == http.MethodTrace, x.req.Method == http.MethodConnect:
		return &refusal{reason: fmt.Sprintf("this proxy does not pass %s on to %s", x.req.Method, x.target)}
	case !x.target.isNamedBy(x.req.Host):
		return &refusal{reason: fmt.Sprintf("the Host header %q differs from the tunnel's host %s",
			printable(x.req.Host, maxName), x.target)}
	case len(x.wanted) > 0 && x.req.URL.Scheme != "https" && !onThisMachine:
		return &refusal{reason: fmt.Sprintf("the credential %s is not sent to %s without TLS, so use https",
			x.wanted[0], x.target.host)}
	}
	return x.checkRequest(x.req)
}

// isNamedBy reports whether a Host header, which may be absent or lack the port, agrees with t.
func (t target) isNamedBy(header string) bool {
	name, port, err := cutPort(header)
	if err != nil {
		return false
	}
	named, err := parseHost(name)
	return header == "" || err == nil && named == t.host && (port == 0 || port == t.port)
}

// relay sends an allowed request, and passes the response on. prepare sees that before its head is written. The error
// is for a request that got no response to pass on. whole is false if the body was cut off.
func (x *exchange) relay(
	ctx context.Context, client http.ResponseWriter, server http.RoundTripper, prepare func(*http.Response) error,
) (whole bool, err error) {
	x.vault.Inject(ctx, x.req.Header, x.wanted)
	scrubber := x.vault.Scrubber()
	if x.scrubbed {
		inject.AskForReadable(x.req.Header)
		scrubbing := scrubber.Writer(client)
		defer func() { scrubbing.Close(whole) }()
		client = scrubbing
	}
	var body *trackedBody
	proxy := httputil.ReverseProxy{
		Rewrite:   func(pr *httputil.ProxyRequest) { rewrite(pr, x.target) },
		Transport: server,
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusUnauthorized {
				x.vault.Rejected(x.wanted)
			}
			if x.scrubbed {
				response.Status = scrubber.String(response.Status)
				if err := scrubber.Decode(response); err != nil {
					return err
				}
			}
			if err := prepare(response); err != nil {
				return err
			}
			body = trackBody(response.Body, response.ContentLength, response.Body.Close)
			response.Body = body
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
		BufferPool:   &copyBuffers,
		ErrorLog:     silentLog(),
	}
	proxy.ServeHTTP(client, x.req)
	return body != nil && body.complete.Load(), err
}

func silentLog() *log.Logger { return log.New(io.Discard, "", 0) }

// rewrite addresses a request to the target that was decided on, however the client spelled that.
func rewrite(pr *httputil.ProxyRequest, t target) {
	in, out := pr.In, pr.Out
	out.Host = strings.TrimSuffix(t.String(), ":"+defaultPort(in.URL.Scheme))
	out.URL.Host, out.URL.User, out.Trailer = out.Host, nil, nil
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

// answerFor returns the response for an error of relay. It quotes no other error, since that may quote the server.
func answerFor(err error) *statusError {
	if own, ok := errors.AsType[*statusError](err); ok {
		return own
	} else if errors.Is(err, inject.ErrUnreadable) {
		return &statusError{http.StatusBadGateway, inject.ErrUnreadable.Error()}
	}
	return &statusError{http.StatusBadGateway, "the server gave no valid answer"}
}

// answerTo returns the response for a request that gets no connection, and nil for one that does.
func (s *session) answerTo(d Decision) *statusError {
	switch {
	case d.Allowed && d.Failed == "":
		return nil
	case d.Allowed:
		return &statusError{http.StatusBadGateway, d.Failed}
	case s.overLimit:
		return &statusError{http.StatusServiceUnavailable, d.Reason}
	}
	return &statusError{http.StatusForbidden, s.hooks.Explain(d)}
}
