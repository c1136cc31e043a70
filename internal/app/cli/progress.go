package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/chat"
	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/journal"
)

// output says what the user sees of a run.
type output struct {
	// json puts the events on stdout, in place of the answer.
	json bool
	// show renders events on stderr. It may be nil.
	show func(journal.Event)
	// live puts the tree of agents on stderr, in place of show.
	live bool
	// feed takes all that the run has to show to a conversation at a terminal, in place of show.
	feed *chat.Feed
	// auditLog is the file that gets the command records of all runs, or "".
	auditLog string
}

// progress is the output of a command that runs an agent.
func progress(c *cli.Context, cfg *config.Config) output {
	out := output{json: c.Bool("json"), auditLog: cfg.LogPath}
	switch {
	case tracing(c):
		out.show = tui.Trace(os.Stderr)
	case out.json:
	case cfg.LogLevel == config.LogInfo:
		out.show, out.live = tui.Progress(os.Stderr), tui.CanDraw(os.Stderr)
	default:
		return warnings(cfg, true)
	}
	return out
}

func tracing(c *cli.Context) bool { return c.String("trace") != "" && c.String("trace") != "false" }

// warnings is the output of a command that shows no progress. withChanges adds the files that the run changed.
func warnings(cfg *config.Config, withChanges bool) output {
	if cfg.LogLevel == config.LogError {
		return output{auditLog: cfg.LogPath}
	}
	if withChanges {
		return output{auditLog: cfg.LogPath, show: tui.NoticesAndChanges(tui.RawLines(os.Stderr))}
	}
	return output{auditLog: cfg.LogPath, show: tui.Notices(tui.RawLines(os.Stderr))}
}

// commandOutput is the output of `exec` and `ask`. It lists changed files only at a terminal or for a review, so that a
// script gets the command's own stderr.
func commandOutput(cfg *config.Config) output {
	return warnings(cfg, cfg.Review || tui.IsTerminal(os.Stderr))
}
