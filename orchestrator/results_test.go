package orchestrator

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/sandbox"
)

func TestACallAsksForATimeoutUpToTheCeiling(t *testing.T) {
	const script = `task *
$ true
call bash {"command": "true", "timeout": 1.5}
call bash {"command": "true", "timeout": "10m"}
call bash {"command": "true", "timeout": 1e30}
call bash {"command": "true", "timeout": -1}
call bash {"command": "true", "timeout": [1]}
= done`
	const short, minute, year = 1500 * time.Millisecond, time.Minute, 365 * 24 * time.Hour
	for _, c := range []struct {
		options Options
		// usual is for a call that asks for nothing, long for one that asks for ten minutes, and most for the rest.
		usual, long, most time.Duration
	}{
		{Options{}, 5 * minute, 10 * minute, 30 * minute},
		{Options{Timeout: minute}, minute, minute, minute},
		{Options{Timeout: minute, MaxTimeout: time.Hour}, minute, 10 * minute, time.Hour},
		{Options{MaxTimeout: minute}, minute, minute, minute},
		{Options{Timeout: sandbox.Off}, 0, 10 * minute, year},
	} {
		w := newWorld(t)
		w.turn(w.start(script, c.options), "go", "done")
		var got []time.Duration
		for _, spec := range w.runner.Specs() {
			if spec.Script == "true" {
				got = append(got, spec.Timeout)
			}
		}
		if want := []time.Duration{c.usual, short, c.long, c.most, c.usual, c.usual}; !slices.Equal(got, want) {
			t.Errorf("with %v and %v the time-outs are %v, want %v", c.options.Timeout, c.options.MaxTimeout, got, want)
		}
	}
}

// hitLimits makes every command print a coloured progress bar, and run out of memory and time.
func (w *world) hitLimits() {
	w.runner.Handle = func(_ context.Context, spec container.Spec) (container.Result, error) {
		if spec.Script != "build" {
			return container.Result{}, nil
		}
		_, err := spec.Stdout.Write([]byte("1%\r\x1b[1m2%\x1b[m\n"))
		return container.Result{ExitCode: 137, Hit: []container.Limit{container.LimitMemory, container.LimitTime}}, err
	}
}

func TestTheModelAndTheUserEachLearnWhatTheyCanDo(t *testing.T) {
	w := newWorld(t)
	r := w.start("task *\n$ build\n", Options{})
	w.hitLimits()
	w.turn(r, "go", "2%\n[memory limit of 2GiB reached, and a process was killed; run fewer jobs at once",
		`[timed out after 5m0s; if it needs longer, send it again with a "timeout" of up to 1800]`, "dropped: 1;")
	w.check(r.End(nil))
	notices := eventsOf[*journal.Notice](w, r)
	if len(notices) != 1 {
		t.Fatalf("got %d notices", len(notices))
	}
	w.wantIn(notices[0].Text, "--memory raises it")
}

func TestAReplayAcceptsResultsInTheirOlderForm(t *testing.T) {
	w := newWorld(t)
	log, err := journal.Create(w.state, "older", redact.New(), nil, func(err error) { t.Error(err) })
	w.check(err)
	call := agent.Call{ID: "a", Name: "bash", Arguments: `{"command": "build"}`}
	refused := agent.Call{ID: "b", Name: "bash", Arguments: `{"command": "build", "risk_level": "high"}`}
	for _, event := range []journal.Event{
		&journal.RunStart{Kind: journal.KindAgent, Workspace: w.dir},
		&journal.AgentStart{}, &journal.TurnStart{Task: "go"},
		&journal.ModelReply{Step: 1, Reply: agent.Reply{Message: agent.Message{Calls: []agent.Call{call}}}},
		&journal.ToolResult{Call: "a", Text: "1%\r\x1b[1m2%\x1b[m\n" +
			"[memory limit of 2GiB reached, and a process was killed; --memory raises it]\n" +
			"[timed out after 5m0s; --timeout raises the limit, and --agent-wait the time allowed for subagents]\n" +
			"[exit code 137]"},
		&journal.ModelReply{Step: 2, Reply: agent.Reply{Message: agent.Message{Calls: []agent.Call{refused}}}},
		&journal.ToolResult{Call: "b", Text: "[refused, and not run: it is rated high (the model rates it high), " +
			"which needs a person's approval, and there is no terminal to ask at; --approve high would let it run. " +
			"Do not disguise the command: find a safer way, or say what you need]"},
		&journal.ModelReply{Step: 3, Reply: agent.Reply{Message: agent.Message{Text: "done"}}},
	} {
		log.Record(journal.Root, event)
	}
	w.check(log.Close())

	r := w.start("", Options{Replay: journal.Path(w.state, "older")})
	w.hitLimits()
	if answer, err := r.Replay(t.Context()); answer != "done" || err != nil {
		t.Errorf("the replay gives %q, %v", answer, err)
	}
}

func TestOnlyTheUserIsToldOfFlags(t *testing.T) {
	for _, c := range []struct {
		command, model, user string
		budget               Budget
	}{
		{command: "git reset --hard", model: "no terminal to ask at. Do not", user: "--approve high would"},
		{command: "sudo true", model: "such a command never runs", user: "security.allowlist"},
		{"agent nest", "1 levels of subagents are allowed; do this", "(--max-depth)", Budget{Depth: 1}},
		{"agent --until true --attempts 2 nest", "more are allowed; ask for", "(--max-agents)", Budget{Agents: 1}},
		{"agent loop", "give a subagent a smaller task", "raise it with --max-steps", Budget{Steps: 2}},
	} {
		w := newWorld(t)
		script := "task go\n$ " + c.command + "\ntask nest\n$ agent nest\ntask loop\n$ true\n$ true\n$ true\n"
		r := w.start(script, Options{Budget: c.budget})
		w.turn(r, "go", c.model)
		w.check(r.End(nil))
		var toUser string
		for _, notice := range eventsOf[*journal.Notice](w, r) {
			toUser += notice.Text
		}
		for _, end := range eventsOf[*journal.AgentEnd](w, r) {
			toUser += end.Error
		}
		w.wantIn(toUser, c.user)
		for _, result := range eventsOf[*journal.ToolResult](w, r) {
			if strings.Contains(result.Text, c.user) {
				t.Errorf("the model is told %q", result.Text)
			}
		}
		_, err := w.start("", Options{Replay: journal.Path(w.state, r.ID()), Budget: c.budget}).Replay(t.Context())
		w.check(err)
	}
}
