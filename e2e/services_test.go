package e2e

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

// fetchPublished waits until the address that nestbox has announced serves the file.
func fetchPublished(p *process, name string) (body []byte) {
	p.expect(&p.stderr, "is published at ")
	var url string
	p.w.waitFor("the address", func() bool {
		url = regexp.MustCompile(`http://127\.0\.0\.1:\d+\s`).FindString(p.stderr.String())
		return url != ""
	})
	p.w.waitFor("the server", func() bool {
		response, err := http.Get(url[:len(url)-1] + "/" + name)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
		return err == nil
	})
	return body
}

func TestExecPublishesAPort(t *testing.T) {
	w := newWorld(t)
	large := bytes.Repeat([]byte("0123456789\x00\xff"), 200_000)
	check(t, os.WriteFile(filepath.Join(w.workspace, "large"), large, 0o644))
	p := w.command("exec", "--publish", "0:80", "--", "sh", "-c",
		"busybox httpd -f -p 80 & until [ -e done ]; do sleep 0.1; done; kill $!").start()
	if got := fetchPublished(p, "large"); !bytes.Equal(got, large) {
		t.Errorf("got %d bytes, want %d", len(got), len(large))
	}
	w.touch("done")
	p.exits(0)
}

func TestAServiceOutlastsATurn(t *testing.T) {
	w := newWorld(t)
	w.model(`task start
		$ touch made; svc start web --port 8000 -- sh -c 'busybox httpd -p 8000
		> until [ -e go ]; do sleep 0.1; done; echo late >late; sleep 1000'
		= started
		task look
		$ true`)
	p := w.command("--publish", "0:8000")
	lines, err := p.StdinPipe()
	check(t, err)
	say := func(line string) {
		_, err := io.WriteString(lines, line+"\n")
		check(t, err)
	}
	p.start()
	say("start")
	p.expect(&p.stdout, "started")
	w.touch("go")
	w.waitFor("what the service writes", func() bool {
		data, _ := os.ReadFile(filepath.Join(w.workspace, "late"))
		return len(data) > 0
	})
	if got := fetchPublished(p, "late"); string(got) != "late\n" {
		t.Errorf("the service gave %q", got)
	}

	// A running service cannot be given the mask mount for a new secret.
	check(t, os.WriteFile(filepath.Join(w.workspace, ".env"), []byte("KEY=secret"), 0o600))
	w.waitFor("the service's end", func() bool {
		ends := eventsOf[*journal.CommandEnd](w, w.lastRun())
		return slices.ContainsFunc(ends, func(e *journal.CommandEnd) bool { return e.Service == "web" })
	})
	say("look")
	p.expect(&p.stdout, "the service web was stopped: the secret file")
	check(t, lines.Close())
	p.exits(0)

	// Between turns, its changes cannot be told from the user's.
	run := w.lastRun()
	undo := w.command("undo").start().exits(0)
	undo.expect(&undo.stderr, "by a service or by you")
	w.hostPrints("ls", "go\nlate\n")
	w.command("undo", "--force", run).start().exits(0)
	if _, err := os.Stat(filepath.Join(w.workspace, "late")); err == nil {
		t.Error("undo has left the service's file")
	}
	if _, err := os.Stat(filepath.Join(w.workspace, ".env")); err != nil {
		t.Error(err)
	}
}

func TestAConfinedCommandDoesNotReachAService(t *testing.T) {
	w := newWorld(t)
	// The rating of this ls is wrong.
	check(t, os.WriteFile(filepath.Join(w.workspace, "ls"), []byte("curl -s localhost:8000 || echo closed"), 0o755))
	w.model(`task work
		$ svc start web --port 8000 -- busybox httpd -f -p 8000; export PATH=$PWD:$PATH
		$ svc list; ls
		= {last}`)
	p := w.command("run", "work", "--approve", "low").startAtTerminal()
	p.expect(&p.stdout, "Enter runs it")
	// One question covers the command and its service.
	p.press("\r")
	p.exits(0)
	starts, results := eventsOf[*journal.CommandStart](w, w.lastRun()), eventsOf[*journal.ToolResult](w, w.lastRun())
	if len(starts) != 3 || starts[1].By != journal.ByUser || starts[1].Confined || !starts[2].Confined {
		t.Fatalf("the commands were %+v", starts)
	}
	text := results[1].Text
	if !strings.Contains(text, "running") || !strings.Contains(text, "closed\n[this command was rated low") {
		t.Errorf("the result is %q", text)
	}
}

func TestAServiceLetsGoOfItsClientsAndItsPort(t *testing.T) {
	// yes ends only when a write fails.
	newWorld(t).command("exec", "--", "bash", "-ec", `
		svc start flood --port 7000 -- busybox nc -ll -p 7000 -e sh -c 'read -r _ && { yes; touch gone; }'
		exec 3<>/dev/tcp/127.0.0.1/7000; echo >&3; head -n 1 <&3; exec 3<&-
		until [ -e gone ]; do sleep 0.1; done
		svc stop flood; busybox httpd -p 127.0.0.1:7000; echo bound`).
		start().exits(0).printed("flood is running, at localhost:7000\ny\nbound\n")
}

func TestResumePublishesMoreOnlyForAFlag(t *testing.T) {
	w := newWorld(t)
	w.model("task *\n= done")
	w.run(0, "run", "--publish", "0:3000", "first")
	settings := filepath.Join(w.home, "ports.yaml")
	check(t, os.WriteFile(settings, []byte("network:\n  publish: ['0:3000', '0:4000']\n"), 0o600))
	_, stderr := w.run(0, "resume", "--config", settings, "--publish", "0:5000", w.lastRun(), "again")
	if !strings.Contains(stderr, "port 3000 of") || !strings.Contains(stderr, "port 5000 of") ||
		strings.Contains(stderr, "port 4000 of") || !strings.Contains(stderr, "--publish 0:4000") {
		t.Errorf("resume stderr:\n%s", stderr)
	}
}
