package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

const (
	// guestLead lets the guest's timer fire first. The host's is for a guest that ignores its deadline.
	guestLead = 2 * time.Second
	// stopTimeout is how long a guest gets to report a command that the host has stopped.
	stopTimeout = 2 * time.Second
	// lastWrite is how long Run waits after it has cut the output.
	lastWrite = 100 * time.Millisecond
)

// killedCode is the exit code of a command whose guest did not report one in time.
const killedCode = 128 + 9

var errNotStopped = errors.New("the guest did not stop its command")

// execution is a command that a guest has accepted.
type execution struct {
	*instance
	spec  Spec
	base  protocol.Variables
	guard *diskGuard
	// atEnd, if set, is called when the command has ended and its container is still there.
	atEnd func(*execution, Result) error
	// stops holds the limit for which the host ends the command.
	stops chan Limit
	// linked is closed when the stream of stdin, which must be the first, has been opened.
	linked chan struct{}
	// printed counts the bytes of output.
	printed atomic.Int64
	// outputCut is set when Run has given up on the output. No write starts after that.
	outputCut atomic.Bool
	// survivors is as in protocol.Exit.
	survivors bool
}

// outputError is a failed write to one of the Spec's writers.
type outputError struct{ error }

func (x *execution) stop(limit Limit) {
	select {
	case x.stops <- limit:
	default:
	}
}

func (x *execution) overOutput() bool {
	return x.spec.MaxOutput > 0 && x.printed.Load() > x.spec.MaxOutput
}

func (x *execution) run(ctx context.Context) (Result, error) {
	began := time.Now()
	timer := clock.NewTimerWith(x.spec.Timeout, func() { x.stop(LimitTime) }, clock.TimerOptions{
		MaxPause: x.spec.MaxPause, Grace: guestLead,
		// A pipe that has failed ends the command anyway.
		OnChange: func(left time.Duration) { _ = x.control.Send(protocol.Deadline{Left: left}) },
	})
	inner, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer func() {
		cancel()
		_ = x.session.Close()
		// With the pipe closed, this cannot wait behind a Deadline that the guest does not read.
		timer.Stop()
		x.guard.forget(x)
		helpers.Wait()
	}()

	var exit protocol.Exit
	ended := make(chan error, 1)
	go func() { ended <- x.receive(&exit) }()
	helpers.Go(func() {
		select {
		case <-x.linked:
		case <-inner.Done():
			return
		}
		link := newLink(x.session)
		if x.spec.Started != nil {
			helpers.Go(func() { x.spec.Started(inner, link) })
		}
		if x.handover != nil {
			helpers.Go(func() {
				serveHandedOver(inner, x.handover, &helpers, func(conn net.Conn) {
					x.answer(inner, &Request{Conn: conn, Proxy: true, Link: link, Timer: timer, Base: x.base})
				})
			})
		}
		x.serve(inner, timer, link, &helpers)
	})
	if x.spec.Terminal != nil {
		helpers.Go(func() { x.followResizes(inner) })
	}

	var stoppedFor Limit
	var err error
	select {
	case err = <-ended:
	case stoppedFor = <-x.stops:
		err = x.halt(ended)
	case <-ctx.Done():
		err = x.halt(ended)
	}
	result := Result{ExitCode: killedCode, State: x.spec.State, Container: x.ID(), Duration: time.Since(began)}
	result.OutputCut, result.Abandoned = x.outputCut.Load(), err != nil
	if err == nil {
		result.fill(exit)
		x.survivors = exit.Survivors
	}
	// When the guest has answered, its own clock says whether the command timed out. The host's also runs out
	// when only the host was suspended.
	if stoppedFor == LimitDiskFull || stoppedFor == LimitTime && (err != nil || exit.Stopped) {
		result.Hit = append(result.Hit, stoppedFor)
	}
	if x.overOutput() {
		result.Hit = append(result.Hit, LimitOutput)
	}
	output, outputFailed := errors.AsType[outputError](err)
	switch {
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	case outputFailed:
		return result, output.error
	case err != nil && stoppedFor == "":
		return result, x.Explain(fmt.Errorf("container %.12s ended before its command did (%w)", x.ID(), err))
	case x.atEnd != nil:
		return result, x.atEnd(x, result)
	}
	return result, nil
}

// receive starts the command and passes on its output until its Exit.
func (x *execution) receive(exit *protocol.Exit) error {
	if err := x.control.Send(protocol.Go{}); err != nil {
		return err
	}
	if x.spec.Stdin != nil {
		stdin, err := x.session.OpenStream()
		if err != nil {
			return err
		}
		go func() {
			_, _ = io.Copy(stdin, x.spec.Stdin)
			_ = stdin.Close()
		}()
	}
	close(x.linked)
	for {
		frame, err := x.control.Next(protocol.KindStdout, protocol.KindStderr, protocol.KindDisk, protocol.KindExit)
		if err != nil {
			return err
		}
		out := x.spec.Stdout
		switch frame.Kind {
		case protocol.KindExit:
			return frame.Decode(exit)
		case protocol.KindDisk:
			var disk protocol.Disk
			if err := frame.Decode(&disk); err != nil {
				return err
			}
			x.guard.note(x, disk)
			continue
		case protocol.KindStderr:
			out = x.spec.Stderr
		}
		x.printed.Add(int64(len(frame.Payload)))
		if x.overOutput() {
			x.stop(LimitOutput)
		}
		if x.outputCut.Load() {
			return errNotStopped
		}
		if out != nil {
			if _, err := out.Write(frame.Payload); err != nil {
				return outputError{err}
			}
		}
	}
}

// halt asks the guest to stop the command, and cuts the pipe if it does not.
func (x *execution) halt(ended <-chan error) error {
	go func() { _ = x.control.Send(protocol.Stop{}) }()
	select {
	case err := <-ended:
		return err
	case <-time.After(stopTimeout):
	}
	_ = x.session.Close()
	select {
	case err := <-ended:
		// The Exit may have arrived behind output that a slow writer held up.
		if err == nil {
			return nil
		}
	case <-time.After(stopTimeout):
		// A write to the Spec's writer is stuck, as on a pipe that nobody reads.
		x.outputCut.Store(true)
		// A write that was let through a moment before must begin before Run returns.
		select {
		case <-ended: //nolint:errcheck // The output is cut, whatever the error is.
		case <-time.After(lastWrite):
		}
	}
	return errNotStopped
}

// serve hands the container's requests to the Spec's handler until the pipe closes.
func (x *execution) serve(ctx context.Context, timer *clock.Timer, link Link, handlers *sync.WaitGroup) {
	for {
		stream, err := x.session.AcceptStream()
		if err != nil {
			return
		}
		// The slack masks the host's own streams, and those that the guest has closed a moment before.
		if x.session.NumStreams() > 2*protocol.MaxStreams {
			_ = x.session.Close()
			return
		}
		handlers.Go(func() {
			x.answer(ctx, &Request{Conn: stream, ID: stream.StreamID(), Link: link, Timer: timer, Base: x.base})
			_ = stream.Close()
			// Unread bytes would keep the guest from closing its half.
			_, _ = io.Copy(io.Discard, stream)
		})
	}
}

func (x *execution) answer(ctx context.Context, request *Request) {
	if x.spec.Serve != nil {
		x.spec.Serve(ctx, request)
	}
}

func (x *execution) followResizes(ctx context.Context) {
	for {
		size, ok := x.spec.Terminal(ctx)
		if !ok || x.control.Send(protocol.Resize(size)) != nil {
			return
		}
	}
}

func (r *Result) fill(exit protocol.Exit) {
	r.ExitCode, r.DirGone, r.Leftover, r.Untouched = exit.Code, exit.DirGone, exit.Leftover, exit.Untouched
	r.Dropped = protocol.Convert[string](exit.Dropped)
	if exit.Reads != nil {
		r.Reads, r.ReadsUnknown = protocol.Convert[string](exit.Reads.Paths), exit.Reads.Unknown
	}
	if exit.State != nil {
		r.State = State{Dir: string(exit.State.Dir), Env: protocol.Convert[string](exit.State.Env)}
	}
	for _, limit := range []struct {
		hit  bool
		name Limit
	}{
		{exit.OutOfMemory, LimitMemory}, {exit.OutOfPIDs, LimitPIDs},
		{exit.TimedOut, LimitTime}, {exit.OutOfDisk, LimitDisk},
	} {
		if limit.hit {
			r.Hit = append(r.Hit, limit.name)
		}
	}
}
