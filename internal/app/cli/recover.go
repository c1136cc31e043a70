package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/recovery"
	"github.com/nestbox/nestbox/orchestrator"
)

// recoverRun recovers the work that a run has left in its sandbox, with the settings of that run's workspace.
func recoverRun(c *cli.Context, state string, what orchestrator.Recovery) error {
	start := journal.StartOf(state, what.Run)
	if start != nil && !c.IsSet("C") {
		if err := c.Set("C", start.Workspace); err != nil {
			return err
		}
	}
	if err := repeatEngine(c, start); err != nil {
		return err
	}
	_, options, err := loadOptions(c)
	if err != nil {
		return err
	}
	display := tui.NewDisplay(tui.NoticesAndChanges(os.Stderr))
	defer display.Close()
	options.Events = display
	return orchestrator.Recover(c.Context, options, what)
}

// recoverForResume recovers the run whose journal is at path. It reports done if that is all there is to resume.
func recoverForResume(c *cli.Context, path string, hasText bool) (done bool, err error) {
	state, _ := appdir.State()
	id := filepath.Base(filepath.Dir(path))
	if !recovery.Needed(state, id) {
		return false, nil
	}
	err = recoverRun(c, state, orchestrator.Recovery{Run: id})
	recorded, loadErr := transcript.Load(path)
	hasNoTask := errors.Is(loadErr, transcript.ErrNoTask) || loadErr == nil && recorded.Start.Kind == journal.KindReplay
	switch {
	case err == nil:
		say("recovered the work of run " + id)
	case hasNoTask || c.Err() != nil || copyIsWaiting(id, ""):
		return true, err
	default:
		say(err.Error())
	}
	return hasNoTask && !hasText, nil
}

// copyIsWaiting reports whether the changes of a private agent, or of the root for "", are only in a dead run's copy.
func copyIsWaiting(id, agent string) bool {
	state, _ := appdir.State()
	return pending.Of(state, id).Has(pending.ChangesOf(cmp.Or(agent, journal.Root)))
}

// recoverCopy reads the copy that diff or apply is about, if it is waiting. Only then do they need the engine.
func recoverCopy(c *cli.Context, state, id string) error {
	agent := c.String("agent")
	if c.Command.Name == "undo" || !copyIsWaiting(id, agent) {
		return nil
	}
	err := recoverRun(c, state, orchestrator.Recovery{Run: id, SetAside: true})
	if err != nil && c.Err() == nil && !copyIsWaiting(id, agent) {
		say(err.Error())
		return nil
	}
	return err
}

// applyRecovers reports whether the command is an apply of the root's changes, which also recovers the run's commits.
func applyRecovers(c *cli.Context, state, id string) bool {
	return c.Command.Name == "apply" && c.String("agent") == "" && recovery.Needed(state, id)
}

// recoverRest follows diff, apply and undo. If it does not recover what is still waiting, it says what that is.
func recoverRest(c *cli.Context, state, id string) error {
	if applyRecovers(c, state, id) {
		return recoverRun(c, state, orchestrator.Recovery{Run: id})
	}
	if waiting := pending.Of(state, id); waiting != nil {
		say(waiting.String())
	}
	return nil
}

// cleanPending names the work that dead runs have left waiting, and removes what the user has given up.
func cleanPending(state string, givenUp []string) error {
	all, err := pending.Sweep(state, func(waiting *pending.Waiting) bool {
		discard := slices.Contains(givenUp, waiting.Run)
		if discard {
			say(fmt.Sprintf("removing work that run %s in %s left and nobody recovered: %s",
				waiting.Run, waiting.Workspace, waiting.What()))
		}
		return discard
	})
	for _, waiting := range all {
		say(waiting.String())
	}
	return err
}
