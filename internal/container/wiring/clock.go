package wiring

import (
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// guestLead lets the guest's timer fire first. The host's is for a guest that ignores its deadline.
const guestLead = 2 * time.Second

const longestHold = 365 * 24 * time.Hour

// Clock is a command's time-out, which can be paused for a bounded time.
type Clock struct {
	control *protocol.Conn
	// backstop is nil when there is no time-out.
	backstop *time.Timer

	mu sync.Mutex
	// left and pauseLeft are as of since.
	left, pauseLeft time.Duration
	since           time.Time
	// holds stop the clock whatever is left of the time for pauses.
	pauses, holds int
	stopped       bool
}

// StartClock calls expire when the guest has overrun the time-out.
func StartClock(timeout, maxPause time.Duration, control *protocol.Conn, expire func()) *Clock {
	c := &Clock{control: control, left: timeout, pauseLeft: maxPause, since: time.Now()}
	if timeout > 0 {
		c.backstop = time.AfterFunc(timeout+guestLead, expire)
	}
	return c
}

func (c *Clock) pause() (resume func()) {
	c.change(+1, 0)
	return sync.OnceFunc(func() { c.change(-1, 0) })
}

func (c *Clock) hold() (resume func()) {
	c.change(0, +1)
	return sync.OnceFunc(func() { c.change(0, -1) })
}

func (c *Clock) change(pauses, holds int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backstop == nil || c.stopped {
		return
	}
	left := c.advance(time.Now(), pauses)
	if c.holds += holds; c.holds > 0 {
		left = longestHold
	}
	c.backstop.Reset(left + guestLead)
	// A pipe that has failed ends the command anyway.
	_ = c.control.Send(protocol.Deadline{Left: left})
}

// advance charges the time until now, changes the count of pauses, and returns how long the command may run if
// nothing else changes.
func (c *Clock) advance(now time.Time, pauses int) time.Duration {
	passed := now.Sub(c.since)
	if c.holds > 0 {
		passed = 0
	} else if c.pauses > 0 {
		free := min(passed, c.pauseLeft)
		c.pauseLeft -= free
		passed -= free
	}
	c.left -= passed
	c.since = now
	if c.pauses += pauses; c.pauses > 0 && c.left > 0 {
		return c.left + c.pauseLeft
	}
	return c.left
}

// Stop is called after the pipe has closed, so that it cannot wait behind a message that the guest does not read.
func (c *Clock) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped = true; c.backstop != nil {
		c.backstop.Stop()
	}
}
