package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/version"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// Start begins a run: it finds the workspace, starts the journal and opens the sandbox. ctx bounds only that.
// Unless it fails, the caller must call End.
func Start(ctx context.Context, options Options) (*Run, error) {
	r := &Run{id: journal.NewID(), options: options.withDefaults(), began: time.Now()}
	r.ledger.budget = r.options.Budget
	r.subagentModel = subagentModel(options.Model)
	dropped, err := r.checkOptions()
	if err != nil {
		return nil, optionsError(err)
	}
	rootView, err := r.findPlaces()
	if err != nil {
		return nil, optionsError(err)
	}
	if r.proxy, err = newProxy(r.options.Network); err != nil {
		return nil, optionsError(err)
	}
	if r.offline, err = newProxy(Network{}); err != nil {
		return nil, optionsError(err)
	}
	r.redactor = newRedactor(options)
	r.life, r.fail = context.WithCancelCause(context.Background())
	if r.journal, err = journal.Create(r.options.StateDir, r.id, r.redactor, options.Events, r.fail); err != nil {
		return nil, err
	}
	if limit := r.options.Budget.Deadline; limit > 0 {
		r.deadline = clock.NewTimer(limit, func() {
			r.fail(budgetError(fmt.Errorf("the run's deadline of %v has passed; raise it with --deadline", limit)))
		})
		context.AfterFunc(r.life, r.deadline.Stop)
	}
	r.root = &node{run: r, id: journal.Root, space: &space{Layout: rootView, run: r}, model: options.Model, state: container.State{Dir: r.workspace.Dir}}
	r.record(journal.Root, r.startEvent())
	r.warn(r.workspace.Warnings...)
	if r.resumed != nil {
		r.root.state = recordedState(r.resumed.State)
		r.warnNarrowed(dropped)
	} else if r.replayed != nil {
		r.root.state = recordedState(r.replayed.StateIn(r.workspace.Root))
	}
	if err = r.openPublished(); err == nil {
		err = r.startMasks()
	}
	if err == nil {
		err = r.openSandbox(ctx)
	}
	if err == nil {
		err = r.openHistory()
	}
	if err != nil {
		return nil, errors.Join(err, r.End(err))
	}
	r.flush()
	return r, nil
}

// checkOptions loads the journal that the run starts from, if any, and returns the options that it takes away.
func (r *Run) checkOptions() (dropped []string, err error) {
	switch o := r.options; {
	case o.Replay != "" && (o.Resume != "" || o.Model != nil):
		return nil, errors.New("a replay has no model, and cannot be resumed in the same run")
	case o.Replay != "":
		r.replayed, err = transcript.Load(o.Replay)
	case o.Resume != "":
		dropped, err = r.loadResumed()
	}
	if err == nil {
		r.approve, r.maxRisk, err = r.options.Policy.tiers()
	}
	if err == nil && r.options.Budget.Cost > 0 {
		err = checkPriced(r.options.Model)
	}
	return dropped, err
}

func (r *Run) kind() string {
	switch {
	case r.replayed != nil:
		return journal.KindReplay
	case r.options.Model != nil:
		return journal.KindAgent
	}
	return journal.KindExec
}

func (r *Run) findPlaces() (*mounts.Layout, error) {
	var err error
	if r.workspace, err = locate.Find(r.options.Workspace); err != nil {
		return nil, err
	}
	if r.options.StateDir == "" {
		if r.options.StateDir, err = appdir.State(); err != nil {
			return nil, err
		}
	}
	options, err := mounts.HostOptions(r.options.StateDir, backend.Sockets())
	if err != nil {
		return nil, err
	}
	options.ReadOnly, options.Mounts = r.options.ReadOnly, containerMounts(r.options.Mounts)
	// A masked file cannot be changed either, and must not be mounted as it is.
	options.Protected = slices.DeleteFunc(slices.Clone(r.options.Protected), func(file string) bool {
		return slices.Contains(r.options.Secrets.Files, file)
	})
	return mounts.New(r.workspace, options)
}

func (r *Run) openSandbox(ctx context.Context) error {
	ctx, stop := r.within(ctx)
	defer stop()
	options := containerOptions(r.options.Sandbox)
	options.ID, options.Project = r.id, r.workspace.Root
	options.Shared = r.root.space.Sources()
	options.UID, options.GID = r.workspace.UID, r.workspace.GID
	var err error
	if r.sandbox, err = backend.Open(ctx, options); err != nil {
		return r.sandboxFailed(ctx, err)
	}
	info := r.sandbox.Info()
	if r.options.Budget.Parallel <= 0 {
		r.options.Budget.Parallel = defaultParallel(info)
	}
	r.slots = semaphore.NewWeighted(int64(r.options.Budget.Parallel))
	r.warn(info.Warnings...)
	r.record(journal.Root, &journal.SandboxReady{
		Engine: info.Engine, Image: info.Image, Parallel: r.options.Budget.Parallel,
		Limits: journal.Limits{
			Memory: info.Limits.Memory, CPUs: info.Limits.CPUs, PIDs: info.Limits.PIDs, Disk: info.Limits.Disk,
			TimeoutMS: limitMS(r.options.Timeout),
		},
	})
	return r.noteSight()
}

func (r *Run) startEvent() *journal.RunStart {
	budget, network, rules := r.options.Budget, r.options.Network, r.options.Policy
	event := &journal.RunStart{
		Nestbox: version.String(), Kind: r.kind(), Model: optionsOf(r.options.Model).Model, Workspace: r.workspace.Root, Dir: r.workspace.Dir,
		Policy: journal.Policy{
			ReadOnly: r.options.ReadOnly, Review: r.options.Review, NoUndo: r.options.Undo.Off,
			Network: network.mode(), AllowHosts: network.Allow, DenyHosts: network.Deny, Publish: network.Publish,
			Approve: r.approve.String(), MaxRisk: r.maxRisk.String(), Forbidden: rules.Forbidden, Allowlist: rules.Allowlist,
			DoubleConfirm: rules.DoubleConfirm, Profile: rules.Profile, FullOutput: rules.FullOutput,
			Mask: r.options.Secrets.Mask, Unmask: r.options.Secrets.Unmask,
		},
		Budget: journal.Budget{
			Depth: budget.Depth, Agents: budget.Agents, Steps: budget.Steps, Tokens: budget.Tokens, Cost: budget.Cost,
			DeadlineMS: limitMS(budget.Deadline),
		},
	}
	if from := cmp.Or(r.resumed, r.replayed); from != nil {
		event.From = from.Start.Run
	}
	for _, m := range r.root.space.Extra() {
		event.Policy.Mounts = append(event.Policy.Mounts, journal.Mount{Source: m.Source, Target: m.Target, Writable: !m.ReadOnly})
	}
	for _, entry := range r.options.Env {
		name, _, _ := strings.Cut(entry, "=")
		event.Policy.Env = append(event.Policy.Env, name)
	}
	return event
}

func limitMS(limit time.Duration) int64 {
	if limit < 0 {
		return container.Off
	}
	return limit.Milliseconds()
}
