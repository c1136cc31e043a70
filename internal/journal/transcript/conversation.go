package transcript

import (
	"cmp"
	"slices"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// Action is one thing that the user did in a run, which a replay does again. One of Turn, Shell and Revert is set.
type Action struct {
	Turn   *Turn
	Shell  *journal.Shell
	Revert *journal.Revert
	// End is how the command of a Shell ended, or nil.
	End *journal.CommandEnd
}

// conversation is what the journal has of the user's part in a run.
type conversation struct {
	// Actions are in order.
	Actions []*Action
	// Notes have yet to reach the model.
	Notes []string

	// lastCheck is the check of the next turn, whose command starts in lastCheckDir.
	lastCheck    *journal.Check
	lastCheckDir string
	// idle is set if the user has moved on from the last turn, so that there is no work to go on with.
	idle bool
	// course holds the run's Exchanges, with the events that change the list of them.
	course []courseItem
}

// steering is a Message of the user's, with the moment at which it reached the model.
type steering struct {
	*journal.Message
	// steps counts the turn's replies by then, and open the calls of the last one that had no result.
	steps, open int
}

// addConversation follows the root's events of a conversation. It sees each one before add does.
func (l *loader) addConversation(event journal.Event) {
	l.addToCourse(event)
	switch e := event.(type) {
	case *journal.TurnStart:
		l.lastCheck, l.lastCheckDir, l.idle = e.Check, e.CheckDir, false
		l.addUserText(e.Task, e.Additions, e.Images)
	case *journal.Message:
		if turn := l.turns[l.tree.Root]; turn != nil {
			turn.steering = append(turn.steering, steering{e, len(turn.Steps), turn.openCalls()})
		}
		l.addUserText(e.Text, e.Additions, e.Images)
	case *journal.Shell:
		l.Actions, l.idle = append(l.Actions, &Action{Shell: e}), true
	case *journal.CommandEnd:
		if n := len(l.Actions); n > 0 && l.Actions[n-1].Shell != nil && e.Service == "" {
			l.Actions[n-1].End = e
		}
	case *journal.Revert:
		l.Actions, l.idle = append(l.Actions, &Action{Revert: e}), true
	case *journal.Note:
		l.Notes = append(l.Notes, e.Text)
	case *journal.History:
		l.addHistory(e)
	case *journal.Setting:
		l.addSetting(e)
	}
}

func (l *loader) addUserText(text string, more journal.Additions, images []agent.Image) {
	if text = cmp.Or(more.Prompt, text); text != "" {
		l.since, l.Notes = append(l.since, historyItem{task: text, images: images}), nil
	}
}

func (l *loader) addHistory(e *journal.History) {
	l.history, l.since = e.Messages, nil
	if e.Reason == journal.HistoryShrunk {
		return
	}
	l.Notes, l.idle = e.Notes, true
	if e.Reason == journal.HistoryResumed {
		l.lastCheck, l.lastCheckDir = e.Check, e.CheckDir
	}
}

// addSetting makes the run's start say what held at its end.
func (l *loader) addSetting(e *journal.Setting) {
	switch {
	case e.Name == journal.SettingUntil:
		l.lastCheck = e.Check
	case l.Start == nil:
	case e.Name == journal.SettingModel:
		l.Start.Model = e.Value
	case e.Name == journal.SettingAllowHost:
		l.Start.Policy.AllowHosts = append(l.Start.Policy.AllowHosts, e.Value)
	}
}

// PendingNotes returns the Notes, with paths that lead to where the workspace is.
func (r *Run) PendingNotes() []string { return r.moved.moveAll(r.Notes) }

// ScriptIn returns the command of a Shell for a workspace that may be elsewhere than the recorded one.
func (r *Run) ScriptIn(shell *journal.Shell, workspace string) string {
	return movePath(shell.Command, r.Start.Workspace, workspace)
}

func (t *Turn) openCalls() (open int) {
	if len(t.Steps) == 0 {
		return 0
	}
	for _, call := range t.Steps[len(t.Steps)-1].Calls {
		if call.Result == nil {
			open++
		}
	}
	return open
}

// UserImages returns the pictures of the turn's task, and of the user's messages during it.
func (t *Turn) UserImages() []agent.Image {
	images := slices.Clone(t.Images)
	for _, s := range t.steering {
		images = append(images, s.Images...)
	}
	return images
}

// Additions returns what went with the turn's task.
func (p *Player) Additions() journal.Additions { return p.moveAdditions(p.turn.additions) }

func (p *Player) moveAdditions(more journal.Additions) journal.Additions {
	more.Prompt, more.Files = p.paths.move(more.Prompt), p.paths.moveAll(more.Files)
	return more
}

// Messages returns, once, those that reached the model when so many calls of its last reply had no result.
func (p *Player) Messages(open int) (due []*journal.Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.turn.steering[p.steered:] {
		if s.steps != p.replied || s.open != open {
			break
		}
		due = append(due, &journal.Message{
			Text: p.paths.move(s.Text), Images: s.Images, Additions: p.moveAdditions(s.Additions),
		})
	}
	p.steered += len(due)
	return due
}
