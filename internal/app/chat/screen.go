package chat

import (
	"os"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/nestbox/nestbox/internal/app/render"
)

// screen divides the window between the scrollback and the view below it.
//
// Bubble Tea prints lines by opening room for them above the view, so both must fit in the window at once. The view
// therefore gets two thirds of the rows, and lines are printed a third at a time.
type screen struct {
	width, height int
	// unprinted are the lines for the scrollback, of which the first printing are on their way.
	unprinted []string
	printing  int
	// aboveCursor are the rows of the last view that lie above its cursor.
	aboveCursor []string
}

// printed is sent when the lines that were on their way are in the scrollback.
type printed struct{}

func (s *screen) printRows() int { return max(s.height/3, 1) }

func (s *screen) viewRows() int { return max(s.height-s.printRows(), 1) }

func (s *screen) printSome() tea.Cmd {
	if s.printing > 0 || s.width == 0 {
		return nil
	}
	for room := s.printRows(); s.printing < len(s.unprinted); s.printing++ {
		line := s.unprinted[s.printing]
		rows := render.Rows(line, s.width)
		// A line is left for the terminal to wrap, and so can be copied whole, if Bubble Tea can tell its height.
		if len(rows) > s.printRows() || len(rows) != max((render.Width(line)+s.width-1)/s.width, 1) {
			s.unprinted = slices.Replace(s.unprinted, s.printing, s.printing+1, rows...)
			rows = rows[:1]
		}
		room -= len(rows)
		if room < 0 {
			break
		}
	}
	if s.printing == 0 {
		return nil
	}
	// An empty text would be skipped.
	text := "\r" + strings.Join(s.unprinted[:s.printing], "\n")
	return tea.Sequence(tea.Println(text), func() tea.Msg { return printed{} })
}

// resize makes up for the rows that a narrower window has added to the view by wrapping it. Bubble Tea goes up by the
// old number of rows to erase it, and draws nothing until the update has returned.
func (s *screen) resize(window tea.WindowSizeMsg) {
	added := 0
	for _, row := range s.aboveCursor {
		added += len(render.Rows(row, window.Width)) - 1
	}
	if added > 0 {
		_, _ = os.Stderr.WriteString(ansi.CursorUp(added))
	}
	s.width, s.height, s.aboveCursor = window.Width, window.Height, nil
}

// show returns a view, and notes how it lies on the screen.
func (s *screen) show(lines []string, cursor *tea.Cursor) tea.View {
	for i, line := range lines {
		lines[i] = render.Cut(line, s.width-1)
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.Cursor = cursor
	s.aboveCursor = append(slices.Clone(lines[:cursor.Y]), strings.Repeat(" ", cursor.X))
	return view
}
