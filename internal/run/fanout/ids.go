package fanout

import "strconv"

// newAgent returns the id of the agent that does a task, or that retries it. In one directory's part of a map, ids must
// differ from those of the other parts: a task has its number, and its retry that plus the number of all tasks.
func (m *Map) newAgent(index int, retry bool) string {
	number := m.Plan.Row(index).Number
	switch {
	case number <= 0:
		return m.Root.Agent.NewChildID()
	case retry:
		number += m.Plan.Whole
	}
	return strconv.Itoa(number)
}
