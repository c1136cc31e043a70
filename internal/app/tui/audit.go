package tui

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/audit"
)

// SafeField is Safe for a text that must stay on its line and in its column, so that it cannot pass for another entry.
func SafeField(text string) string {
	return strings.NewReplacer("\n", `\n`, "\t", `\t`).Replace(Safe(text))
}

// WriteRuns writes a table with a row for each run.
func WriteRuns(w io.Writer, runs []audit.Summary, withWorkspace bool) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(workspace, task string, cells ...string) {
		if withWorkspace {
			cells = append(cells, workspace)
		}
		for _, cell := range cells {
			fmt.Fprint(table, SafeField(cell), "\t")
		}
		fmt.Fprintf(table, "%.60s\n", SafeField(task))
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

// WriteLog writes an entry for each of a run's commands, undos and rewinds, in their order.
func WriteLog(w io.Writer, records []*audit.Record, reverts []*journal.Revert) (err error) {
	for err == nil && len(records)+len(reverts) > 0 {
		if len(reverts) == 0 || len(records) > 0 && records[0].Seq < reverts[0].Seq {
			_, err = io.WriteString(w, commandEntry(records[0]))
			records = records[1:]
		} else {
			_, err = io.WriteString(w, revertEntry(reverts[0]))
			reverts = reverts[1:]
		}
	}
	return err
}

func revertEntry(e *journal.Revert) string {
	what := fmt.Sprintf("/undo took back turn %d", e.Turn)
	if e.Rewind {
		what = fmt.Sprintf("/rewind went back to before turn %d", e.Turn)
	}
	if len(e.Left) > 0 {
		what += ", but left " + SafeField(truncate.List(e.Left))
	}
	return fmt.Sprintf("\n%s  the user  step %d\n  %s\n", e.Time.Format(time.RFC3339), e.Step, what)
}

// commandEntry returns the lines that show one command's audit record, with an empty line before them.
func commandEntry(r *audit.Record) string {
	var out strings.Builder
	agent := r.Agent
	if r.Parent != "" {
		agent += " of " + r.Parent
	}
	user := fmt.Sprintf("%s (uid %d)", r.User, r.UID)
	if r.Image != "" {
		user = "the image's user " + r.User
	}
	heading := fmt.Sprintf("%s  agent %s  %s  %s", r.Time.Format(time.RFC3339), agent, user, r.Dir)
	if r.Step > 0 {
		heading += fmt.Sprintf("  step %d", r.Step)
	}
	fmt.Fprintf(&out, "\n%s\n", SafeField(heading))
	fmt.Fprintf(&out, "  $ %s\n", strings.ReplaceAll(Safe(strings.TrimSuffix(r.Command, "\n")), "\n", "\n  > "))
	field := func(name string, parts ...string) {
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		if len(parts) > 0 {
			fmt.Fprintf(&out, "  %-12s %s\n", name+":", SafeField(strings.Join(parts, "; ")))
		}
	}
	field("service", r.Service, r.Image)
	field("intent", r.Intent)
	field("explanation", r.Explanation)
	field("tier", append([]string{cmp.Or(r.Tier, "not rated")}, r.Reasons...)...)
	if r.Always {
		field("decision", r.Decision+" by "+r.By, "its kind is allowed for the rest of the run")
	} else {
		field("decision", r.Decision+" by "+r.By, r.Why)
	}
	field("profile", r.Profile)
	for _, request := range r.Requests {
		verdict := "refused"
		if request.Allowed {
			verdict = "with " + request.Credential
		}
		field("request", requestLine(request.Method, request.Host, request.Port, request.Path), verdict)
	}
	if r.MoreRequests > 0 {
		field("request", fmt.Sprintf("%d more are in the journal", r.MoreRequests))
	}
	for _, call := range r.MCP {
		field("mcp", call.Server+" "+call.Tool+" "+call.Arguments, call.Error)
	}
	if r.ExitCode != nil {
		took := time.Duration(*r.DurationMS) * time.Millisecond
		field("outcome", fmt.Sprintf("exit %d in %s", *r.ExitCode, took), strings.Join(r.Limits, ", "), r.Error)
	} else if r.Decision != journal.DecisionRefused {
		field("outcome", "none recorded")
	}
	field("container", r.Container)
	return out.String()
}
