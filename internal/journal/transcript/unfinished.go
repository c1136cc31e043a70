package transcript

import "github.com/nestbox/nestbox/internal/journal"

// unfinished follows the tasks of a map that have begun and have no record yet. The events of a connection and of an
// MCP call are written before either can have an effect, so it knows of all, however the run has ended.
type unfinished struct {
	onWorkers bool
	// indexes has those tasks by their agents, and wentOut the agents of those that have reached beyond the sandbox.
	indexes map[*Agent]int
	wentOut map[*Agent]bool
}

func (u *unfinished) add(a *Agent, event journal.Event) {
	switch e := event.(type) {
	case *journal.Worker:
		u.onWorkers = true
	case *journal.MapStart:
		u.indexes, u.wentOut = map[*Agent]int{}, map[*Agent]bool{}
	case *journal.AgentStart:
		if e.Row > 0 && u.indexes != nil {
			u.indexes[a] = e.Row - 1
		}
	case *journal.MapTask:
		delete(u.indexes, a)
		delete(u.wentOut, a)
	case *journal.Network:
		if e.Allowed {
			u.goOut(a)
		}
	case *journal.MCPCall:
		u.goOut(a)
	}
}

func (u *unfinished) goOut(a *Agent) {
	for ; a != nil; a = a.Parent {
		if _, isTask := u.indexes[a]; isTask {
			u.wentOut[a] = true
		}
	}
}

// lost returns, by index, a record for each task that has ended with its worker after it had gone out.
func (u *unfinished) lost() map[int]*journal.MapTask {
	if !u.onWorkers {
		return nil
	}
	records := map[int]*journal.MapTask{}
	for a := range u.wentOut {
		records[u.indexes[a]] = &journal.MapTask{
			Header: journal.Header{Agent: a.ID}, Index: u.indexes[a], Final: true,
			Outcome: journal.Outcome{
				Status: journal.StatusLost,
				Error: "the run ended before the task, which had used the network, " +
					"so it is not repeated unless you give --repeat-lost",
			},
		}
	}
	return records
}
