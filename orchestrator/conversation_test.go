package orchestrator

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
)

// listener keeps the last request of a model that is not for a summary.
type listener struct {
	agent.Model
	last []agent.Message
}

func (l *listener) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	if !request.Summary {
		l.last = slices.Clone(request.Messages[1:])
	}
	return l.Model.Complete(ctx, request)
}

func (l *listener) heard() string { return describeMessages(l.last) }

func describeMessages(messages []agent.Message) string {
	var lines []string
	for _, m := range messages {
		lines = append(lines, fmt.Sprintf("%s: %s", m.Role, m.Text))
	}
	return strings.Join(lines, "\n")
}

// talk is a conversation in a world.
type talk struct {
	*world
	*Conversation
	model *listener
}

func (w *world) talk(script string, options Options, f Frontend) talk {
	w.Helper()
	inner, err := NewModel(w.model(script))
	w.check(err)
	model := &listener{Model: inner}
	options.Model = model
	return talk{w, w.start("", options).Converse(f), model}
}

func (t talk) say(text string) string {
	t.Helper()
	answer, err := t.Send(t.Context(), Message{Text: text})
	t.check(err)
	return answer
}

func (t talk) shell(script string) {
	t.Helper()
	_, _, err := t.Shell(t.Context(), script)
	t.check(err)
}

// end ends the run, and returns its journal.
func (t talk) end() string {
	t.Helper()
	t.check(t.run.End(nil))
	return t.journalOf(t.run)
}

// wantResumable checks that a resumed run would have the conversation that the model last had, and its last answer.
func (t talk) wantResumable() {
	t.Helper()
	recorded, err := transcript.Load(t.journalOf(t.run))
	t.check(err)
	history := recorded.History()
	if got := describeMessages(history[:len(history)-1]); got != t.model.heard() {
		t.Errorf("the journal has\n%s\nbut the model had\n%s", got, t.model.heard())
	}
}

func (w *world) write(name, text string) {
	w.Helper()
	w.check(os.MkdirAll(filepath.Dir(filepath.Join(w.dir, name)), 0o755))
	w.check(os.WriteFile(filepath.Join(w.dir, name), []byte(text), 0o644))
}

// replayElsewhere replays a journal in a new world, which has the files first.
func (w *world) replayElsewhere(path string, files map[string]string) (*world, *Run) {
	w.Helper()
	other := newWorld(w.T)
	other.onTurn = func() int { return 0 }
	for name, text := range files {
		other.write(name, text)
	}
	r := other.start("", Options{Replay: path})
	_, err := r.Replay(w.Context())
	w.check(err)
	return other, r
}

func TestAQueuedMessageComesAfterTheRunningCommand(t *testing.T) {
	const script = "task work\n$ turn; echo 1 >first\n+ echo 2 >second\ntask stop\n$ echo 3 >third\n= stopped"
	c := newWorld(t).talk(script, Options{}, Frontend{})
	c.onTurn = func() int {
		c.Queue(Message{Text: "never mind"})
		if back := c.Unqueue(); len(back) != 1 || back[0].Text != "never mind" {
			t.Errorf("got back %+v", back)
		}
		c.Queue(Message{Text: "stop"})
		return 0
	}
	c.wantIn(c.say("work"), "stopped")
	c.wantIn(c.model.heard(), "tool: (no output)\ntool: Not run: the user has sent a message", "\nuser: stop\n")
	c.wantResumable()

	replayed, replay := c.replayElsewhere(c.end(), nil)
	for _, w := range []*world{c.world, replayed} {
		w.wantFile("first", "1")
		w.wantFile("second", "missing")
		w.wantFile("third", "3")
	}
	if messages := eventsOf[*journal.Message](replayed, replay); len(messages) != 1 || len(c.Queued()) > 0 {
		t.Errorf("the replay has the messages %+v, and the queue %+v", messages, c.Queued())
	}
}

func TestAnInterruptedTurnHandsBackItsQueueAndKeepsTheConversation(t *testing.T) {
	c := newWorld(t).talk("task work\n$ hang\n+ echo >later\ntask *\n= ok", Options{}, Frontend{})
	ctx, interrupt := context.WithCancel(t.Context())
	c.onHang = func() {
		c.Queue(Message{Text: "typed"})
		interrupt()
	}
	_, err := c.Send(ctx, Message{Text: "work"})
	c.wantError(err, context.Canceled, "")
	back := c.Unqueue()
	if len(back) != 1 {
		t.Fatalf("got back %+v", back)
	}
	c.say(back[0].Text)
	c.wantIn(c.model.heard(), "user: work\n", "may have had effects", "tool: Not run", "\nuser: typed")
	c.wantResumable()

	// The replay ends, without a difference, and gets no further than the user let the run get.
	replayed, _ := c.replayElsewhere(c.end(), nil)
	replayed.wantFile("later", "missing")
}

func TestAMessageThatCannotBeSentStaysQueued(t *testing.T) {
	c := newWorld(t).talk("task work\n$ echo >a\n= done", Options{}, Frontend{})
	c.Queue(Message{Skill: "absent"})
	c.say("work")
	back := c.Unqueue()
	if len(back) != 1 {
		t.Fatalf("got back %+v", back)
	}
	_, err := c.Send(t.Context(), back[0])
	c.wantError(err, ErrOptions, `no skill named "absent"`)
}

func TestTheModelSeesTheUsersCommand(t *testing.T) {
	const script = "task *\n= ok"
	w := newWorld(t)
	options := Options{Secrets: Secrets{Values: []string{"hunter22"}}, Policy: Policy{Approve: "none"}}
	c := w.talk(script, options, Frontend{})
	output, code, err := c.Shell(t.Context(), "echo made >file; echo hunter''22; exit 3")
	if err != nil || code != 3 || !strings.Contains(output, "[redacted]") {
		t.Fatalf("got %q, %d, %v", output, code, err)
	}
	path := c.end()

	resumed := w.talk(script, Options{Resume: path}, Frontend{})
	resumed.say("why?")
	resumed.wantIn(resumed.model.heard(), "exit code 3", "$ echo made >file", "[redacted]\n", "\n\nwhy?")
	resumed.wantResumable()
	resumed.say("again")
	if count := strings.Count(resumed.model.heard(), "exit code 3"); count != 1 {
		t.Errorf("the model was told %d times", count)
	}
	replayed, _ := w.replayElsewhere(path, nil)
	replayed.wantFile("file", "made")
}

func TestAReplayRatesTheUsersCommand(t *testing.T) {
	w := newWorld(t)
	c := w.talk("task *\n= ok", Options{}, Frontend{})
	c.shell("echo made >file")
	c.check(c.Allow("example.test"))
	other := newWorld(t)
	replay := other.start("", Options{Replay: c.end(), Policy: Policy{Approve: "low"}})
	if _, err := replay.Replay(t.Context()); err == nil || len(replay.root.Agent.Rights.Network.Allow) > 0 {
		t.Errorf("got %v, with the network %+v", err, replay.root.Agent.Rights.Network)
	}
	other.wantFile("file", "missing")
}

func TestCompactAndClear(t *testing.T) {
	const script = "task user: *\n= SUMMARY\ntask *\n= ok"
	w := newWorld(t)
	c := w.talk(script, Options{}, Frontend{})
	c.wantError(c.Compact(t.Context(), ""), ErrOptions, "no conversation to compact")
	c.say(strings.Repeat("long ", 2000))
	before := c.Status().Context
	c.check(c.Compact(t.Context(), "the names"))
	if after := c.Status().Context; after == 0 || after > before-2000 {
		t.Errorf("the context went from %d to %d tokens", before, after)
	}
	c.say("next")
	if heard := c.model.heard(); strings.Contains(heard, "long") || !strings.Contains(heard, "SUMMARY") {
		t.Errorf("the model has %s", heard)
	}
	c.wantResumable()
	c.wantTurns(strings.Repeat("long ", 2000), "next")

	c.check(c.Clear())
	resumed := w.talk(script, Options{Resume: c.end()}, Frontend{})
	_, err := resumed.Send(t.Context(), Message{})
	w.wantError(err, ErrOptions, "nothing to go on with")
	resumed.say("new")
	if resumed.model.heard() != "user: new" {
		t.Errorf("the model has %s", resumed.model.heard())
	}
	resumed.wantTurns("new")
}

func TestSettingsHoldOnResume(t *testing.T) {
	const script = "task *\n= ok"
	w := newWorld(t)
	r := w.start(script, Options{Network: Network{Deny: []string{"bad.test"}}})
	c := r.Converse(Frontend{})
	w.wantError(c.Allow("not a host"), ErrOptions, "")
	w.wantError(c.Allow("bad.test"), ErrOptions, "denied by the rule")
	w.wantError(c.Until(" "), ErrOptions, "empty")
	w.wantError(c.SetModel(""), ErrOptions, "no model is named")
	w.turn(r, "first")
	w.check(c.Allow("good.test"))
	w.check(c.SetModel("other"))
	w.turn(r, "second")
	w.check(c.Until("exit 1"))
	if replies := eventsOf[*journal.ModelReply](w, r); replies[1].Model != "other" || c.Status().Model != "other" {
		t.Errorf("%s has replied, and the status is %+v", replies[1].Model, c.Status())
	}
	w.check(r.End(nil))

	allowed := []string{"good.test"}
	resumed := w.talk(script, Options{Resume: w.journalOf(r), Network: Network{Allow: allowed}}, Frontend{})
	_, err := resumed.Send(t.Context(), Message{Text: "third"})
	w.wantError(err, ErrUnverified, "")
	w.wantIn(resumed.model.heard(), "reach good.test", "must exit with 0:\n```sh\nexit 1")
	w.check(resumed.Until(""))
	resumed.say("fourth")
	if got := eventsOf[*journal.RunStart](w, resumed.run)[0].Policy.AllowHosts; !slices.Equal(got, allowed) {
		t.Errorf("the resumed run may reach %q", got)
	}
}

func TestStatusCountsTheTurnAndTheRun(t *testing.T) {
	c := newWorld(t).talk("task *\ntokens 100\n$ :\ntokens 300\n= ok", Options{ContextWindow: 9000}, Frontend{})
	c.say("one")
	c.say("two")
	s := c.Status()
	if s.Turn.TotalTokens != 400 || s.Total.TotalTokens != 800 || s.Context != 300 || s.Window != 9000 {
		t.Errorf("got %+v", s)
	}
}

func TestLiveOutputIsRedacted(t *testing.T) {
	var mu sync.Mutex
	shown := map[string]string{}
	const script = "task top\n$ printf 'a hun'; printf '\\033[1mter22\\n'; turn; agent sub\n" +
		"task sub\n$ echo below\n= ok"
	c := newWorld(t).talk(script, Options{Secrets: Secrets{Values: []string{"hunter22"}}}, Frontend{
		Output: func(agent, call, text string) {
			mu.Lock()
			defer mu.Unlock()
			if call != "" {
				shown[agent] += text
			}
		},
	})
	c.onTurn = func() int {
		c.wantIn(shown[journal.Root], "a [redacted]\n")
		return 0
	}
	c.say("top")
	c.wantIn(shown["1"], "below")
}

func TestApprovalsAsData(t *testing.T) {
	const script = "task work\n$ rm a\n$ rm b\n$ rm c; mv c d\n$ rm -r src\n$ shred x\n$ shred x\n= {all}"
	var asked []string
	verdicts := []Verdict{
		{Allow: true, Always: true}, {Reason: "leave the caches alone"}, {}, {Allow: true, Always: true}, {},
	}
	options := Options{Policy: Policy{Approve: "low", DoubleConfirm: []string{"shred"}}}
	c := newWorld(t).talk(script, options, Frontend{Approve: func(_ context.Context, a Approval) (Verdict, error) {
		if a.Agent != journal.Root || a.Call == "" || len(a.Reasons) == 0 {
			t.Errorf("got %+v", a)
		}
		asked = append(asked, a.Command+"|"+a.Tier+"|"+a.Kind)
		return verdicts[len(asked)-1], nil
	}})
	c.wantIn(c.say("work"), `the user declined it, saying: "leave the caches alone"`)
	want := []string{
		"rm a|medium|rm deletes files", "rm c; mv c d|medium|mv changes files",
		"rm -r src|high|rm deletes folders recursively", "shred x|high|", "shred x|high|",
	}
	if !slices.Equal(asked, want) {
		t.Errorf("asked %q, want %q", asked, want)
	}
	if second := eventsOf[*journal.CommandStart](c.world, c.run)[1]; !second.Always || second.By != journal.ByUser {
		t.Errorf("the second command is on record as %+v", second)
	}
	// What the user has declined stays so, whatever the replay's policy allows.
	replay := c.start("", Options{Replay: c.end(), Policy: Policy{Approve: "high"}})
	_, err := replay.Replay(t.Context())
	if ran, refused := replay.supervisor.Executor.Counts(); err != nil || ran != 3 || refused != 3 {
		t.Errorf("the replay ran %d commands and refused %d: %v", ran, refused, err)
	}
}
