package chat

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"github.com/nestbox/nestbox/internal/app/editor"
	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/app/slash"
	"github.com/nestbox/nestbox/orchestrator"
)

// frameTime is the least time between two readings of the feed, however fast a command writes.
const frameTime = 30 * time.Millisecond

type model struct {
	ctx context.Context
	Options
	conversation *orchestrator.Conversation
	commands     *slash.Session
	theme        render.Theme

	editor  *editor.Editor
	history *editor.History
	bursts  editor.Bursts
	// inEditor is set while $EDITOR has the terminal.
	inEditor bool
	lastKey  string

	job      *job
	waiting  []string
	question *question
	// picker offers choices.
	picker  *picker
	choices []slash.Choice

	screen
	// plain is set at a terminal that cannot move its cursor. prompted says that a prompt is the last thing on it, and
	// cooked is its mode while that is changed.
	plain, prompted bool
	cooked          *term.State

	leaving bool
	err     error
}

type (
	feedChanged struct{}
	// ticked lets the time of a job go on.
	ticked struct{ job *job }
	// cancelled is sent when nestbox is told to end.
	cancelled struct{}
)

func (m *model) Init() tea.Cmd {
	cmds := []tea.Cmd{m.watchFeed, func() tea.Msg {
		<-m.ctx.Done()
		return cancelled{}
	}}
	if m.Resumed {
		turns, err := m.conversation.Turns()
		m.printError(err)
		m.Feed.print(exchanges(m.theme, turns)...)
	} else {
		m.Feed.print(m.theme.Paint(render.Dim, "Type a task. /help lists the commands and keys, and Ctrl-D leaves."))
	}
	if m.Unfinished {
		m.Feed.print("", m.theme.Paint(render.Dim, "This turn was cut off, and now goes on."))
		cmds = append(cmds, m.startTurn(&job{resumed: true}, orchestrator.Message{}))
	}
	return tea.Batch(cmds...)
}

func (m *model) watchFeed() tea.Msg {
	select {
	case <-m.Feed.changed:
		time.Sleep(frameTime)
		return feedChanged{}
	case <-m.ctx.Done():
		return nil
	}
}

func tick(j *job) tea.Cmd {
	return tea.Tick(time.Second/4, func(time.Time) tea.Msg { return ticked{j} })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	msgs, cmd := m.bursts.Filter(msg)
	cmds := []tea.Cmd{cmd}
	for _, msg := range msgs {
		cmds = append(cmds, m.update(msg))
	}
	lines, question := m.Feed.take()
	m.unprinted = append(m.unprinted, lines...)
	cmds = append(cmds, m.ask(question))
	if m.plain {
		m.readEachKey(m.bursts.Holding() || m.question != nil && !m.asking())
		m.printPlain()
	} else {
		cmds = append(cmds, m.printSome())
	}
	// What is still unprinted then follows the program.
	if m.leaving && m.printing == 0 {
		cmds = append(cmds, tea.Quit)
	}
	return m, tea.Batch(cmds...)
}

func (m *model) update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.resize(msg)
	case printed:
		m.unprinted, m.printing = m.unprinted[m.printing:], 0
	case feedChanged:
		return m.watchFeed
	case ticked:
		if msg.job == m.job {
			return tick(m.job)
		}
	case cancelled:
		m.leaving = true
	case jobEnded:
		return m.finish(msg)
	case pauseOver:
		return m.openQuestion()
	case editor.Edited:
		m.inEditor = false
		m.editor.Update(msg)
	case tea.KeyPressMsg, tea.PasteMsg:
		if m.question != nil && !m.question.open {
			return tea.Batch(m.postpone(), m.input(msg))
		}
		return m.input(msg)
	}
	return nil
}
