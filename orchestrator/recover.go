package orchestrator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/recovery"
	"github.com/nestbox/nestbox/internal/run/relocate"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Recovery says what Recover is to do.
type Recovery struct {
	// Run is the id of a run that is over.
	Run string
	// SetAside changes none of the user's files and branches. It only keeps the changes of the run's copies for
	// `nestbox apply`, and the commits of its private copies under refs/nestbox.
	SetAside bool
}

// Recover secures the commits and changes that a run has left in its sandbox, because it was killed or lost its engine
// or disk. Start does that by itself for a run that it resumes. Of the options, those for the workspace, the sandbox,
// secrets, snapshots, the state directory and events apply. What cannot be recovered stays, for another try.
func Recover(ctx context.Context, options Options, what Recovery) error {
	return recoverRun(ctx, options.withDefaults(), what, openBackend)
}

func recoverRun(ctx context.Context, options Options, what Recovery, open openPool) (err error) {
	if options.StateDir, err = options.stateDir(); err != nil {
		return optionsError(err)
	}
	state := options.StateDir
	if !journal.LooksLikeID(what.Run) {
		return optionsError(fmt.Errorf("%q is not the id of a run", what.Run))
	}
	if journal.Live(journal.Path(state, what.Run)) {
		return optionsError(fmt.Errorf("run %s is still going; wait for it, or stop it", what.Run))
	}
	if _, err := os.Stat(journal.Path(state, what.Run)); err != nil && pending.Of(state, what.Run) == nil {
		return optionsError(fmt.Errorf("there is no run %s in %s", what.Run, state))
	}
	if root, err := locate.Resolve(options.Workspace); options.Workspace != "" && err == nil {
		if err := relocate.ClaimJournal(journal.Path(state, what.Run), root); err != nil {
			return optionsError(err)
		}
	}
	// A second recovery of the same run waits here, and then finds nothing left.
	held, err := pending.Open(ctx, state, what.Run)
	if err != nil {
		return err
	}
	r := &Run{id: what.Run, life: run.NewLife()}
	r.log, err = journal.CreateAddendum(state, r.id, redact.New(options.Secrets.Values...), options.Events, nil)
	if err == nil {
		err = r.recover(ctx, options, held, what.SetAside, open)
		err = errors.Join(err, r.closeAll(), r.log.Close())
	}
	waiting, closeErr := held.Close()
	if err != nil && waiting != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w\nrun %s still has work waiting: %s; try again once that is put right, "+
			"or give the work up with `nestbox clean --discard %[2]s`", err, r.id, waiting.What())
	}
	return errors.Join(err, closeErr)
}

func (r *Run) recover(ctx context.Context, options Options, held *pending.Dir, setAside bool, open openPool) error {
	state, work := options.StateDir, &recovery.Recovery{Pending: held, Log: r.log}
	var asideErr error
	if items, err := held.Items(); err != nil || len(items) > 0 {
		if err := r.adopt(ctx, options, work, open); err != nil {
			return err
		}
		asideErr = work.SetAside(ctx)
	}
	if setAside || held.Holds(pending.ChangesOf(journal.Root)) {
		return asideErr
	}
	mergeErr := recovery.Merge(ctx, state, r.id, r.log)
	if mergeErr != nil && !errors.Is(mergeErr, ErrConflict) {
		return errors.Join(asideErr, mergeErr)
	}
	return errors.Join(asideErr, mergeErr, work.ImportCommits(ctx, !recovery.MayMoveRefs(state, r.id)))
}

// adopt opens a sandbox with the earlier run's volumes, under that run's masks as well as the current ones.
func (r *Run) adopt(ctx context.Context, options Options, work *recovery.Recovery, open openPool) (err error) {
	p, origin := &plan{}, work.Pending.Origin
	if err := work.Pending.Err(); err != nil {
		return err
	}
	if p.rights, err = options.permissions(); err != nil {
		return optionsError(err)
	}
	wasOnWorkers := false
	if start := journal.StartOf(options.StateDir, r.id); start != nil {
		p.rights, _ = narrowForResume(p.rights, start.Policy, Overrides{})
		wasOnWorkers = container.EngineChoice{Address: start.Engine}.IsCluster()
	}
	p.rights.Mounts, p.rights.ReadOnly = nil, false
	options.Workspace = cmp.Or(options.Workspace, origin.Workspace)
	if err := p.findDirs(options); err != nil {
		return optionsError(err)
	}
	if p.location.Root != origin.Workspace {
		return optionsError(fmt.Errorf("run %s worked in %s; leave out -C", r.id, origin.Workspace))
	}
	masks, err := r.startMasks(p, options.Secrets.Files)
	if err != nil {
		return optionsError(err)
	}
	// The masks outlast the containers.
	defer r.onEnd(masks.Close)
	setup := containerOptions(options.Sandbox)
	if setup.Engine.IsCluster() && !wasOnWorkers {
		// Nothing waits in a worker, so what this run has left needs another engine than the one that is chosen now.
		setup.Engine = container.EngineChoice{}
	}
	// A run on workers has left no volumes, and any engine can import what it has fetched.
	setup.Image, setup.Adopt = cmp.Or(setup.Image, origin.Image), !wasOnWorkers
	setup.ToolboxBase = cmp.Or(origin.ToolboxBase, setup.ToolboxBase)
	setup.Runtime, setup.User = cmp.Or(setup.Runtime, origin.Runtime), origin.User
	options.Undo.Size = max(options.Undo.maxBytes(), origin.MaxBytes)
	containers, err := r.openContainers(ctx, p, setup, r.onCluster(options, open))
	if err != nil {
		return err
	}
	work.Files, err = r.openWorkspace(p, options, masks, containers, work.Pending)
	return err
}

// recoverResumed recovers the run that options resume, and returns what the user is to be told. The new run can go on
// without anything but the changes in the root's own copy.
func recoverResumed(ctx context.Context, options Options, open openPool) (notices []string, err error) {
	state, err := options.stateDir()
	if err != nil {
		return nil, optionsError(err)
	}
	id := filepath.Base(filepath.Dir(options.Resume))
	if options.Resume == "" || !recovery.Needed(state, id) {
		return nil, nil
	}
	var events bytes.Buffer
	options.Events = &events
	err = recoverRun(ctx, options, Recovery{Run: id}, open)
	if err != nil && (ctx.Err() != nil || pending.Of(state, id).Has(pending.ChangesOf(journal.Root))) {
		return nil, err
	}
	for event, err := range journal.Events(&events) {
		if notice, ok := event.(*journal.Notice); ok && err == nil {
			notices = append(notices, notice.Text)
		}
	}
	if err != nil {
		notices = append(notices, err.Error())
	}
	return notices, nil
}

// waitingIn sweeps the directories of dead runs, and describes the work that waits in those of one workspace.
func waitingIn(state, workspace string) (notices []string) {
	// What cannot be removed is tried again, and reported by `nestbox clean`.
	all, _ := pending.Sweep(state, nil)
	for _, waiting := range slices.Backward(all) {
		if waiting.Workspace == workspace {
			notices = append(notices, waiting.String())
		}
	}
	return notices
}

func (o Options) stateDir() (string, error) {
	if o.StateDir != "" {
		return o.StateDir, nil
	}
	return appdir.State()
}
