package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

func TestResumeNeverRunsACommandAgain(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGINT: 130} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorld(t)
			w.model(`task job
				$ mkdir sub; cd sub; export A=carried
				$ echo once >>../log; agent quick >/dev/null; touch ../waiting; sleep 600
				+ touch ../never
				$ echo $A in ${PWD##*/}; cat ../log; ls ../never
				= {2}|{3}|{4}
				task quick
				= the quick answer
				task more
				= {messages} messages`)
			p := w.command("run", "job").start()
			w.waitForFile("waiting")
			if _, stderr := w.run(2, "resume"); !strings.Contains(stderr, "still going") {
				t.Errorf("resuming a live run gave: %s", stderr)
			}
			p.signal(signal)
			p.exits(code)
			first := w.lastRun()

			answer, _ := w.run(0, "resume")
			wantAll(t, answer, "Task: quick\nAnswer: the quick answer\n", "interrupted", "may have had effects",
				"|Not run",
				"|carried in sub\nonce\nls: ")
			if from := w.runs()[1].From; from != first {
				t.Errorf("the new run comes from %q", from)
			}
			// The new journal stands alone. A finished run goes on only with a text.
			check(t, os.RemoveAll(w.stateDir()+"/runs/"+first))
			if again, stderr := w.run(0, "resume"); again != answer || !strings.Contains(stderr, "has finished") {
				t.Errorf("a finished run gave %q and %q", again, stderr)
			}
			w.command("resume", w.lastRun()[:19], "more").start().exits(0).printed("11 messages\n")
			// The sweep that a start begins may have met containers of the killed run that were still ending.
			w.run(0, "clean")
		})
	}
}

func TestResumeTakesTheStricterPolicyUnlessAFlagSaysOtherwise(t *testing.T) {
	w := newWorld(t)
	data := tempDir(t)
	w.write("private", "hunter")
	w.model(`task first
		= ready
		task second
		$ cat private; touch new /data/new; echo "[$KEPT$ADDED]"`)
	w.run(0, "run", "first", "--read-only", "--mask", "private", "--mount", data+":/data", "--env", "KEPT=old",
		"--allow-host", "*.a.test", "--allow-host", "gone.test", "--deny-host", "bad.test")
	first, settings := w.lastRun(), filepath.Join(tempDir(t), "config.yaml")
	check(t, os.WriteFile(settings, []byte(`{sandbox: {mounts: ["`+data+`:/data:rw"], env: [KEPT=new, ADDED=1]},
 security: {unmask: [private]}, network: {allow: [x.a.test, b.test]}}`), 0o600))
	// From another directory, by its id.
	p := w.command("resume", first, "second", "--config", settings)
	p.Dir, p.Env = data, append(slices.Clone(p.Env), "NESTBOX_READ_ONLY=false", "NESTBOX_NETWORK=none")
	p.start().exits(0)
	out := p.stdout.String()
	if strings.Count(out, "Read-only file system") != 2 || strings.Contains(out, "hunter") ||
		!strings.Contains(out, "[new]") {
		t.Errorf("the command saw:\n%s", out)
	}
	wantAll(t, p.stderr.String(),
		"stricter policy applies: --env ADDED, --unmask private, --allow-host b.test, --mount "+data+":rw")
	policy := w.runs()[1].Policy
	if strings.Join(policy.AllowHosts, " ")+" but "+strings.Join(policy.DenyHosts, " ") != "x.a.test but bad.test" {
		t.Errorf("the policy is %+v", policy)
	}

	out, _ = w.run(0, "resume", first, "second", "--config", settings, "--read-only=false",
		"--mount", data+":/typed:rw", "--env", "ADDED=2",
		"--unmask", "private", "--allow-host", "c.test", "--allow-host", "bad.test")
	policy = w.runs()[2].Policy
	if out != "hunter[new2]\n" || strings.Join(policy.AllowHosts, " ") != "x.a.test c.test bad.test" ||
		len(policy.DenyHosts) > 0 {
		t.Errorf("with flags, the command saw %q under %+v", out, policy)
	}
	if _, stderr := w.run(2, "resume", "ffffff"); !strings.Contains(stderr, "there is no run") {
		t.Errorf("an unknown id gave: %s", stderr)
	}
}

// smallWindow answers as a server with a window of 16,000 tokens, of four bytes each.
func smallWindow(script func(scripted.Conversation) scripted.Turn) func(scripted.Conversation) scripted.Turn {
	return func(c scripted.Conversation) scripted.Turn {
		size := 0
		for _, m := range c.Messages {
			size += len(m.Text) + 16
			for _, call := range m.Calls {
				size += len(call.Arguments) + 32
			}
		}
		switch {
		case size > 4*16_000:
			return scripted.Turn{
				Status: 400,
				Text: "This model's maximum context length is 16000 tokens. " +
					"Please reduce the length of the messages.",
			}
		case len(c.Tools) == 0:
			return scripted.Answer("A summary.")
		}
		return script(c)
	}
}

func TestScaleFiveHundredStepsInASmallWindow(t *testing.T) {
	requireSuite(t, "scale")
	w := newWorld(t)
	steps := map[string]int{}
	w.modelFunc(smallWindow(func(c scripted.Conversation) scripted.Turn {
		task, _, _ := strings.Cut(c.Task, "\n")
		steps[task]++
		switch step := steps[task]; {
		case task == "go on":
			return scripted.Answer(c.Messages[1].Text)
		case task == "long" && step == 250:
			return scripted.Bash("agent inner")
		case step == 500, task == "inner" && step == 200:
			return scripted.Answer("finished " + task + ": " + c.Results[len(c.Results)-1][:5])
		case step%50 == 0:
			return scripted.Bash("seq 10000")
		}
		// The other steps fill the history without the cost of a container each.
		turn := scripted.Bash("")
		turn.Text = strings.Repeat("Let me think. ", 40)
		return turn
	}))
	w.command("run", "long", "--max-steps", "600").start().exits(0).printed("finished long: Error\n")
	shrinks := map[string]int{}
	for _, event := range eventsOf[*journal.History](w, w.lastRun()) {
		shrinks[event.Agent]++
	}
	ends := eventsOf[*journal.AgentEnd](w, w.lastRun())
	if shrinks["root"] == 0 || shrinks["root"] > 50 || shrinks["1"] == 0 || ends[0].Answer != "finished inner: Error" {
		t.Errorf("the shrinkings were %v, and the subagent ended with %+v", shrinks, ends[0].Outcome)
	}
	if task, _ := w.run(0, "resume", "go on"); !strings.HasPrefix(task, "long\n") {
		t.Errorf("after a resume the first message is %q", task)
	}
}

func TestAServerThatCutsThePromptIsNoticed(t *testing.T) {
	w := newWorld(t)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		turn := scripted.Bash("seq 4000")
		if c.Step == 2 {
			turn = scripted.Answer("Done now. Done now.")
		}
		if c.Task == "cut" {
			turn.Tokens = 2048
		}
		return turn
	})
	const warning = "seems to cut prompts silently"
	answer, stderr := w.run(0, "run", "cut")
	if strings.Count(stderr, warning) != 1 || answer != "Done now. Done now.\n" {
		t.Errorf("got %q and:\n%s", answer, stderr)
	}
	// At a terminal the doubled answer shows once. A live tree would show it as it streams, and then erase it.
	w.env = append(w.env, "TERM=dumb")
	p := w.command("run", "whole").startAtTerminal().exits(0)
	p.expect(&p.stdout, " tokens")
	if shown := p.stdout.String(); strings.Contains(shown, warning) || strings.Count(shown, "Done now.") != 1 {
		t.Errorf("the terminal shows:\n%s", shown)
	}
}
