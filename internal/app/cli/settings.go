package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
)

// loadConfig returns the effective settings and prints the warnings about them, so call it once.
func loadConfig(c *cli.Context) (*config.Config, error) { return loadConfigFrom(c, configInput(c)) }

func loadConfigFrom(c *cli.Context, in config.Input) (*config.Config, error) {
	if c.IsSet("config") && c.String("config") == "" {
		return nil, usageError(errors.New("--config is empty; give it a file"))
	}
	var asking sync.Mutex
	// The terminal of `nestbox acp` belongs to its editor.
	if c.Command.Name != "config" && c.Command.Name != "acp" && tui.CanAsk() {
		ask := func(question string) (bool, error) {
			asking.Lock()
			defer asking.Unlock()
			return confirm(c.Context, question)
		}
		if in.NeedsModel {
			in.Confirm = ask
		}
		// The terminal of `nestbox mcp` belongs to its client.
		if hasFlag(c, "trust") && c.Command.Name != "mcp" {
			in.ConfirmProject = ask
		}
	}
	var cfg *config.Config
	err := untilInterrupted(c, "", func() (err error) {
		cfg, err = config.Load(in)
		return err
	})
	if c.Err() != nil {
		// An open question must first restore the terminal.
		asking.Lock()
		defer asking.Unlock()
		return nil, context.Cause(c.Context)
	}
	warn(cfg, cfg.Warnings...)
	if errors.Is(err, errInterrupted) {
		return nil, err
	} else if err != nil {
		return nil, usageError(err)
	}
	if cfg.Profile != "" && hasFlag(c, "profile") {
		warn(cfg, fmt.Sprintf("the profile %s is in force (%s)", cfg.Profile, cfg.ProfileSource))
	}
	return cfg, nil
}

// configInput infers what a command needs from its flags: one that has -C works in the user's workspace, and one that
// has --model needs a model, unless another flag replaces the model.
func configInput(c *cli.Context) config.Input {
	return config.Input{
		Flags: givenFlags(c), File: c.String("config"), Workspace: c.String("C"),
		Ask:         c.Command.Name == "ask",
		Trust:       c.Bool("trust"),
		Runs:        hasFlag(c, "trust") && c.Command.Name != "config",
		Recorded:    c.Command.Name == "resume" || c.IsSet("replay"),
		NoWorkspace: !hasFlag(c, "C"),
		NeedsModel:  hasFlag(c, "model") && !c.IsSet("replay") && !c.Bool("exec") && !c.IsSet("saved"),
	}
}

func hasFlag(c *cli.Context, name string) bool { return findFlag(c.Command.Flags, name) != nil }

func givenFlags(c *cli.Context) config.Flags {
	given := config.Flags{}
	for _, s := range settingsTable() {
		switch {
		case s.Flag == "" || !c.IsSet(s.Flag):
		case s.Shape == config.Switch:
			given[s.Flag] = []string{strconv.FormatBool(c.Bool(s.Flag))}
		case s.Shape == config.List:
			given[s.Flag] = c.StringSlice(s.Flag)
		default:
			given[s.Flag] = []string{c.String(s.Flag)}
		}
	}
	return given
}
