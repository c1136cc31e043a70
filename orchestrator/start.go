package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/audit"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/conversation"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/service"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/mask"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// pool is a *container.Pool, or a fake of one in tests.
type pool interface {
	container.Runner
	Info() container.Info
	run.Prober
	Close() error
}

type openPool func(context.Context, container.Options) (pool, error)

// Start begins a run: it finds the workspace, starts the journal and opens the sandbox. ctx bounds only that.
// Unless it fails, the caller must call End.
func Start(ctx context.Context, options Options) (*Run, error) {
	return start(ctx, options, openBackend)
}

func openBackend(ctx context.Context, options container.Options) (pool, error) {
	return backend.Open(ctx, options)
}

func start(ctx context.Context, options Options, open openPool) (*Run, error) {
	options, err := options.withDefaults().readCredentials(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), optionsError(err))
	}
	r := &Run{id: journal.NewID(), began: time.Now(), life: run.NewLife()}
	recovered, err := recoverResumed(ctx, options, open)
	if err != nil {
		return nil, err
	}
	p, err := r.startJournal(options)
	if err != nil {
		return nil, err
	}
	ctx, cancel := r.life.Within(ctx)
	defer cancel()
	options.Sandbox = p.sandbox
	r.from, r.check = p.from, p.check
	r.log.Record(journal.Root, p.startEvent(p.kind(), p.layout.Extra(), options.Budget))
	r.log.Notice(journal.Root, p.warnings...)
	r.log.Notice(journal.Root, recovered...)
	r.log.Notice(journal.Root, waitingIn(p.stateDir, p.location.Root)...)
	if err = p.noteWorkspace(r.id); err == nil {
		err = r.open(ctx, p, options, open)
	}
	if err := cmp.Or(err, r.log.Flush(ctx)); err != nil {
		return nil, errors.Join(err, r.End(err))
	}
	return r, nil
}

// startJournal checks the options, and starts the journal only if they can be used.
func (r *Run) startJournal(options Options) (p *plan, err error) {
	if options.AuditLog != "" {
		// The file must exist before the mounts are laid out, or none would protect it.
		auditLog, openErr := audit.Open(options.AuditLog)
		if openErr != nil {
			return nil, optionsError(openErr)
		}
		defer func() {
			if err != nil {
				_ = auditLog.Close()
			} else {
				r.log.CopyTo(auditLog)
			}
		}()
	}
	if p, err = makePlan(options); err != nil {
		return nil, optionsError(err)
	}
	r.log, err = journal.Create(p.stateDir, r.id, p.redactor, options.Events, r.life.Fail)
	return p, err
}

// open opens what the run needs, the cheap and the likely to fail first, and builds its agents.
func (r *Run) open(ctx context.Context, p *plan, options Options, open openPool) error {
	meter := &run.Meter{Budget: options.Budget.limits(), Log: r.log}
	meter.Deadline = meter.Budget.StartDeadline(r.life)
	r.onEnd(meter.Deadline.Stop)

	services := service.NewSet(r.life.Context())
	if err := r.publish(p.rights.Network.Publish, services); err != nil {
		return optionsError(err)
	}
	masks, err := r.startMasks(p, options.Secrets.Files)
	if err != nil {
		return optionsError(err)
	}
	// The masks must outlast every container.
	defer r.onEnd(masks.Close)
	gitSettings := workspace.PreloadGitSettings(ctx, p.location, p.layout, masks)
	defer gitSettings()
	if p.project.Image, err = r.chooseImage(ctx, p, options, masks); err != nil {
		return err
	}
	containers, err := r.openSandbox(ctx, p, options, open)
	if err != nil {
		return err
	}
	held := r.openPending(p, options, containers)
	files, err := r.openWorkspace(p, options, masks, containers, held)
	if err != nil {
		return err
	}
	files.UseGitSettings(gitSettings())
	scope := run.Scope{Log: r.log, Redactor: p.redactor, Life: r.life}
	executor := &run.Executor{
		Scope:  scope,
		Runner: masks.Runner(containers), Proxies: p.proxies, Checkpoints: r.newCheckpoints(p, files.Workspace().Host),
		Gate: run.Gate{
			Desk: newDesk(options.Ask, p.redactor, r.log), Deadline: meter.Deadline, Redactor: p.redactor,
		},
		Limits: options.commandLimits(containers.Info().Limits), User: containers.Info().User, MCP: p.mcp,
		UID: p.uid(containers.Info()), Defaults: processDefaults(containers.Info()),
		Hints: p.newAdviser(options, containers.Info()),
	}
	r.supervisor = &run.Supervisor{
		Scope: scope, Executor: executor, Meter: meter, Model: p.subagentModel, Gateway: options.gateway(),
		Pending: held, RepeatLost: options.RepeatLost,
		Prompts: &run.Prompts{
			Environment: p.environment(options), Containers: containers, Redactor: p.redactor, UserSkills: p.skills,
		},
		Requests: &run.RequestMonitor{Trace: options.Trace, Log: r.log, Redactor: p.redactor},
	}
	root := run.NewRootAgent(p.rights, p.shell, services, r.workers.parallel(options.Budget, containers.Info()))
	r.workers.spread(r.supervisor, root)
	r.root = r.supervisor.NewRoot(r.id, root, p.rootModel, files, afterEvents(r.log, options.Text))
	r.chat = &run.Chat{
		Supervisor: r.supervisor, Root: r.root, Resumed: p.from.resumed, KeepServices: options.KeepServices,
		Check: p.check, CheckDir: p.checkDir,
	}
	r.conversation = conversation.New(r.chat, p.stateDir, r.id)
	if err := r.makeEnvironment(ctx, p, containers); err != nil {
		return err
	}
	// This comes last, since making the environment is no result for the branch.
	if p.branch != nil {
		r.root.WorkOnBranch(*p.branch)
	}
	return nil
}

func (r *Run) onEnd(release func()) {
	r.closers = append(r.closers, func() error {
		release()
		return nil
	})
}

func (r *Run) warn(text string) { r.log.Notice(journal.Root, text) }

// afterEvents keeps the text that a caller gets in order with the events.
func afterEvents(log *journal.Writer, show func(text string)) func(text string) {
	if show == nil {
		return nil
	}
	return func(text string) {
		flush(log)
		show(text)
	}
}

// publish listens for the whole run, so that a port which is taken is found before any work is done.
func (r *Run) publish(specs []string, services *service.Set) error {
	published, err := service.Listen(specs, services.ServePublished)
	if err != nil {
		return err
	}
	r.onEnd(published.Close)
	for _, m := range published.Mappings {
		r.warn(fmt.Sprintf("port %d of the sandbox is published at http://%s", m.Port, m.Address))
	}
	return nil
}

func (r *Run) startMasks(p *plan, always []string) (*workspace.Masks, error) {
	return workspace.StartMasks(p.layout, mask.Options{
		Workspace: p.location, Mask: p.rights.Mask, Unmask: p.rights.Unmask, Always: slices.Clone(always),
		Memory:  mask.MemoryIn(appdir.OfWorkspace(p.stateDir, p.location.Root)),
		NoWatch: p.kind() == journal.KindExec, Warn: r.warn,
	})
}

func (r *Run) openContainers(ctx context.Context, p *plan, setup container.Options, open openPool) (pool, error) {
	setup.ID, setup.Project, setup.Shared = r.id, p.location.Root, p.layout.Sources()
	setup.UID, setup.GID, setup.Claim = p.location.UID, p.location.GID, pending.Claim(p.stateDir, r.id)
	setup.Warn = r.warn
	if err := os.MkdirAll(pending.Root(p.stateDir), 0o700); err != nil {
		return nil, fmt.Errorf("cannot use the state directory: %w; free some space, or set NESTBOX_STATE_DIR", err)
	}
	if len(p.location.Git) > 0 && !p.rights.ReadOnly {
		// The sandbox's git directory is mounted from there.
		setup.Shared = append(setup.Shared, pending.Root(p.stateDir))
	}
	if setup.Progress != nil {
		flush(r.log)
	}
	containers, err := open(ctx, setup)
	if err != nil {
		return nil, r.life.SandboxFailed(ctx, err)
	}
	r.onEnd(func() {
		// The work is over by now, so what the engine has yet to remove changes no result.
		if err := containers.Close(); err != nil {
			r.warn(err.Error())
		}
	})
	return containers, nil
}

// openPending comes after the sandbox, which must be closed first.
func (r *Run) openPending(p *plan, options Options, containers pool) *pending.Dir {
	held := pending.New(p.stateDir, r.id, pending.Origin{
		Workspace: p.location.Root, MaxBytes: options.Undo.maxBytes(),
		Image: containers.Info().Image, ToolboxBase: options.Sandbox.ToolboxBase, Runtime: options.Sandbox.Runtime,
		User: options.Sandbox.User,
	})
	r.closers = append(r.closers, func() error {
		waiting, err := held.Close()
		return errors.Join(err, run.ReportWaiting(r.log, waiting))
	})
	return held
}

func (r *Run) openSandbox(ctx context.Context, p *plan, options Options, open openPool) (pool, error) {
	setup := containerOptions(options.Sandbox)
	setup.Image, setup.NoOverlays = p.project.Image, options.PlainCopies
	setup.Handover = p.rights.Network.Open || len(p.rights.Network.Allow) > 0
	containers, err := r.openContainers(ctx, p, setup, r.onCluster(options, open))
	if err != nil {
		return nil, err
	}
	info := containers.Info()
	r.log.Notice(journal.Root, info.Warnings...)
	r.log.Record(journal.Root, &journal.SandboxReady{
		Engine: info.Engine, Image: info.Image, ImageFile: options.ImageFile,
		Parallel: r.workers.parallel(options.Budget, info),
		User:     options.Sandbox.User, ShareTools: options.Sandbox.ShareTools,
		Limits: journal.Limits{
			Memory: info.Limits.Memory, CPUs: info.Limits.CPUs, PIDs: info.Limits.PIDs, Disk: info.Limits.Disk,
			TimeoutMS: limitMS(options.Timeout),
		},
	})
	if info.Remote == "" {
		if info.NotOwner {
			r.warn(fmt.Sprintf("uid %d does not own the workspace, so commands work on a copy", info.UID))
		}
		return containers, nil
	}
	if err := p.layout.CheckRemote(info.Remote); err != nil {
		return nil, optionsError(err)
	}
	r.warn(fmt.Sprintf("the engine cannot see the workspace (%s), so commands work on a copy", info.Remote))
	return containers, nil
}

func (r *Run) openWorkspace(
	p *plan, options Options, masks *workspace.Masks, containers pool, held *pending.Dir,
) (*workspace.Root, error) {
	host, err := workspace.OpenHost(p.location, p.layout, masks, workspace.HostOptions{
		StateDir: p.stateDir, SnapshotSize: max(options.Undo.Size, 0), Rules: p.from.ignoreRules(), Warn: r.warn,
	})
	if err != nil {
		return nil, err
	}
	r.closers = append(r.closers, host.Close)
	warn := onceEach(r.warn)
	volumes := func(runner container.Runner) *volume.Maker {
		return &volume.Maker{
			Runner: runner, Store: host.Store, MaxBytes: options.Undo.maxBytes(),
			Plain: options.PlainCopies, Remote: containers.Info().Remote != "", Warn: warn,
		}
	}
	site := workspace.NewSite(host, volumes(containers), nil)
	if r.workers != nil {
		site = r.workers.newSite(p, host, volumes)
	}
	choice := workspace.RootOptions{
		Run: r.id, GitDirs: held.GitDirs, Remote: containers.Info().NeedsCopy(), Review: p.rights.Review,
		OwnMasks: len(p.rights.Mask) > 0, Warn: r.warn,
	}
	if p.branch != nil {
		choice.Commit = p.branch.Commit
	}
	if choice.ReviewBase, choice.ReviewTree, err = p.from.keptChanges(); err != nil {
		return nil, err
	}
	return workspace.NewRoot(host, p.layout, site, choice), nil
}

func (r *Run) newCheckpoints(p *plan, host *workspace.Host) *undo.Checkpoints {
	mode := undo.Recorded
	if p.rights.ReadOnly || p.rights.Review {
		mode = undo.Needless
	} else if p.rights.NoUndo {
		mode = undo.Unprotected
	}
	beside, leave := undo.Announce(p.stateDir, p.location.Root, r.id)
	r.onEnd(leave)
	return undo.NewCheckpoints(mode, &undo.Recorder{
		Store: host.Store, Dir: host.Dir, Beside: beside, Masked: host.Masks.Paths,
		Record: func(event journal.Event) error { return r.log.Append(journal.Root, event) },
	}, r.life.Fail)
}
