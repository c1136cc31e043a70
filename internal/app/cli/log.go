package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/audit"
)

func logCommand() *cli.Command {
	return &cli.Command{
		Name: "log", Usage: "show a run's commands, and why each ran or was refused", ArgsUsage: "[RUN|FILE]",
		Description: `Each entry has the command, its risk tier, who allowed or refused it, and how it
ended. FILE is a run's journal, events.jsonl.

` + runArgumentHelp + `

Examples:
  nestbox log
  nestbox log 5396eb --json | jq 'select(.decision == "refused")'`,
		Flags:  append(settingFlags(), asJSONFlag("one audit record in JSON for each command")),
		Action: interruptible(showLog),
	}
}

func showLog(c *cli.Context) error {
	path, err := namedJournal(c)
	if err != nil {
		return err
	}
	run, records, readErr := audit.Read(path)
	if !c.Bool("json") && run.Run != "" {
		fmt.Println(safeField(fmt.Sprintf("run %s in %s: %s, %d started, %d refused", run.Run, run.Workspace, run.Status, run.Commands, run.Refused)))
	}
	for _, record := range records {
		if c.Bool("json") {
			err = jsonLines().Encode(record)
		} else {
			_, err = fmt.Print(logEntry(record))
		}
		if err != nil {
			return err
		}
	}
	if run.Unreadable > 0 {
		say(fmt.Sprintf("lines that cannot be read are left out (%d); `nestbox verify` says more", run.Unreadable))
	}
	return asUsageError(readErr)
}

func logEntry(r *audit.Record) string {
	var out strings.Builder
	agent := r.Agent
	if r.Parent != "" {
		agent += " of " + r.Parent
	}
	fmt.Fprintf(&out, "\n%s\n", safeField(fmt.Sprintf("%s  agent %s  %s (uid %d)  %s", r.Time.Format(time.RFC3339), agent, r.User, r.UID, r.Dir)))
	fmt.Fprintf(&out, "  $ %s\n", strings.ReplaceAll(tui.Safe(strings.TrimSuffix(r.Command, "\n")), "\n", "\n  > "))
	field := func(name string, parts ...string) {
		if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) > 0 {
			fmt.Fprintf(&out, "  %-12s %s\n", name+":", safeField(strings.Join(parts, "; ")))
		}
	}
	field("intent", r.Intent)
	field("explanation", r.Explanation)
	field("tier", append([]string{cmp.Or(r.Tier, "not rated")}, r.Reasons...)...)
	field("decision", r.Decision+" by "+r.By, r.Why)
	field("profile", r.Profile)
	if r.ExitCode != nil {
		field("outcome", fmt.Sprintf("exit %d in %s", *r.ExitCode, time.Duration(*r.DurationMS)*time.Millisecond), strings.Join(r.Limits, ", "), r.Error)
	} else if r.Decision != journal.DecisionRefused {
		field("outcome", "none recorded")
	}
	field("container", r.Container)
	return out.String()
}
