package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/container/wiring"
)

// stopPatience is how long a guest gets to report a command that the host has stopped.
const stopPatience = 2 * time.Second

// killedCode is the exit code of a command whose guest did not report one in time.
const killedCode = 128 + 9

// Run runs one command in a container of its own, and returns when all of its processes have ended.
//
// A command that fails or hits a limit is a Result. An error means that the sandbox failed, that a write to Stdout
// or Stderr failed, or that ctx ended: then it is the cause of ctx. Whatever happens, a command runs at most once.
func (s *Sandbox) Run(ctx context.Context, spec Spec) (Result, error) {
	x := &execution{spec: spec, guard: &s.disk, stops: make(chan Limit, 1), linked: make(chan struct{})}
	if err := s.handOut(ctx, x); err != nil {
		return Result{State: spec.State}, err
	}
	defer s.pool.retire(x.container)
	return x.run(ctx)
}

// handOut finds a container whose guest has accepted the command. Nothing has run yet, so one that was killed
// while it waited is simply replaced.
func (s *Sandbox) handOut(ctx context.Context, x *execution) error {
	spec := x.spec
	exec := protocol.Exec{
		Script: protocol.Raw(spec.Script), Argv: protocol.Convert[protocol.Raw](spec.Argv), Dir: protocol.Raw(cmp.Or(spec.Dir, Home)),
		State: protocol.State{Dir: protocol.Raw(spec.State.Dir), Env: protocol.Convert[protocol.Raw](spec.State.Env)},
		Stdin: spec.Stdin != nil, SplitStderr: spec.Stderr != nil, Timeout: spec.Timeout, DiskLimit: max(s.info.Limits.Disk, 0),
	}
	if exec.Ports = spec.Wiring.Ports; spec.Wiring.NoDiskLimit {
		exec.DiskLimit = 0
	}
	for _, m := range spec.Mounts {
		if !m.ReadOnly && m.Kind != Memory {
			exec.Writable = append(exec.Writable, m.Target)
		}
	}
	if spec.Terminal != nil {
		select {
		case size := <-spec.Terminal:
			exec.Terminal = new(protocol.Resize(size))
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	for attempt := 1; ; attempt++ {
		c, err := s.pool.take(ctx, spec.Mounts)
		if err != nil {
			return err
		}
		x.container, x.base = c, s.environment(c.hello, spec)
		exec.Env = protocol.Convert[protocol.Raw](x.base.List())
		exec.Covers = nil
		for _, cover := range c.covers {
			exec.Covers = append(exec.Covers, cover.Cover)
		}
		var ready protocol.Ready
		keep := context.AfterFunc(ctx, func() { _ = c.session.Close() })
		if err = c.control.Send(exec); err == nil {
			err = c.await(&ready)
		}
		if keep() && err == nil && ready.Problem == "" {
			return nil
		}
		s.pool.retire(c)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case ready.Uncovered:
			return fmt.Errorf("%w: %s", wiring.ErrMoved, ready.Problem)
		case err == nil:
			return errors.New(ready.Problem)
		case attempt == attempts, errors.Is(err, protocol.ErrProtocol):
			return c.Explain(fmt.Errorf("a container did not take its command (%w)", err))
		}
	}
}

// execution is a command that a guest has accepted.
type execution struct {
	*container
	spec  Spec
	base  protocol.Variables
	guard *diskGuard
	// stops holds the limit for which the host ends the command.
	stops chan Limit
	// linked is closed when the stream of stdin, which must be the first, has been opened.
	linked chan struct{}
	// printed counts the bytes of output.
	printed atomic.Int64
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
	clock := wiring.StartClock(x.spec.Timeout, x.spec.Wiring.MaxPause, x.control, func() { x.stop(LimitTime) })
	inner, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer func() {
		cancel()
		_ = x.session.Close()
		clock.Stop()
		x.guard.forget(x)
		helpers.Wait()
	}()

	var exit protocol.Exit
	ended := make(chan error, 1)
	go func() { ended <- x.converse(&exit) }()
	helpers.Go(func() {
		select {
		case <-x.linked:
		case <-inner.Done():
			return
		}
		link := wiring.NewLink(x.session)
		if x.spec.Wiring.Started != nil {
			helpers.Go(func() { x.spec.Wiring.Started(inner, link) })
		}
		x.serve(inner, clock, link, &helpers)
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
	if err == nil {
		result.fill(exit)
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
	}
	return result, nil
}

// converse starts the command and receives until its Exit.
func (x *execution) converse(exit *protocol.Exit) error {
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
		if x.printed.Add(int64(len(frame.Payload))); x.overOutput() {
			x.stop(LimitOutput)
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
	case <-time.After(stopPatience):
	}
	_ = x.session.Close()
	select {
	case err := <-ended:
		// The Exit may have arrived behind output that a slow writer held up.
		if err == nil {
			return nil
		}
	case <-time.After(stopPatience):
		// A write to the Spec's writer is stuck, as on a pipe that nobody reads.
	}
	return errors.New("the guest did not stop its command")
}

// serve hands the container's requests to the Spec's handler until the pipe closes.
func (x *execution) serve(ctx context.Context, clock *wiring.Clock, link *wiring.Link, handlers *sync.WaitGroup) {
	for {
		stream, err := x.session.AcceptStream()
		if err != nil {
			return
		}
		// The slack covers the host's own streams, and those that the guest has closed a moment before.
		if x.session.NumStreams() > 2*protocol.MaxStreams {
			_ = x.session.Close()
			return
		}
		handlers.Go(func() {
			if x.spec.Wiring.Serve != nil {
				x.spec.Wiring.Serve(ctx, &wiring.Request{Conn: stream, Link: link, Clock: clock, Base: x.base})
			}
			_ = stream.Close()
			// Unread bytes would keep the guest from closing its half.
			_, _ = io.Copy(io.Discard, stream)
		})
	}
}

func (x *execution) followResizes(ctx context.Context) {
	for {
		select {
		case size, open := <-x.spec.Terminal:
			if !open || x.control.Send(protocol.Resize(size)) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (r *Result) fill(exit protocol.Exit) {
	r.ExitCode, r.DirGone, r.Leftover = exit.Code, exit.DirGone, exit.Leftover
	r.Dropped = protocol.Convert[string](exit.Dropped)
	if exit.State != nil {
		r.State = State{Dir: string(exit.State.Dir), Env: protocol.Convert[string](exit.State.Env)}
	}
	for _, limit := range []struct {
		hit  bool
		name Limit
	}{{exit.OutOfMemory, LimitMemory}, {exit.OutOfPIDs, LimitPIDs}, {exit.TimedOut, LimitTime}, {exit.OutOfDisk, LimitDisk}} {
		if limit.hit {
			r.Hit = append(r.Hit, limit.name)
		}
	}
}
