// Package apiserver makes the few calls to Kubernetes that workers need, in one namespace, with the user's kubeconfig.
// It speaks plain JSON, since client-go's typed client would double the size of nestbox.
package apiserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/urlerror"
)

const (
	dialTimeout = 10 * time.Second
	// answerTimeout leaves room for an admission webhook, which may take 30 seconds.
	answerTimeout = 35 * time.Second
	// maxAnswer bounds one answer. A page of pods is well below it.
	maxAnswer = 64 << 20
	// A call that the server turns away for its load is made up to maxTries times, at most maxRetryAfter apart.
	maxTries, maxRetryAfter = 10, 10 * time.Second
)

// Client is safe for concurrent use.
type Client struct {
	Place
	base *url.URL
	web  *http.Client
	// dialer knows all open connections.
	dialer *connrotation.Dialer
}

// New reads the kubeconfig for an address such as kubernetes://CONTEXT/NAMESPACE. It makes no call and runs no plugin.
// exposed are the paths that containers will get: a credential among them is refused.
func New(address string, exposed []string) (*Client, error) {
	config, place, err := load(address, exposed)
	if err != nil {
		return nil, err
	}
	config.UserAgent = "nestbox"
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: dialTimeout, KeepAlive: 30 * time.Second}).DialContext)
	config.Dial = dialer.DialContext
	// This comes inside the plugin's wrapper, so a log-in in a browser may take its time.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return timed{next} })
	c := &Client{Place: place, dialer: dialer}
	var transport http.RoundTripper
	if c.base, _, err = rest.DefaultServerUrlFor(config); err == nil {
		transport, err = rest.TransportFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig's context %q: %w; check it with `kubectl get pods`",
			place.Context, err)
	}
	c.Server = c.base.Redacted()
	c.web = &http.Client{
		Transport: interruptible{transport},
		// The transport would give the credentials to any other host too.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// Close ends all connections to the server.
func (c *Client) Close() { c.dialer.CloseAll() }

// timed bounds the wait for an answer's headers. The caller must end the request's context.
type timed struct{ next http.RoundTripper }

func (t timed) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, giveUp := context.WithCancelCause(req.Context())
	defer clock.AfterFunc(answerTimeout, func() { giveUp(fmt.Errorf("no answer within %s", answerTimeout)) })()
	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return resp, err
}

// interruptible returns when the request's context ends, of which a credential plugin takes no notice.
type interruptible struct{ next http.RoundTripper }

func (t interruptible) RoundTrip(req *http.Request) (*http.Response, error) {
	type outcome struct {
		resp *http.Response
		err  error
	}
	done := make(chan outcome)
	go func() {
		resp, err := t.next.RoundTrip(req)
		select {
		case done <- outcome{resp, err}:
		case <-req.Context().Done():
			if err == nil {
				_ = resp.Body.Close()
			}
		}
	}()
	select {
	case got := <-done:
		return got.resp, got.err
	case <-req.Context().Done():
		return nil, context.Cause(req.Context())
	}
}

// Refusal is an answer with an error's status.
type Refusal struct {
	Code    int
	Message string
	// retryAfter is the wait that the server asks for, or zero.
	retryAfter time.Duration
}

func (r *Refusal) Error() string { return r.Message }

// Code returns the status of a Refusal, and 0 for any other error.
func Code(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Code
	}
	return 0
}

func refusalOf(resp *http.Response) *Refusal {
	var status struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&status)
	if status.Message == "" {
		status.Message = resp.Status
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	return &Refusal{resp.StatusCode, status.Message, time.Duration(seconds) * time.Second}
}

// url returns that of a path in the namespace, or of an absolute one.
func (c *Client) url(path string, query url.Values) string {
	if !strings.HasPrefix(path, "/") {
		path = "/api/v1/namespaces/" + c.Namespace + "/" + path
	}
	u := c.base.JoinPath(path)
	u.RawQuery = query.Encode()
	return u.String()
}

// reader reads a successful answer.
type reader func(header http.Header, body io.Reader) error

// send passes a successful answer to read, up to maxAnswer.
func (c *Client) send(ctx context.Context, method, url string, body []byte, read reader) error {
	for try := 1; ; try++ {
		err := c.sendOnce(ctx, method, url, body, read)
		refusal, refused := errors.AsType[*Refusal](err)
		if !refused || refusal.Code != http.StatusTooManyRequests || try == maxTries ||
			clock.Sleep(ctx, min(max(refusal.retryAfter, time.Second), maxRetryAfter)) != nil {
			return err
		}
	}
}

func (c *Client) sendOnce(ctx context.Context, method, url string, body []byte, read reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.web.Do(req)
	if err != nil {
		return urlerror.Cause(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return refusalOf(resp)
	}
	return read(resp.Header, io.LimitReader(resp.Body, maxAnswer))
}

func into[T any](answer *T) reader {
	return func(_ http.Header, body io.Reader) error { return json.NewDecoder(body).Decode(answer) }
}

// Explain adds the cluster and a remedy to the error of a call that did not get as far as the namespace.
func (c *Client) Explain(err error) error {
	switch code := Code(err); {
	case strings.Contains(err.Error(), "getting credentials"):
		return fmt.Errorf("the credential plugin of the context %q failed (%w); log in to the cluster again",
			c.Context, err)
	case code == http.StatusUnauthorized:
		return fmt.Errorf("the cluster at %s does not accept your credentials; log in to it again", c.Server)
	}
	return fmt.Errorf("cannot reach the cluster at %s: %w; check it with `kubectl get pods`", c.Server, err)
}
