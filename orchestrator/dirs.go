package orchestrator

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/dirs"
	"github.com/nestbox/nestbox/internal/run/fanout"
)

// MapDirs is Run.Map for Rows that each have a Dir. It is a whole run, from its start to its end. Each directory gets a
// run of its own, as the Workspace, and they all share the Budget. Events gets one stream for all of them, and Trace
// must be safe for concurrent use. To resume, give the journal of that stream as Resume.
//
// optionsOf, if not nil, gives one directory its options, such as further masks. It is called before any work starts.
// A directory's Budget holds besides the shared one, and its Workspace, StateDir, Resume, Events and Ask are ignored.
func MapDirs(
	ctx context.Context, options Options, tasks Fanout, optionsOf func(dir string) (Options, error),
	report func(TaskResult) error,
) error {
	if optionsOf == nil {
		optionsOf = func(string) (Options, error) { return options, nil }
	}
	options.began = time.Now()
	d := &dirsRun{options: options.withDefaults(), open: openBackend}
	return d.run(ctx, tasks, optionsOf, report)
}

// dirsRun is the run above those of the directories. It has a journal and a budget, but no workspace or sandbox.
type dirsRun struct {
	options Options
	open    openPool

	// plan has no layout.
	*plan
	whole     *fanout.Map
	dirs      []*dirs.Dir
	optionsOf map[*dirs.Dir]Options

	log    *journal.Writer
	meter  *run.Meter
	asking sync.Mutex
}

func (d *dirsRun) run(
	ctx context.Context, tasks Fanout, optionsOf func(string) (Options, error), report func(TaskResult) error,
) (err error) {
	if err := d.prepare(ctx, tasks, optionsOf); err != nil {
		return cmp.Or(context.Cause(ctx), optionsError(err))
	}
	id, began, life := journal.NewID(), time.Now(), run.NewLife()
	if d.log, err = journal.Create(d.stateDir, id, d.redactor, d.options.Events, life.Fail); err != nil {
		return err
	}
	d.log.Record(journal.Root, d.startEvent(journal.KindDirs, d.userMounts(), d.options.Budget))
	d.log.Notice(journal.Root, d.warnings...)
	d.meter = &run.Meter{Budget: d.options.Budget.limits(), Log: d.log}
	d.meter.Deadline = d.meter.Budget.StartDeadline(life)
	defer d.meter.Deadline.Stop()

	m := &dirs.Map{
		Scope: run.Scope{Log: d.log, Redactor: d.redactor, Life: life}, Meter: d.meter,
		Plan: &d.whole.Plan, Dirs: d.dirs, Earlier: d.whole.Earlier, Start: d.start,
	}
	_, m.MaxRuns = d.shareWorkers()
	ctx, done := within(ctx, life, d.log)
	if err = d.noteWorkspace(id); err == nil {
		err = m.Run(ctx, func(dir *dirs.Dir, row fanout.Row) error {
			flush(d.log)
			result := taskResult(row)
			result.Dir, result.Run = d.redactor.String(dir.Path), dir.Run
			return report(result)
		})
	}
	done(&err)
	end := m.Totals()
	end.Outcome, end.DurationMS = run.OutcomeOf("", err), time.Since(began).Milliseconds()
	return cmp.Or(err, d.log.Append(journal.Root, end), d.log.Close())
}

// shareWorkers returns how many workers each directory's run may have, and how many runs there may be at once. Both are
// zero without a cluster.
func (d *dirsRun) shareWorkers() (each, atOnce int) {
	engine := container.EngineChoice(d.options.Sandbox.Engine)
	if !engine.IsCluster() {
		return 0, 0
	}
	ceiling := max(engine.Workers, 1)
	each = max(ceiling/max(len(d.dirs), 1), 1)
	return each, ceiling / each
}

// start implements dirs.Map's Start.
func (d *dirsRun) start(ctx context.Context, dir *dirs.Dir, events io.Writer) (*dirs.Run, error) {
	options := d.optionsOf[dir]
	options.Events = events
	each, atOnce := d.shareWorkers()
	options.Sandbox.Engine.Workers = each
	if d.options.Ask != nil {
		options.Ask = d.ask
	}
	if dir.Run != "" {
		options.Resume = journal.Path(d.stateDir, dir.Run)
	} else {
		// The plan has the check.
		options.Check = Check{}
	}
	var engine container.Info
	r, err := start(ctx, options, func(ctx context.Context, setup container.Options) (pool, error) {
		containers, err := d.open(ctx, setup)
		if err == nil {
			engine = containers.Info()
		}
		return containers, err
	})
	if err != nil {
		return nil, err
	}
	m := dir.Part(d.whole)
	m.Supervisor, m.Root = r.supervisor, r.root
	if r.resumesMap() {
		m = r.newMap(Fanout{Retry: d.whole.Plan.Again})
	}
	parallel := d.options.Budget.parallel(engine)
	if r.workers != nil && d.options.Budget.Parallel <= 0 {
		parallel = r.root.Agent.Parallel * atOnce
	}
	return &dirs.Run{
		ID: r.id, Root: r.root.Agent, Meter: r.supervisor.Meter, End: r.End,
		Parallel: parallel,
		Map:      func(ctx context.Context, report func(fanout.Row) error) error { return r.runMap(ctx, m, report) },
	}, nil
}

// ask puts the questions of all directories to the person, one at a time. Meanwhile the deadline stands still.
func (d *dirsRun) ask(ctx context.Context, question string) (string, error) {
	defer d.meter.Deadline.Hold()()
	d.asking.Lock()
	defer d.asking.Unlock()
	if err := d.log.Flush(ctx); err != nil {
		return "", err
	}
	return d.options.Ask(ctx, question)
}
