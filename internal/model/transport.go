package model

import (
	"bytes"
	"context"
	"io"
	"mime"
	"net"
	"net/http"
	"time"
)

const (
	// idleConnections lets every agent of a wide fan-out keep its connection between two steps.
	idleConnections = 64
	maxRedirects    = 5
	maxErrorBytes   = 64 << 10
	// drainTime bounds the wait for the end of a body whose reply is complete.
	drainTime = 250 * time.Millisecond
)

// transport is go-openai's HTTP client. It turns failures into an *Error, and every other response into the
// one form of stream that go-openai reads correctly.
type transport struct {
	client *http.Client
}

func newTransport() *transport {
	return &transport{client: &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			TLSHandshakeTimeout: 15 * time.Second,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     90 * time.Second,
		},
	}}
}

// checkRedirect follows only a redirect that repeats the request at the same origin. By itself net/http would
// send the key to another port or a subdomain, and the conversation anywhere.
func checkRedirect(req *http.Request, via []*http.Request) error {
	first := via[0]
	if req.URL.Scheme != first.URL.Scheme || req.URL.Host != first.URL.Host || req.Method != first.Method ||
		len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

type bodyKey struct{}

// withBody makes the transport send body in place of the one that go-openai wrote.
func withBody(ctx context.Context, body []byte) context.Context {
	return context.WithValue(ctx, bodyKey{}, body)
}

func setBody(req *http.Request) error {
	body, ok := req.Context().Value(bodyKey{}).([]byte)
	if !ok {
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return err
		}
	}
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if sent := observerOf(req.Context()).Sent; sent != nil {
		sent(body)
	}
	return nil
}

func (t *transport) Do(req *http.Request) (*http.Response, error) {
	if err := setBody(req); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(req.Context())
	resp, err := t.client.Do(req.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, connectionError(err)
	}
	body := &drainingBody{ReadCloser: resp.Body, cancel: cancel}
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	switch {
	case resp.StatusCode >= http.StatusMultipleChoices:
		defer body.Close()
		// The status is worth reporting however little of the body arrives.
		text, _ := io.ReadAll(io.LimitReader(body, maxErrorBytes))
		return nil, statusError(resp, text)
	case mediaType == "text/html":
		body.Close()
		return nil, &Error{what: "sent a web page", remedy: checkURL}
	case mediaType == "application/json":
		resp.Body = singleEvent(body)
	default:
		resp.Body = streamedEvents(body)
	}
	return resp, nil
}

// drainingBody reads a response to its end before closing it, without which the connection is not reused.
type drainingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b *drainingBody) Close() error {
	defer b.cancel()
	defer time.AfterFunc(drainTime, b.cancel).Stop()
	_, _ = io.CopyN(io.Discard, b.ReadCloser, maxErrorBytes) // A failure costs only the connection.
	return b.ReadCloser.Close()
}
