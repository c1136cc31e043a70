package tui

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
)

// NoticesAndChanges returns a renderer of warnings, and of what was changed if anything was.
func NoticesAndChanges(w io.Writer) func(journal.Event) {
	notices := Notices(w)
	return func(event journal.Event) {
		if e, ok := event.(*journal.Changes); ok && e.Agent == journal.Root && !e.Interim &&
			e.Added+e.Changed+e.Deleted > 0 {
			printLines(w, e.Agent, "nestbox: ", changes(e, false))
		} else if e, ok := event.(*journal.DirEnd); ok && e.Added+e.Changed+e.Deleted > 0 {
			printLines(w, e.Agent, "nestbox: ", dirEnd(e))
		} else if e, ok := event.(*journal.Refs); ok {
			printLines(w, e.Agent, "nestbox: ", refs(e))
		} else if e, ok := event.(*journal.Aside); ok {
			printLines(w, journal.Root, "nestbox: ", []string{aside(e)})
		}
		notices(event)
	}
}

func changes(e *journal.Changes, inReview bool) []string {
	if e.Added+e.Changed+e.Deleted == 0 {
		return []string{"changes: none"}
	}
	line := fmt.Sprintf("changes: %d added, %d changed, %d deleted", e.Added, e.Changed, e.Deleted)
	switch {
	case e.Fate == journal.FateMade:
		line += " (nestbox diff, nestbox undo)"
	case e.Fate == journal.FateBranched:
		return []string{line + ", committed to branch " + e.Branch}
	case e.Fate == journal.FateMerged && inReview:
		return []string{line + ", added to the run's copy of the workspace"}
	case e.Fate == journal.FateMerged:
		return []string{line + ", merged"}
	case e.Agent == journal.Root:
		line += ", kept for review (nestbox diff, nestbox apply)"
	default:
		return []string{line + ", not merged (nestbox diff --agent " + e.Agent + ")"}
	}
	if len(e.Executed) == 0 {
		return []string{line}
	}
	const warning = "check before you go on, since tools on this machine run these by themselves: "
	return []string{line, warning + listed(e.Executed)}
}

func aside(e *journal.Aside) string {
	command := "nestbox diff --aside"
	if e.Agent != journal.Root {
		command += " --agent " + e.Agent
	}
	what := listed(e.Paths)
	if e.Count > 1 {
		what = fmt.Sprintf("%d files", e.Count)
	}
	return fmt.Sprintf("ignored and in conflict, so set aside: %s (%s)", what, command)
}

func refs(e *journal.Refs) []string {
	var names []string
	for _, move := range e.Moves {
		// The others only tell undo where the moves began. A job that is finished later repeats its moves.
		name := strings.TrimPrefix(move.Ref, "refs/heads/")
		if move.Old != move.New && move.Ref != "unborn" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"git: updating " + listed(names)}
}

// listed keeps names, which a command may have chosen, on one line.
func listed(names []string) string {
	const limit = 10
	text := strings.ReplaceAll(strings.Join(names[:min(len(names), limit)], ", "), "\n", `\n`)
	if len(names) > limit {
		text += fmt.Sprintf(" and %d more", len(names)-limit)
	}
	return text
}
