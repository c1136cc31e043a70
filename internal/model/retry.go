package model

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
)

const (
	// FewRetries is for failures that are seldom transient or are slow to show.
	FewRetries = 2
	// ManyRetries leaves the number to Config.Retries.
	ManyRetries = math.MaxInt

	firstWait     = 500 * time.Millisecond
	maxWait       = 30 * time.Second
	maxRetryAfter = 2 * time.Minute
	// spacing is the gap between the callers that a rate limit has held back.
	spacing = 100 * time.Millisecond
)

// backOff waits before retry number n, or until ctx ends. It returns false if the failure deserves no such retry.
func (c *Client) backOff(ctx context.Context, n int, e *Error) bool {
	wait := min(firstWait<<min(n-1, 10), maxWait)
	wait = max(wait-rand.N(wait/4), e.after)
	if e.throttled {
		wait = c.gate.hold(wait)
	}
	if n > min(e.retries, c.config.Retries) {
		return false
	}
	if retry := observerOf(ctx).Retry; retry != nil {
		retry(n, wait, strings.TrimSuffix("the model server "+e.what+": "+e.Message, ": "))
	}
	// After a rate limit the gate does the waiting, so that this caller takes its turn with the others.
	if !e.throttled {
		_ = clock.Sleep(ctx, wait)
	}
	return true
}

// retryAfter returns the wait that a response's headers ask for, or 0.
func retryAfter(header http.Header) time.Duration {
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil && ms > 0 {
		return capped(ms / 1000)
	}
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		// The server's clock wrote the date, and ours may differ.
		now, err := http.ParseTime(header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return capped(date.Sub(now).Seconds())
	}
	seconds, _ := strconv.ParseFloat(value, 64)
	return capped(seconds)
}

// waitIn returns the wait that an error's text asks for, or 0. Gemini's errors and those in a stream have no header.
func waitIn(text string) time.Duration {
	for _, lead := range []string{"retry in ", "try again in "} {
		if _, rest, ok := strings.Cut(text, lead); ok {
			word, _, _ := strings.Cut(rest, " ")
			wait, _ := time.ParseDuration(strings.TrimRight(word, ".,\n"))
			return capped(wait.Seconds())
		}
	}
	return 0
}

func capped(seconds float64) time.Duration {
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}

// gate holds back every caller after a rate limit, and then lets them through one by one.
type gate struct {
	mu    sync.Mutex
	until time.Time
	// queued counts the callers that have a turn after until.
	queued int
}

// hold closes the gate for at least wait, and returns how long it stays closed.
func (g *gate) hold(wait time.Duration) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if until := time.Now().Add(wait); until.After(g.until) {
		g.until, g.queued = until, 0
	}
	return time.Until(g.until)
}

// pass waits for the caller's turn, and returns false if ctx ends first.
func (g *gate) pass(ctx context.Context) bool {
	var waitedFor time.Time
	for ctx.Err() == nil {
		g.mu.Lock()
		wait := time.Until(g.until.Add(time.Duration(g.queued) * spacing))
		if wait <= 0 || g.until.Equal(waitedFor) {
			g.mu.Unlock()
			return true
		}
		waitedFor = g.until
		g.queued++
		g.mu.Unlock()
		_ = clock.Sleep(ctx, wait+rand.N(spacing/2))
	}
	return false
}
