package chat

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/orchestrator"
)

// Feed collects what a run has to show. Before and after the conversation it prints that at once.
type Feed struct {
	theme render.Theme
	// changed has a value while there is something that the model has not seen.
	changed chan struct{}

	mu   sync.Mutex
	held bool
	// lines wait for the scrollback, and partial is a line of a textWriter that has not ended.
	lines   []string
	partial string
	// progress renders the events that have no look of their own here, into rendered.
	progress func(journal.Event)
	rendered strings.Builder
	// terse leaves all events to progress.
	terse bool
	tree  *tui.Tree
	tails tails
	start *journal.RunStart
	// early are the lines that begin a step: queued messages, and the text before a command. They stay in the view
	// until other lines follow, since the diff of the step before may be yet to come.
	early []string
	// turns counts the turns and !commands that have begun. inShell says that the last is a !command.
	turns    int
	inShell  bool
	question *question
}

// NewFeed returns a Feed. If progress is not nil, it makes the renderer of all events in place of the usual one, and
// no diffs are shown.
func NewFeed(progress func(io.Writer) func(journal.Event)) *Feed {
	f := &Feed{theme: render.UserTheme(), changed: make(chan struct{}, 1), tree: tui.NewTree(), terse: progress != nil}
	f.start = &journal.RunStart{}
	if progress == nil {
		progress = tui.Scrollback
	}
	f.progress = progress(&f.rendered)
	return f
}

// Connect points all output of a run at the feed.
func (f *Feed) Connect(options *orchestrator.Options) {
	options.Events, options.Text, options.Sandbox.Progress = f, f.reply, textWriter{f}
	if options.Trace != nil {
		options.Trace = textWriter{f}
	}
}

// Write takes one line of the journal.
func (f *Feed) Write(line []byte) (int, error) {
	if event, err := journal.Decode(line); err == nil {
		f.update(func() { f.add(event) })
	}
	return len(line), nil
}

func (f *Feed) add(event journal.Event) {
	f.tree.Add(event)
	switch e := event.(type) {
	case *journal.RunStart:
		f.start = e
	case *journal.TurnStart:
		f.turns, f.inShell = f.turns+1, false
	case *journal.Shell:
		f.turns, f.inShell = f.turns+1, true
	case *journal.CommandEnd:
		if e.Service == "" {
			f.tails.drop(e.Agent)
		}
	}
	f.progress(event)
	lines := f.linesOf(event, f.rendered.String())
	f.rendered.Reset()
	switch event.(type) {
	case *journal.Message, *journal.ModelReply:
		if !f.terse {
			f.early, lines = append(f.early, lines...), nil
		}
	case *journal.ToolResult:
		// It is that of a call that was not run.
		if len(f.early) > 0 {
			f.early, lines = append(f.early, lines...), nil
		}
	}
	f.emit(lines)
}

// emit adds lines to the scrollback. The caller holds mu.
func (f *Feed) emit(lines []string) {
	if len(lines) > 0 {
		f.lines, f.early = append(append(f.lines, f.early...), lines...), nil
	}
}

func (f *Feed) reply(delta string) { f.update(func() { f.tree.AddText(delta) }) }

// textWriter takes plain lines, such as those of a pull, which appear in their place among the events.
type textWriter struct{ *Feed }

func (w textWriter) Write(p []byte) (int, error) {
	w.update(func() {
		text := w.partial + string(p)
		end := strings.LastIndexByte(text, '\n') + 1
		w.emit(w.theme.Lines(render.Normal, text[:end]))
		w.partial = text[end:]
	})
	return len(p), nil
}

func (f *Feed) output(agent, _, text string) { f.update(func() { f.tails.add(agent, text) }) }

// print adds painted lines to the scrollback.
func (f *Feed) print(lines ...string) { f.update(func() { f.emit(lines) }) }

func (f *Feed) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	if !f.held {
		printPlainly(f.lines)
		f.lines = nil
	}
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

func (f *Feed) hold() { f.update(func() { f.held = true }) }

// release prints the lines that the model has taken and not printed, and all that follow.
func (f *Feed) release(unprinted []string) {
	f.update(func() { f.held, f.lines = false, append(unprinted, f.lines...) })
}

// take returns the new lines, and the question that waits for an answer.
func (f *Feed) take() (lines []string, open *question) {
	f.mu.Lock()
	defer f.mu.Unlock()
	lines, f.lines = f.lines, nil
	return lines, f.question
}

// begun returns the run's first event, and how many turns have begun.
func (f *Feed) begun() (start *journal.RunStart, turns int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.start, f.turns
}

// frame returns at most that many rows of the work in progress.
func (f *Feed) frame(width, rows int) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	lines := slices.Concat(f.early, f.tails.view(f.theme, width, tailRows))
	lines = lines[max(len(lines)-rows*2/3, 0):]
	return append(lines, f.tree.Frame(width, rows-len(lines), f.theme.Colour, time.Now())...)
}

func printPlainly(lines []string) {
	if len(lines) > 0 {
		// Progress that nobody can see is no reason to stop.
		_, _ = io.WriteString(os.Stderr, strings.Join(lines, "\n")+"\n")
	}
}

// columns returns the width to lay lines out for. It leaves the last column empty.
func columns() int {
	if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		return width - 1
	}
	return 79
}
