package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// process is a nestbox that a Go test drives.
type process struct {
	*exec.Cmd
	w *world
	// At a terminal, stdout has both streams.
	stdout, stderr transcript
	terminal       *os.File
	emulator       *emulator
	ended          chan struct{}
}

// command prepares nestbox in the workspace. Its streams can be replaced until it starts.
func (w *world) command(args ...string) *process {
	p := &process{Cmd: exec.Command(w.program, args...), w: w, ended: make(chan struct{})}
	p.Dir, p.Env, p.Stdout, p.Stderr = w.workspace, w.env, &p.stdout, &p.stderr
	// Away from the terminal of whoever runs the tests, where it would ask its questions.
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return p
}

func (p *process) start() *process {
	check(p.w.t, p.Start())
	go func() {
		_ = p.Wait()
		close(p.ended)
	}()
	p.w.t.Cleanup(func() {
		for _, signal := range []os.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			_ = p.Process.Signal(signal)
			select {
			case <-p.ended:
			case <-time.After(waitLimit):
			}
		}
		if p.w.t.Failed() {
			p.w.t.Logf("%q\n[stdout]\n%.8000s\n[stderr]\n%.8000s", p.Args, &p.stdout, &p.stderr)
		}
	})
	return p
}

// startAtTerminal starts nestbox in the foreground of a terminal of 24 rows and 80 columns.
func (p *process) startAtTerminal() *process {
	terminal, tty, err := pty.Open()
	check(p.w.t, err)
	// The test keeps tty open, so that the terminal and its mode outlast nestbox.
	p.w.t.Cleanup(func() {
		_ = tty.Close()
		_ = terminal.Close()
	})
	p.terminal, p.Stdin, p.Stdout, p.Stderr = terminal, tty, tty, tty
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p.resize(24, 80)
	go func() { _, _ = terminal.WriteTo(&p.stdout) }()
	return p.start()
}

func (p *process) resize(rows, cols uint16) {
	p.emulated().Resize(int(cols), int(rows))
	check(p.w.t, pty.Setsize(p.terminal, &pty.Winsize{Rows: rows, Cols: cols}))
}

func (p *process) press(keys string) {
	_, err := p.terminal.WriteString(keys)
	check(p.w.t, err)
}

func (p *process) signal(signal os.Signal) { check(p.w.t, p.Process.Signal(signal)) }

// expect waits for a text in one of the process's streams, after the text that was last expected there.
func (p *process) expect(stream *transcript, text string) {
	p.w.t.Helper()
	p.w.waitFor("the output "+text, func() bool { return stream.skipPast(text) })
}

// exits waits for the end of the process. The code is -1 if a signal killed it.
func (p *process) exits(code int) *process {
	p.w.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(p.w.patience):
		p.w.t.Fatal("nestbox does not end")
	}
	if got := p.ProcessState.ExitCode(); got != code {
		p.w.t.Fatalf("nestbox ended with code %d, want %d", got, code)
	}
	return p
}

// printed checks the whole of stdout after the process has ended.
func (p *process) printed(want string) {
	p.w.t.Helper()
	if got := p.stdout.String(); got != want {
		p.w.t.Fatalf("stdout is %.2000q, want %.2000q", got, want)
	}
}

// run returns the stdout of a nestbox that exits with the given code, and then its stderr.
func (w *world) run(code int, args ...string) (stdout, stderr string) {
	w.t.Helper()
	p := w.command(args...).start().exits(code)
	return p.stdout.String(), p.stderr.String()
}

// wantOutput checks that a stream holds each of the texts.
func (p *process) wantOutput(stream *transcript, texts ...string) *process {
	p.w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(stream.String(), text) {
			p.w.t.Errorf("%q did not say %q", p.Args, text)
		}
	}
	return p
}

// transcript is an output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
	seen int
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func (t *transcript) skipPast(text string) bool {
	at := strings.Index(t.String()[t.seen:], text)
	if at >= 0 {
		t.seen += at + len(text)
	}
	return at >= 0
}
