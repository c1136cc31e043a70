package dockerhost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docker/docker/client"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/stall"
)

const (
	// A call that does work gets more time than a ping. After busyFactor times as much the user is told, and after
	// callFactor times it is given up.
	busyFactor, callFactor = 3, 15
	// pingsPerTimeout sets how soon after the engine has stopped the wait for it begins.
	pingsPerTimeout = 4
)

// watchdog tells a busy engine from one that hangs. An engine hangs if it answers nothing while a ping waits, or loses
// the same kind of call twice in a row. Then all calls and attached streams fail. So do new ones for a while, or each
// retry and each step of the clean-up would wait as long again.
type watchdog struct {
	engine  string
	timeout time.Duration
	// answers counts the calls that the engine has answered.
	answers atomic.Int64

	mu sync.Mutex
	// warn is told of the first slow call, and is nil after that.
	warn func(string)
	// lost holds the kinds of call of which one was given up, and none has been answered since.
	lost map[string]bool
	// trust ends when the engine is found to hang, and is renewed at retryAt.
	trust   context.Context
	revoke  context.CancelCauseFunc
	retryAt time.Time
}

func newWatchdog(engine string, timeout time.Duration) *watchdog {
	return &watchdog{engine: engine, timeout: timeout, lost: map[string]bool{}}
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

// unansweredError is a call that was given up.
type unansweredError struct{ error }

func (w *watchdog) unanswered(what string, limit time.Duration) error {
	return unansweredError{fmt.Errorf("%s did not answer %s within %s; restart it or, if it is only slow, raise %s",
		w.engine, what, limit, stall.Variable)}
}

// declareHang ends all that waits for the engine.
func (w *watchdog) declareHang(reason error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.retryAt = time.Now().Add(w.timeout)
	w.revoke(reason)
}

// watchCall returns a context for one call, which ends if the call is given up. Call finish when it has returned.
func (w *watchdog) watchCall(ctx context.Context, kind string) (_ context.Context, finish func(error)) {
	ctx, giveUp := context.WithCancelCause(ctx)
	w.mu.Lock()
	lastChance := w.lost[kind]
	w.mu.Unlock()
	stopWarning := clock.AfterFunc(busyFactor*w.timeout, w.warnOfDelay)
	stopLimit := clock.AfterFunc(callFactor*w.timeout, func() {
		reason := w.unanswered("a call", callFactor*w.timeout)
		if stillLost := w.markLost(kind, true); lastChance && stillLost {
			w.declareHang(reason)
		}
		giveUp(reason)
	})
	return ctx, func(err error) {
		stopWarning()
		stopLimit()
		if err == nil {
			w.markLost(kind, false)
		}
	}
}

func (w *watchdog) markLost(kind string, lost bool) (was bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	was = w.lost[kind]
	delete(w.lost, kind)
	if lost {
		w.lost[kind] = true
	}
	return was
}

// WarnOfDelay has warn called once, if a call takes so long that the user would wonder. warn may be nil.
func (e *Engine) WarnOfDelay(warn func(string)) {
	e.watchdog.mu.Lock()
	defer e.watchdog.mu.Unlock()
	e.watchdog.warn = warn
}

func (w *watchdog) warnOfDelay() {
	w.mu.Lock()
	warn := w.warn
	w.warn = nil
	w.mu.Unlock()
	if warn != nil {
		warn(fmt.Sprintf("%s is busy: a call has taken %s so far, and nestbox keeps waiting",
			w.engine, busyFactor*w.timeout))
	}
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
		// The pings overlap, so that one which is slow does not speak for the engine.
		go e.checkAlive(ctx)
	}
}

func (e *Engine) checkAlive(ctx context.Context) {
	w := e.watchdog
	before := w.answers.Load()
	ctx, cancel := clock.WithTimeout(ctx, w.timeout)
	defer cancel()
	// An engine that fails at once keeps nobody waiting.
	_, _ = e.Ping(ctx)
	if errors.Is(context.Cause(ctx), context.DeadlineExceeded) && w.answers.Load() == before {
		w.declareHang(w.unanswered("a ping", w.timeout))
	}
}

// Explain returns err or, if the engine hangs, fails or has gone, an error that says so in its place.
func (e *Engine) Explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	trust := e.watchdog.trusted()
	_, pingErr := e.Ping(ctx)
	var unanswered unansweredError
	switch {
	case trust.Err() != nil:
		return context.Cause(trust)
	case errors.As(err, &unanswered):
		return unanswered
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
	resp, err := t.send(req)
	// Only a call that changes nothing is repeated here. The pool replaces a container whose start was given up.
	if _, lost := errors.AsType[unansweredError](err); lost && req.Method == http.MethodGet {
		return t.send(req)
	}
	return resp, err
}

func (t watchedTransport) send(req *http.Request) (_ *http.Response, err error) {
	ctx, release := t.watchdog.within(req.Context())
	if !mayTakeLong(req) {
		// An engine that is stuck on a lock still answers pings.
		var finish func(error)
		ctx, finish = t.watchdog.watchCall(ctx, path.Base(req.URL.Path))
		defer func() { finish(err) }()
	}
	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		release()
		return nil, err
	}
	t.watchdog.answers.Add(1)
	resp.Body = releasingBody{resp.Body, release}
	return resp, nil
}

// mayTakeLong reports a call whose time depends on an amount of data, on a registry or on a container.
func mayTakeLong(req *http.Request) bool {
	dir, last := path.Split(req.URL.Path)
	movesImage := path.Base(dir) == "images" && (last == "create" || last == "load" || last == "get")
	return req.Method == http.MethodDelete || movesImage || last == "build" || last == "commit" || last == "wait"
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
