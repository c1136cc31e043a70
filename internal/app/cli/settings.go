package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
)

// loadConfig returns the settings in force, and prints the warnings about them. Call it once. A command needs a
// model if it has --model, and works in the user's workspace if it has -C.
func loadConfig(c *cli.Context) (*config.Config, error) {
	if c.IsSet("config") && c.String("config") == "" {
		return nil, usageError(errors.New("--config is empty; give it a file"))
	}
	in := config.Input{
		Flags: givenFlags(c), File: c.String("config"), Workspace: c.String("C"), Ask: c.Command.Name == "ask",
		NoWorkspace: findFlag(c.Command.Flags, "C") == nil, NeedsModel: findFlag(c.Command.Flags, "model") != nil && !c.IsSet("replay") && !c.Bool("exec") && !c.IsSet("saved"),
	}
	var asking sync.Mutex
	if in.NeedsModel && c.Command.Name != "config" && tui.CanAsk() {
		in.Confirm = func(question string) (bool, error) {
			asking.Lock()
			defer asking.Unlock()
			answer, err := tui.Ask(c.Context, question+" [y/N]")
			if errors.Is(err, io.EOF) {
				return false, nil
			}
			return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
		}
	}
	var cfg *config.Config
	err := untilInterrupted(c, "", func() (err error) {
		cfg, err = config.Load(in)
		return err
	})
	if c.Err() != nil {
		// A question that is open puts the terminal back first.
		asking.Lock()
		defer asking.Unlock()
		return nil, context.Cause(c.Context)
	}
	if cfg.LogLevel != config.LogError {
		for _, warning := range cfg.Warnings {
			say(warning)
		}
	}
	if errors.Is(err, errInterrupted) {
		return nil, err
	} else if err != nil {
		return nil, usageError(err)
	}
	if cfg.Profile != "" && cfg.LogLevel != config.LogError && findFlag(c.Command.Flags, "profile") != nil {
		say(fmt.Sprintf("the profile %s is in force (%s)", cfg.Profile, cfg.ProfileSource))
	}
	return cfg, nil
}

func givenFlags(c *cli.Context) config.Flags {
	given := config.Flags{}
	for _, s := range config.Settings() {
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
