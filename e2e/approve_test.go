package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
)

func TestAPersonConfirmsAtTheTerminal(t *testing.T) {
	w := newWorld(t)
	w.write("old/file", "")
	w.model(`task work
		$ touch declined
		$ touch made
		$ rm -rf old
		call bash {"command":"agent inner","risk_level":"medium"}
		task inner
		$ rm -rf old
		= removed`)
	p := w.command("run", "work", "--approve", "low", "--timeout", "4s", "--agent-wait", "1s").startAtTerminal()
	answer := func(shown, prompt, keys string) {
		p.expect(&p.stdout, shown)
		p.expect(&p.stdout, prompt)
		p.press(keys)
	}
	answer("touch declined", "Enter runs it", "n\r")
	answer("touch made", "Enter runs it", "\r")
	answer("Risk high", "Type yes", "y\r")
	answer("agent inner", "Enter runs it", "\r")
	p.expect(&p.stdout, "subagent 1 wants to run")
	if _, err := os.Stat(w.workspace + "/old/file"); err != nil {
		t.Error("a high command ran without the word yes")
	}
	// This outlasts the calling command's timeout, which is paused while the question is open.
	time.Sleep(6 * time.Second)
	answer("rm -rf old", "Type yes", "yes\r")
	p.exits(0)

	var decisions []string
	for _, start := range eventsOf[*journal.CommandStart](w, w.lastRun()) {
		decisions = append(decisions, start.Decision+" by "+start.By)
	}
	entries, _ := os.ReadDir(w.workspace)
	got := strings.Join(decisions, ", ")
	const want = "refused by user, run by user, refused by user, run by user, run by user"
	if got != want || len(entries) != 1 || entries[0].Name() != "made" {
		t.Errorf("the decisions were %s, and the workspace holds %v", got, entries)
	}
}
