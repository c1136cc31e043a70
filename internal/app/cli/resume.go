package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/recovery"
)

func resumeCommand(signals *signals) *cli.Command {
	return &cli.Command{
		Name: "resume", Usage: "continue a finished, interrupted or killed run", ArgsUsage: "[RUN] [TEXT]",
		Flags: append(slices.Concat(agentFlags(), checkFlags(), groupFlags(config.GroupGateway)),
			attachFlag(), junitFlag(), retryFlag(), branchFlag(),
			boolFlag(pickRunFlag, "choose the run from a list of recent ones, as --pick without a value does")),
		Description: `TEXT is your next message to the agent. A command that was running when the run
stopped is not run again. A flag that you give wins. Otherwise the run gets only
what both its original policy and the current settings allow, so repeat flags
such as --allow-host. Commits and changes that a run of any kind has left in its
sandbox are recovered first.
The run's --until and other checks still hold, unless you give new ones.
At a terminal and without TEXT, it shows the last exchanges and goes on as a
conversation.

` + runArgumentHelp + `

Examples:
  nestbox resume
  nestbox resume --pick
  nestbox resume "now add a test for it"
  nestbox resume --retry
  nestbox resume 20261225-1011 --max-steps 300`,
		Action: func(c *cli.Context) error { return resumeAction(c, signals) },
	}
}

func resumeAction(c *cli.Context, signals *signals) error {
	words, ref := c.Args().Slice(), ""
	if len(words) > 0 && journal.LooksLikeID(words[0]) {
		ref, words = words[0], words[1:]
	}
	if c.Bool(pickRunFlag) {
		picked, err := pickRun(c, ref)
		if err != nil || picked == "" {
			return err
		}
		ref = picked
	}
	path, err := findJournal(c, ref, resumable)
	if err != nil {
		return err
	}
	if done, err := recoverForResume(c, path, len(words) > 0); done || err != nil {
		return err
	}
	recorded, err := transcript.LoadToResume(path)
	if err != nil {
		return usageError(err)
	}
	// The settings of the run's own workspace apply, whatever the current directory is.
	if here, _ := workspaceRoot(c); !c.IsSet("C") && here != recorded.Start.Workspace {
		if err := c.Set("C", recorded.Start.Workspace); err != nil {
			return err
		}
	}
	if err := errors.Join(repeatImageFile(c, recorded), repeatEngine(c, recorded.Start)); err != nil {
		return err
	}
	if recorded.Map == nil {
		return resumeAgent(c, signals, path, recorded, words)
	}
	if len(words) > 0 || c.IsSet("attach") {
		return usageError(fmt.Errorf(
			"run %s is a map, which goes on with its unfinished tasks; leave TEXT out, and any --attach",
			recorded.Start.Run))
	}
	return resumeMap(c, path, recorded)
}

// repeatImageFile names the file that a run had as its image again, for the user and the services that it asks for.
func repeatImageFile(c *cli.Context, recorded *transcript.Run) error {
	if recorded.Sandbox == nil || c.IsSet("image") {
		return nil
	}
	// Without the file, the run still has its image and its commands.
	if _, err := os.Stat(recorded.Sandbox.ImageFile); err != nil {
		return nil //nolint:nilerr // See above.
	}
	return c.Set("image", recorded.Sandbox.ImageFile)
}

// resumeAgent continues a run that is not a map. If nothing new is asked of it, it becomes a conversation at a
// terminal. Elsewhere it finishes its task, or prints its answer again.
func resumeAgent(c *cli.Context, signals *signals, path string, recorded *transcript.Run, words []string) error {
	input, pictures, err := readInput(c)
	if err != nil {
		return err
	}
	message := ""
	if len(words)+len(input)+len(pictures) > 0 {
		if message, err = prompt.JoinTask(strings.Join(words, " "), input); err != nil {
			return usageError(err)
		}
	}
	if c.Bool("retry") {
		return usageError(fmt.Errorf("--retry is for a map, and run %s is none; leave it out", recorded.Start.Run))
	}
	branch, err := readBranch(c)
	if err != nil {
		return err
	}
	check, err := readCheck(c)
	if err != nil {
		return err
	}
	answer, finished := recorded.Result()
	nothingNew := message == "" && !hasCheckFlags(c) && branch == "" && !recorded.BranchIsDue()
	idle := finished && nothingNew
	if idle && (!tui.IsTerminal(os.Stdin) || c.Bool("no-stdin")) {
		if c.Bool("json") {
			return usageError(fmt.Errorf("run %s has finished; give TEXT to go on", recorded.Start.Run))
		}
		say(fmt.Sprintf("run %s has finished, with the answer below; give TEXT to go on", recorded.Start.Run))
		return printAnswer(answer)
	}
	cfg, options, err := agentOptions(c, recorded.Start.Model)
	if err != nil {
		return err
	}
	options.Resume, options.Check, options.Branch = path, check, branch
	if nothingNew && canChat(c) {
		return holdChat(c, signals, cfg, options, pictures, !finished)
	}
	return withSession(c.Context, options, progress(c, cfg), withPictures(pictures, func(s *session) error {
		if idle {
			return s.converse(c.Context, signals)
		}
		return s.turn(c.Context, message)
	}))
}

// resumable is false for a replay, a run that failed at its start, and a conversation that was left at once, unless
// work of theirs is waiting.
func resumable(start *journal.RunStart) bool {
	state, _ := appdir.State()
	if recovery.Needed(state, start.Run) {
		return true
	}
	if start.Kind == journal.KindReplay {
		return false
	}
	_, err := transcript.Load(journal.Path(state, start.Run))
	return !errors.Is(err, transcript.ErrNoTask)
}
