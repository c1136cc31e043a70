package e2e

import (
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/term"

	"github.com/nestbox/nestbox/internal/journal"
)

const (
	ctrlA, ctrlC, ctrlD = "\x01", "\x03", "\x04"
	backspace           = "\x7f"
	up, left            = "\x1b[A", "\x1b[D"
)

const chat = `
task hang
$ echo partial; touch started; sleep 1000
+ touch second-call
task remember
$ export KEPT=yes
= remembered
task recall
$ echo "kept=$KEPT"
task fail
status 400 the model refuses
task escape
$ printf 'a\033[2Jb'
= a` + "\x1b" + `[2Jb
task *
= <{task}> after {messages}
`

// enter types at the next prompt of a conversation.
func (p *process) enter(keys string) {
	p.w.t.Helper()
	p.expect(&p.stdout, "\x1b[?2004h")
	p.press(keys)
}

// checkTerminalIsRestored compares the terminal's mode with that of a new one.
func (p *process) checkTerminalIsRestored() {
	p.w.t.Helper()
	fresh := p.w.command("--version").startAtTerminal().exits(0)
	mode := func(p *process) *term.State {
		state, err := term.GetState(int(p.Stdin.(*os.File).Fd()))
		check(p.w.t, err)
		return state
	}
	if got, want := mode(p), mode(fresh); !reflect.DeepEqual(got, want) {
		p.w.t.Errorf("the terminal is left in the mode %+v, want %+v", got, want)
	}
}

func TestConversationEditsAndRemembersLines(t *testing.T) {
	w := newWorld(t)
	w.model(chat)
	p := w.command().startAtTerminal()
	p.enter("wrldx" + backspace + left + left + left + "o" + ctrlA + "héllo \r")
	p.expect(&p.stdout, "<héllo world> after 2")
	p.enter("dropped" + ctrlC)
	p.press(up + " again\r")
	p.expect(&p.stdout, "<héllo world again> after 4")
	p.enter(ctrlD)
	p.exits(0).checkTerminalIsRestored()

	p = w.command().startAtTerminal()
	p.enter(up + "\r")
	p.expect(&p.stdout, "<héllo world again> after 2")
	p.enter("q\r")
	p.exits(0)

	// Leaving is not worth a place in the history.
	p = w.command().startAtTerminal()
	p.enter(up + " and again\r")
	p.expect(&p.stdout, "<héllo world again and again> after 2")
	p.enter("exit\r")
	p.exits(0)
}

func TestConversationSurvivesCtrlCAndFailure(t *testing.T) {
	w := newWorld(t)
	w.model(chat)
	p := w.command().startAtTerminal()
	p.enter("remember\r")
	p.expect(&p.stdout, "remembered")
	p.enter("hang\r")
	w.waitForFile("started")
	p.press(ctrlC)
	p.expect(&p.stdout, "nestbox: interrupted")
	p.enter("fail\r")
	p.expect(&p.stdout, "the model refuses")
	// The scripted model refuses a history in which a call has no result.
	p.enter("recall\r")
	p.expect(&p.stdout, "kept=yes")
	p.enter("escape\r")
	p.expect(&p.stdout, `a\x1b[2Jb`)
	p.enter("exit\r")
	p.exits(0)

	results := eventsOf[*journal.ToolResult](w, w.lastRun())
	if len(results) != 5 || !strings.HasPrefix(results[1].Text, "partial\n[stopped: interrupted") ||
		!strings.HasPrefix(results[2].Text, "Not run") {
		t.Errorf("the stopped calls' results are not on record: %+v", results)
	}
	if _, err := os.Stat(w.workspace + "/second-call"); err == nil {
		t.Error("a call ran after Ctrl-C")
	}
	if strings.Contains(p.stdout.String(), "a\x1b[2Jb") {
		t.Error("a command's escape sequence reached the terminal")
	}
}

func TestConversationEndsOnSIGTERM(t *testing.T) {
	w := newWorld(t)
	w.model(chat)
	p := w.command().startAtTerminal()
	p.enter("half a line")
	p.sees("half a line")
	p.signal(syscall.SIGTERM)
	p.exits(130).checkTerminalIsRestored()
}

func TestExecGivesATerminal(t *testing.T) {
	w := newWorld(t)
	p := w.command("exec", "--timeout", "10ms", "--env", "PS1=ready:", "--", "bash", "--norc").startAtTerminal()
	p.expect(&p.stdout, "ready:")
	p.press("sleep 0.1; stty size\r")
	p.expect(&p.stdout, "24 80")

	p.resize(40, 120)
	p.press(`until [ "$(stty size)" != "24 80" ]; do sleep 0.1; done; stty size` + "\r")
	p.expect(&p.stdout, "40 120")
	p.expect(&p.stdout, "ready:")

	p.press("sh -c 'touch started; exec sleep 1000'\r")
	w.waitForFile("started")
	p.press(ctrlC)
	p.expect(&p.stdout, "ready:")
	p.press("echo code=$?; exit 9\r")
	p.expect(&p.stdout, "code=130")
	p.exits(9).checkTerminalIsRestored()
}

func TestExecNamesALimitAtATerminal(t *testing.T) {
	w := newWorld(t)
	p := w.command("exec", "--memory", "64m", "--", "tail", "/dev/zero").startAtTerminal()
	p.exits(137)
	p.expect(&p.stdout, "--memory raises it\r")
}
