package clock

import (
	"sync"
	"time"
)

// heldFor is the time that a Timer has left, as far as TimerOptions.OnChange is told, while it is held.
const heldFor = 365 * 24 * time.Hour

// Timer is a time limit that can be paused. It is safe for concurrent use. A nil *Timer never expires, and its
// methods do nothing.
type Timer struct {
	timer    *time.Timer
	grace    time.Duration
	onChange func(left time.Duration)

	mu sync.Mutex
	// left and pauseLeft are as of since.
	left, pauseLeft time.Duration
	since           time.Time
	pauses, holds   int
	stopped         bool
}

// TimerOptions are for a Timer that backs up another party's own timer.
type TimerOptions struct {
	// MaxPause is how long in all Pause can stop the timer.
	MaxPause time.Duration
	// Grace delays the expiry, so that the other party's timer fires first.
	Grace time.Duration
	// OnChange is told at the start and the end of each pause or hold how long it is until the limit, if nothing else
	// changes. The calls come in order. It must not call the Timer, whose methods wait for it.
	OnChange func(left time.Duration)
}

// NewTimer returns a Timer that calls expire once, in a goroutine of its own, when it has run for limit. A limit of
// zero or less is no limit, and gives a nil *Timer.
func NewTimer(limit time.Duration, expire func()) *Timer {
	return NewTimerWith(limit, expire, TimerOptions{})
}

// NewTimerWith is NewTimer with options.
func NewTimerWith(limit time.Duration, expire func(), options TimerOptions) *Timer {
	if limit <= 0 {
		return nil
	}
	return &Timer{
		timer: time.AfterFunc(limit+options.Grace, sync.OnceFunc(expire)), grace: options.Grace,
		onChange: options.OnChange, left: limit, pauseLeft: options.MaxPause, since: time.Now(),
	}
}

// Hold stops the timer until resume is called. Holds may overlap, and a second call of resume does nothing.
func (t *Timer) Hold() (resume func()) {
	t.change(0, +1)
	return sync.OnceFunc(func() { t.change(0, -1) })
}

// Pause is a Hold that draws on TimerOptions.MaxPause. When that is used up, the timer runs on.
func (t *Timer) Pause() (resume func()) {
	t.change(+1, 0)
	return sync.OnceFunc(func() { t.change(-1, 0) })
}

// Remaining returns how much of the limit is unused. It is negative after the limit, and zero for a nil *Timer.
func (t *Timer) Remaining() time.Duration {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance()
	return t.left
}

// Stop stops the timer for good.
func (t *Timer) Stop() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.advance()
	t.stopped = true
	t.timer.Stop()
}

func (t *Timer) change(pauses, holds int) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return
	}
	t.advance()
	t.pauses += pauses
	t.holds += holds
	left := t.left
	switch {
	case t.holds > 0:
		left = heldFor
	case t.pauses > 0 && t.left > 0:
		left += t.pauseLeft
	}
	t.timer.Reset(left + t.grace)
	if t.onChange != nil {
		t.onChange(left)
	}
}

// advance charges the time that has passed, first to the time for pauses if the timer is paused. t.mu is held.
func (t *Timer) advance() {
	now := time.Now()
	passed := now.Sub(t.since)
	t.since = now
	if t.stopped || t.holds > 0 {
		return
	}
	if t.pauses > 0 {
		free := min(passed, t.pauseLeft)
		t.pauseLeft -= free
		passed -= free
	}
	t.left -= passed
}
