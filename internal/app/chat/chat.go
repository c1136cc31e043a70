// Package chat is the conversation at a terminal. It draws inline: what is finished goes to the terminal's own
// scrollback, and only the work in progress, the queue and the editor below it are redrawn.
//
// A Feed takes the run's events on the run's goroutines and never makes them wait. The model, which is Bubble Tea's
// word for the program's state, reads the feed and the keyboard on one goroutine, and runs one job at a time: a turn,
// a !command or a /command.
package chat

import (
	"cmp"
	"context"
	"os"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/editor"
	"github.com/nestbox/nestbox/internal/app/slash"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/orchestrator"
)

// Options describe a conversation.
type Options struct {
	Run *orchestrator.Run
	// Feed has had the run's events from its start.
	Feed *Feed
	// HistoryFile keeps what was entered.
	HistoryFile string
	// Resumed shows the last exchanges first. Unfinished then goes on with the task that was cut off.
	Resumed, Unfinished bool
	// NewJob returns the context of a job, which Interrupt or a SIGINT ends.
	NewJob    func() (ctx context.Context, done func())
	Interrupt func()
}

// Possible reports whether a person is at both ends of the standard streams.
func Possible() bool {
	return tui.IsTerminal(os.Stdin) && tui.IsTerminal(os.Stdout) && tui.IsTerminal(os.Stderr)
}

// Hold holds a conversation until the user leaves, ctx ends or the run fails. It also returns an error if the last
// turn did not pass its check, or did not finish the task of a resumed run.
func Hold(ctx context.Context, o Options) error {
	m := newModel(ctx, o)
	options := []tea.ProgramOption{
		tea.WithInput(keyboard{os.Stdin}), tea.WithOutput(os.Stderr), tea.WithoutSignalHandler(),
	}
	if m.plain {
		options = append(options, tea.WithoutRenderer())
	}
	o.Feed.hold()
	_, err := tea.NewProgram(m, options...).Run()
	m.abandon()
	o.Feed.release(m.unprinted)
	return cmp.Or(context.Cause(ctx), err, m.err)
}

func newModel(ctx context.Context, o Options) *model {
	m := &model{
		ctx: ctx, Options: o, theme: o.Feed.theme, plain: !tui.CanDraw(os.Stderr),
		history: editor.OpenHistory(o.HistoryFile),
	}
	m.conversation = o.Run.Converse(orchestrator.Frontend{
		Approve: o.Feed.approve, Output: o.Feed.output, Edited: o.Feed.edited,
	})
	m.commands, m.editor = slash.New(m.conversation), editor.New(m.history)
	m.editor.Complete = m.complete
	m.bursts.Lines = m.plain
	return m
}
