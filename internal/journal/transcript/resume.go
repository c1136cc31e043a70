package transcript

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
)

// LoadToResume is Load for a run that goes on in its own workspace. If that has moved, the paths in the run's start,
// state, history and tasks lead to where it is. A task that must not be repeated unasked gets a record as lost.
func LoadToResume(path string) (*Run, error) {
	r, err := Load(path)
	if err != nil {
		return nil, err
	}
	start, err := journal.Relocated(path, r.Start)
	if err != nil {
		return nil, err
	}
	r.moved = paths{r.Start.Workspace, start.Workspace}
	start.Dir, r.State = r.moved.move(start.Dir), r.moved.state(r.State)
	policy := &start.Policy
	policy.Mask, policy.Unmask = r.moved.moveAll(policy.Mask), r.moved.moveAll(policy.Unmask)
	for i, mount := range policy.Mounts {
		policy.Mounts[i].Source = r.moved.move(mount.Source)
	}
	r.Start = start
	if r.Map != nil {
		r.prepareTasks()
		maps.Copy(r.Tasks, r.unfinished.lost())
	}
	return r, nil
}

// prepareTasks finds the commands that cannot be run as they were written. A task for a model is not among them, since
// the model gets it redacted in any case.
func (r *Run) prepareTasks() {
	m, start := r.Map, r.Start
	r.Unrunnable = map[int]string{}
	// Where the journal does not say, a mark is the row's own only if there can have been no secret.
	unsure := m.Redacted == nil && (len(start.Policy.Env) > 0 || start.Model != "" || start.From != "")
	for i, task := range m.Tasks {
		moved, row := r.moved.move(task), m.Row(i)
		movesCheck := r.moved.move(row.Until) != row.Until
		if i < len(m.Rows) {
			m.Rows[i].Until, m.Rows[i].Protect = r.moved.move(row.Until), r.moved.moveAll(row.Protect)
			m.Rows[i].Dir = r.moved.move(row.Dir)
		}
		switch {
		case m.LacksTerms(i):
			r.Unrunnable[i] = "the row's check or branch held a --secret value, which the journal does not keep; " +
				runAgain
		case (movesCheck || m.Exec && moved != task) && !plainWord(r.moved.to):
			r.Unrunnable[i] = fmt.Sprintf("the row names %s, whose new path would need quoting; "+
				"give the row to `nestbox map` again with the new path", r.moved.from)
		case !m.Exec:
			m.Tasks[i] = moved
		case slices.Contains(m.Redacted, i):
			r.Unrunnable[i] = "the row held a --secret value, which the journal does not keep; " + runAgain
		case unsure && strings.Contains(task, redact.Mark):
			r.Unrunnable[i] = "the row's " + redact.Mark + " may stand for a --secret value; " + runAgain
			m.Redacted = append(m.Redacted, i)
		default:
			m.Tasks[i] = moved
		}
	}
}

const runAgain = "give the row to `nestbox map` again. A row that uses the secret's variable, as $NAME, can be resumed"

// plainWord reports whether a shell reads a path the same with and without quotes.
func plainWord(path string) bool {
	return !slices.ContainsFunc([]byte(path), func(b byte) bool { return !inName(b) && b != '/' && b != '.' })
}
