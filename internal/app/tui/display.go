package tui

import (
	"bytes"
	"io"
	"os"
	"strings"

	"github.com/nestbox/nestbox/internal/journal"
)

// Display turns the journal's lines into events for a renderer, in a goroutine of its own, so that the run does not
// wait for a terminal.
type Display struct {
	queue chan func()
	show  func(journal.Event)
	// live is nil where there are only lines.
	live *live
}

// NewDisplay starts a Display. show may be nil. Close it after the run.
func NewDisplay(show func(journal.Event)) *Display {
	d := &Display{queue: make(chan func(), 256), show: show}
	go func() {
		for job := range d.queue {
			job()
		}
	}()
	return d
}

// Write takes one line of the journal.
func (d *Display) Write(line []byte) (int, error) {
	if d.show == nil {
		return len(line), nil
	}
	line = bytes.Clone(line)
	d.queue <- func() {
		if event, err := journal.Decode(line); err == nil {
			d.show(event)
		}
	}
	return len(line), nil
}

// Flush returns when all that was written is shown, and a live tree is off the screen. It stays off between turns.
func (d *Display) Flush() {
	d.drain()
	if d.live != nil {
		d.live.clear()
	}
}

func (d *Display) drain() {
	shown := make(chan struct{})
	d.queue <- func() { close(shown) }
	<-shown
}

// Close flushes and ends the Display.
func (d *Display) Close() {
	d.Flush()
	close(d.queue)
	if d.live != nil {
		d.live.close()
	}
}

// Beside returns a writer of whole JSON lines to file, for use while agents work. Each Write comes after the
// events before it, and never lands inside a live tree.
func (d *Display) Beside(file *os.File) io.Writer {
	info, err := file.Stat()
	regularFile := err == nil && info.Mode().IsRegular()
	return resultWriter{display: d, w: SafeJSON(file), terminal: IsTerminal(file), regularFile: regularFile}
}

type resultWriter struct {
	display               *Display
	w                     io.Writer
	terminal, regularFile bool
}

func (r resultWriter) Write(p []byte) (int, error) {
	live := r.display.live
	switch {
	case live != nil && r.terminal:
		r.display.drain()
		screen.Lock()
		defer screen.Unlock()
		live.paint(nil)
		defer func() { live.paint(live.frame()) }()
	case r.regularFile:
		r.display.drain()
	default:
		// Whatever reads the pipe may print to the same terminal.
		r.display.Flush()
	}
	return r.w.Write(p)
}

// InOrder returns a writer of whole lines of text, which appear on w in their place among the events.
func (d *Display) InOrder(w io.Writer) io.Writer { return ordered{d, w} }

type ordered struct {
	display *Display
	w       io.Writer
}

func (o ordered) Write(p []byte) (int, error) {
	text := strings.TrimSuffix(string(p), "\n")
	o.display.queue <- func() { printLines(o.w, journal.Root, "", []string{text}) }
	return len(p), nil
}
