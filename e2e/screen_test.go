package e2e

import (
	"io"
	"regexp"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
)

// emulator is the terminal that a process draws on. It answers no queries.
type emulator struct {
	*vt.Emulator
	// obeyed counts the bytes of the output that it has had.
	obeyed int
}

// emulated returns the process's terminal as it is now.
func (p *process) emulated() *emulator {
	if p.emulator == nil {
		p.emulator = &emulator{Emulator: vt.NewEmulator(80, 24)}
		go func() { _, _ = io.Copy(io.Discard, p.emulator) }()
		p.w.t.Cleanup(func() {
			if p.w.t.Failed() {
				p.w.t.Logf("[screen]\n%s", p.screen())
			}
			_ = p.emulator.InputPipe().(io.Closer).Close()
		})
	}
	n, _ := p.emulator.WriteString(p.stdout.String()[p.emulator.obeyed:])
	p.emulator.obeyed += n
	return p.emulator
}

// screen returns the terminal's scrollback and window. A row that is full is joined to the next.
func (p *process) screen() string {
	e := p.emulated()
	var text strings.Builder
	add := func(row uv.Line) {
		text.WriteString(strings.TrimRight(row.String(), " "))
		if last := row.At(e.Width() - 1); last == nil || last.Content == " " {
			text.WriteString("\n")
		}
	}
	for _, row := range e.Scrollback().Lines() {
		add(row)
	}
	for y := range e.Height() {
		row := make(uv.Line, e.Width())
		for x := range row {
			row[x] = *e.CellAt(x, y)
		}
		add(row)
	}
	return strings.TrimRight(text.String(), "\n") + "\n"
}

// sees waits until the terminal shows a match of pattern.
func (p *process) sees(pattern string) {
	p.w.t.Helper()
	wanted := regexp.MustCompile(pattern)
	p.w.waitFor("the screen to show "+pattern, func() bool { return wanted.MatchString(p.screen()) })
}
