package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

// actionStep is the step of action.yml, prepared as GitHub's runner does it.
type actionStep struct {
	*process
	outputFile, summaryFile string
	// declared maps each output of the action to its expression.
	declared map[string]struct{ Value string }
}

func (w *world) action(inputs map[string]string) actionStep {
	t := w.t
	needPrograms(t, "jq")
	var action struct {
		Inputs  map[string]struct{ Default string }
		Outputs map[string]struct{ Value string }
		Runs    struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	check(t, yaml.Unmarshal([]byte(contentOf(t, "../action.yml")), &action))
	step, temp := action.Runs.Steps[0], tempDir(t)
	if strings.Contains(step.Run, "${{") {
		t.Fatalf("an expression becomes shell text in %q", step.Run)
	}
	root, err := filepath.Abs("..")
	check(t, err)
	if inputs["release"] == "" {
		inputs["program"] = w.program
	}

	nestbox := w.program
	w.program = "bash"
	shell := w.command("--noprofile", "--norc", "-eo", "pipefail", "-c", step.Run)
	s := actionStep{shell, temp + "/output", temp + "/summary", action.Outputs}
	w.program = nestbox
	s.Env = append(s.Env, "GITHUB_ACTION_PATH="+root, "RUNNER_TEMP="+temp,
		"GITHUB_OUTPUT="+s.outputFile, "GITHUB_STEP_SUMMARY="+s.summaryFile)
	for name := range action.Inputs {
		variable := "INPUT_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if step.Env[variable] != "${{ inputs."+name+" }}" {
			t.Fatalf("the input %s does not reach the step", name)
		}
		s.Env = append(s.Env, variable+"="+inputs[name])
	}
	return s
}

// outputs reads GITHUB_OUTPUT by the runner's rules.
func (s actionStep) outputs() map[string]string {
	t, outputs := s.w.t, map[string]string{}
	for rest := contentOf(t, s.outputFile); rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		name, value, plain := strings.Cut(line, "=")
		if !plain {
			var delimiter string
			name, delimiter, _ = strings.Cut(line, "<<")
			value, rest, _ = strings.Cut(rest, "\n"+delimiter+"\n")
		}
		if _, twice := outputs[name]; twice || s.declared[name].Value != "${{ steps.run.outputs."+name+" }}" {
			t.Fatalf("the step sets the output %q twice, or the action does not pass it on", name)
		}
		outputs[name] = value
	}
	return outputs
}

// checkLog fails unless workflow commands are off from the first line to the last.
func (s actionStep) checkLog() {
	first, rest, _ := strings.Cut(s.stdout.String(), "\n")
	token, stopped := strings.CutPrefix(first, "::stop-commands::")
	if !stopped || len(token) < 32 || strings.Count(rest, token) != 1 ||
		!strings.HasSuffix(rest, "\n::"+token+"::\n") || s.stderr.String() != "" {
		s.w.t.Error("the runner could take some of the log for workflow commands")
	}
}

func TestActionTreatsTextAsData(t *testing.T) {
	w := newWorld(t)
	const task = "--help 'a' \"b\" $(touch ran) `touch ran` ${{ secrets.X }}\nEOF\nstatus=forged\nanswer<<EOF\n" +
		"::error::forged\n##[warning]forged\n```\n</pre><img src=x>\n\n[forged](x)"
	// A carriage return ends a line too, for the runner and in Markdown.
	const tail = "\r# forged\r::error::forged"
	const model = "m --read-only $(touch ran)"
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if c.Model != model || c.Authorization != "Bearer from-the-input" {
			t.Errorf("the model is %q, with the key %q", c.Model, c.Authorization)
		}
		if c.Step == 0 {
			return scripted.Bash("echo made > file")
		}
		return scripted.Answer(c.Task + tail)
	})
	s := w.action(map[string]string{
		"task": task, "model": model, "api-key": "from-the-input", "allow-hosts": "a.invalid\n\n b.invalid\n",
	})
	s.start().exits(0)
	s.checkLog()

	outputs := s.outputs()
	if outputs["answer"] != task+tail || outputs["status"] != "ok" || outputs["exit-code"] != "0" {
		t.Errorf("the outputs are %q", outputs)
	}
	if _, err := os.Stat(filepath.Join(w.workspace, "ran")); err == nil {
		t.Error("an input was run")
	}
	for file, want := range map[string]string{
		"changes.patch": "+made", "events.jsonl": "b.invalid", "report.html": "echo made",
	} {
		if !strings.Contains(contentOf(t, filepath.Join(outputs["artifacts"], file)), want) {
			t.Errorf("%s lacks %q", file, want)
		}
	}
	head, answer, _ := strings.Cut(contentOf(t, s.summaryFile), "#### Answer\n\n")
	if !strings.HasPrefix(head, "### nestbox: ok\n") || !strings.Contains(head, "| 0 | 1 | 0 | 0 |") ||
		!strings.Contains(answer, "[forged](x)") || !regexp.MustCompile(`\A( {4}[^\r\n]*\n)+\n\z`).MatchString(answer) {
		t.Errorf("the summary is %q, with the answer %q", head, answer)
	}
}

func TestActionPassesFailureOn(t *testing.T) {
	for name, c := range map[string]struct {
		input, value, status, summary string
		code                          int
	}{
		"a budget":    {"max-steps", "1", "budget", "--max-steps", 3},
		"a bad input": {"approve", "high --network=open\n::error::forged", "failed", "in the log", 2},
		"no task":     {"task", "", "failed", "in the log", 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.model("task *\n$ true\nrepeat")
			inputs := map[string]string{"task": "work"}
			inputs[c.input] = c.value
			s := w.action(inputs)
			s.start().exits(c.code)
			s.checkLog()
			if outputs := s.outputs(); outputs["status"] != c.status || outputs["answer"] != "" {
				t.Errorf("the outputs are %q", outputs)
			}
			if summary := contentOf(t, s.summaryFile); !strings.Contains(summary, c.summary) {
				t.Errorf("the summary lacks %q:\n%s", c.summary, summary)
			}
		})
	}
}

func TestActionChecksTheResult(t *testing.T) {
	for until, want := range map[string]struct {
		status, checked string
		code            int
	}{
		"grep -q good file && grep -q original 'a test'": {"ok", "true", 0},
		"grep -q better file":                            {"unverified", "false", 5},
	} {
		t.Run(want.status, func(t *testing.T) {
			w := newWorld(t)
			w.write(filepath.Join(w.workspace, "a test"), "original")
			w.model("task *\n$ echo good | tee file 'a test'\n= Done.")
			s := w.action(map[string]string{
				"task": "work", "until": until, "until-tries": "1", "protect": "x\r\na test\r\n",
			})
			s.start().exits(want.code)
			if outputs := s.outputs(); outputs["status"] != want.status || outputs["checked"] != want.checked {
				t.Errorf("with %q the outputs are %q", until, outputs)
			}
		})
	}
}

func TestActionDownloadsARelease(t *testing.T) {
	w := newWorld(t)
	needPrograms(t, "curl")
	dir := tempDir(t)
	sums := bashIn(t, dir, "mkdir nestbox-1 && cp '"+w.program+"' nestbox-1/nestbox && "+
		"tar -c nestbox-1 | gzip -1 > release.tar.gz && sha256sum release.tar.gz")
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()
	w.model("task *\n= released")
	step := func(sum string) actionStep {
		return w.action(map[string]string{
			"task": "work", "release": server.URL + "/release.tar.gz", "release-sha256": sum,
		})
	}
	s := step(sums)
	s.start().exits(0)
	if outputs := s.outputs(); outputs["answer"] != "released" {
		t.Errorf("the outputs are %q", outputs)
	}
	for sum, want := range map[string]string{"": "needs release-sha256", strings.Repeat("0", 64): "and not that of"} {
		s := step(sum)
		s.start().exits(1)
		if log := s.stdout.String(); !strings.Contains(log, want) {
			t.Errorf("the log lacks %q:\n%s", want, log)
		}
	}
}

func TestActionIsCancelled(t *testing.T) {
	w := newWorld(t)
	w.model("task *\n$ touch started; sleep 300")
	s := w.action(map[string]string{"task": "work"})
	s.start()
	w.waitForFile("started")
	s.signal(syscall.SIGTERM)
	s.exits(130)
	if outputs := s.outputs(); outputs["status"] != "interrupted" {
		t.Errorf("the outputs are %q", outputs)
	}
}

func TestActionReplays(t *testing.T) {
	w := newWorld(t)
	w.model("task *\n$ echo recorded")
	recording := filepath.Join(w.home, "recording.jsonl")
	events, _ := w.run(0, "run", "--json", "work")
	w.write(recording, events)
	w.env = append(w.env, "NESTBOX_API_KEY=", "NESTBOX_BASE_URL=", "NESTBOX_MODEL=")
	s := w.action(map[string]string{"replay": recording, "workspace": ".", "read-only": "false"})
	s.start().exits(0)
	if outputs := s.outputs(); outputs["answer"] != "recorded" {
		t.Errorf("the outputs are %q", outputs)
	}
}
