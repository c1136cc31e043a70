package tui

import (
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/nestbox/nestbox/internal/journal"
)

const width = 160

// Notices returns a renderer of warnings only.
func Notices(w io.Writer) func(journal.Event) {
	return func(event journal.Event) {
		switch e := event.(type) {
		case *journal.Notice:
			printLines(w, e.Agent, "nestbox: ", strings.Split(e.Text, "\n"))
		case *journal.Difference:
			printLines(w, e.Agent, "", difference(e))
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
	return append([]string{"nestbox: " + e.What + " differs from the recording:"}, excerpt(diff, 40, 2*width)...)
}

// Progress returns a renderer of plain lines, each prefixed by its subagent.
func Progress(w io.Writer) func(journal.Event) {
	notices := Notices(w)
	var subagents []*journal.AgentEnd
	started, tasks, finished := false, 0, 0
	return func(event journal.Event) {
		say := func(prefix string, lines ...string) { printLines(w, event.Head().Agent, prefix, lines) }
		switch e := event.(type) {
		case *journal.Notice, *journal.Difference:
			notices(e)
		case *journal.Changes:
			say("", changes(e)...)
		case *journal.Refs:
			say("", refs(e)...)
		case *journal.MapStart:
			tasks = len(e.Tasks)
		case *journal.MapTask:
			if e.Final {
				finished++
				say("", fmt.Sprintf("%s (%d of %d done)", e.Status, finished, tasks))
			}
		case *journal.History:
			if e.Reason == journal.HistoryShrunk {
				say("", "(the history was shrunk to fit the context window)")
			}
		case *journal.AgentStart:
			if started = true; e.Depth > 0 {
				say("task: ", oneLine(e.Task, width))
			}
		case *journal.ModelReply:
			if len(e.Message.Calls) > 0 {
				say("", excerpt(e.Message.Text, 6, 2*width)...)
			}
		case *journal.CommandStart:
			lines := excerpt(e.Command, 6, 2*width)
			if e.Service != "" {
				say("service ", oneLine(e.Service+": "+e.Command, width))
				break
			}
			say("$ ", lines[:min(len(lines), 1)]...)
			say("> ", lines[min(len(lines), 1):]...)
		case *journal.ToolResult:
			output, notes := splitNotes(e.Text + e.Advice)
			say("  ", append(excerpt(output, 4, width), notes...)...)
		case *journal.AgentEnd:
			subagents = append(subagents, &journal.AgentEnd{Header: e.Header, Outcome: journal.Outcome{Status: e.Status}, Usage: e.Usage, DurationMS: e.DurationMS})
			if e.Status == journal.StatusOK {
				say("answer: ", oneLine(e.Answer, width))
			} else {
				say("failed: ", oneLine(e.Error, 2*width))
			}
		case *journal.RunEnd:
			if started {
				say("", summary(e, subagents)...)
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
		notes = append([]string{shorten(text[start:], 2*width)}, notes...)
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
