package fanout

import (
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/run/verify"
)

// Resume has the Map go on with that of an earlier run. Each part of check that is set takes the place of the recorded
// one, for all tasks. retry is `resume --retry`.
func (m *Map) Resume(resumed *transcript.Run, check verify.Check, retry bool) {
	m.Earlier, m.Refused, m.Tips = resumed.Tasks, resumed.Unrunnable, resumed.Tips
	m.Plan = Plan{MapStart: *resumed.Map, Again: retry}
	p, recorded := &m.Plan, verify.FromRecord(resumed.Map.Check)
	p.Retry = p.Retry || retry && p.private()
	p.Check, p.Rows = check.Or(recorded).Record(), slices.Clone(p.Rows)
	// The rows were made from the recorded texts, so those may be given again.
	for i := range p.Rows {
		if check.Until != "" && check.Until != recorded.Until {
			p.Rows[i].Until = ""
		}
		if len(check.Protect) > 0 && !slices.Equal(check.Protect, recorded.Protect) {
			p.Rows[i].Protect = nil
		}
	}
}

// Repeat has the Map replay a recorded one, from the files and the commit that the workspace has now.
func (m *Map) Repeat(recording *transcript.Run) {
	recording.MoveMap(m.Root.Agent.Workspace.Host.Location.Root)
	m.Plan = Plan{MapStart: *recording.Map}
	m.Plan.Base, m.Plan.Commit = "", ""
	m.Replay, m.Refused = m.Supervisor.ReplayMap(recording), recording.Unrunnable
	m.Earlier = map[int]*journal.MapTask{}
	for i := range m.Plan.Tasks {
		switch end := recording.Tasks[i]; {
		case recording.HasRow(i):
		case end != nil && end.Final:
			// The run that the recording resumes has done it.
			m.Earlier[i] = end
		default:
			m.Refused[i] = "the recorded run stopped before the end of this task"
		}
	}
}
