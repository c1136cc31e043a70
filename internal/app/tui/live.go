package tui

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/nestbox/nestbox/internal/journal"
)

const (
	tick = 100 * time.Millisecond
	// maxPending is how many bytes of lines may wait for the screen before the run waits too.
	maxPending = 1 << 20

	// eraseBelow starts in the second column, since from the corner some terminals would save the screen as history.
	eraseBelow = "\r \x1b[J\r"
	// With wrapping off, a line that the terminal finds wider than we do still takes one row.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// CanDraw reports whether file is a terminal that a person watches, and that can move its cursor.
func CanDraw(file *os.File) bool {
	if kind := os.Getenv("TERM"); kind == "" || kind == "dumb" || os.Getenv("CI") != "" {
		return false
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	return err == nil && columns > 0 && rows > 0
}

// live draws the tree of agents below the permanent lines of progress.
//
// Between two writes the cursor rests on an empty row above the tree, visible, and no mode of the terminal is
// changed. So erasing needs no count of rows, which a resize or another program's output would spoil, and there is
// nothing to restore however nestbox ends.
type live struct {
	terminal *os.File
	colour   bool
	// close returns when nothing more will be drawn.
	close func()

	mu      sync.Mutex
	tree    *agentTree
	pending []byte

	// screen guards these.
	drawn      []string
	quietUntil time.Time
}

// NewLiveDisplay starts a Display with a live tree, which it shows until ctx ends. text takes the root's reply as it
// arrives.
func NewLiveDisplay(ctx context.Context, terminal *os.File) (d *Display, text func(delta string)) {
	l := &live{terminal: terminal, colour: os.Getenv("NO_COLOR") == "", tree: newAgentTree()}
	closed := make(chan struct{})
	var drawing sync.WaitGroup
	l.close = func() {
		close(closed)
		drawing.Wait()
		l.clear()
		setOnScreen(nil)
	}
	setOnScreen(l)
	eraseOnSuspend.Do(watchSuspend)
	drawing.Go(func() { l.draw(ctx, closed) })

	lines := Scrollback(l)
	d = NewDisplay(func(event journal.Event) {
		lines(event)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.tree.add(event)
	})
	d.live = l
	return d, func(delta string) {
		d.queue <- func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.tree.addText(delta)
		}
	}
}

func setOnScreen(l *live) {
	screen.Lock()
	defer screen.Unlock()
	onScreen = l
}

// Scrollback is Progress for the events that get a permanent line above the tree: all of the root's, and for a subagent
// its task, its end and its refused commands.
func Scrollback(w io.Writer) func(journal.Event) {
	progress, starts := Progress(w), map[string]*journal.AgentStart{}
	return func(event journal.Event) {
		if id := event.Head().Agent; id != journal.Root {
			switch e := event.(type) {
			case *journal.ModelReply, *journal.ToolResult:
				return
			case *journal.CommandStart:
				if e.Decision == journal.DecisionRefused {
					printLines(w, id, "refused: ", []string{oneLine(e.Command, lineWidth)})
				}
				return
			case *journal.AgentStart:
				starts[id] = e
				return
			case *journal.AgentEnd:
				if start, ok := starts[id]; ok {
					delete(starts, id)
					progress(start)
				}
			}
		}
		progress(event)
	}
}

// Write takes whole lines to print above the tree.
func (l *live) Write(p []byte) (int, error) {
	l.mu.Lock()
	l.pending = append(l.pending, p...)
	full := len(l.pending) > maxPending
	l.mu.Unlock()
	if full {
		l.clear()
	}
	return len(p), nil
}

func (l *live) draw(ctx context.Context, closed <-chan struct{}) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-closed:
			return
		case <-ticker.C:
		}
		screen.Lock()
		// After a signal the tree is gone, since a second one ends nestbox on the spot.
		if ctx.Err() != nil || time.Now().Before(l.quietUntil) {
			l.paint(nil)
		} else {
			l.paint(l.frame())
		}
		screen.Unlock()
	}
}

// clear takes the tree off the screen, for long enough that the reader of a pipe can print a line.
func (l *live) clear() {
	screen.Lock()
	defer screen.Unlock()
	l.paint(nil)
	l.quietUntil = time.Now().Add(tick)
}

// frame returns the tree for the window as it is now, and nothing while the shell has the terminal.
func (l *live) frame() []string {
	fd := int(l.terminal.Fd())
	if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group != unix.Getpgrp() {
		return nil
	}
	columns, rows, err := term.GetSize(fd)
	if err != nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// A third of the window is left to the lines above, and the last column is left empty.
	return l.tree.frame(window{Columns: columns - 1, Rows: min(rows*2/3, 30), Colour: l.colour}, time.Now())
}

// paint writes the pending lines, and frame in place of the one before. The caller holds screen.
func (l *live) paint(frame []string) {
	l.mu.Lock()
	lines := l.pending
	l.pending = nil
	l.mu.Unlock()
	if len(lines) == 0 && slices.Equal(frame, l.drawn) {
		return
	}
	var out []byte
	if len(l.drawn) > 0 {
		out = append(out, eraseBelow...)
	}
	out = append(out, lines...)
	l.drawn = frame
	if len(frame) > 0 {
		out = fmt.Appendf(out, "%s\n%s\r\x1b[%dA%s", wrapOff, strings.Join(frame, "\n"), len(frame), wrapOn)
	}
	// Progress that nobody can see is no reason to stop.
	_, _ = l.terminal.Write(out)
}

var eraseOnSuspend sync.Once

// watchSuspend takes the tree away at Ctrl-Z, or the shell would write into it. It lasts as long as the process,
// since Go cannot give the signal its default action back.
func watchSuspend() {
	// No shell could continue a session's own group, which is why the kernel does not stop it either.
	if session, err := unix.Getsid(0); err != nil || session == unix.Getpgrp() || signal.Ignored(unix.SIGTSTP) {
		return
	}
	received := make(chan os.Signal, 1)
	signal.Notify(received, unix.SIGTSTP)
	go func() {
		for range received {
			// An open question holds the screen, and has no tree below it. A redraw is soon over.
			for range 10 {
				if screen.TryLock() {
					if onScreen != nil {
						onScreen.paint(nil)
						onScreen.quietUntil = time.Now().Add(5 * tick)
					}
					screen.Unlock()
					break
				}
				time.Sleep(tick / 10)
			}
			_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
		}
	}()
}
