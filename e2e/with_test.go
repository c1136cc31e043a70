package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// standIn calls the model as Claude Code does, and runs the answer as a command. Like some agents, it exits with 0
// whatever the model's server says.
const standIn = `#!/bin/bash
grep -q bypassPermissions "$CLAUDE_CONFIG_DIR/settings.json" || exit 9
if (($# == 0)); then read -rp 'task? ' task; else task=$2; fi
echo "$task" >>"$CLAUDE_CONFIG_DIR/history"
for _ in $(seq "${CALLS:-1}"); do
	reply=$(curl -sS "$ANTHROPIC_BASE_URL/v1/messages?beta=true" -H "Authorization: Bearer $ANTHROPIC_AUTH_TOKEN" \
		-H 'anthropic-version: 2023-06-01' \
		-d '{"model": "other", "max_tokens": 9, "stream": true,
			"messages": [{"role": "user", "content": "'"$task"'"}]}')
done
grep error <<<"$reply" || eval "$(grep -o '"text":"[^"]*' <<<"$reply" | cut -c9- | tr -d '\n')"`

// newAgentWorld has the stand-in where Claude Code's installer puts it, and a model that answers with the task.
func newAgentWorld(t *testing.T) *world {
	w := newWorld(t)
	bashIn(t, w.home, `mkdir -p .local/bin .local/share/claude/versions && cd .local/share/claude/versions &&
		printf %s "$1" >2.1.0 && chmod +x 2.1.0 && ln -s "$PWD/2.1.0" ../../../bin/claude`, standIn)
	// The machine may have a real one.
	w.env = append(w.env, "PATH="+w.home+"/.local/bin:/usr/bin:/bin")
	w.modelFunc(func(c scripted.Conversation) scripted.Turn { return scripted.Turn{Text: c.Task, Tokens: 1000} })
	return w
}

func TestWithRunsAnInstalledAgent(t *testing.T) {
	w := newAgentWorld(t)
	bashIn(t, w.workspace, `echo TOKEN=hidden >.env`)
	stdout, _ := w.run(0, "with", "claude", "-p", "env; cat .env; touch made", "--help")
	if strings.Contains(stdout, modelKey) || strings.Contains(stdout, "hidden") {
		t.Errorf("the agent saw a secret: %s", stdout)
	}
	if ready := eventsOf[*journal.SandboxReady](w, w.lastRun())[0]; ready.Limits.TimeoutMS < 3600_000 {
		t.Errorf("the limits are %+v", ready.Limits)
	}
	bashIn(t, w.workspace, `test -e made`)
	w.run(0, "undo")
	bashIn(t, w.workspace, `! test -e made`)

	p := w.command("with", "claude").startAtTerminal()
	p.expect(&p.stdout, "task? ")
	p.press("cat $CLAUDE_CONFIG_DIR/history; exit 7\r")
	p.expect(&p.stdout, "touch made")
	p.exits(7)

	stdout, stderr := w.run(3, "with", "--max-tokens", "1500", "--env", "CALLS=3", "claude", "-p", "true")
	if !strings.Contains(stdout, "billing_error") || !strings.Contains(stderr, "--max-tokens") {
		t.Errorf("a spent budget gave %s and %s", stdout, stderr)
	}
}

func TestWithSaysWhatIsMissing(t *testing.T) {
	w := worldWithoutEngine(t, tempDir(t))
	w.env = append(w.env, "PATH=", "NESTBOX_API_KEY="+modelKey)
	for args, want := range map[string]string{
		"with":                             "takes one of claude, codex, opencode",
		"with aider":                       "exec --model-gateway",
		"with --model gpt-5.5 claude":      "openai does not offer Anthropic's Messages API",
		"with --model claude-opus-5 codex": "anthropic does not offer OpenAI's Responses API",
		"with --model gpt-5.5 --gateway-allow mcp_servers codex": "cannot be allowed",
		"map - --model-gateway":                                  "add --exec",
	} {
		if _, stderr := w.run(2, strings.Fields(args)...); !strings.Contains(stderr, want) {
			t.Errorf("%s: got %s, want %s", args, stderr, want)
		}
	}
}

func TestMapFansAnInstalledAgentOut(t *testing.T) {
	w := newAgentWorld(t)
	bashIn(t, w.workspace, `git init -q && git config user.name test && git config user.email test@example.invalid &&
		git commit -q --allow-empty -m base`)
	tasks := filepath.Join(w.home, "tasks.csv")
	check(t, os.WriteFile(tasks, []byte("name,task\na,touch a\nb,touch other\nc,touch c\n"), 0o644))

	// The budget ends the map in its third task, and a resume does that one.
	stdout, _ := w.run(3, "map", tasks, "-j", "1", "--exec", "--model-gateway", "--template", "claude -p {task}",
		"--until", "test -e {name}", "--branch", "try/{name}", "--max-tokens", "2000")
	if !strings.Contains(stdout, `"status":"unverified"`) || !strings.Contains(stdout, `"tokens":1000`) {
		t.Errorf("got %s", stdout)
	}
	first := w.lastRun()
	w.run(5, "resume")
	if replies := eventsOf[*journal.ModelReply](w, w.lastRun()); len(replies) != 1 {
		t.Errorf("the resume made %d calls", len(replies))
	}
	bashIn(t, w.workspace, `git cat-file -e try/a:a && git cat-file -e try/c:c && ! git rev-parse -q --verify try/b`)
	if _, stderr := w.run(2, "--replay", first); !strings.Contains(stderr, "cannot be replayed") {
		t.Errorf("a replay gave %s", stderr)
	}
}

// A remote engine can mount nothing, so the agent is the image's. This one lacks it.
func TestWithOnARemoteEngine(t *testing.T) {
	w := newAgentWorld(t)
	w.behindTLS()
	if _, stderr := w.run(127, "with", "claude"); !strings.Contains(stderr, "the image has no claude") {
		t.Errorf("got %s", stderr)
	}
}
