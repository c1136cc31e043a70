package transcript

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
)

// write records a journal and returns its path. An event is the root's unless its header names an agent.
func write(t *testing.T, events ...journal.Event) string {
	t.Helper()
	state := t.TempDir() + "/state"
	w, err := journal.Create(state, "run", redact.New(), nil, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	for _, event := range events {
		w.Record(cmp.Or(event.Head().Agent, root), event)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return journal.Path(state, "run")
}

// load reads back a run in the workspace /old.
func load(t *testing.T, events ...journal.Event) *Run {
	t.Helper()
	run, err := Load(write(t, append([]journal.Event{&journal.RunStart{Workspace: "/old"}}, events...)...))
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// reply is a reply with calls of the given ids, whose arguments are its text.
func reply(text string, calls ...string) *journal.ModelReply {
	message := agent.Message{Role: agent.RoleAssistant, Text: text}
	for _, id := range calls {
		message.Calls = append(message.Calls, agent.Call{ID: id, Name: "bash", Arguments: text})
	}
	return &journal.ModelReply{Reply: agent.Reply{Message: message, Usage: agent.Usage{TotalTokens: 9}}}
}

func spawn(id, call, task string, occurrence int) journal.Event {
	return by(id, &journal.AgentStart{Parent: root, Call: call, Task: task, Occurrence: occurrence})
}

func ended(id string, status journal.Status, answer string) journal.Event {
	return by(id, &journal.AgentEnd{Outcome: journal.Outcome{Status: status, Answer: answer}})
}

func expectHistory(t *testing.T, run *Run, want ...string) {
	t.Helper()
	var got []string
	for _, m := range run.History() {
		got = append(got, fmt.Sprintf("%s%s: %s", m.Role, m.CallID, m.Text))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestLoadRefusesWhatIsNotOneRunWithATask(t *testing.T) {
	for want, events := range map[string][]journal.Event{
		"no run.start":      {&journal.TurnStart{Task: "task"}},
		"more than one run": {&journal.RunStart{}, &journal.TurnStart{Task: "task"}, &journal.RunStart{}},
		"gave no task":      {&journal.RunStart{}, &journal.CommandStart{}},
	} {
		_, err := Load(write(t, events...))
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, ErrNoTask) != (want == "gave no task") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryCallOfAKilledRunGetsAResult(t *testing.T) {
	run := load(t, &journal.TurnStart{Task: "task"}, reply("three calls", "1", "2", "3"),
		&journal.CommandStart{Call: "1"}, &journal.ToolResult{Call: "1", Text: "output", Advice: " and advice"},
		&journal.CommandStart{Call: "2"},
		spawn("1", "2", "finishes", 1), by("1", reply("found it")), ended("1", journal.StatusOK, "found it"),
		spawn("2", "2", "fails", 1), ended("2", journal.StatusFailed, ""),
		spawn("3", "2", "is cut off", 1))
	expectHistory(t, run, "user: task", "assistant: three calls", "tool1: output and advice",
		"tool2: These subagents of the command had finished:\nTask: finishes\nAnswer: found it\n"+
			"[interrupted: nestbox was stopped while this command ran. Its output is lost, it may have had effects, "+
			"and it has not been run again. Check what it did before you repeat it]",
		"tool3: Not run: nestbox was stopped before this call.")
	if _, finished := run.Answer(); finished || run.Turns[0].End != nil {
		t.Error("a killed run has finished")
	}
}

func TestHistoryGoesOnFromTheLastWholeOne(t *testing.T) {
	summary := reply("a summary")
	summary.Summary = true
	run := load(t, &journal.TurnStart{Task: "first"}, reply("dropped"), &journal.TurnEnd{},
		&journal.History{Messages: []agent.Message{
			{Role: agent.RoleSystem, Text: "from the file"}, {Role: agent.RoleUser, Text: "shrunk"},
		}},
		&journal.TurnStart{}, summary, by("1", &journal.History{}), reply("the answer"))
	expectHistory(t, run, "user: shrunk", "assistant: the answer")
	if answer, finished := run.Answer(); answer != "the answer" || !finished || len(run.Turns) != 2 {
		t.Errorf("got %q, %v and %d turns", answer, finished, len(run.Turns))
	}
}

func TestStateAndKeptChangesAreTheRoots(t *testing.T) {
	run := load(t, &journal.AgentStart{State: journal.State{Dir: "/old/a", Env: []string{"A=/old/bin"}}},
		&journal.TurnStart{Task: "task"},
		&journal.CommandEnd{State: &journal.State{Dir: "/old/b"}}, &journal.CommandEnd{},
		by("1", &journal.CommandEnd{State: &journal.State{Dir: "/old/c"}}),
		&journal.Changes{Fate: journal.FateKept, Tree: "root's"}, &journal.Changes{Fate: journal.FateMade},
		by("1", &journal.Changes{Fate: journal.FateKept}))
	got := fmt.Sprintf("%v %s %s", run.StateIn("/new"), run.State.Dir, run.Kept.Tree)
	if want := "{/new/a [A=/new/bin]} /old/b root's"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyTheLastMapCounts(t *testing.T) {
	run := load(t, &journal.TurnStart{Task: "before"}, reply("one"), &journal.TurnEnd{},
		&journal.MapStart{Tasks: []string{"a", "b"}},
		spawn("1", "", "a", 1), by("1", reply("of a task")), by("1", &journal.MapTask{Index: 0, Final: true}),
		by("2", &journal.MapTask{Index: 1, Final: true}),
		&journal.MapStart{Tasks: []string{"c", "d"}},
		by("4", &journal.MapTask{Index: 1}), by("4", &journal.MapTask{Index: 1, Final: true}),
		&journal.TurnStart{Task: "after"}, reply("two"))
	if run.Map.Tasks[0] != "c" || len(run.Tasks) != 1 || run.Tasks[1].Agent != "4" || !run.Tasks[1].Final {
		t.Errorf("got the map %q with %v", run.Map.Tasks, run.Tasks)
	}
	expectHistory(t, run, "user: before", "assistant: one", "user: after", "assistant: two")
}
