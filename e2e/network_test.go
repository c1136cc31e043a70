package e2e

import (
	"archive/zip"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

// serveOnHost starts a server on the host's loopback, and returns the host and port at which a container finds it.
func serveOnHost(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return fmt.Sprintf("host.nestbox.internal:%d", server.Listener.Addr().(*net.TCPAddr).Port)
}

func echoPath(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "served", r.URL.Path) }

// requireInSandbox skips the test unless the command succeeds in the default image, which has the host's tools.
func (w *world) requireInSandbox(command string) {
	if out, _ := w.run(0, "exec", "--", "sh", "-c", command+" >/dev/null && echo found; true"); out != "found\n" {
		w.t.Skipf("%q does not work in the sandbox", command)
	}
}

// verdicts returns the last run's decisions on connections.
func (w *world) verdicts() []string {
	var verdicts []string
	for _, e := range eventsOf[*journal.Network](w, w.lastRun()) {
		verdicts = append(verdicts, fmt.Sprintf("%s:%d %t by %s", e.Host, e.Port, e.Allowed, e.By))
	}
	// Requests to one host have an event each if they differ.
	return slices.Compact(verdicts)
}

func (w *world) checkVerdicts(want ...string) {
	w.t.Helper()
	if got := w.verdicts(); !slices.Equal(got, want) {
		w.t.Errorf("the journal has %q, want %q", got, want)
	}
}

func TestCurlReachesOnlyTheAllowedPort(t *testing.T) {
	w := newWorld(t)
	w.requireInSandbox("curl --version")
	allowed := serveOnHost(t, echoPath)
	other := serveOnHost(t, func(http.ResponseWriter, *http.Request) { t.Error("a port without a rule was reached") })
	w.command("exec", "--allow-host", allowed, "--", "sh", "-c", `
		for host; do
			curl -sf http://$host/plain; echo $?
			curl -sf --proxytunnel http://$host/connect || echo refused
			curl -sf -x socks5h://${HTTP_PROXY#http://} http://$host/socks || echo refused
		done`, "sh", allowed, other).start().exits(0).
		printed("served /plain\n0\nserved /connect\nserved /socks\n22\nrefused\nrefused\n")
	w.checkVerdicts(allowed+" true by policy", other+" false by policy")
}

func TestDenyHostWinsAndOpenSparesTheHost(t *testing.T) {
	w := newWorld(t)
	w.requireInSandbox("curl --version")
	server := serveOnHost(t, func(http.ResponseWriter, *http.Request) { t.Error("the server was reached") })
	for reason, flags := range map[string][]string{
		"denied by the rule":     {"--allow-host", server, "--deny-host", "host.nestbox.internal"},
		"--allow-host " + server: {"--network", "open"},
	} {
		args := slices.Concat([]string{"exec"}, flags, []string{"--", "curl", "-s", "http://" + server})
		p := w.command(args...).start().exits(0)
		p.expect(&p.stdout, reason)
		w.checkVerdicts(server + " false by policy")
	}
}

func TestGitClonesThroughTheProxy(t *testing.T) {
	w := newWorld(t)
	w.requireInSandbox("git --version")
	served := tempDir(t)
	for _, line := range []string{
		"init", "-c user.name=a -c user.email=a@site.test commit --allow-empty -m first", "update-server-info",
	} {
		git := exec.Command("git", strings.Fields(line)...)
		git.Dir, git.Env = served, w.env
		check(t, git.Run())
	}
	server := serveOnHost(t, http.FileServer(http.Dir(served)).ServeHTTP)
	w.command("exec", "--allow-host", server, "--", "sh", "-c",
		"git clone -q http://"+server+"/.git /tmp/clone && git -C /tmp/clone log --format=%s").
		start().exits(0).printed("first\n")
}

func TestGoDownloadsThroughTheProxy(t *testing.T) {
	w := newWorld(t)
	const goMod = "module site.test/m\n"
	server := serveOnHost(t, func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Ext(r.URL.Path) {
		case ".info":
			_, _ = io.WriteString(w, `{"Version":"v1.0.0"}`)
		case ".mod":
			_, _ = io.WriteString(w, goMod)
		case ".zip":
			archive := zip.NewWriter(w)
			file, _ := archive.Create("site.test/m@v1.0.0/go.mod")
			_, _ = io.WriteString(file, goMod)
			archive.Close()
		}
	})
	root, err := exec.Command("go", "env", "GOROOT").Output()
	check(t, err)
	w.command("exec", "--allow-host", server, "--mount", strings.TrimSpace(string(root))+":/goroot", "--", "sh", "-c",
		"export GOPROXY=http://"+server+" GOSUMDB=off GOMODCACHE=/tmp/modules GOFLAGS=-modcacherw\n"+
			"/goroot/bin/go mod download site.test/m@v1.0.0 && cat /tmp/modules/site.test/m@v1.0.0/go.mod").
		start().exits(0).printed(goMod)
}

func TestRefusalsReachTheModelWithoutANetwork(t *testing.T) {
	for name, c := range map[string]struct{ probe, command string }{
		"curl": {"curl --version", "curl -s https://registry.test/"},
		"npm":  {"npm --version", "npm install --no-update-notifier --registry https://registry.test left-pad"},
		"pip": {
			"python3 -m pip --version",
			"python3 -m pip download --disable-pip-version-check -i https://registry.test/simple six",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.requireInSandbox(c.probe)
			w.model("task *\n$ " + c.command + " || echo gave up")
			p := w.command("run", "install").start().exits(0)
			p.expect(&p.stdout, "gave up")
			p.expect(&p.stdout, "network: registry.test:443 was refused")
			p.expect(&p.stderr, "--allow-host registry.test")
			w.checkVerdicts("registry.test:443 false by policy")
		})
	}
}

func TestSubagentHasTheSamePolicy(t *testing.T) {
	w := newWorld(t)
	w.requireInSandbox("curl --version")
	server := serveOnHost(t, echoPath)
	w.model("task outer\n$ agent inner\ntask inner\n$ curl -s http://" + server + "/inner; curl -s https://other.test/")
	p := w.command("run", "--allow-host", server, "outer").start().exits(0)
	p.expect(&p.stdout, "served /inner")
	p.expect(&p.stderr, "--allow-host other.test")
	w.checkVerdicts(server+" true by policy", "other.test:443 false by policy")
	for _, event := range eventsOf[*journal.Network](w, w.lastRun()) {
		if event.Agent == w.runs()[0].Agent {
			t.Errorf("a subagent's connection is on record as the root's: %+v", event)
		}
	}
}

func TestTerminalOffersAHostOnce(t *testing.T) {
	w := newWorld(t)
	w.requireInSandbox("curl --version")
	// Go's resolver sends no query for a label that ends in a hyphen, so such a name goes straight to the host's proxy.
	var forwarded atomic.Int32
	hostProxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.Host, "request", forwarded.Add(1))
	}))
	defer hostProxy.Close()
	w.env = append(w.env, "GODEBUG=netdns=go", "HTTP_PROXY="+hostProxy.URL)
	const both = "\n$ curl -s http://yes-.test/ http://no-.test/"
	w.model("task *" + both + both + "\n= finally {last}")

	p := w.command("run", "fetch").startAtTerminal()
	for _, turn := range [][2]string{{"yes-.test:80", "y\r"}, {"no-.test:80", "n\r"}} {
		p.expect(&p.stdout, "connect to "+turn[0])
		p.expect(&p.stdout, "[y/N]")
		p.press(turn[1])
	}
	p.exits(0)
	p.expect(&p.stdout, "finally yes-.test request 2")
	p.expect(&p.stdout, "the user did not allow no-.test:80")
	w.checkVerdicts(slices.Repeat([]string{"yes-.test:80 true by user", "no-.test:80 false by user"}, 2)...)
}
