package run

import (
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/run/service"
	"github.com/nestbox/nestbox/internal/workspace"
)

// Agent is what the host knows of one agent. The agent runs one command or model call at a time.
type Agent struct {
	ID string
	// Parent is nil for the root.
	Parent    *Agent
	Rights    policy.Permissions
	Workspace *workspace.Workspace
	// Shell is the directory and the variables that the next command starts with.
	Shell    container.State
	Services *service.Set
	// Task is the beginning of the agent's task, for the record of each command.
	Task string
	// Parallel is, for the root, how many agents of its tree may work at once.
	Parallel int

	slot slot
	// seat is set in a run on workers, for an agent that works on a task with a seat of its own, or below one.
	seat *fleet.Seat
	// onlyAttempts marks an agent that stands for a task with several attempts. It is no level of its own.
	onlyAttempts bool
	// cacheLayer is set by Executor.LayerCache.
	cacheLayer string
	// proxy is set by Proxies.narrowed.
	proxy *egress.Proxy
	// waiting are the requests of the commands that wait for this agent, at every level above it.
	waiting []*container.Request
	// prewarmed cancels each container that has been started for a command to come.
	prewarmed []func()
	children  atomic.Int64
	// usage is the agent's own, and treeTokens includes its subagents'. The Meter's lock guards both.
	usage      agent.Usage
	treeTokens int
	// allowance is nil unless `agent --max-tokens` started the agent.
	allowance *allowance
}

// NewRootAgent returns the agent on the host, in a tree in which so many agents may work at once.
func NewRootAgent(rights policy.Permissions, shell container.State, services *service.Set, parallel int) *Agent {
	return &Agent{
		ID: journal.Root, Rights: rights, Shell: shell, Services: services,
		slot: slot{pool: semaphore.NewWeighted(int64(parallel))}, Parallel: parallel,
	}
}

// NewChildID returns an id for a subagent that is new to the run: 1, 2, … below the root, and 1.1, 1.2, … below 1.
func (a *Agent) NewChildID() string {
	id := strconv.FormatInt(a.children.Add(1), 10)
	if a.Parent == nil {
		return id
	}
	return a.ID + "." + id
}

// child returns the agent of a task, which shares a's workspace for now. It has no right that a lacks.
func (a *Agent) child(t Task) *Agent {
	rights, _ := policy.Intersect(t.Rights, a.Rights)
	return &Agent{
		ID: t.ID, Parent: a, Rights: rights, Workspace: a.Workspace, Shell: t.Shell, Services: a.Services.ForSubagent(),
		slot: slot{pool: a.slot.pool}, waiting: a.waitingAnd(t.caller), allowance: t.allowance,
		cacheLayer: a.cacheLayer, seat: a.seat,
	}
}

// forService returns the agent as a service sees it: with the same name and files, but with the rights and the shell of
// the command that starts it. A service takes no slot.
func (a *Agent) forService(rights policy.Permissions, shell container.State, caller *container.Request) *Agent {
	return &Agent{
		ID: a.ID, Parent: a.Parent, Rights: rights, Workspace: a.Workspace, Shell: shell, Services: a.Services,
		Task: a.Task, waiting: a.waitingAnd(caller), cacheLayer: a.cacheLayer, seat: a.seat,
	}
}

func (a *Agent) waitingAnd(caller *container.Request) []*container.Request {
	if caller == nil {
		return a.waiting
	}
	return append(slices.Clip(a.waiting), caller)
}

// Rest gives back what the agent holds while it works: its slot and its prewarmed containers.
func (a *Agent) Rest() {
	a.cancelPrewarmed(0)
	a.slot.release()
}

func (a *Agent) cancelPrewarmed(keep int) {
	for len(a.prewarmed) > keep {
		a.prewarmed[0]()
		a.prewarmed = a.prewarmed[1:]
	}
}

func (a *Agent) depth() int {
	if a.Parent == nil {
		return 0
	}
	if a.Parent.onlyAttempts {
		return a.Parent.depth()
	}
	return a.Parent.depth() + 1
}

func (a *Agent) parentID() string {
	if a.Parent == nil {
		return ""
	}
	return a.Parent.ID
}

// name is for a person.
func (a *Agent) name() string {
	if a.Parent == nil {
		return "the root agent"
	}
	return "subagent " + a.ID
}
