package cli

import (
	"io"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/chat"
	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/orchestrator"
)

// canChat reports whether a conversation would be with a person. With a program it is one of lines.
func canChat(c *cli.Context) bool { return chat.Possible() && !c.Bool("json") && !c.Bool("no-stdin") }

// holdChat starts a run, and holds its conversation at the terminal. unfinished goes on with a resumed run's task.
func holdChat(
	c *cli.Context, signals *signals, cfg *config.Config, options orchestrator.Options, pictures []agent.Image,
	unfinished bool,
) error {
	state, err := appdir.State()
	if err != nil {
		return usageError(err)
	}
	out := output{auditLog: cfg.LogPath, feed: chat.NewFeed(unusualProgress(c, cfg))}
	options.KeepServices = true
	return withSession(c.Context, options, out, withPictures(pictures, func(s *session) error {
		return chat.Hold(c.Context, chat.Options{
			Run: s.Run, Feed: out.feed, HistoryFile: filepath.Join(state, historyFile),
			Resumed: options.Resume != "", Unfinished: unfinished,
			NewJob: signals.forTurn, Interrupt: func() { signals.stopTurn() },
		})
	}))
}

// unusualProgress returns the renderer that --trace or the log level asks for, or nil.
func unusualProgress(c *cli.Context, cfg *config.Config) func(io.Writer) func(journal.Event) {
	switch {
	case tracing(c):
		return tui.Trace
	case cfg.LogLevel == config.LogInfo:
		return nil
	case cfg.LogLevel == config.LogError:
		return func(io.Writer) func(journal.Event) { return func(journal.Event) {} }
	}
	return tui.NoticesAndChanges
}
