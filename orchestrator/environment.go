package orchestrator

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run/environment"
	"github.com/nestbox/nestbox/internal/run/fleet"
)

// Environment is what a project needs before its first command, as shell scripts that Start runs in this order.
// docs/reference/environments.md has the details. A resumed or replayed run keeps its own, unless this has a command.
type Environment struct {
	// Setup runs as root, on a copy of the workspace. What it leaves in the system becomes a cached image.
	Setup []string
	// Install runs as the user, in the workspace, and again only when a lock file has changed or its results are gone.
	Install []string
	// Start runs as the user, in the workspace and with the run's own network, in every run.
	Start []string
	// Allow holds the only hosts that Setup and Install reach, in the form of Network.Allow.
	Allow []string
	// Rebuild runs Setup and Install even if their results are cached.
	Rebuild bool
}

// planEnvironment takes the commands from the options, or else from the run that this one starts from.
func (p *plan) planEnvironment(options Options, warn func(string)) (environment.Plan, error) {
	given := options.Environment
	if p.from.resumed != nil {
		var dropped []string
		given.Allow, dropped = narrowSetupHosts(given.Allow, p.from.resumed, options.Overrides)
		if len(dropped) > 0 && (p.from.resumed.Environment != nil || len(given.Setup)+len(given.Install) > 0) {
			warn(droppedWarning(dropped))
		}
	}
	e := environment.Plan{
		Image: options.Sandbox.Image, Setup: given.Setup, Install: given.Install, Start: given.Start,
		Hosts: given.Allow, Network: policy.Network{Allow: given.Allow, Deny: p.rights.Network.Deny},
	}
	if given.Rebuild {
		e.Rebuild = cmp.Or(options.began, time.Now())
	}
	from := cmp.Or(p.from.resumed, p.from.replayed)
	if from == nil || from.Environment == nil {
		return e, e.Check()
	}
	then := from.Environment
	const remedy = "; give --setup, --install and --on-start yourself"
	switch {
	case !e.Empty():
	case options.Replay != "" && !p.isOwnRun(options.Replay, from.Start.Run):
		// These commands are not rated.
		warn("the environment's commands are not taken from a journal that is not one of your runs" + remedy)
	case strings.Contains(strings.Join(slices.Concat(then.Setup, then.Install, then.Start), " "), redact.Mark):
		warn("the earlier run's environment is left out, since its commands held a secret" + remedy)
	default:
		e.Image, e.Setup, e.Install, e.Start = cmp.Or(e.Image, then.Image), then.Setup, then.Install, then.Start
		e.Earlier = then
		if len(e.Hosts) == 0 {
			e.Hosts = then.Hosts
		}
	}
	e.Installed = p.from.resumesCopy() && slices.Equal(e.Install, then.Install)
	return e, e.Check()
}

// makeEnvironment makes the project's environment, and starts its services.
func (r *Run) makeEnvironment(ctx context.Context, p *plan, containers pool) error {
	r.supervisor.Prompts.Environment.Prepared = p.project.Summary(p.redactor)
	maker := &environment.Maker{
		Plan: p.project, Executor: r.supervisor.Executor, Root: r.root, StateDir: p.stateDir, RunID: r.id,
		Fresh: !p.from.resumesCopy(), OnBranch: p.branch != nil, Remote: containers.Info().NeedsCopy(),
	}
	return r.onFirstWorker(ctx, func(first *fleet.Worker) error {
		maker.Images, maker.Worker = imagesOf(containers), first
		return maker.Make(ctx, func() error {
			if r.stopListed != nil {
				// Those of a lost worker start again before the root's next command.
				return nil
			}
			return r.startServices(ctx, p.services, containers)
		})
	})
}

// isOwnRun reports whether a journal is that of a run in the state directory.
func (p *plan) isOwnRun(path, id string) bool {
	given, err := os.Stat(path)
	own, ownErr := os.Stat(journal.Path(p.stateDir, id))
	return err == nil && ownErr == nil && journal.LooksLikeID(id) && os.SameFile(given, own)
}

// resumesCopy reports whether the root goes on with the changes that a review has kept.
func (r recordings) resumesCopy() bool { return r.resumed != nil && r.resumed.Kept != nil }
