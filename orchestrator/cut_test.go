package orchestrator

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// serve returns a real client of a scripted server.
func (w *world) serve(api string, reply func(scripted.Conversation) scripted.Turn) agent.Model {
	server, err := scripted.Start(reply)
	w.check(err)
	w.Cleanup(func() { server.Close() })
	m, err := NewModel(ModelOptions{BaseURL: server.URL(), Model: "scripted", API: api})
	w.check(err)
	return m
}

// cutting answers by the first task. "parts" takes three replies, and "endless" six.
func cutting(c scripted.Conversation) scripted.Turn {
	task, replies := c.Messages[1].Text, len(c.Messages)/2
	switch sub, delegates := strings.CutPrefix(task, "delegate "); {
	case delegates && c.Step == 0:
		return scripted.Bash("agent " + sub)
	case delegates:
		return scripted.Answer(c.Results[0])
	case strings.Contains(task, "forbidden"):
		return scripted.Turn{Refusal: "not that"}
	case strings.Contains(task, "endless"):
		return scripted.Turn{Text: "x", Cut: replies < 6}
	}
	return []scripted.Turn{{Thinking: "hm", Cut: true}, {Text: "one, t", Cut: true}, {Text: "wo"}}[replies-1]
}

func TestNoAgentSucceedsOnACutOrRefusedReply(t *testing.T) {
	for _, api := range []string{"chat", "messages"} {
		w := newWorld(t)
		start := func() *Run { return w.start("", Options{Model: w.serve(api, cutting)}) }
		w.turn(start(), "parts", "one, two")
		w.turn(start(), "delegate parts", "one, two")
		for task, cause := range map[string]string{"endless": "cut at its length limit", "forbidden": "not that"} {
			if answer, err := start().Turn(t.Context(), task); answer != "" || err == nil {
				t.Errorf("%s, %s: got %q, %v", api, task, answer, err)
			} else {
				w.wantIn(err.Error(), cause)
			}
			w.turn(start(), "delegate "+task, cause, "[exit code 1]")
		}
		w.turn(start(), "delegate endless", "in a row; give a subagent a smaller task")
		rows, _ := w.mapAll(start(), Fanout{Tasks: []string{"parts", "endless", "forbidden"}})
		w.wantRows(rows, "1 ok", "2 failed", "3 failed")
	}
}

func TestACutAnswerResumesAndReplays(t *testing.T) {
	w := newWorld(t)
	m := w.serve("chat", cutting)
	r := w.start("", Options{Model: m})
	_, err := r.Turn(t.Context(), "endless")
	w.wantError(err, agent.ErrCut, "--reply-tokens")
	w.check(r.End(err))
	wantAnswer := func(r *Run, want string) {
		recorded, err := transcript.Load(w.journalOf(r))
		w.check(err)
		if got, finished := recorded.Answer(); got != want || finished != (want != "") {
			t.Errorf("the journal's answer is %q, %v; want %q", got, finished, want)
		}
	}
	wantAnswer(r, "")

	resumed := w.start("", Options{Model: m, Resume: w.journalOf(r)})
	w.turn(resumed, "", "xxxxxx")
	w.check(resumed.End(nil))
	wantAnswer(resumed, "xxxxxx")

	whole := w.start("", Options{Model: m})
	w.turn(whole, "parts")
	w.check(whole.End(nil))
	replay := w.start("", Options{Replay: w.journalOf(whole)})
	if got, err := replay.Replay(t.Context()); got != "one, two" || err != nil {
		t.Errorf("the replay gives %q, %v", got, err)
	}
}

func TestARecordingThatEndedWellOnACutReplyReplays(t *testing.T) {
	w := newWorld(t)
	log, err := journal.Create(w.state, "older", redact.New(), nil, func(err error) { t.Error(err) })
	w.check(err)
	half := agent.Reply{Message: agent.Message{Role: agent.RoleAssistant, Text: "half"}, Cut: true}
	for _, event := range []journal.Event{
		&journal.RunStart{Kind: journal.KindAgent, Workspace: w.dir}, &journal.AgentStart{},
		&journal.TurnStart{Task: "task"}, &journal.ModelReply{Reply: half, Step: 1},
		&journal.TurnEnd{Outcome: journal.Outcome{Status: journal.StatusOK, Answer: "half"}},
	} {
		log.Record(journal.Root, event)
	}
	w.check(log.Close())
	r := w.start("", Options{Replay: journal.Path(w.state, "older")})
	if got, err := r.Replay(t.Context()); got != "half" || err != nil {
		t.Errorf("the replay gives %q, %v", got, err)
	}
}

func TestAskTakesNoCutOrRefusedReply(t *testing.T) {
	for explanation, want := range map[string]string{"whole": "", "cut": "length limit", "refused": "not that"} {
		w := newWorld(t)
		replies := 0
		m := w.serve("chat", func(scripted.Conversation) scripted.Turn {
			replies++
			switch {
			case replies == 1:
				return scripted.Turn{Text: `{"command": "echo ne`, Cut: true}
			case replies == 2:
				return scripted.Answer(`w >file"}`)
			case explanation == "refused":
				return scripted.Turn{Refusal: "not that"}
			}
			return scripted.Turn{Text: "It wrote", Cut: explanation == "cut"}
		})
		_, err := w.start("", Options{Model: m}).Ask(t.Context(), "write", &AskOptions{})
		w.wantFile("file", "new")
		if (err == nil) != (want == "") {
			t.Errorf("%s: got %v", explanation, err)
		} else if err != nil {
			w.wantIn(err.Error(), "the command succeeded", want)
		}
	}
}

func TestAReplyToAPromptThatWasCutIsDiscarded(t *testing.T) {
	const window = 4096
	w := newWorld(t)
	m := w.serve("chat", func(c scripted.Conversation) scripted.Turn {
		size := 0
		for _, message := range c.Messages {
			size += len(message.Text)
		}
		turn := scripted.Answer("done")
		switch {
		case size/4 > window:
			turn = scripted.Answer("what task?")
		case c.Step == 0 && len(c.Tools) > 0:
			turn = scripted.Bash("for i in {10000..19999}; do echo $i; done")
		}
		turn.Tokens = min(size/4, window)
		return turn
	})
	r := w.start("", Options{Model: m})
	w.turn(r, "count", "done")
	w.wantIn(eventsOf[*journal.Notice](w, r)[0].Text, "cut prompts silently")
}
