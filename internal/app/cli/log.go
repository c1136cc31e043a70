package cli

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/journal/audit"
)

func logCommand() *cli.Command {
	return &cli.Command{
		Name: "log", Usage: "show a run's commands, and why each ran or was refused", ArgsUsage: "[RUN|FILE]",
		Description: `Each entry has the command, its risk tier, who allowed or refused it, and how it
ended. Its step is the number that "nestbox undo --to" takes. A conversation's
/undo and /rewind are steps too. FILE is a run's journal, events.jsonl.

` + runArgumentHelp + `
That is never an undo or an apply.

Examples:
  nestbox log
  nestbox log 5396eb --json | jq 'select(.decision == "refused")'`,
		Flags:  append(settingFlags(), boolFlag("json", "print one audit record in JSON for each command")),
		Action: interruptible(logAction),
	}
}

func logAction(c *cli.Context) error {
	path, err := namedJournal(c, isRealRun)
	if err != nil {
		return err
	}
	run, records, readErr := audit.Read(path)
	if c.Bool("json") {
		for _, record := range records {
			if err := jsonLines().Encode(record); err != nil {
				return err
			}
		}
	} else {
		if run.Run != "" {
			fmt.Println(tui.SafeField(fmt.Sprintf("run %s in %s: %s, %d started, %d refused",
				run.Run, run.Workspace, run.Status, run.Commands, run.Refused)))
		}
		if err := tui.WriteLog(os.Stdout, records, run.Reverts); err != nil {
			return err
		}
	}
	if run.Unreadable > 0 {
		say(fmt.Sprintf("lines that cannot be read are left out (%d); `nestbox verify` says more", run.Unreadable))
	}
	return asUsageError(readErr)
}
