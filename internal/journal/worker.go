package journal

// WorkerState is what a Worker event says.
type WorkerState string

// The states. WorkerWaiting and WorkerFailed are those of a worker that has not started, and so has no name.
const (
	WorkerWaiting WorkerState = "waiting"
	WorkerFailed  WorkerState = "failed"
	WorkerReady   WorkerState = "ready"
	WorkerEnded   WorkerState = "ended"
	WorkerLost    WorkerState = "lost"
)

// StatusLost is work that a worker has failed, and that was not done again.
const StatusLost Status = "lost"

// Worker is a change among the workers of a run on a cluster.
type Worker struct {
	Header
	Name  string      `json:"name,omitempty"`
	State WorkerState `json:"state"`
	Why   string      `json:"why,omitempty"`
}

// AgentLost says that a worker has failed an agent. With Again a subagent starts anew from its base, so that none of
// its events since its start count towards its result, and the root goes on with what had been fetched.
type AgentLost struct {
	Header
	Worker string `json:"worker"`
	Why    string `json:"why"`
	Again  bool   `json:"again"`
}
