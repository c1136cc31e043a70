package dockerhost

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"sync"
	"time"

	"github.com/docker/docker/client"

	"github.com/nestbox/nestbox/internal/base/clock"
)

const (
	timeoutVariable = "NESTBOX_ENGINE_TIMEOUT"
	// defaultTimeout leaves room for an ssh log-in, or for a socket-activated engine to start.
	defaultTimeout = 20 * time.Second
	// callFactor gives a call that does work more time than a ping.
	callFactor = 3
	// pingsPerTimeout sets how soon after the engine has stopped the wait for it begins.
	pingsPerTimeout = 4
)

// engineTimeout returns how long the engine may take to answer a ping.
func engineTimeout() (time.Duration, error) {
	value := os.Getenv(timeoutVariable)
	if value == "" {
		return defaultTimeout, nil
	}
	timeout, err := time.ParseDuration(value)
	if err != nil || timeout < time.Second || timeout > 24*time.Hour {
		return 0, fmt.Errorf("%s is %q; set it to a time from 1s to 24h, or unset it", timeoutVariable, value)
	}
	return timeout, nil
}

// watchdog ends every wait on an engine that hangs. When a ping or a call goes unanswered, all calls and attached
// streams fail. So do new ones for a while, or each retry and each step of the clean-up would wait as long again.
type watchdog struct {
	engine  string
	timeout time.Duration

	mu sync.Mutex
	// trust ends when the engine is found to hang, and is renewed at retryAt.
	trust   context.Context
	revoke  context.CancelCauseFunc
	retryAt time.Time
}

// trusted returns a context that ends, with the reason as its cause, when the engine is found to hang.
func (w *watchdog) trusted() context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.trust == nil || w.trust.Err() != nil && time.Now().After(w.retryAt) {
		w.trust, w.revoke = context.WithCancelCause(context.Background())
	}
	return w.trust
}

// arm declares that the engine hangs unless answered is called within the limit.
func (w *watchdog) arm(what string, limit time.Duration) (answered func()) {
	return clock.AfterFunc(limit, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.retryAt = time.Now().Add(w.timeout)
		w.revoke(fmt.Errorf("%s did not answer %s within %s; restart it or, if it is only slow, raise %s",
			w.engine, what, limit, timeoutVariable))
	})
}

// within returns a context that also ends when the engine is found to hang.
func (w *watchdog) within(ctx context.Context) (_ context.Context, release func()) {
	trust := w.trusted()
	ctx, cancel := context.WithCancelCause(ctx)
	if trust.Err() != nil {
		cancel(context.Cause(trust))
	}
	stop := context.AfterFunc(trust, func() { cancel(context.Cause(trust)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// heartbeat pings until ctx ends. Nothing else tells a silent command or build from an engine that has stopped.
func (e *Engine) heartbeat(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(e.watchdog.timeout / pingsPerTimeout):
		}
		answered := e.watchdog.arm("a ping", e.watchdog.timeout)
		// An engine that fails at once keeps nobody waiting.
		_, _ = e.Ping(ctx)
		answered()
	}
}

// Explain returns err or, if the engine hangs, fails or has gone, an error that says so in its place.
func (e *Engine) Explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	trust := e.watchdog.trusted()
	_, pingErr := e.Ping(ctx)
	switch {
	case trust.Err() != nil:
		return context.Cause(trust)
	case client.IsErrConnectionFailed(pingErr):
		return fmt.Errorf("%s no longer answers; check that it is running", e.watchdog.engine)
	case pingErr != nil && ctx.Err() == nil:
		return fmt.Errorf("%s is failing: %w; check its log", e.watchdog.engine, err)
	}
	return err
}

// watchedTransport puts each call under the watchdog.
type watchedTransport struct {
	next     http.RoundTripper
	watchdog *watchdog
}

func (t watchedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, release := t.watchdog.within(req.Context())
	if !mayTakeLong(req) {
		// An engine that is stuck on a lock still answers pings.
		defer t.watchdog.arm("a call", callFactor*t.watchdog.timeout)()
	}
	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		release()
		return nil, err
	}
	resp.Body = releasingBody{resp.Body, release}
	return resp, nil
}

// mayTakeLong reports a call whose time depends on an amount of data, on a registry or on a container.
func mayTakeLong(req *http.Request) bool {
	dir, last := path.Split(req.URL.Path)
	pull := path.Base(dir) == "images" && last == "create"
	return req.Method == http.MethodDelete || pull || last == "build" || last == "commit" || last == "wait"
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
