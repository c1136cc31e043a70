package e2e

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

var releaseSource = flag.String("release", "", "record the release whose source is in this `directory`")

// requireRelease skips a recorder unless scripts/record-release runs it.
func requireRelease(t *testing.T) {
	if *releaseSource == "" || givenProgram == "" {
		t.Skip("scripts/record-release runs this")
	}
}

const (
	treeFixture      fixture = "tree"
	reviewFixture    fixture = "review"
	mapFixture       fixture = "map"
	savedFixture     fixture = "saved"
	chatFixture      fixture = "chat"
	responsesFixture fixture = "responses"
)

// scenarios make the fixtures, each from an empty world.
var scenarios = map[fixture]func(*world){
	treeFixture: runTree, reviewFixture: runReview, mapFixture: interruptMap, savedFixture: saveCommand,
	chatFixture: chatDialect.runTask, responsesFixture: responsesDialect.runTask,
}

func TestRecordFixtures(t *testing.T) {
	requireRelease(t)
	for f, scenario := range scenarios {
		t.Run(string(f), func(t *testing.T) {
			w := f.emptyWorld(t)
			scenario(w)
			check(t, os.RemoveAll(f.path()))
			check(t, os.CopyFS(f.path("state"), os.DirFS(w.stateDir())))
			check(t, os.CopyFS(f.path("workspace"), os.DirFS(w.workspace)))
		})
	}
}

var treeFiles = map[string]string{
	"greeting": "hello\n", "draft": "a draft\n", "notes/todo": "keep this\n", ".kube/config": "a made-up secret\n",
}

const treeAnswer = "hello\nwrote the summary\n"

// auditLog is kept in the state directory only so that it is recorded with it.
func (w *world) auditLog() string { return filepath.Join(w.stateDir(), "audit.jsonl") }

// runTree has a nested subagent, a private one, a refused command and a masked file.
func runTree(w *world) {
	w.writeFiles(treeFiles)
	w.model(`task tidy up
		$ agent delegate; agent --private summarize
		$ rm -rf notes
		$ echo world >>greeting; mv draft final; cat .kube/config; exit 3
		= {1}
		task delegate
		$ agent read
		task read
		$ cat greeting
		task summarize
		$ echo all is well >summary
		= wrote the summary`)
	check(w.t, os.MkdirAll(w.stateDir(), 0o700))
	w.command("run", "tidy up", "--log-path", w.auditLog()).start().exits(0).printed(treeAnswer)
}

func runReview(w *world) {
	w.writeFiles(map[string]string{"lines": "one\ntwo\nthree\n"})
	w.model("task edit\n$ sed -i s/one/ONE/ lines; echo new >made\n= edited")
	w.command("run", "--review", "edit").start().exits(0).printed("edited\n")
}

const mapScript = "task *\n$ echo {task} >>{task}\n= did {task}\n"

// interruptMap stops when task a is merged, b is running, and c is done but waits for b.
func interruptMap(w *world) {
	w.writeFiles(map[string]string{"tasks": "a\nb\nc\n"})
	w.model("task b\n$ sleep 1000\n" + mapScript)
	p := w.command("map", "tasks", "-j", "2").start()
	p.expect(&p.stdout, `"status":"ok"`)
	w.waitFor("the end of the last task", func() bool {
		tasks := eventsOf[*journal.MapTask](w, w.lastRun())
		return slices.ContainsFunc(tasks, func(task *journal.MapTask) bool { return task.Index == 2 })
	})
	p.signal(syscall.SIGINT)
	p.exits(130)
}

func saveCommand(w *world) {
	w.writeFiles(map[string]string{"lines": "one\ntwo\nthree\n"})
	w.model(`task count
		= {"intent": "count lines", "command": "wc -l <lines", "risk_level": "low", "explanation": "wc counts them"}
		task *
		= There are three.`)
	w.command("ask", "--save", "count", "count").start().exits(0).printed("3\n")
}

// dialect is a model API whose replies hold opaque fields, which the provider wants back in later requests.
type dialect struct {
	flags []string
	// call and answer are the events of the two kinds of reply.
	call, answer []string
	// opaque are the values in call that must come back, by the name of their field.
	opaque map[string]string
}

var chatDialect = dialect{
	flags: []string{"--provider", "openrouter", "--model", "vendor/model"},
	call: []string{`{"choices": [{"finish_reason": "tool_calls", "delta": {"role": "assistant",
		"reasoning_content": "a thought",
		"reasoning_details": [{"type": "reasoning.text", "text": "a thought", "signature": "signed-reply"}],
		"tool_calls": [{"index": 0, "id": "call_1", "type": "function",
			"function": {"name": "bash", "arguments": "{\"command\": \"cat greeting\"}"},
			"extra_content": {"google": {"thought_signature": "signed-call"}}}]}}]}`, "[DONE]"},
	answer: []string{`{"choices": [{"finish_reason": "stop", "delta": {"content": "done"}}]}`, "[DONE]"},
	opaque: map[string]string{
		"reasoning_content": "a thought", "signature": "signed-reply", "thought_signature": "signed-call",
	},
}

var responsesDialect = dialect{
	flags: []string{"--provider", "openai", "--model", "model", "--api", "responses"},
	call: []string{`{"type": "response.completed", "response": {"status": "completed", "output": [
		{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed-thought"},
		{"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "bash",
			"arguments": "{\"command\": \"cat greeting\"}"}]}}`},
	answer: []string{`{"type": "response.completed", "response": {"status": "completed", "output": [
		{"type": "message", "id": "msg_1", "role": "assistant",
			"content": [{"type": "output_text", "text": "done"}]}]}}`},
	opaque: map[string]string{"encrypted_content": "sealed-thought"},
}

// serve starts a model that makes its call unless the request holds one. It returns the requests, one a line.
func (d dialect) serve(w *world) *transcript {
	var requests transcript
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(&requests, strings.TrimSpace(string(body)))
		events := d.call
		if strings.Contains(string(body), "call_1") {
			events = d.answer
		}
		out.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			fmt.Fprintf(out, "data: %s\n\n", strings.Join(strings.Fields(event), " "))
		}
	}))
	w.t.Cleanup(server.Close)
	w.env = append(w.env, "NESTBOX_BASE_URL="+server.URL, "NESTBOX_API_KEY="+modelKey)
	return &requests
}

func (d dialect) runTask(w *world) {
	w.writeFiles(map[string]string{"greeting": "hello\n"})
	d.serve(w)
	w.command(append([]string{"run", "think"}, d.flags...)...).start().exits(0).printed("done\n")
}
