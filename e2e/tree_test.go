package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func (p *process) checkTreeIsGone() {
	p.w.t.Helper()
	if screen := p.screen(); regexp.MustCompile(`[├└┃]|at work`).MatchString(screen) {
		p.w.t.Errorf("a part of the tree is left:\n%s", screen)
	}
}

const untilGo = "until [ -e go ]; do sleep 0.05; done"

func TestTheTreeShowsAgentsAndLeavesOnlyLines(t *testing.T) {
	w := newWorld(t)
	w.model(`task work
		$ agent inner
		= the answer is {last}
		task inner
		$ ` + untilGo + `
		call bash {"command":"echo fine","risk_level":"high"}`)
	w.env = append(w.env, "NO_COLOR=1")
	p := w.command("run", "work", "--approve", "medium").startAtTerminal()
	p.sees(`root +waiting +\$ agent inner.*\n└ 1 +running +\$ until .* \d+s +\S+\n1 at work`)
	p.resize(10, 50)
	p.sees(`\n└ 1 +running +\$ until [^…]*… +\d+s +\S+\n`)
	w.touch("go")
	p.sees("Type yes to run it:\n$")
	p.checkTreeIsGone()
	p.press("yes\r")
	p.exits(0).checkTerminalIsRestored()
	p.sees(`\[1\] task: inner\n\[1\] answer: fine\n(?s:.*)\nthe answer is fine\n(?s:.*)1 subagent`)
	p.checkTreeIsGone()
	if screen := p.screen(); strings.Count(screen, "the answer is") != 1 {
		t.Errorf("the answer is not there once:\n%s", screen)
	}
	if regexp.MustCompile(`\x1b\[[0-9;]*m`).MatchString(p.stdout.String()) {
		t.Error("there is colour despite NO_COLOR")
	}
}

func TestTheRootsTextStreamsRedacted(t *testing.T) {
	w := newWorld(t)
	seen := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "text/event-stream")
		for _, piece := range []string{"the key " + modelKey[:6], modelKey[6:] + " so far"} {
			fmt.Fprintf(out, `data: {"choices":[{"delta":{"content":%q}}]}`+"\n\n", piece)
		}
		_ = http.NewResponseController(out).Flush()
		select {
		case <-seen:
		case <-t.Context().Done():
		}
		fmt.Fprint(out,
			`data: {"choices":[{"delta":{"content":", and the rest"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(server.Close)
	w.env = append(w.env, "NESTBOX_BASE_URL="+server.URL, "NESTBOX_MODEL=scripted", "NESTBOX_API_KEY="+modelKey)
	p := w.command("run", "talk").startAtTerminal()
	p.sees(`┃ the key \[redacted\] so far\nroot +writing`)
	close(seen)
	p.exits(0).sees(`so far, and the rest\nrun `)
	p.checkTreeIsGone()
}

func TestAMapsResultsStayClearOfTheTree(t *testing.T) {
	w := newWorld(t)
	w.write("tasks", "echo first\nsleep 1000\n")
	p := w.command("map", "--exec", "--read-only", "-j", "2", "tasks").startAtTerminal()
	p.sees(`\n\{.*"first".*\}\n(?s:.*)└ 2 +running +\$ sleep 1000`)
	p.signal(syscall.SIGTERM)
	p.exits(130).checkTerminalIsRestored()
	p.sees("nestbox: interrupted")
	p.checkTreeIsGone()
}

func TestPlainLinesWhereNobodyWatches(t *testing.T) {
	for _, variable := range []string{"CI=true", "TERM=dumb"} {
		t.Run(variable, func(t *testing.T) {
			w := newWorld(t)
			w.env = append(w.env, variable)
			w.write("tasks", "sleep 0.3\n")
			p := w.command("map", "--exec", "--read-only", "tasks").startAtTerminal().exits(0)
			p.expect(&p.stdout, "[1] $ sleep 0.3")
			p.expect(&p.stdout, "1 command")
			if strings.Contains(p.stdout.String(), "\x1b") {
				t.Error("the output has an escape sequence")
			}
		})
	}
}
