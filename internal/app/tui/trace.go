package tui

import (
	"fmt"
	"io"
	"strings"

	"github.com/nestbox/nestbox/internal/app/format"
	"github.com/nestbox/nestbox/internal/journal"
)

// Trace returns a renderer of each round, uncut, as thought, action and observation.
func Trace(w io.Writer) func(journal.Event) {
	progress := Progress(w)
	return func(event journal.Event) {
		section := func(label, text string) {
			text = strings.TrimRight(text, "\n")
			if text != "" {
				indented := label + ": " + strings.ReplaceAll(text, "\n", "\n  ")
				printLines(w, event.Head().Agent, "", strings.Split(indented, "\n"))
			}
		}
		switch e := event.(type) {
		case *journal.ModelReply:
			round, text := fmt.Sprintf("step %d", e.Step), "thought"
			if e.Summary {
				round, text = "summary of old turns", "summary"
			} else if len(e.Message.Calls) == 0 {
				text = "reply"
			}
			section(round, fmt.Sprintf("%d prompt + %d reply = %s, %v",
				e.Usage.PromptTokens, e.Usage.CompletionTokens, format.Spent(e.Usage), format.Took(e.DurationMS)))
			section("thought", e.Message.Reasoning)
			section(text, e.Message.Text)
			for _, call := range e.Message.Calls {
				section("action", call.Name+" "+call.Arguments)
			}
		case *journal.ToolResult:
			section("observation", e.Text+e.Advice)
		case *journal.CommandStart:
			if e.Check {
				section("check", e.Command)
			}
		case *journal.CheckResult:
			if e.Feedback == "" {
				progress(event)
			}
			section("feedback", e.Feedback)
		default:
			progress(event)
		}
	}
}
