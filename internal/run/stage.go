package run

import (
	"context"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/policy"
)

// Stage is where a command of the Origin FromEnvironment runs, as far as that differs from its agent's own commands.
type Stage struct {
	// Phase is for the journal.
	Phase string
	// Mounts, if set, take the place of the agent's.
	Mounts []container.Mount
	// OwnNetwork is set where the command has other hosts than the run. It can start no service, which would keep them.
	OwnNetwork bool
	// AsRoot, if set, runs the command with root's rights, and without any file of the host's.
	AsRoot func(context.Context, container.Spec) (container.Result, error)
}

// ForStage returns the agent as the commands of a Stage see it: with these variables, a shell of their own, and unless
// it is nil that network, to which nobody can add a host.
func (a *Agent) ForStage(env []string, network *policy.Network) *Agent {
	rights := a.Rights
	rights.Env = env
	if network != nil {
		rights.Network, rights.FinalNetwork = *network, true
	}
	return a.forService(rights, container.State{Dir: a.Workspace.Host.Location.Root}, nil)
}
