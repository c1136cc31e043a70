package dirs

import (
	"github.com/nestbox/nestbox/internal/journal"
)

// relay reads the events of one directory's run, and repeats in the map's journal those that are about its tasks.
type relay struct {
	m   *Map
	dir *Dir
	// end is filled in as the events come.
	end journal.DirEnd
}

// Write takes one line of the directory's journal.
func (r *relay) Write(line []byte) (int, error) {
	event, err := journal.Decode(line)
	if err != nil {
		return 0, err
	}
	agent := event.Head().Agent
	if agent == journal.Root {
		r.takeFromRoot(event)
		return len(line), nil
	}
	switch e := event.(type) {
	case *journal.AgentStart:
		if e.Row > 0 {
			e.Row = r.dir.Tasks[e.Row-1] + 1
		}
	case *journal.MapTask:
		e.Index = r.dir.Tasks[e.Index]
		r.m.tasks[e.Index].workIsOver()
	}
	return len(line), r.m.Log.Append(agent, event)
}

func (r *relay) takeFromRoot(event journal.Event) {
	m := r.m
	switch e := event.(type) {
	case *journal.SandboxReady:
		m.sandboxReady.Do(func() { m.Log.Record(journal.Root, e) })
	case *journal.Notice:
		m.Log.Notice(journal.Root, r.dir.Path+": "+e.Text)
	case *journal.Changes:
		end := &r.end
		end.Fate, end.Added, end.Changed, end.Deleted, end.Executed = e.Fate, e.Added, e.Changed, e.Deleted, e.Executed
	case *journal.RunEnd:
		r.end.Dir, r.end.DirRun, r.end.Status = r.dir.Path, e.Run, e.Status
		m.Log.Record(journal.Root, &r.end)
		m.mu.Lock()
		defer m.mu.Unlock()
		total := &m.totals
		total.Subagents, total.Commands = total.Subagents+e.Subagents, total.Commands+e.Commands
		total.Refused, total.Checked = total.Refused+e.Refused, total.Checked || e.Checked
	}
}
