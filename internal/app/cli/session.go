package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/orchestrator"
)

// session is a run together with what the user sees of it.
type session struct {
	*orchestrator.Run
	display *tui.Display
	json    bool
}

// withSession starts a run, calls work, and ends the run with the outcome of that work.
func withSession(ctx context.Context, options orchestrator.Options, out output, work func(*session) error) error {
	s := newSession(ctx, &options, out)
	defer s.display.Close()
	options.AuditLog = out.auditLog
	var err error
	if s.Run, err = orchestrator.Start(ctx, options); err != nil {
		return err
	}
	err = work(s)
	endErr := s.End(err)
	s.display.Flush()
	if endErr != nil {
		if err == nil {
			return endErr
		}
		say(endErr.Error())
	}
	if !out.json && ctx.Err() == nil && (options.Review || options.Resume != "") {
		err = cmp.Or(err, offerReview(ctx, s.ID()))
	}
	return err
}

// newSession returns a session without its run, and points the options' output at the session's display.
func newSession(ctx context.Context, options *orchestrator.Options, out output) *session {
	s := &session{json: out.json}
	if out.live {
		s.display, options.Text = tui.NewLiveDisplay(ctx, os.Stderr)
	} else {
		s.display = tui.NewDisplay(out.show)
	}
	options.Events = s.display
	if out.json {
		options.Events = io.MultiWriter(tui.SafeJSON(os.Stdout), s.display)
	}
	if options.Trace != nil {
		options.Trace = s.display.InOrder(options.Trace)
	}
	if out.feed != nil {
		out.feed.Connect(options)
	}
	return s
}

// turn gives the root agent a task and prints its answer.
func (s *session) turn(ctx context.Context, task string) error { return s.finish(s.Turn(ctx, task)) }

// finish prints an answer below the progress that led to it.
func (s *session) finish(answer string, err error) error {
	s.display.Flush()
	if err != nil || s.json {
		return err
	}
	if err := printAnswer(answer); err != nil {
		return fmt.Errorf("cannot print the answer, which is in the journal of run %s: %w", s.ID(), err)
	}
	return nil
}
