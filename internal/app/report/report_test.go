package report

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// record writes a journal through the real writer. An event is the root's unless its header names an agent.
func record(t *testing.T, events ...journal.Event) []byte {
	state, id := t.TempDir(), journal.NewID()
	w, err := journal.Create(state, id, redact.New(), nil, nil)
	check(t, err)
	for _, event := range events {
		agent := event.Head().Agent
		if agent == "" {
			agent = journal.Root
		}
		check(t, w.Append(agent, event))
	}
	check(t, w.Close())
	text, err := os.ReadFile(journal.Path(state, id))
	check(t, err)
	return text
}

func read(t *testing.T, events ...journal.Event) *Page {
	page, err := Read(bytes.NewReader(record(t, events...)), false)
	check(t, err)
	return page
}

func render(t *testing.T, page *Page) string {
	var out strings.Builder
	check(t, page.Write(&out))
	return out.String()
}

func of(agent string) journal.Header { return journal.Header{Agent: agent} }

func patchOf(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func TestCommandsGetTheirOwnEndsAndOutputs(t *testing.T) {
	page := read(t, &journal.RunStart{},
		&journal.CommandStart{Call: "a", Command: "start"},
		&journal.CommandStart{Call: "a", Command: "serve", Service: "web"},
		&journal.AgentStart{Header: of("1"), Parent: journal.Root},
		&journal.AgentStart{Header: of("2"), Parent: journal.Root},
		&journal.AgentStart{Header: of("1.1"), Parent: "1"},
		&journal.CommandStart{Header: of("1"), Call: "a", Command: "inner"},
		&journal.CommandEnd{Call: "a"},
		&journal.ToolResult{Call: "a", Text: "started"},
		&journal.CommandStart{Call: "b", Command: "bad", Decision: journal.DecisionRefused},
		&journal.CommandStart{Call: "c", Command: "full"},
		&journal.CommandEnd{Call: "a", Service: "web", ExitCode: 137, Limits: []string{"memory"}},
		&journal.CommandEnd{Call: "c", ExitCode: 2, Output: "whole"},
		&journal.ToolResult{Call: "c", Text: "clipped"},
		&journal.ModelReply{Header: of("2"), Reply: agent.Reply{Usage: agent.Usage{TotalTokens: 7}}},
	)
	var got []string
	for _, a := range page.Agents {
		got = append(got, a.ID+" "+a.Status)
		for _, entry := range a.Entries {
			got = append(got, entry.Command.Line+"|"+entry.Command.Result+"|"+entry.Command.Output)
		}
	}
	const want = "root killed; start|exit 0|started; serve|exit 137, limit: memory|; " +
		"bad|refused|; full|exit 2|whole; 1 unfinished; inner|no end on record|; 1.1 unfinished; 2 unfinished"
	if strings.Join(got, "; ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), want)
	}
	html := render(t, page)
	for _, want := range []string{"4 commands, 1 refused", "7 tokens", "was killed"} {
		if !strings.Contains(html, want) {
			t.Errorf("the page of a killed run does not say %q:\n%s", want, html)
		}
	}
}

func TestADamagedJournalIsShownUpToTheDamage(t *testing.T) {
	text := append(record(t, &journal.RunStart{}, &journal.TurnStart{Task: "the task"}), "garbage\n"...)
	page, err := Read(bytes.NewReader(text), false)
	check(t, err)
	if page.Title != "the task" || !strings.Contains(render(t, page), "damaged (line 3") {
		t.Errorf("got %+v", page)
	}
	for _, text := range []string{"", "garbage\n", string(record(t, &journal.Notice{}))} {
		if _, err := Read(strings.NewReader(text), false); err == nil {
			t.Errorf("%q passes for a journal", text)
		}
	}
}

func TestThePageOfAHugeRunIsBounded(t *testing.T) {
	events := []journal.Event{&journal.RunStart{}}
	for i := range maxItems + 10 {
		events = append(events, &journal.CommandStart{Call: "c", Command: "true"})
		if i < 200 {
			output := "first" + strings.Repeat("+", 2*longText) + "last"
			events = append(events, &journal.ToolResult{Call: "c", Text: output})
		}
	}
	page := read(t, events...)
	check(t, page.AddDiff(patchOf("diff --git a/f b/f\n@@ -0,0 +1 @@\n"+strings.Repeat("+\n", maxDiffBytes))))
	html := render(t, page)
	if len(html) > 2*textRoom || strings.Count(html, "last</pre>") != 200 {
		t.Errorf("the page has %d bytes, and the ends of %d outputs", len(html), strings.Count(html, "last</pre>"))
	}
	for _, want := range []string{
		"10010 commands", "The page is full", "later texts are cut", "The diff is cut short",
	} {
		if !strings.Contains(html, want) {
			t.Errorf("the page does not say %q", want)
		}
	}
}

func TestTheDiffIsSplitIntoFiles(t *testing.T) {
	page := read(t, &journal.RunStart{})
	check(t, page.AddDiff(patchOf(`diff --git a/a b/c b/a b/c
index 1..2 100644
--- a/a b/c
+++ b/a b/c
@@ -1,2 +1,2 @@
--- a comment
+diff --git a/x b/x
 same
diff --git "a/n\nl" "b/n\nl"
GIT binary patch
literal 3
+abc
`)))
	got := ""
	for _, file := range page.Diff.Files {
		got += fmt.Sprintln(*file)
	}
	const want = `{a b/c 1 1 [{meta @@ -1,2 +1,2 @@} {del --- a comment} {add +diff --git a/x b/x} {  same}]}
{"n\nl" 0 0 [{meta binary file}]}
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	page = read(t, &journal.RunStart{})
	err := page.AddDiff(func(io.Writer) error { return errors.New("pruned") })
	html := render(t, page)
	if err == nil || !strings.Contains(html, "There is no diff: pruned") ||
		strings.Contains(html, "No file was changed") {
		t.Errorf("a missing diff gives %v and\n%s", err, html)
	}
}
