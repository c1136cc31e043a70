package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"maps"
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

func newHTTPClient(transport http.RoundTripper) *http.Client {
	if transport == nil {
		transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			ForceAttemptHTTP2:   true,
			TLSHandshakeTimeout: 15 * time.Second,
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     90 * time.Second,
		}
	}
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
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

// eventHandler reads one event of a reply, and reports whether it is the last.
type eventHandler func(Event) (last bool, err error)

// send makes one request and passes the answer's events to handle. If the stream ends before its last event or the
// end marker, the error matches ErrBrokeOff. If the server went silent, it matches errStalled.
func (c *Client) send(ctx context.Context, client *http.Client, exchange Exchange, handle eventHandler) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Only an event counts as progress: a proxy goes on sending keep-alive comments for a model that has hung.
	watchdog := time.AfterFunc(c.config.StallTimeout, func() { cancel(errStalled) })
	defer watchdog.Stop()

	req, err := c.newRequest(ctx, exchange)
	if err != nil {
		return err
	}
	if sent := observerOf(ctx).Sent; sent != nil {
		sent(exchange.Body)
	}
	resp, err := client.Do(req)
	if err != nil {
		return causeOr(ctx, connectionError(err))
	}
	defer resp.Body.Close()
	// A connection is reused only if its response has been read to the end.
	defer func() {
		watchdog.Reset(drainTime)
		_, _ = io.CopyN(io.Discard, resp.Body, maxErrorBytes) // A failure costs only the connection.
	}()

	if exchange.onHeader != nil {
		exchange.onHeader(resp.Header)
	}
	events, err := eventsOf(resp)
	if err != nil {
		return causeOr(ctx, err)
	}
	for event, err := range events {
		if event.IsPing() {
			if exchange.onPing != nil {
				exchange.onPing(event)
			}
			continue
		}
		watchdog.Stop()
		if err != nil && errors.Is(context.Cause(ctx), errStalled) {
			return errors.Join(err, errStalled)
		} else if err != nil {
			return err
		}
		if last, err := handle(event); last || err != nil {
			return err
		}
		watchdog.Reset(c.config.StallTimeout)
	}
	return nil
}

func (c *Client) newRequest(ctx context.Context, exchange Exchange) (*http.Request, error) {
	url := cmp.Or(exchange.BaseURL, c.config.BaseURL) + exchange.Path
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(exchange.Body))
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, exchange.Header)
	req.Header.Set("Content-Type", "application/json")
	return req, nil
}

// eventsOf returns the events of a response, or an *Error if it is not a reply.
func eventsOf(resp *http.Response) (iter.Seq2[Event, error], error) {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	switch {
	case resp.StatusCode >= http.StatusMultipleChoices:
		// The status is worth reporting however little of the body arrives.
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
		return nil, statusError(resp, body)
	case mediaType == "text/html":
		return nil, &Error{what: "sent a web page", remedy: checkURL}
	case mediaType == "application/json":
		return singleEvent(resp.Body), nil
	}
	return streamedEvents(resp.Body), nil
}

func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
