package tui

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/nestbox/nestbox/internal/journal"
)

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		"plain\n\ttext é 日本": "plain\n\ttext é 日本",
		"a\r\nb\rc":          "a\nb\\x0dc",
		"\x1b]0;title\a":     `\x1b]0;title\x07`,
		"\u009b2J\x7f":       `\x9b2J\x7f`,
		"\x9b2J":             "\uFFFD2J",
		"a\u202eb":           `a\u202eb`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestProgressShowsNothingThatATerminalObeys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "text"))
		header := journal.Header{Agent: "1"}
		var out strings.Builder
		show := Progress(&out)
		show(&journal.AgentStart{Header: header, Depth: 1, Task: text})
		show(&journal.CommandStart{Header: header, Command: text})
		show(&journal.ToolResult{Header: header, Text: text + "]"})
		show(&journal.Notice{Header: header, Text: text})
		show(&journal.AgentEnd{Header: header, Outcome: journal.Outcome{Error: text}})
		obeyed := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		for line := range strings.Lines(out.String()) {
			if !utf8.ValidString(line) || strings.ContainsFunc(line, obeyed) || !strings.HasPrefix(line, "[1] ") {
				t.Fatalf("shown: %q", line)
			}
		}
	})
}

func TestProgressCountsEachMapByItself(t *testing.T) {
	var out strings.Builder
	show := Progress(&out)
	for _, id := range []string{"1", "2"} {
		show(&journal.MapStart{Tasks: []string{"task"}})
		show(&journal.MapTask{Header: journal.Header{Agent: id}, Outcome: journal.Outcome{Status: "ok"}, Final: true})
	}
	if want := "[1] ok (1 of 1 done)\n[2] ok (1 of 1 done)\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestProgressKeepsTheNotesOfALongResult(t *testing.T) {
	var out strings.Builder
	const text = "1\n2\n3\n4\n5\n6\n[timed out]\n[exit code 1]"
	Progress(&out)(&journal.ToolResult{Header: journal.Header{Agent: journal.Root}, Text: text})
	if want := "  1\n  2\n  3\n  4\n  … 2 more lines\n  [timed out]\n  [exit code 1]\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
