package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/audit"
)

func asJSONFlag(what string) cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print " + what, DisableDefaultText: true}
}

func jsonLines() *json.Encoder {
	encoder := json.NewEncoder(tui.SafeJSON(os.Stdout))
	encoder.SetEscapeHTML(false)
	return encoder
}

// safeField keeps a text on its line and in its column, so that it cannot pass for another entry.
func safeField(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(tui.Safe(text))
}

func runsCommand() *cli.Command {
	return &cli.Command{
		Name: "runs", Usage: "list this workspace's runs, newest first",
		Description: `Other commands, such as log, diff and undo, take an id from this list.

Examples:
  nestbox runs
  nestbox runs --all --json`,
		Flags: append(settingFlags(), asJSONFlag("one line of JSON for each run"),
			&cli.BoolFlag{Name: "all", Usage: "list the runs of every workspace", DisableDefaultText: true}),
		Action: listRuns,
	}
}

func listRuns(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(fmt.Errorf("`nestbox runs` takes no arguments; `nestbox log %s` shows one run", c.Args().First()))
	}
	runs, err := summaries(c)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		for _, run := range runs {
			if err := jsonLines().Encode(run); err != nil {
				return err
			}
		}
		return nil
	} else if len(runs) == 0 {
		say("there are no runs; --all lists those of every workspace")
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(workspace, task string, cells ...string) {
		if c.Bool("all") {
			cells = append(cells, workspace)
		}
		for _, cell := range cells {
			fmt.Fprint(table, safeField(cell), "\t")
		}
		fmt.Fprintf(table, "%.60s\n", safeField(task))
	}
	row("WORKSPACE", "TASK", "RUN", "KIND", "STATUS", "COMMANDS", "REFUSED")
	for _, run := range runs {
		if run.Unreadable > 0 {
			run.Status += " (damaged)"
		}
		row(run.Workspace, run.Task, run.Run, run.Kind, run.Status, fmt.Sprint(run.Commands), fmt.Sprint(run.Refused))
	}
	return table.Flush()
}

func summaries(c *cli.Context) (runs []audit.Summary, err error) {
	state, err := appdir.State()
	var root string
	if err == nil && !c.Bool("all") {
		root, err = workspaceRoot(c)
	}
	if err != nil {
		return nil, usageError(err)
	}
	ids, err := journal.IDs(state)
	for _, id := range slices.Backward(ids) {
		if root != "" {
			if start := journal.StartOf(state, id); start == nil {
				say(fmt.Sprintf("run %s has no readable start, so its workspace is unknown; --all lists it", id))
				continue
			} else if start.Workspace != root {
				continue
			}
		}
		run, _, err := audit.Read(journal.Path(state, id))
		if err != nil {
			say(err.Error())
		}
		run.Run = id
		runs = append(runs, run)
	}
	slices.SortStableFunc(runs, func(a, b audit.Summary) int { return b.Time.Compare(a.Time) })
	return runs, err
}

// namedJournal returns the journal that the argument names, as a file or as a run, or else the workspace's last.
func namedJournal(c *cli.Context) (string, error) {
	if c.NArg() > 1 {
		return "", usageError(fmt.Errorf("`nestbox %s` takes one run's id or one file. For a task, write `nestbox run TASK`", c.Command.Name))
	}
	ref := c.Args().First()
	// The run comes first, so that a file which a command made cannot stand in for its journal.
	path, err := findJournal(c, ref, func(*journal.RunStart) bool { return true })
	if err == nil {
		return path, nil
	}
	if info, statErr := os.Stat(ref); statErr == nil && !info.IsDir() {
		return ref, nil
	} else if strings.ContainsAny(ref, "/.") {
		return "", usageError(fmt.Errorf("there is no file %q; give a run's id or its events.jsonl", ref))
	}
	return "", err
}

// interruptible is for an action that has nothing to clean up, and whose file may be a pipe.
func interruptible(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error { return untilInterrupted(c, "", func() error { return action(c) }) }
}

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

const cannotProve = `The hashes have no key: whoever can write the file can rewrite the whole chain, or remove lines from its end.
Only a last hash that you kept elsewhere shows that. Nor do they prove that what was recorded is true.`

var endings = map[journal.Ending]string{
	journal.Ended:   "The run ended.",
	journal.Running: "The run is still going.",
	journal.CutOff:  "The run was cut off before its end. That is no sign of tampering, but a removed tail looks the same.",
	journal.Torn:    "The last line is torn, as by a crash. That is no sign of tampering, but a removed tail looks the same.",
}

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", Usage: "check that a run's journal has not been altered", ArgsUsage: "[RUN|FILE]",
		Description: `A journal is the record of a run, and each of its lines holds the hash of the
line before. If a line was changed, removed, inserted or moved, nestbox names
the first such line and exits with 1. FILE is a journal, events.jsonl.

` + cannotProve + "\n\n" + runArgumentHelp + `

Examples:
  nestbox verify
  nestbox verify --json events.jsonl`,
		Flags:  append(settingFlags(), asJSONFlag("the verdict as JSON")),
		Action: interruptible(verifyJournal),
	}
}

func verifyJournal(c *cli.Context) error {
	path, err := namedJournal(c)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return usageError(fmt.Errorf("cannot read the journal: %w", err))
	}
	defer file.Close()
	verdict, err := journal.Verify(file, audit.Live(file))
	switch {
	case err != nil:
		return usageError(fmt.Errorf("cannot verify %s: %w", path, err))
	case c.Bool("json"):
		err = jsonLines().Encode(verdict)
	case verdict.Intact:
		_, err = fmt.Printf("%s: the chain is intact up to line %d\n%s\nlast hash: %s\n\n%s\n",
			safeField(path), verdict.Lines, endings[verdict.Ending], cmp.Or(verdict.LastHash, "none"), cannotProve)
	default:
		_, err = fmt.Printf("%s: line %d was %s: %s\n", safeField(path), verdict.Fault.Line, verdict.Fault.Kind, verdict.Fault.Detail)
	}
	if err == nil && !verdict.Intact {
		return exitError{code: exitFailed}
	}
	return err
}
