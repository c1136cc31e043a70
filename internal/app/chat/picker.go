package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/editor"
	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/app/tui"
)

const pickerHelp = "Up and Down choose · typing filters · Enter takes it · Esc cancels"

// picker is a list to choose from. Each label starts with its number.
type picker struct {
	title  string
	labels []string
	filter *editor.Editor
	// at is an index of the matches.
	at int
}

func newPicker(title string, labels []string) *picker {
	return &picker{title: title, labels: labels, filter: editor.New(&editor.History{})}
}

// matches returns the indexes of the labels that hold the filter. One that has it as its number comes first.
func (p *picker) matches() (found []int) {
	filter := strings.ToLower(p.filter.Text())
	for i, label := range p.labels {
		if strings.HasPrefix(strings.TrimSpace(label), filter+" ") {
			found = slices.Insert(found, 0, i)
		} else if strings.Contains(strings.ToLower(label), filter) {
			found = append(found, i)
		}
	}
	return found
}

// update reports when the choice is made. chosen is -1 if it was cancelled.
func (p *picker) update(msg tea.Msg) (chosen int, done bool) {
	key, _ := msg.(tea.KeyPressMsg)
	matches := p.matches()
	switch key.Keystroke() {
	case "esc", "ctrl+c", "ctrl+d":
		return -1, true
	case "enter", "ctrl+j":
		if len(matches) > 0 {
			return matches[p.at], true
		}
	case "up", "ctrl+p", "shift+tab":
		p.at = max(p.at-1, 0)
	case "down", "ctrl+n", "tab":
		p.at = max(min(p.at+1, len(matches)-1), 0)
	default:
		p.filter.Update(msg)
		p.at = 0
	}
	return -1, false
}

func (p *picker) view(theme render.Theme, rows int) ([]string, *tea.Cursor) {
	oneLine := strings.NewReplacer("\n", " ", "\t", " ").Replace
	head := theme.Paint(render.Bold, p.title) + " " + theme.Paint(render.Normal, oneLine(p.filter.Text()))
	lines, matches := []string{head}, p.matches()
	first := max(p.at-rows+2, 0)
	for i := first; i < min(first+rows-1, len(matches)); i++ {
		marker, style := "  ", render.Normal
		if i == p.at {
			marker, style = "› ", render.Cyan
		}
		lines = append(lines, theme.Paint(style, marker+oneLine(p.labels[matches[i]])))
	}
	return lines, editor.Cursor(render.Width(head), 0)
}

// Pick lets the user choose one of the labels at the terminal, and returns its index, or -1 for none.
func Pick(ctx context.Context, title string, labels []string) (int, error) {
	numbered := make([]string, len(labels))
	for i, label := range labels {
		numbered[i] = fmt.Sprintf("%*d  %s", len(strconv.Itoa(len(labels))), i+1, label)
	}
	if !tui.CanDraw(os.Stderr) {
		return pickByNumber(ctx, title, numbered)
	}
	p := &pickProgram{picker: newPicker(title, numbered), chosen: -1}
	program := tea.NewProgram(p, tea.WithOutput(os.Stderr), tea.WithoutSignalHandler())
	defer context.AfterFunc(ctx, program.Kill)()
	_, err := program.Run()
	if ctx.Err() != nil {
		return -1, context.Cause(ctx)
	}
	return p.chosen, err
}

func pickByNumber(ctx context.Context, title string, numbered []string) (int, error) {
	answer, err := tui.Ask(ctx, strings.Join(numbered, "\n")+"\n"+title+" Type its number:")
	if errors.Is(err, io.EOF) || err == nil && answer == "" {
		return -1, nil
	}
	if err != nil {
		return -1, err
	}
	number, err := strconv.Atoi(answer)
	if err != nil || number < 1 || number > len(numbered) {
		return -1, fmt.Errorf("%q is not in the list; type a number from 1 to %d", answer, len(numbered))
	}
	return number - 1, nil
}

type pickProgram struct {
	*picker
	screen
	chosen int
	done   bool
}

func (p *pickProgram) Init() tea.Cmd { return nil }

func (p *pickProgram) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		p.resize(msg)
	case tea.KeyPressMsg, tea.PasteMsg:
		if !p.done {
			p.chosen, p.done = p.update(msg)
		}
	}
	if p.done {
		return p, tea.Quit
	}
	return p, nil
}

func (p *pickProgram) View() tea.View {
	if p.done || p.width == 0 {
		return tea.NewView("")
	}
	theme := render.UserTheme()
	lines, cursor := p.view(theme, max(p.viewRows()-1, 2))
	return p.show(append(lines, "  "+theme.Paint(render.Dim, pickerHelp)), cursor)
}
