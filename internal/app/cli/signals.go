package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// repeatWindow is the time within which two signals count as one, since `go run` and `timeout` deliver a signal twice.
const repeatWindow = 300 * time.Millisecond

// slowEnd is how long a clean-up may take before the user is told that there is a way out.
const slowEnd = 3 * time.Second

var errInterrupted error = interrupted{}

type interrupted struct{}

func (interrupted) Error() string { return "interrupted" }
func (interrupted) Unwrap() error { return context.Canceled }

// signals turns Ctrl-C, SIGTERM and SIGHUP into the end of a context.
type signals struct {
	ctx  context.Context
	stop func()

	mu sync.Mutex
	// turn, if set, is what Ctrl-C cancels instead of ctx.
	turn context.CancelCauseFunc
}

func watchSignals() *signals {
	ctx, cancel := context.WithCancelCause(context.Background())
	received := make(chan os.Signal, 4)
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		// Under nohup, SIGHUP stays ignored.
		if sig != syscall.SIGHUP || !signal.Ignored(sig) {
			signal.Notify(received, sig)
		}
	}
	// With SIGPIPE caught, a closed stdout is an error like any other, and the run is cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	s := &signals{ctx: ctx, stop: func() {
		signal.Stop(received)
		close(received)
	}}
	go s.handle(received, cancel)
	return s
}

// handle interrupts the turn or the program at the first signal, and exits at a later one.
func (s *signals) handle(received <-chan os.Signal, cancel context.CancelCauseFunc) {
	var first time.Time
	var notice *time.Timer
	for sig := range received {
		switch {
		case sig == os.Interrupt && s.ctx.Err() == nil && s.stopTurn():
		case s.ctx.Err() == nil:
			first = time.Now()
			cancel(errInterrupted)
			notice = time.AfterFunc(slowEnd, func() {
				say("still cleaning up; Ctrl-C again leaves the rest to the next run")
			})
		case time.Since(first) > repeatWindow:
			// The user will not wait for the clean-up. Containers end with their pipes, and the next run removes
			// the rest.
			os.Exit(exitInterrupted)
		}
	}
	if notice != nil {
		notice.Stop()
	}
}

// forTurn returns a context that Ctrl-C ends without ending the program.
func (s *signals) forTurn() (ctx context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.setTurn(cancel)
	return ctx, func() {
		s.setTurn(nil)
		cancel(nil)
	}
}

func (s *signals) setTurn(cancel context.CancelCauseFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = cancel
}

func (s *signals) stopTurn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn != nil {
		s.turn(errInterrupted)
	}
	return s.turn != nil
}
