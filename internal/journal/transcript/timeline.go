package transcript

import (
	"math"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

// Exchange is a turn as the user sees it: a task with all that followed, or a command of the user's own.
type Exchange struct {
	// Text is the task or the command, as it was typed.
	Text          string
	Shell, Undone bool
	// Commit is as in journal.TurnStart. Dir is where the root's shell was when the turn began.
	Commit, Dir string
	// Parts are the events of its work. A turn that a later run went on with has several.
	Parts []Part

	// said is its part of the conversation, and before all that the model had when it began.
	said   []historyItem
	output string
	before *Run
}

// Part is the events of a run whose Seq is above After and below Before.
type Part struct {
	Run           string
	After, Before int
}

// Messages returns what was said in the turn, with the user's texts as they were typed.
func (e *Exchange) Messages() []agent.Message {
	if e.Shell {
		return []agent.Message{{Role: agent.RoleTool, Text: e.output}}
	}
	return slices.DeleteFunc((&Run{since: e.said, moved: e.before.moved}).History(), func(m agent.Message) bool {
		return m.Role == agent.RoleUser && m.Text == agent.CutNotice
	})
}

// Before returns the conversation as the model had it when the turn began, and where its pictures are.
func (e *Exchange) Before() (history []agent.Message, notes []string, images journal.Images) {
	return e.before.History(), e.before.PendingNotes(), e.before.Images
}

// courseItem is an Exchange, a Revert, or else the clearing of the conversation.
type courseItem struct {
	exchange *Exchange
	revert   *journal.Revert
}

// addToCourse gives each of the root's events to the Exchange that is open.
func (l *loader) addToCourse(event journal.Event) {
	switch e := event.(type) {
	case *journal.TurnStart:
		l.beginExchange(&Exchange{Text: e.Task, Commit: e.Commit}, e.Header)
		if e.Task == "" && e.Skill != "" {
			l.exchange.Text = "/" + e.Skill
		}
		if l.exchange.Text != "" {
			l.say(historyItem{task: l.exchange.Text, images: e.Images})
		}
	case *journal.Message:
		l.say(historyItem{task: e.Text, images: e.Images})
	case *journal.Shell:
		l.beginExchange(&Exchange{Text: e.Command, Shell: true, Commit: e.Commit}, e.Header)
	case *journal.Note:
		if l.exchange != nil && e.Output != "" {
			l.exchange.output = e.Output
		}
	case *journal.Snapshot:
		// A turn's own first snapshot may come after its first event.
		if e.At == journal.AtStart && l.filesEnded {
			l.endExchange(e.Seq)
		}
		l.filesEnded = e.At == journal.AtEnd
	case *journal.Revert:
		l.endExchange(e.Seq)
		l.course = append(l.course, courseItem{revert: e})
	case *journal.History:
		if e.Reason == journal.HistoryCleared {
			l.course = append(l.course, courseItem{})
		}
	}
}

func (l *loader) beginExchange(e *Exchange, at journal.Header) {
	l.endExchange(at.Seq)
	e.Dir = l.State.Dir
	e.Parts = []Part{{Run: at.Run, After: at.Seq, Before: math.MaxInt}}
	e.before = &Run{history: l.history, since: l.since, conversation: conversation{Notes: l.Notes}}
	l.exchange, l.filesEnded, l.course = e, false, append(l.course, courseItem{exchange: e})
}

func (l *loader) endExchange(seq int) {
	if l.exchange != nil {
		l.exchange.Parts[0].Before, l.exchange = seq, nil
	}
}

func (l *loader) say(item historyItem) {
	if l.exchange != nil {
		l.exchange.said = append(l.exchange.said, item)
	}
}

// Timeline is a conversation's turns, across the runs that have resumed it. It lacks those that were rewound.
type Timeline struct {
	// Turns are those since the conversation was last cleared, and Cleared those before.
	Turns, Cleared []*Exchange
}

// LoadTimeline reads the journal at path, and those of the runs before it as far as they are still stored. It makes
// their paths lead to workspace.
func LoadTimeline(path, workspace string) (Timeline, error) {
	var runs []*Run
	for next, seen := path, map[string]bool{}; next != "" && !seen[next]; {
		seen[next] = true
		r, err := read(next)
		if err != nil && next == path {
			return Timeline{}, err
		}
		if err != nil || r.Map != nil {
			break
		}
		r.moved, runs, next = paths{r.Start.Workspace, workspace}, append(runs, r), ""
		if r.Start.Kind == journal.KindAgent && journal.LooksLikeID(r.Start.From) {
			next = filepath.Join(filepath.Dir(filepath.Dir(path)), r.Start.From, filepath.Base(path))
		}
	}
	var t Timeline
	for _, r := range slices.Backward(runs) {
		for _, item := range r.course {
			t.add(item, r)
		}
	}
	return t, nil
}

func (t *Timeline) add(item courseItem, of *Run) {
	switch e, n := item.exchange, len(t.Turns); {
	case item.revert != nil:
		from := min(max(n-item.revert.Back, 0), n)
		for _, turn := range t.Turns[from:] {
			turn.Undone = true
		}
		if item.revert.Rewind {
			t.Turns = t.Turns[:from]
		}
	case e == nil:
		t.Turns, t.Cleared = nil, append(t.Cleared, t.Turns...)
	case e.Text == "" && n > 0 && !t.Turns[n-1].Undone && !t.Turns[n-1].Shell:
		last := t.Turns[n-1]
		last.Parts, last.said = append(last.Parts, e.Parts...), append(last.said, e.said...)
	default:
		e.before.moved, e.before.Images, e.Dir = of.moved, of.Images, of.moved.move(e.Dir)
		t.Turns = append(t.Turns, e)
	}
}
