package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
)

var notesServer = sync.OnceValues(func() (string, error) {
	path := filepath.Join(builds, "notes", "notes-server")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./testdata/notes-server")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, output)
	}
	return path, nil
})

// useNotesServer lists testdata/notes-server in the user's settings.
func (w *world) useNotesServer() {
	w.env = append(w.env, "NOTES_TOKEN=the-notes-token")
	w.configure(`
sandbox:
  mounts: ["` + built(w.t, notesServer) + `:/mnt/notes-server"]
mcp_servers:
  notes:
    command: /mnt/notes-server
    description: The team's notes
    env: [NOTES_TOKEN, PLAIN=plain]`)
}

// hostRule returns the rule that allows a server on this machine's loopback.
func hostRule(server *httptest.Server) string {
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	return "host.nestbox.internal:" + port
}

func TestALocalMCPServerIsAShellCommand(t *testing.T) {
	w := newWorld(t)
	w.useNotesServer()
	w.model(`task work
		$ export PLAIN=models; mcp list; mcp describe notes count
		$ mcp call notes count '{"text": "n"}'; echo '{"text": "PLAIN"}' | mcp call notes env -
		> mcp call notes env '{"text": "NOTES_TOKEN"}' | rev; mcp call notes write '{"text": "made"}'
		$ mcp call notes count '{"text": 1}' >/dev/null; echo code $?; mcp call nope x
		> mcp call notes count '{'; echo code $?
		$ mcp call notes crash '{"text": "last words"}'; mcp call notes count '{"text": "anew"}'
		= {system} {all}`)
	stdout, _ := w.run(0, "run", "work")
	wantAll(t, stdout,
		"- notes: The team's notes", "notes count  Counts its calls.\nnotes crash",
		"as long as the server.\nArguments: {",
		"n1\nPLAIN=plain\n]detcader[=NEKOT_SETON\nwritten", "count has failed\ncode 1", `no server "nope", only notes`,
		"are not JSON", "code 2", "notes: the server ended with code 1", "added 1 package", "last words\nanew1")
	if system, _, _ := strings.Cut(stdout, "notes count"); strings.Contains(system, "Counts its calls") {
		t.Error("the prompt describes a tool")
	}
	run := w.lastRun()
	log, _ := w.run(0, "log")
	wantAll(t, log, `mcp:         notes count {"text":"n"}`, `notes count {"text":1}; the tool reported an error`)
	page := filepath.Join(w.home, "report.html")
	w.run(0, "report", "-o", page)
	report, err := os.ReadFile(page)
	check(t, err)
	wantAll(t, string(report), "MCP call 1", "MCP call 5 failed")
	w.run(0, "undo", run)
	w.hostPrints("ls", "")
}

func TestASubagentGainsNoRightsThroughALocalMCPServer(t *testing.T) {
	w := newWorld(t)
	w.useNotesServer()
	var fetched atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { fetched.Add(1) }))
	defer site.Close()
	w.model(`task work
		$ mcp call notes count '{"text": "root"}'
		> agent equal; agent --read-only reader; agent --no-network offline; agent --private copy
		> mcp call notes count '{"text": "root"}'; ls
		= {last}
		task *
		$ mcp call notes count '{"text": "{task}"}'; mcp call notes write '{"text": "{task}"}' 2>/dev/null
		> mcp call notes fetch '{"text": "http://` + hostRule(site) + `"}'
		= {last}`)
	stdout, _ := w.run(0, "run", "work", "--allow-host", hostRule(site))
	wantAll(t, stdout, "root1\nequal2\nwritten\n200 ok", "reader1\nopen reader: read-only file system\n200 ok",
		"offline1\nwritten\n403 ", "copy1\nwritten\n200 ok", "root3\ncopy\nequal\noffline\n")
	if fetched.Load() != 3 {
		t.Errorf("the site got %d requests, want 3", fetched.Load())
	}
}

func TestARemoteMCPServerKeepsItsTokenOnTheHost(t *testing.T) {
	w := newWorld(t)
	const token = "the-remote-token"
	server := sdk.NewServer(&sdk.Implementation{Name: "tracker"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "whoami"},
		func(_ context.Context, call *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{
				&sdk.TextContent{Text: call.Extra.Header.Get("Authorization")},
				&sdk.ImageContent{MIMEType: "image/png", Data: []byte("pixels")},
			}}, nil, nil
		})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	var requests atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		requests.Add(1)
		if request.Header.Get("Authorization") != "Bearer "+token {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(out, request)
	}))
	defer site.Close()
	settings := "mcp_servers:\n  tracker:\n    url: " + site.URL + "/mcp\n" +
		"    headers: {Authorization: 'Bearer ${TOKEN}'}"
	w.configure(settings)
	w.env = append(w.env, "TOKEN="+token)

	_, stderr := w.run(1, "exec", "--", "mcp", "list")
	wantAll(t, stderr, "--allow-host "+hostRule(site))
	if requests.Load() > 0 {
		t.Fatal("a server that no rule allows got a request")
	}

	w.model(`task work
		$ mcp call tracker whoami | head -1 | rev; cat /tmp/mcp-*.png; echo; agent --no-network offline
		> cat /proc/*/environ 2>/dev/null | grep -c remote-token; mcp call tracker whoami >/dev/null
		= {last}
		task offline
		$ mcp call tracker whoami
		= {last}`)
	stdout, _ := w.run(0, "run", "work", "--allow-host", hostRule(site))
	wantAll(t, stdout, "]detcader[ reraeB\npixels\n", "did not allow you this host", "\n0")
	run := w.lastRun()
	failed := func(e *journal.MCPResult) bool { return e.Error != "" }
	if results := eventsOf[*journal.MCPResult](w, run); len(results) != 3 || slices.IndexFunc(results, failed) != 1 {
		t.Errorf("the journal has the results %+v", results)
	}
	if open := slices.Collect(server.Sessions()); len(open) > 0 {
		t.Errorf("%d sessions have outlasted the run", len(open))
	}
	w.run(0, "run", "--replay", run, "--allow-host", hostRule(site))

	w.configure(settings + "\n  added: {command: sh}")
	_, stderr = w.run(0, "resume", run, "offline", "--allow-host", hostRule(site))
	wantAll(t, stderr, "did not have the MCP server added")

	w.env = append(w.env, "TOKEN=another-token")
	_, stderr = w.run(1, "exec", "--allow-host", hostRule(site), "--", "mcp", "list", "tracker")
	wantAll(t, stderr, "tracker: it answers 401")
}

func TestEnvironmentsServersWorkInAReviewOnARemoteEngine(t *testing.T) {
	requireSuite(t, "environments")
	w := remoteWorld(t, true)
	w.onHost("echo notes-server >>.git/info/exclude; cp " + built(t, notesServer) + " .")
	w.configure("services: {web: " + containertest.WebServer(t) + "}\nmcp_servers: {notes: {command: ./notes-server}}")
	w.model(`task work
		$ mkdir sub; cd sub; wget -Y off -qO- localhost:8000/who; mcp call notes write '{"text": "made"}'
		= {last}`)
	image := containertest.Busybox(t)
	stdout, _ := w.run(0, "run", "work", "--review", "--image", image)
	wantAll(t, stdout, "hello from www in /data\nwritten")
	w.hostPrints("test -e made || echo kept", "kept\n")
	run := w.lastRun()
	w.run(0, "run", "--replay", run, "--review", "--image", image)
	w.run(0, "apply", run)
	w.hostPrints("ls made", "made\n")
}
