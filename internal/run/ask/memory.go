package ask

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/agent"
)

const (
	// wholeTurns is how many recent turns are kept in full. Older ones are summarized.
	wholeTurns = 3
	// oldStderr and summaryPart count characters.
	oldStderr   = 200
	summaryPart = 120
)

// Try is a proposal and what came of it.
type Try struct {
	Proposal
	Ran            bool
	ExitCode       int
	Stdout, Stderr string
	// Note says why it did not run, or what stood in its way.
	Note string
}

func (t Try) report() string {
	if !t.Ran {
		return "It was not run: " + t.Note
	}
	text := fmt.Sprintf("Exit code: %d", t.ExitCode)
	for _, part := range [][2]string{{"stdout", t.Stdout}, {"stderr", t.Stderr}, {"Note", t.Note}} {
		if part[1] != "" {
			text += "\n" + part[0] + ":\n" + strings.TrimRight(part[1], "\n")
		}
	}
	return text
}

// Turn is one request.
type Turn struct {
	Request string
	Tries   []Try
}

func (t Turn) summary() string {
	last, result := t.Tries[len(t.Tries)-1], "not run"
	if last.Ran {
		result = fmt.Sprintf("exit code %d", last.ExitCode)
	}
	text := fmt.Sprintf("- %q: %q, %s", head(t.Request, summaryPart), head(last.Command, summaryPart), result)
	if last.Stderr != "" {
		text += fmt.Sprintf(", stderr %q", tail(last.Stderr, oldStderr))
	}
	return text
}

// Memory is the earlier turns of a conversation. Its zero value is empty.
type Memory struct {
	summaries []string
	recent    []Turn
}

// Add keeps a finished turn, unless nothing was proposed in it.
func (m *Memory) Add(turn Turn) {
	if len(turn.Tries) == 0 {
		return
	}
	kept := Turn{Request: turn.Request}
	for _, try := range turn.Tries {
		try.Stderr = tail(try.Stderr, oldStderr)
		kept.Tries = append(kept.Tries, try)
	}
	m.recent = append(m.recent, kept)
	if len(m.recent) > wholeTurns {
		m.summaries, m.recent = append(m.summaries, m.recent[0].summary()), m.recent[1:]
	}
}

// Messages returns the conversation that prompts the next proposal of the current turn, whose tries have all failed.
func (m *Memory) Messages(system string, current Turn) []agent.Message {
	if len(m.summaries) > 0 {
		system += "\nEarlier requests, oldest first:\n" + strings.Join(m.summaries, "\n")
	}
	messages := []agent.Message{{Role: agent.RoleSystem, Text: system}}
	// The templates of many local models refuse two user messages in a row.
	user := func(text string) {
		if last := &messages[len(messages)-1]; last.Role == agent.RoleUser {
			last.Text += "\n\n" + text
		} else {
			messages = append(messages, agent.Message{Role: agent.RoleUser, Text: text})
		}
	}
	for i, turn := range append(m.recent[:len(m.recent):len(m.recent)], current) {
		if i > 0 {
			turn.Request = "New request: " + turn.Request
		}
		user(turn.Request)
		for _, try := range turn.Tries {
			messages = append(messages, agent.Message{Role: agent.RoleAssistant, Text: try.object()})
			user(try.report())
		}
	}
	if len(current.Tries) > 0 {
		user(correctionPrompt)
	}
	return messages
}

// object leaves > and & as they are, since a model copies the style of its earlier replies.
func (p Proposal) object() string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(p) // Strings always encode.
	return strings.TrimSpace(out.String())
}

func head(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit]) + "…"
	}
	return text
}

func tail(text string, limit int) string {
	runes := []rune(text)
	return string(runes[max(len(runes)-limit, 0):])
}
