package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// mcpClient is the official SDK's client, connected to a nestbox.
type mcpClient struct {
	*process
	session *sdk.ClientSession
}

func (w *world) mcp(args ...string) *mcpClient {
	p := w.command(append([]string{"mcp"}, args...)...)
	requests, err := p.StdinPipe()
	check(w.t, err)
	replies, out, err := os.Pipe()
	check(w.t, err)
	p.Stdout = out
	p.start()
	check(w.t, out.Close())
	w.t.Cleanup(func() { _ = replies.Close() })
	session, err := sdk.NewClient(&sdk.Implementation{Name: "e2e"}, nil).
		Connect(w.t.Context(),
			&sdk.IOTransport{Reader: io.NopCloser(io.TeeReader(replies, &p.stdout)), Writer: requests}, nil)
	check(w.t, err)
	return &mcpClient{p, session}
}

// try returns a call's text, after "error: " if the tool failed.
func (c *mcpClient) try(ctx context.Context, tool, arguments string) string {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	result, err := c.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "no result: " + err.Error()
	}
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError {
		return "error: " + text
	}
	return text
}

// call checks how the result begins.
func (c *mcpClient) call(tool, arguments, want string) {
	c.w.t.Helper()
	if got := c.try(c.w.t.Context(), tool, arguments); !strings.HasPrefix(got, want) {
		c.w.t.Errorf("%s %s gave %q, want %q", tool, arguments, got, want)
	}
}

func (c *mcpClient) offers(want string) {
	c.w.t.Helper()
	var names []string
	for tool, err := range c.session.Tools(c.w.t.Context(), nil) {
		check(c.w.t, err)
		names = append(names, tool.Name)
	}
	if got := strings.Join(names, " "); got != want {
		c.w.t.Errorf("the tools are %q, want %q", got, want)
	}
}

func TestMCPServesBashUnderPolicyAndUndo(t *testing.T) {
	w := newWorld(t)
	c := w.mcp("--approve", "medium")
	c.offers("bash")
	if len(w.runs()) > 0 {
		t.Error("a server that nobody has used has a run, which `nestbox undo` would take for the last")
	}
	c.call("bash", `{"command": "mkdir sub; cd sub; export A=1; echo made > made; echo out; exit 3"}`,
		"out\n[exit code 3]")
	w.touch("users")
	check(t, os.WriteFile(filepath.Join(w.workspace, ".env"), []byte("KEY=late\n"), 0o600))
	c.call("bash", `{"command": "echo $A ${PWD##*/} $(cat ../.env); agent hi"}`, "1 sub\nagent: there are no subagents")
	c.call("bash", `{"command": "rm -rf ../sub"}`, "error: [refused, and not run: it is rated high")
	c.call("bash", `{"cmd": "ls"}`, `error: the argument "command" is missing`)
	c.call("agent", `{"task": "hi"}`, "no result: ")

	var calls sync.WaitGroup
	for i := range 3 {
		calls.Go(func() {
			c.call("bash", fmt.Sprintf(`{"command": "export A=$((A+1)); echo %d"}`, i), fmt.Sprintln(i))
		})
	}
	calls.Wait()
	c.call("bash", `{"command": "echo $A"}`, "4\n")
	check(t, c.session.Close())
	c.exits(0)
	for line := range strings.Lines(c.stdout.String()) {
		if !strings.HasPrefix(line, `{"jsonrpc":"2.0"`) {
			t.Errorf("stdout holds %q", line)
		}
	}

	w.command("verify").start().exits(0)
	w.command("undo").start().exits(0)
	if left, _ := filepath.Glob(w.workspace + "/*"); len(left) != 2 || filepath.Base(left[1]) != "users" {
		t.Errorf("undo left %q, want only the user's two files", left)
	}
}

func TestMCPCancellationAndSIGTERMStopTheCommand(t *testing.T) {
	w := newWorld(t)
	c := w.mcp()
	c.call("bash", `{"command": "svc start idle -- sleep 600"}`, "idle is running")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go c.try(ctx, "bash", `{"command": "touch first; while :; do echo >> first; sleep 0.05; done"}`)
	w.waitForFile("first")
	cancel()
	c.call("bash", `{"command": "a=$(wc -c < first); sleep 0.3; [ $a = $(wc -c < first) ] && echo still"}`, "still\n")
	c.call("bash", `{"command": "svc list | grep -c 'idle.*running'"}`, "1\n")

	go c.try(t.Context(), "bash", `{"command": "touch second; sleep 600"}`)
	w.waitForFile("second")
	c.signal(syscall.SIGTERM)
	c.exits(130)
	ends := eventsOf[*journal.RunEnd](w, w.lastRun())
	if len(ends) != 1 || ends[0].Status != journal.StatusInterrupted {
		t.Errorf("the run ended with %+v", ends)
	}
}

func TestMCPAgentsWorkSideBySide(t *testing.T) {
	w := newWorld(t)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if c.Step == 0 {
			return scripted.Bash(c.Task)
		}
		return scripted.Answer(c.Results[0] + modelKey)
	})
	c := w.mcp("-j", "4")
	c.offers("agent bash")
	c.call("bash", `{"command": "export A=carried"}`, "(no output)")
	var calls sync.WaitGroup
	calls.Go(func() {
		c.call("agent", `{"task": "touch waiting; until [ -e go ]; do sleep 0.05; done; echo $A"}`, "carried\n")
	})
	w.waitForFile("waiting")
	c.call("agent", `{"task": "touch x 2>/dev/null || echo cannot", "read_only": true}`, "cannot\n")
	c.call("agent", `{"task": "touch x", "readonly": true}`, "error: nothing was started")
	c.call("bash", `{"command": "touch go"}`, "(no output)")
	calls.Wait()
	check(t, c.session.Close())
	c.exits(0)
	if strings.Contains(c.stdout.String(), modelKey) {
		t.Error("an answer holds the key")
	}
}

func TestMCPRefusesTheHomeDirectory(t *testing.T) {
	w := newWorld(t)
	for _, dir := range []string{w.home, "/"} {
		p := w.command("mcp")
		p.Dir = dir
		p.start().exits(2).printed("")
		p.expect(&p.stderr, "name the directory that you mean with -C")
	}
}

func TestMCPReportsAFailedStartAndTriesAgain(t *testing.T) {
	w := newWorld(t)
	data := filepath.Join(tempDir(t), "data")
	check(t, os.Mkdir(data, 0o755))
	c := w.mcp("--mount", data)
	check(t, os.Remove(data))
	c.call("bash", `{"command": "echo ran"}`, "error: nothing was run, because nestbox cannot start")
	check(t, os.Mkdir(data, 0o755))
	c.call("bash", `{"command": "echo ran"}`, "ran\n")
	check(t, c.session.Close())
	c.exits(0)
}
