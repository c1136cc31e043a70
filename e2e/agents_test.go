package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// fantasyModule is built in a module of its own, so that go.mod is spared its dependencies.
const fantasyModule = "charm.land/fantasy@v0.41.2"

func TestAgentsFantasyWorksThroughTheGateway(t *testing.T) {
	requireSuite(t, "agents")
	w := newWorld(t)
	source, err := filepath.Abs("testdata/fantasy/main.go")
	check(t, err)
	dir := tempDir(t)
	bashIn(t, dir, `cp "$1" . && go mod init agent && go get "$2" && CGO_ENABLED=0 go build -mod=mod -o fantasy .`,
		source, fantasyModule)
	bashIn(t, w.workspace, `git init -q && git config user.name test && git config user.email test@example.invalid &&
		git commit -q --allow-empty -m base`)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		turn := scripted.Bash("echo $((6 * 7)) | tee " + c.Task)
		if c.Step > 0 {
			turn = scripted.Answer("found " + c.Results[0])
		}
		// The server checks that the signature comes back, over a history that has not changed.
		turn.Thinking, turn.Tokens = "The shell can do this.", 1000
		return turn
	})
	gateway := []string{"--model-gateway", "--mount", dir + ":/mnt/agent"}
	for _, api := range []string{"anthropic", "openai"} {
		command := []string{"--", "/mnt/agent/fantasy", api, "answer"}
		stdout, _ := w.run(0, append(append([]string{"exec"}, gateway...), command...)...)
		end := eventsOf[*journal.RunEnd](w, w.lastRun())[0]
		if !strings.Contains(stdout, "found 42") || end.Usage.TotalTokens != 2000 {
			t.Errorf("%s: got %s, for %+v", api, stdout, end.Usage)
		}
		w.run(0, "undo")

		_, stderr := w.run(1, append(append([]string{"exec", "--max-steps", "1"}, gateway...), command...)...)
		if !strings.Contains(stderr, "nestbox: step limit") || strings.Contains(stderr, "retry") {
			t.Errorf("%s: a spent budget gave %s", api, stderr)
		}
		w.run(0, "undo")
	}

	bashIn(t, w.home, `printf 'anthropic\nopenai\n' >apis.txt`)
	w.run(0, append([]string{
		"map", w.home + "/apis.txt", "--exec", "--template", "/mnt/agent/fantasy {} {}",
		"--until", "grep 42 {}", "--branch", "by/{}",
	}, gateway...)...)
	bashIn(t, w.workspace, `git grep -q 42 by/anthropic && git grep -q 42 by/openai`)
}
