package chat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/editor"
	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/app/slash"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/orchestrator"
)

// How many lines of each thing stay in the scrollback.
const (
	echoHead, echoTail     = 20, 5
	commandLines           = 3
	resultHead, resultTail = 2, 5
	fileLines, stepLines   = 30, 60
	stepFiles              = 12
	lastExchanges          = 3
)

// linesOf returns an event's lines for the scrollback. usual is how a run without a conversation shows it.
func (f *Feed) linesOf(event journal.Event, usual string) []string {
	t := f.theme
	if e, queued := event.(*journal.Message); queued {
		return append(echo(t, e.Text), attached(t, e.Files)...)
	}
	if f.terse || event.Head().Agent != journal.Root {
		return t.Lines(render.Normal, usual)
	}
	switch e := event.(type) {
	case *journal.TurnStart:
		return attached(t, e.Files)
	case *journal.Shell, *journal.Note, *journal.Revert, *journal.Setting:
		return nil
	case *journal.ModelReply:
		if len(e.Message.Calls) == 0 {
			return nil
		}
		return spaced(t.Markdown(e.Message.Text, columns()))
	case *journal.CommandStart:
		switch {
		case e.Service != "" || e.Check:
		case e.Call == "" && e.By == journal.ByUser:
			return nil
		default:
			lines := abridge(t, t.Lines(render.Normal, strings.TrimSpace(e.Command)), commandLines, 0)
			return render.Indent(lines, t.Paint(render.Yellow, "$ "), "  ")
		}
	case *journal.ToolResult:
		// A project's instructions follow the notes after an empty line.
		advice, _, _ := strings.Cut(e.Advice, "\n\n")
		return result(t, e.Text+advice)
	case *journal.Changes:
		// The turn's summary takes the place of the first line. A warning may follow it.
		if e.Fate == journal.FateMade || e.Fate == journal.FateKept && f.start.Policy.Review {
			_, usual, _ = strings.Cut(usual, "\n")
		}
		return prose(t, render.Yellow, usual)
	case *journal.Notice:
		return prose(t, render.Yellow, usual)
	}
	return t.Lines(render.Normal, usual)
}

// spaced sets lines off from those above, if there are any.
func spaced(lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	return append([]string{""}, lines...)
}

// echo shows what was entered.
func echo(t render.Theme, text string) []string {
	return spaced(abridge(t, editor.Echo(t, text), echoHead, echoTail))
}

// prose wraps a message of nestbox's own.
func prose(t render.Theme, style render.Style, text string) (lines []string) {
	for _, line := range t.Lines(style, text) {
		lines = append(lines, render.Wrap(line, columns())...)
	}
	return lines
}

func attached(t render.Theme, files []string) []string {
	if len(files) == 0 {
		return nil
	}
	return t.Lines(render.Dim, "  attached "+strings.Join(files, ", "))
}

// abridge keeps the first and the last lines, and counts those between.
func abridge(t render.Theme, lines []string, head, tail int) []string {
	left := len(lines) - head - tail
	if left < 2 {
		return lines
	}
	count := t.Paint(render.Dim, "… "+format.Plural(left, "more line"))
	return slices.Concat(lines[:head], []string{count}, lines[len(lines)-tail:])
}

// result shows a row for each of some lines of a command's result. The bracketed notes, which say why a command was
// refused or what to do about it, are not cut.
func result(t render.Theme, text string) []string {
	width := columns() - 2
	var lines []string
	for _, line := range abridge(render.Theme{}, render.Theme{}.Lines(render.Normal, text), resultHead, resultTail) {
		limit := width
		if strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]") {
			limit *= 4
		}
		lines = append(lines, render.Wrap(t.Paint(render.Dim, render.Cut(line, limit)), width)...)
	}
	return render.Indent(lines, "  ", "  ")
}

// edited shows the beginning of what one step has changed. For a !command that comes later, below its output.
func (f *Feed) edited(_ []string, changes orchestrator.Changes) {
	lines := stepDiff(f.theme, changes, columns())
	f.update(func() {
		if !f.terse && !f.inShell {
			f.lines = append(f.lines, lines...)
		}
	})
}

func stepDiff(t render.Theme, changes orchestrator.Changes, width int) []string {
	var lines []string
	for i, file := range changes.Files {
		if i == stepFiles {
			more := format.Plural(len(changes.Files)-i, "more file")
			return append(lines, t.Paint(render.Dim, "  … "+more+" (/diff)"))
		}
		size := fmt.Sprintf("+%d -%d", file.Added, file.Deleted)
		if file.Omitted != "" {
			size = file.Omitted
		}
		title := strings.ReplaceAll(file.Path, "\n", `\n`)
		lines = append(lines, "  "+t.Paint(render.Bold, file.Status+" "+title)+" "+t.Paint(render.Dim, "("+size+")"))
		_, hunks, found := strings.Cut(file.Patch, "\n@@")
		if room := min(fileLines, stepLines-len(lines)); found && room > 2 && file.Status != "deleted" {
			for _, line := range abridge(t, t.Diff("@@"+hunks), room, 0) {
				lines = append(lines, "  "+render.Cut(strings.ReplaceAll(line, "\t", "    "), width-2))
			}
		}
	}
	return lines
}

// summary ends a turn.
func summary(t render.Theme, changes orchestrator.Changes, status orchestrator.Status, review bool) []string {
	parts := []string{format.Spent(status.Turn)}
	if status.Context > 0 {
		parts = append(parts, "context "+format.Count(status.Context)+slash.Share(status, ", %d%% of %s"))
	}
	lines := prose(t, render.Dim, strings.Join(parts, " · "))
	if files := slash.Files(changes); files != "" {
		if review {
			files += "; kept for review when you leave"
		}
		return append(prose(t, render.Green, "changed "+files), lines...)
	}
	return lines
}

// exchanges shows how the last turns went, without their commands.
func exchanges(t render.Theme, turns []orchestrator.Turn) []string {
	var lines []string
	if earlier := len(turns) - lastExchanges; earlier > 0 {
		lines, turns = t.Lines(render.Dim, "… "+format.Plural(earlier, "earlier turn")), turns[earlier:]
	}
	for _, turn := range turns {
		lines = append(lines, echo(t, slash.Typed(turn))...)
		lines = append(lines, exchange(t, turn)...)
	}
	return lines
}

func exchange(t render.Theme, turn orchestrator.Turn) (lines []string) {
	commands, answer := 0, ""
	for i, message := range turn.Messages {
		commands += len(message.Calls)
		switch {
		case turn.Shell:
			lines = result(t, message.Text)
		case message.Role == agent.RoleUser && i > 0:
			lines = append(lines, echo(t, message.Text)...)
		case message.Role == agent.RoleAssistant && len(message.Calls) == 0:
			answer = message.Text
		}
	}
	if commands > 0 {
		lines = append(lines, t.Paint(render.Dim, "  ran "+format.Plural(commands, "command")))
	}
	lines = append(lines, spaced(t.Markdown(answer, columns()))...)
	if turn.Undone {
		lines = append(lines, t.Paint(render.Dim, "(its changes were undone)"))
	}
	return lines
}
