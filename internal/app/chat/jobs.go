package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/nestbox/nestbox/internal/app/render"
	"github.com/nestbox/nestbox/internal/app/slash"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/orchestrator"
)

// job is the turn or command that is running.
type job struct {
	// label stands for a job that is no turn while it runs.
	label    string
	began    time.Time
	stopping bool
	// resumed marks the turn that goes on with a resumed run's task.
	resumed bool
	// over is closed when its goroutine has ended.
	over chan struct{}
}

func (j *job) isTurn() bool { return j != nil && j.label == "" }

// jobEnded says how the job went. What it had to show is in the feed, but for a list of choices.
type jobEnded struct {
	result slash.Result
	err    error
}

// begin starts what was entered, which has been understood before.
func (m *model) begin(line string, in slash.Input) tea.Cmd {
	m.echo(line)
	switch {
	case in.Command != nil:
		return m.start(&job{label: "/" + in.Command.Name}, func(ctx context.Context) (slash.Result, error) {
			return m.runCommand(ctx, in)
		})
	case in.Script != "":
		return m.start(&job{label: "running"}, func(ctx context.Context) (slash.Result, error) {
			return slash.Result{}, m.runShell(ctx, in.Script)
		})
	}
	return m.startTurn(&job{}, in.Message)
}

func (m *model) startTurn(j *job, message orchestrator.Message) tea.Cmd {
	return m.start(j, func(ctx context.Context) (slash.Result, error) {
		return slash.Result{}, m.runTurn(ctx, message)
	})
}

// start runs work on a goroutine of its own, where it may use the feed and the conversation, but not the model's state.
func (m *model) start(j *job, work func(context.Context) (slash.Result, error)) tea.Cmd {
	j.began, j.over = time.Now(), make(chan struct{})
	m.job = j
	ctx, done := m.NewJob()
	var ended jobEnded
	go func() {
		defer close(j.over)
		defer done()
		ended.result, ended.err = work(ctx)
	}()
	return tea.Batch(tick(j), func() tea.Msg {
		<-j.over
		return ended
	})
}

func (m *model) runTurn(ctx context.Context, message orchestrator.Message) error {
	start, before := m.Feed.begun()
	answer, err := m.commands.Send(ctx, message)
	switch {
	case err != nil:
		m.printError(err)
	case answer == "":
		m.Feed.print(m.theme.Paint(render.Yellow, "nestbox: the model ended without an answer"))
	default:
		m.Feed.print(spaced(m.theme.Markdown(tui.Answer(answer), columns()))...)
	}
	if changes, began := m.changesOfTurn(before); began {
		m.Feed.print(spaced(summary(m.theme, changes, m.conversation.Status(), start.Policy.Review))...)
	}
	return err
}

// changesOfTurn returns what the last turn has changed, if one has begun since the feed counted that many. Without
// snapshots it knows of no changes.
func (m *model) changesOfTurn(before int) (_ orchestrator.Changes, began bool) {
	if _, turns := m.Feed.begun(); turns == before || m.ctx.Err() != nil {
		return orchestrator.Changes{}, false
	}
	changes, _ := m.conversation.Diff(m.ctx, -1)
	return changes, true
}

func (m *model) runShell(ctx context.Context, script string) error {
	_, before := m.Feed.begun()
	output, code, err := m.conversation.Shell(ctx, script)
	m.Feed.print(m.theme.Lines(render.Normal, output)...)
	if note := fmt.Sprintf("[exit code %d]", code); err == nil && code != 0 && !strings.Contains(output, note) {
		m.Feed.print(m.theme.Paint(render.Red, note))
	}
	changes, _ := m.changesOfTurn(before)
	m.Feed.print(stepDiff(m.theme, changes, columns())...)
	m.printError(err)
	return err
}

func (m *model) runCommand(ctx context.Context, in slash.Input) (slash.Result, error) {
	result, err := m.commands.Run(ctx, in)
	m.Feed.print(m.theme.Diff(result.Patch)...)
	if len(result.Choices) == 0 || m.plain {
		m.Feed.print(prose(m.theme, render.Normal, result.Text)...)
	}
	if in.Command.Name == "help" {
		m.Feed.print(spaced(m.theme.Lines(render.Normal, m.keysHelp()))...)
	}
	m.printError(err)
	return result, err
}

// printError leaves out an error that ends the conversation, since that is printed when nestbox exits.
func (m *model) printError(err error) {
	if err != nil && m.Run.Err() == nil && m.ctx.Err() == nil {
		m.Feed.print(prose(m.theme, render.Red, "nestbox: "+err.Error())...)
	}
}

func (m *model) finish(ended jobEnded) tea.Cmd {
	finished := m.job
	m.job = nil
	m.unqueue()
	if finished.isTurn() {
		m.err = nil
		if finished.resumed || errors.Is(ended.err, orchestrator.ErrUnverified) {
			m.err = ended.err
		}
	}
	switch {
	case ended.err != nil && m.Run.Err() != nil:
		m.err, m.leaving = ended.err, true
	case ended.err != nil || finished.stopping:
		m.giveBack()
	case m.plain:
	case len(ended.result.Choices) > 0:
		m.choices = ended.result.Choices
		m.picker = newPicker(ended.result.Question, labels(m.choices))
	default:
		m.editor.Prepend(ended.result.Draft)
	}
	if m.plain && m.editor.Text() != "" {
		// There the text that was set aside for a question could not be erased.
		m.Feed.print(m.theme.Lines(render.Yellow, "not sent: "+m.editor.Take())...)
	}
	return m.advance()
}

func labels(choices []slash.Choice) (labels []string) {
	for _, choice := range choices {
		labels = append(labels, choice.Label)
	}
	return labels
}

func (m *model) interrupt() {
	m.job.stopping = true
	m.Interrupt()
}

// abandon is called when the program has ended, for whatever reason. It waits for the job, and keeps what was typed.
func (m *model) abandon() {
	if m.job != nil {
		m.interrupt()
		<-m.job.over
	}
	m.readEachKey(false)
	m.unqueue()
	if m.question != nil {
		m.editor.Update(tea.PasteMsg{Content: m.question.answer.Text()})
	}
	unsent := slices.DeleteFunc(append(m.waiting, m.editor.Take()), func(s string) bool { return s == "" || isQuit(s) })
	for _, line := range unsent {
		m.history.Add(line)
		m.Feed.print(abridge(m.theme, m.theme.Lines(render.Dim, "not sent, and kept in the history: "+line), 1, 0)...)
	}
}
