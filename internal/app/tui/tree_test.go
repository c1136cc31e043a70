package tui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

type fakeRun struct {
	*agentTree
	now time.Time
}

func newFakeRun(task string) *fakeRun {
	r := &fakeRun{newAgentTree(), time.Unix(1e9, 0)}
	r.record(journal.Root, &journal.TurnStart{Task: task})
	return r
}

func (r *fakeRun) record(id string, events ...journal.Event) {
	for _, event := range events {
		r.now = r.now.Add(time.Second)
		event.Head().Agent, event.Head().Time = id, r.now
		r.add(event)
	}
}

func (r *fakeRun) shows(columns, rows int) string {
	return strings.Join(r.frame(window{Columns: columns, Rows: rows}, r.now), "\n")
}

func start(parent, task string) journal.Event {
	return &journal.AgentStart{Parent: parent, Depth: 1, Task: task}
}

func reply(tokens int) journal.Event {
	message := agent.Message{Calls: []agent.Call{{}}}
	return &journal.ModelReply{Reply: agent.Reply{Message: message, Usage: agent.Usage{TotalTokens: tokens}}}
}

func command(text string) journal.Event { return &journal.CommandStart{Command: text} }

func end(status journal.Status) journal.Event {
	return &journal.AgentEnd{Outcome: journal.Outcome{Status: status}}
}

func TestRowsFollowTheEvents(t *testing.T) {
	r := newFakeRun("fix it")
	r.record("root", reply(1200), command("agent a &\nagent b"))
	r.record("root", &journal.CommandStart{Service: "web", Command: "serve"})
	r.record("1", start("root", "a"), reply(30), command("agent c"))
	r.record("1.1", start("1", "c"), reply(5), command("echo 你好"))
	r.record("2", start("root", "b"), reply(7))
	r.record("2", &journal.CommandStart{Command: "rm -rf /", Decision: journal.DecisionRefused})
	r.record("3", start("root", "d"), end(journal.StatusBudget))
	want := `
root     waiting  $ agent a & agent b            14s   1.2k
├ web    service  $ serve                        11s       
├ 1      waiting  $ agent c                      10s     30
│ └ 1.1  running  $ echo 你好                     7s      5
├ 2      thinking b                               4s      7
└ 3      budget   d                               1s       
3 at work, 1 failed, 1.2k tokens`
	if got := r.shows(59, 16); got != want[1:] {
		t.Errorf("got\n%s\nwant%s", got, want)
	}
	r.record("root", &journal.CommandEnd{Service: "web"})
	if got := r.shows(59, 16); strings.Contains(got, "serve") || !strings.Contains(got, "$ agent a") {
		t.Errorf("the end of a service ends it alone:\n%s", got)
	}
	r.record("root", &journal.TurnEnd{})
	if r.shows(59, 16) != "" {
		t.Error("there is a tree between turns")
	}
	r.record("root", &journal.TurnStart{Task: "next"})
	if got := r.shows(59, 16); strings.Contains(got, "budget") {
		t.Errorf("a new turn shows the finished agents of the old:\n%s", got)
	}
}

func TestEachMapAndTurnStartsAfresh(t *testing.T) {
	r := &fakeRun{newAgentTree(), time.Unix(1e9, 0)}
	r.record("root", &journal.MapStart{Tasks: []string{"a", "b"}})
	if got := r.shows(43, 9); got != "" {
		t.Errorf("a map is drawn before its first agent:\n%s", got)
	}
	r.record("2", start("root", "b"))
	r.record("1", start("root", "a"), end(journal.StatusOK))
	r.record("2", end(journal.StatusFailed))
	expect := func(want string) {
		t.Helper()
		if got := strings.Join(strings.Fields(r.shows(43, 9)), " "); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	expect("root waiting map of 2 tasks ├ 1 done a └ 2 failed b 1 done, 1 failed")
	r.record("root", &journal.MapStart{Tasks: []string{"c"}})
	r.record("3", start("root", "c"), end(journal.StatusOK))
	expect("root waiting map of 1 task └ 3 done c 1 done")
	r.record("root", &journal.TurnStart{Task: "next"})
	expect("root thinking next Ctrl-C stops it")
}

func TestEveryWindowHoldsItsFrame(t *testing.T) {
	const odd = "宽字符 \x1b[2J\x1b]0;title\a\r\u202e\t👩‍👩‍👧 e\u0301 \xff\n"
	r := newFakeRun(odd)
	for i := range 100 {
		id := fmt.Sprint(i + 1)
		r.record(id, start("root", strings.Repeat(odd, 9)), reply(123_456_789), command(strings.Repeat(odd, 9)))
		r.record(id+".1", start(id, odd))
	}
	r.addText(strings.Repeat(odd, 9) + strings.Repeat("宽", 200))
	for _, columns := range []int{0, 4, 9, 20, 43, 44, 59, 60, 79, 200} {
		for _, rows := range []int{0, 1, 2, 3, 5, 30} {
			frame := r.frame(window{Columns: columns, Rows: rows}, r.now)
			if len(frame) > rows || columns >= 4 && len(frame) < rows {
				t.Errorf("%d lines for %d rows", len(frame), rows)
			}
			for _, line := range frame {
				if cells(line) > columns || strings.ContainsAny(line, "\x1b\a\r\n\t\u202e") {
					t.Fatalf("at %d columns: %q", columns, line)
				}
			}
		}
	}
}

func TestWorkAndFailuresComeBeforeSuccesses(t *testing.T) {
	r := newFakeRun("many")
	for i := 1; i <= 100; i++ {
		r.record(fmt.Sprint(i), start("root", fmt.Sprintf("<%d>", i)))
	}
	r.record("90", reply(1))
	if got := r.shows(59, 4); !strings.Contains(got, "<90>") || !strings.Contains(got, "100 at work (98 not shown)") {
		t.Errorf("an agent that works is behind those that have not begun:\n%s", got)
	}
	for i := 1; i < 100; i++ {
		status := journal.StatusOK
		if i == 50 {
			status = journal.StatusFailed
		}
		r.record(fmt.Sprint(i), end(status))
	}
	got := r.shows(59, 5)
	for _, want := range []string{"<50>", "<99>", "<100>", "1 at work, 98 done, 1 failed"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
	if kept := len(r.run.Root.Children); kept > keptEnded+1 {
		t.Errorf("%d subagents are kept", kept)
	}
}

func TestTextShowsItsEndUntilARetryOrACall(t *testing.T) {
	r := newFakeRun("write")
	for range 5000 {
		r.addText("earlier\n")
	}
	r.addText("one two three four fi")
	r.addText("ve six")
	got := r.shows(20, 4)
	if !strings.HasPrefix(got, "┃ one two three four\n┃ five six\nroot  writing") || len(r.text) > 2*keptText {
		t.Errorf("with %d bytes kept:\n%s", len(r.text), got)
	}
	for _, event := range []journal.Event{&journal.Notice{Text: "retry"}, reply(1)} {
		r.addText("void")
		r.record("root", event)
		if strings.Contains(r.shows(20, 4), "void") {
			t.Errorf("the text outlasts %T", event)
		}
	}
}
