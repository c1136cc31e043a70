package tui

import (
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/nestbox/nestbox/internal/journal"
)

// lineWidth is the number of characters to which a line of progress is cut.
const lineWidth = 160

// Notices returns a renderer of warnings only.
func Notices(w io.Writer) func(journal.Event) {
	return func(event journal.Event) {
		switch e := event.(type) {
		case *journal.Notice:
			printLines(w, e.Agent, "nestbox: ", strings.Split(e.Text, "\n"))
		case *journal.Difference:
			printLines(w, e.Agent, "", difference(e))
		case *journal.Restored:
			printLines(w, e.Agent, "nestbox: ", []string{restored(e)})
		}
	}
}

func difference(e *journal.Difference) []string {
	if e.Reordered {
		return []string{"nestbox: " + e.What + " has the recorded lines in another order"}
	}
	lines := func(text string) string {
		if text == "" {
			return ""
		}
		return strings.TrimSuffix(text, "\n") + "\n"
	}
	diff := udiff.Unified("recorded", "now", lines(e.Recorded), lines(e.Got))
	return append([]string{"nestbox: " + e.What + " differs from the recording:"}, excerpt(diff, 40, 2*lineWidth)...)
}

// Progress returns a renderer of plain lines, each prefixed by its subagent.
func Progress(w io.Writer) func(journal.Event) {
	notices := Notices(w)
	var subagents []agentTotals
	var rows mapProgress
	answers, uses := claims{}, credentialUses{}
	started, inReview := false, false
	return func(event journal.Event) {
		show := func(prefix string, lines ...string) { printLines(w, event.Head().Agent, prefix, lines) }
		claim, claimWasShown := answers.add(event)
		show("answer: ", claim...)
		switch e := event.(type) {
		case *journal.Notice, *journal.Difference, *journal.Restored:
			notices(e)
		case *journal.RunStart:
			inReview = e.Policy.Review
		case *journal.Changes:
			if !e.Interim {
				show("", changes(e, inReview)...)
			}
		case *journal.Aside:
			show("", aside(e))
		case *journal.Refs:
			show("", refs(e)...)
		case *journal.MapStart:
			rows = mapProgress{tasks: len(e.Tasks), finished: map[int]bool{}}
		case *journal.DirStart:
			show("", dirStart(e)...)
		case *journal.DirEnd:
			show("", dirEnd(e)...)
		case *journal.MapTask:
			show("", rows.add(e, subagents)...)
		case *journal.History:
			if e.Reason == journal.HistoryShrunk {
				show("", "(the history was shrunk to fit the context window)")
			}
		case *journal.AgentStart:
			started = true
			if e.Depth > 0 {
				show("task: ", oneLine(e.Task, lineWidth))
			}
		case *journal.ModelReply:
			if len(e.Message.Calls) > 0 {
				show("", excerpt(e.Message.Text, 6, 2*lineWidth)...)
			}
		case *journal.CommandStart:
			// A notice has announced it.
			if e.Phase == journal.PhaseSetup || e.Phase == journal.PhaseInstall {
				break
			}
			lines := excerpt(e.Command, 6, 2*lineWidth)
			if e.Image != "" {
				show("service ", oneLine(e.Service+": the image "+e.Image, lineWidth))
				break
			}
			if e.Service != "" {
				show("service ", oneLine(e.Service+": "+e.Command, lineWidth))
				break
			}
			if e.Check {
				show("check: ", oneLine(e.Command, 2*lineWidth))
				break
			}
			show("$ ", lines[:min(len(lines), 1)]...)
			show("> ", lines[min(len(lines), 1):]...)
		case *journal.Network:
			show("  ", uses.add(e)...)
		case *journal.MCPCall:
			show("mcp: ", oneLine(e.Server+" "+e.Tool, lineWidth))
		case *journal.ToolResult:
			// A project's instructions follow the notes after an empty line.
			advice, _, _ := strings.Cut(e.Advice, "\n\n")
			output, notes := splitNotes(e.Text + advice)
			show("  ", append(excerpt(output, 4, lineWidth), notes...)...)
		case *journal.CheckResult:
			show("", checkResult(e)...)
		case *journal.AgentEnd:
			subagents = append(subagents, agentTotals{e.Agent, e.Status, e.Usage, e.DurationMS})
			switch e.Status {
			case journal.StatusOK:
				if !claimWasShown {
					show("answer: ", oneLine(e.Answer, lineWidth))
				}
			case journal.StatusSuperseded, journal.StatusUnverified:
				show(string(e.Status)+": ", oneLine(e.Error, 2*lineWidth))
			default:
				show("failed: ", oneLine(e.Error, 2*lineWidth))
			}
		case *journal.RunEnd:
			if started {
				show("", summary(e, subagents)...)
			}
		}
	}
}

// splitNotes keeps the bracketed notes at the end of a result, such as its exit code, from being cut off.
func splitNotes(text string) (output string, notes []string) {
	for len(notes) < 5 && strings.HasSuffix(text, "]") {
		start := strings.LastIndexByte(text, '\n') + 1
		if text[start] != '[' {
			break
		}
		notes = append([]string{shorten(text[start:], 2*lineWidth)}, notes...)
		text = strings.TrimSuffix(text[:start], "\n")
	}
	return text, notes
}

func printLines(w io.Writer, agent, prefix string, lines []string) {
	if agent != journal.Root {
		prefix = "[" + agent + "] " + prefix
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(prefix + Safe(line) + "\n")
	}
	// A live tree keeps its lines until it can have the screen.
	if _, kept := w.(*live); !kept {
		screen.Lock()
		defer screen.Unlock()
	}
	// Progress that nobody can see is no reason to stop.
	_, _ = io.WriteString(w, out.String())
}
