package transcript

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// play returns the Player of a turn with these events, in the workspace /new.
func play(t *testing.T, events ...journal.Event) *Player {
	t.Helper()
	run := load(t, append([]journal.Event{&journal.TurnStart{Task: "fix /old"}}, events...)...)
	return run.Play(run.Turns[0], "/new")
}

func next(t *testing.T, p *Player) agent.Reply {
	t.Helper()
	got, err := p.Complete(t.Context(), agent.Request{})
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestRepliesComeInOrderForFreeAndInTheNewWorkspace(t *testing.T) {
	p := play(t, reply("ls /old", "a"), reply("done"), &journal.TurnEnd{Outcome: journal.Outcome{Error: "no steps"}})
	if got, err := p.Complete(t.Context(), agent.Request{Summary: true}); err != nil || got.Message.Text != "" {
		t.Errorf("a summary gave %+v, %v", got, err)
	}
	first := next(t, p)
	if p.Task() != "fix /new" || first.Message.Calls[0].Arguments != "ls /new" || first.Usage != (agent.Usage{}) {
		t.Errorf("got the task %q and %+v", p.Task(), first)
	}
	if got := next(t, p).Message.Text; got != "done" {
		t.Errorf("the second reply is %q", got)
	}
	_, err := p.Complete(t.Context(), agent.Request{})
	if end, ok := errors.AsType[*EndError](err); !ok || end.Error() != "no steps" {
		t.Errorf("after the last reply: %v", err)
	}
}

func TestASubagentIsFoundByTaskAndOccurrenceOrByFirstLine(t *testing.T) {
	p := play(t, reply("", "a"),
		spawn("1", "a", "same", 2), by("1", reply("second")),
		spawn("2", "a", "same", 1), by("2", reply("first")),
		spawn("3", "a", "piped\nthen", 1), by("3", reply("third")))
	next(t, p)
	for _, c := range []struct {
		task, recorded, answer string
		occurrence             int
	}{
		{"same", "same", "first", 1}, {"same", "same", "second", 2}, {"piped\nnow", "piped\nthen", "third", 1},
	} {
		child, recorded := p.Subagent("a", c.task, c.occurrence)
		if answer := next(t, child).Message.Text; recorded != c.recorded || answer != c.answer {
			t.Errorf("%+v: got the task %q and the answer %q", c, recorded, answer)
		}
	}
	child, recorded := p.Subagent("a", "same", 3)
	if _, err := child.Complete(t.Context(), agent.Request{}); err == nil || recorded != "" {
		t.Errorf("a subagent was played twice: %q, %v", recorded, err)
	}
}

func TestCompareFindsChangedResultsAndMissingSubagents(t *testing.T) {
	p := play(t, reply("", "plain", "parallel"), &journal.ToolResult{Call: "plain", Text: "/old\nx"},
		spawn("1", "parallel", "one", 1), spawn("2", "parallel", "two", 1),
		&journal.ToolResult{Call: "parallel", Text: "1\n2"})
	next(t, p)
	if got := p.Compare("plain", "/new\nx"); len(got) != 0 {
		t.Errorf("the same result differs: %+v", got[0])
	}
	if got := p.Compare("plain", "x\n/new"); len(got) != 1 || got[0].Reordered {
		t.Errorf("a command without subagents may reorder its lines: %v", got)
	}
	p.Subagent("parallel", "one", 1)
	got := p.Compare("parallel", "2\n1")
	if len(got) != 2 || !got[0].Reordered || got[1].Recorded != "two" || got[1].Got != "" {
		t.Errorf("got %v, want reordered lines and a missing subagent", got)
	}
}

func TestAnInterruptedSubagentWaitsToBeInterruptedAgain(t *testing.T) {
	p := play(t, reply("", "a"), spawn("1", "a", "task", 1), ended("1", journal.StatusInterrupted, ""))
	next(t, p)
	child, _ := p.Subagent("a", "task", 1)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, io.ErrClosedPipe)
		defer cancel()
		if _, err := child.Complete(ctx, agent.Request{}); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("when its caller ends: %v", err)
		}
		if _, err := child.Complete(t.Context(), agent.Request{}); err == nil {
			t.Error("it replied when its caller went on")
		}
	})
}

func TestMovePathReplacesWholeNamesOnly(t *testing.T) {
	for text, want := range map[string]string{
		"/old /old/a '/old'":     "/new /new/a '/new'",
		"/older /old-2 /a/b/old": "/older /old-2 /a/b/old",
		`ls\n/old`:               `ls\n/new`,
	} {
		if got := movePath(text, "/old", "/new"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
