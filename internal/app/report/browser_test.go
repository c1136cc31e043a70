package report

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// browse returns the document that Chromium makes of a page, what it logged, and how many other files it fetched.
func browse(t *testing.T, page string) (document *html.Node, log string, fetched int64) {
	if testing.Short() {
		t.Skip("this test needs a browser")
	}
	browser, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("this test needs chromium")
	}
	check(t, err)
	var others atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			_, _ = io.WriteString(w, page)
		} else if r.URL.Path != "/favicon.ico" {
			others.Add(1)
		}
	}))
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	// Chromium's own sandbox refuses root, and the resolver rule keeps its background requests on this machine.
	cmd := exec.CommandContext(ctx, browser, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir="+t.TempDir(), "--enable-logging=stderr", "--dump-dom", server.URL)
	var stderr strings.Builder
	cmd.Stderr, cmd.WaitDelay = &stderr, 10*time.Second
	dom, err := cmd.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &stderr)
	}
	document, err = html.Parse(strings.NewReader(string(dom)))
	check(t, err)
	return document, stderr.String(), others.Load()
}

func TestMarkupStaysTextInABrowser(t *testing.T) {
	var sent []string
	markup := func(place string) string {
		text := place + `"'></title></pre></svg><img src=/x id=bad><script>document.title='ran'</script><!--`
		sent = append(sent, text)
		return text
	}
	file := markup("file")
	page := read(t,
		&journal.RunStart{Workspace: markup("workspace"), Model: markup("model")},
		&journal.TurnStart{Task: markup("task")},
		&journal.ModelReply{Reply: agent.Reply{Message: agent.Message{Text: markup("said"), Calls: []agent.Call{{}}}}},
		&journal.CommandStart{
			Call: "c", Command: markup("command"), Tier: markup("tier"), Dir: markup("dir"),
			Reasons: []string{markup("reason")},
		},
		&journal.Network{Host: markup("host"), Reason: markup("verdict")},
		&journal.AgentStart{Header: of("1"), Task: markup("subtask")},
		&journal.AgentEnd{Header: of("1"), Outcome: journal.Outcome{
			Status: journal.Status(markup("status")), Error: markup("error"),
		}},
		&journal.CommandEnd{Call: "c"},
		&journal.ToolResult{Call: "c", Text: markup("output") + "\x1b[2J\u202e"},
		&journal.Notice{Text: markup("notice")},
		&journal.TurnEnd{Outcome: journal.Outcome{Answer: markup("answer")}},
	)
	check(t, page.AddDiff(patchOf("diff --git a/"+file+" b/"+file+"\n@@ -0,0 +1 @@\n+"+markup("line")+"\n")))
	// These stand for a mistake in the escaping, which the page's policy must make harmless.
	const slipped = `<script id=slipped>document.title='ran'</script><img id=slipped src=/slipped>`
	document, log, fetched := browse(t, strings.Replace(render(t, page), "</body>", slipped+"</body>", 1))

	var text strings.Builder
	for node := range document.Descendants() {
		fromMarkup := node.Data == "script" || node.Data == "img" || node.Type == html.CommentNode
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		} else if fromMarkup && (len(node.Attr) == 0 || node.Attr[0].Val != "slipped") {
			t.Errorf("text became the node %s %v", node.Data, node.Attr)
		}
	}
	for _, want := range append(sent, `\x1b[2J\u202e`) {
		if !strings.Contains(text.String(), want) {
			t.Errorf("the page does not show %s", want)
		}
	}
	if !strings.HasPrefix(strings.TrimSpace(text.String()), "nestbox run") || fetched > 0 {
		t.Errorf("a script changed the title, or one of %d files was fetched: %.40q", fetched, &text)
	}
	if !strings.Contains(log, "inline script") || strings.Contains(log, "inline style") {
		t.Errorf("the policy must refuse the script and accept the style:\n%s", log)
	}
}
