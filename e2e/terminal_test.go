package e2e

import (
	"os"
	"reflect"
	"testing"

	"golang.org/x/term"
)

const (
	ctrlA, ctrlC, ctrlD, ctrlG, ctrlR = "\x01", "\x03", "\x04", "\x07", "\x12"
	backspace, esc                    = "\x7f", "\x1b"
	up, down, left                    = "\x1b[A", "\x1b[B", "\x1b[D"
)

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
