package cli

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/journal"
)

// output says what the user sees of a run: events on stdout, or the answer there, and on stderr what show renders.
type output struct {
	json bool
	show func(journal.Event)
	// live puts the tree of agents on stderr, in place of show.
	live bool
	// auditLog is the file that gets the command records of all runs, or "".
	auditLog string
}

func progress(c *cli.Context, cfg *config.Config) output {
	out := output{json: c.Bool("json"), auditLog: cfg.LogPath}
	switch trace := c.String("trace"); {
	case trace != "" && trace != "false":
		out.show = tui.Trace(os.Stderr)
	case out.json:
	case cfg.LogLevel == config.LogInfo:
		out.show, out.live = tui.Progress(os.Stderr), tui.CanDraw(os.Stderr)
	default:
		return warnings(cfg, true)
	}
	return out
}

func warnings(cfg *config.Config, withChanges bool) output {
	if cfg.LogLevel == config.LogError {
		return output{auditLog: cfg.LogPath}
	}
	if withChanges {
		return output{auditLog: cfg.LogPath, show: tui.NoticesAndChanges(tui.RawLines(os.Stderr))}
	}
	return output{auditLog: cfg.LogPath, show: tui.Notices(tui.RawLines(os.Stderr))}
}
