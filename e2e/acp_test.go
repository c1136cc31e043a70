package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	acp "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// acpEditor is the protocol SDK's client, connected to a nestbox. It offers its files and terminals, and a call of one
// of those methods ends the test, since the embedded Client is nil.
type acpEditor struct {
	acp.Client
	*process
	agent *acp.ClientSideConnection
	// leave closes the connection, and waits for nestbox to exit.
	leave func()

	mu sync.Mutex
	// updates are JSON. answers are the kinds of option to choose, in order.
	updates, questions []string
	answers            []acp.PermissionOptionKind
}

func (w *world) acp(args ...string) *acpEditor {
	e := &acpEditor{process: w.command(append([]string{"acp"}, args...)...)}
	requests, in, err := os.Pipe()
	check(w.t, err)
	replies, out, err := os.Pipe()
	check(w.t, err)
	e.Stdin, e.Stdout = requests, out
	e.start()
	check(w.t, out.Close())
	check(w.t, requests.Close())
	e.leave = func() { check(w.t, in.Close()); e.exits(0); _ = replies.Close() }
	e.agent = acp.NewClientSideConnection(e, in, replies)
	hello, err := e.agent.Initialize(w.t.Context(), acp.InitializeRequest{
		ProtocolVersion: acp.ProtocolVersionNumber,
		ClientCapabilities: acp.ClientCapabilities{
			Fs: acp.FileSystemCapabilities{ReadTextFile: true, WriteTextFile: true}, Terminal: true,
		},
	})
	if err != nil || !hello.AgentCapabilities.LoadSession {
		w.t.Fatalf("initialize gave %+v, %v", hello, err)
	}
	return e
}

func (e *acpEditor) SessionUpdate(_ context.Context, n acp.SessionNotification) error {
	data, err := json.Marshal(n.Update)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.updates = append(e.updates, string(data))
	return err
}

func (e *acpEditor) RequestPermission(
	_ context.Context, r acp.RequestPermissionRequest,
) (acp.RequestPermissionResponse, error) {
	data, err := json.Marshal(r)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.questions = append(e.questions, string(data))
	outcome := acp.NewRequestPermissionOutcomeCancelled()
	for _, option := range r.Options {
		if len(e.answers) >= len(e.questions) && option.Kind == e.answers[len(e.questions)-1] {
			outcome = acp.NewRequestPermissionOutcomeSelected(option.OptionId)
		}
	}
	return acp.RequestPermissionResponse{Outcome: outcome}, err
}

func (e *acpEditor) newSession(servers ...acp.McpServer) acp.SessionId {
	e.w.t.Helper()
	session, err := e.agent.NewSession(e.w.t.Context(),
		acp.NewSessionRequest{Cwd: e.w.workspace, McpServers: append([]acp.McpServer{}, servers...)})
	check(e.w.t, err)
	return session.SessionId
}

func (e *acpEditor) load(id acp.SessionId) error {
	_, err := e.agent.LoadSession(e.w.t.Context(),
		acp.LoadSessionRequest{SessionId: id, Cwd: e.w.workspace, McpServers: []acp.McpServer{}})
	return err
}

// prompt checks the reason for which the turn stops, or a part of its error.
func (e *acpEditor) prompt(id acp.SessionId, want, text string, more ...acp.ContentBlock) {
	e.w.t.Helper()
	ctx, cancel := context.WithTimeout(e.w.t.Context(), 2*waitLimit)
	defer cancel()
	blocks := append([]acp.ContentBlock{acp.TextBlock(text)}, more...)
	response, err := e.agent.Prompt(ctx, acp.PromptRequest{SessionId: id, Prompt: blocks})
	if got := fmt.Sprint(response.StopReason, err); !strings.Contains(got, want) {
		e.w.t.Fatalf("%q ended with %s, want %s\n%s", text, got, want, e.seen())
	}
}

func (e *acpEditor) seen() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(e.updates, "\n")
}

// showed checks that the updates since the last call hold these texts, in order.
func (e *acpEditor) showed(wants ...string) {
	e.w.t.Helper()
	all := e.seen()
	rest, found := all, false
	for _, want := range wants {
		if _, rest, found = strings.Cut(rest, want); !found {
			e.w.t.Fatalf("the updates lack %s at its place:\n%s", want, all)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.updates = nil
}

// runsTheTask is a model that runs the last line of a task if it starts with "$ ", and answers with the result.
// To any other task it answers with all that the user has said.
func runsTheTask(c scripted.Conversation) scripted.Turn {
	last := c.Messages[len(c.Messages)-1]
	if last.Role == agent.RoleTool {
		return scripted.Answer("result: " + last.Text)
	}
	if command, ok := strings.CutPrefix(last.Text[strings.LastIndex(last.Text, "\n")+1:], "$ "); ok {
		return scripted.Bash(command)
	}
	said := slices.DeleteFunc(slices.Clone(c.Messages), func(m agent.Message) bool { return m.Role != agent.RoleUser })
	return scripted.Answer(fmt.Sprint("you said: ", said))
}

func TestACPStreamsATurnWithDiffsAndLoadsItAgain(t *testing.T) {
	w := newWorld(t)
	w.modelFunc(runsTheTask)
	notes, secret := filepath.Join(w.workspace, "my notes.txt"), filepath.Join(w.workspace, ".env")
	check(t, os.WriteFile(notes, []byte("old\n"), 0o644))
	check(t, os.WriteFile(secret, []byte("KEY=hidden-value\n"), 0o600))
	e := w.acp()
	id := e.newSession()
	w.waitFor("the commands", func() bool { return strings.Contains(e.seen(), `"name":"rewind"`) })

	e.prompt(id, "end_turn", "$ echo new > 'my notes.txt'; echo made; exit 3")
	all := e.seen()
	e.showed(`"kind":"execute"`, `"status":"in_progress"`, `made\n[exit code 3]`, `"status":"failed"`, "result: made")
	if want := fmt.Sprintf(`"newText":"new\n","oldText":"old\n","path":%q`, notes); !strings.Contains(all, want) {
		t.Errorf("no update has %s:\n%s", want, all)
	}

	embed := func(uri, text string) acp.ContentBlock {
		contents := &acp.TextResourceContents{Uri: uri, Text: text}
		return acp.ResourceBlock(acp.EmbeddedResourceResource{TextResourceContents: contents})
	}
	e.prompt(id, "end_turn", "read", acp.ResourceLinkBlock("notes", "file://"+strings.ReplaceAll(notes, " ", "%20")),
		embed("file://"+secret, "KEY=hidden-value"), embed("editor://problems", "line 3 is unused"))
	if strings.Contains(e.seen(), "hidden-value") {
		t.Errorf("a masked file reached the model:\n%s", e.seen())
	}
	e.showed("you said", "line 3 is unused", `new\n`)
	e.prompt(id, "did you mean /undo?", "/undp")
	e.prompt(id, "end_turn", "/undo")
	e.prompt(id, "end_turn", "!cat my*")
	e.showed("undid the turn", `"title":"cat my*"`, `old\n`, `"status":"completed"`)
	e.prompt("20200101-000000-abcdef", "no open session", "hello")
	e.leave()

	// The first of these loads says nothing, so the second must look past its run.
	for _, next := range []string{"", "second visit", "third visit"} {
		e = w.acp()
		check(t, e.load(id))
		e.showed("echo new", "user_message_chunk", `"kind":"execute"`, "[exit code 3]", "result: made", "!cat my*")
		if next != "" {
			e.prompt(id, "end_turn", next)
			e.showed("you said", "echo new", "second visit")
		}
		if err := e.load("../" + id); !strings.Contains(fmt.Sprint(err), "no message on record") {
			t.Errorf("loading a path gave %v", err)
		}
		e.leave()
	}
}

func TestACPAsksForPermissionAndCancels(t *testing.T) {
	w := newWorld(t)
	w.modelFunc(runsTheTask)
	e := w.acp("--approve", "low")
	e.answers = []acp.PermissionOptionKind{
		acp.PermissionOptionKindRejectOnce, "none", acp.PermissionOptionKindAllowAlways,
		acp.PermissionOptionKindAllowOnce, acp.PermissionOptionKindAllowOnce,
	}
	id := e.newSession()
	e.prompt(id, "end_turn", "$ touch declined")
	e.showed("declined it", `"status":"failed"`)
	e.prompt(id, "end_turn", "$ touch cancelled")
	e.prompt(id, "end_turn", "$ touch allowed")
	e.prompt(id, "end_turn", "$ touch unasked")
	files, _ := filepath.Glob(filepath.Join(w.workspace, "*"))
	if len(files) != 2 || len(e.questions) != 3 || !strings.Contains(e.questions[0], "Rated medium") {
		t.Errorf("the workspace has %q after the questions %q", files, e.questions)
	}

	var turn sync.WaitGroup
	turn.Go(func() { e.prompt(id, "cancelled", "$ echo under$((1+1))way; sleep 600") })
	w.waitFor("live output", func() bool { return strings.Contains(e.seen(), "under2way") })
	check(t, e.agent.Cancel(t.Context(), acp.CancelNotification{SessionId: id}))
	turn.Wait()
	e.prompt(id, "end_turn", "go on")
	e.showed("under2way", `"status":"failed"`, "you said", "sleep 600", "go on")

	// The editor leaves in the middle of a command.
	go func() {
		prompt := []acp.ContentBlock{acp.TextBlock("$ echo left$((1+1)); sleep 600")}
		_, _ = e.agent.Prompt(t.Context(), acp.PromptRequest{SessionId: id, Prompt: prompt})
	}()
	w.waitFor("the last command", func() bool { return strings.Contains(e.seen(), "left2") })
	e.leave()
	if ends := eventsOf[*journal.RunEnd](w, string(id)); len(ends) != 1 {
		t.Errorf("the run has %d ends", len(ends))
	}
}

func TestACPSaysWhyASessionCannotStart(t *testing.T) {
	t.Parallel()
	w := worldWithoutEngine(t, tempDir(t))
	e := w.acp()
	for cwd, want := range map[string]string{
		w.home: "holds all of your files", "relative": "absolute path", w.workspace: "model",
		w.workspace + "/missing": "cannot use",
	} {
		_, err := e.agent.NewSession(t.Context(), acp.NewSessionRequest{Cwd: cwd, McpServers: []acp.McpServer{}})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("a session in %s gave %v, want %q", cwd, err, want)
		}
	}
	e.leave()
}

func TestACPSaysThatAReviewIsACopyAndLoadsItNoLooser(t *testing.T) {
	w := newWorld(t)
	w.modelFunc(runsTheTask)
	e := w.acp("--review")
	id := e.newSession()
	e.prompt(id, "over the limit of 10 MiB", strings.Repeat("x", 10<<20))
	e.prompt(id, "end_turn", "$ echo new > file")
	e.leave()
	e.showed("nestbox apply "+string(id), "Changed file in the copy for review")

	e = w.acp("--review=false", "--allow-host", "a.test")
	check(t, e.load(id))
	e.leave()
	if policy := w.runs()[1].Policy; !policy.Review || len(policy.AllowHosts) > 0 {
		t.Errorf("the loaded session has the policy %+v", policy)
	}
}
