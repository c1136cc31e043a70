// Package dirs runs a map whose tasks are in several directories, which is what `nestbox map --dirs` does.
//
// Each directory gets an ordinary run, with its own journal, masks, git settings and snapshots, in which package fanout
// does that directory's tasks. The runs share one budget and one set of slots. The map has a journal too, which names
// those runs and repeats their tasks' events, so that displays and reports see a single run.
package dirs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/fanout"
)

var errFailFast = run.WithKind(context.Canceled, errors.New("an earlier task failed, and --fail-fast is set"))

// Map is a list of tasks in several directories.
type Map struct {
	run.Scope
	// Meter holds all the runs to one budget.
	Meter *run.Meter
	// Plan has a directory in each row.
	Plan *fanout.Plan
	Dirs []*Dir
	// Earlier holds, by their indexes, the tasks whose work the resumed map has done.
	Earlier map[int]*journal.MapTask
	// Start starts a directory's run, or resumes it if it has one. events must get the lines of its journal.
	Start func(ctx context.Context, dir *Dir, events io.Writer) (*Run, error)
	// MaxRuns, unless zero, bounds the runs that are going at once.
	MaxRuns int

	tasks []*task
	// slots is nil until the first run has said how many there are.
	slots        *semaphore.Weighted
	parallel     int
	load         load
	sandboxReady sync.Once

	mu     sync.Mutex
	totals journal.RunEnd
	// halted is why no further directory is started, and trouble is the first error of a run that its rows do not show.
	halted, trouble error
}

// Run is the run of one directory.
type Run struct {
	ID    string
	Root  *run.Agent
	Meter *run.Meter
	// Parallel is how many agents may work at once in all directories together. Its default depends on the engine.
	Parallel int
	// Map does the directory's tasks, and reports them in order.
	Map func(ctx context.Context, report func(fanout.Row) error) error
	End func(reason error) error
}

type task struct {
	dir *Dir
	// ctx and stop are its directory's.
	ctx  context.Context
	stop context.CancelCauseFunc
	// workIsOver takes it out of the load.
	workIsOver func()
	row        chan fanout.Row
}

// Run works on the tasks, and gives each row to report, in their order. It returns nil only if all are ok.
func (m *Map) Run(ctx context.Context, report func(*Dir, fanout.Row) error) error {
	working, stop := context.WithCancel(ctx)
	var runs sync.WaitGroup
	defer runs.Wait()
	defer stop()
	m.begin(working)
	runs.Go(func() { m.startAll(&runs) })

	tally := map[journal.Status]int{}
	for i, t := range m.tasks {
		row := <-t.row
		// A task that was stopped for another's sake is no trouble of its own.
		afterFailure := m.Plan.FailFast && tally[journal.StatusOK] < i
		if row.Record.Final || !afterFailure {
			tally[row.Status]++
		}
		if err := report(t.dir, row); err != nil {
			return err
		}
	}
	runs.Wait()
	return cmp.Or(context.Cause(ctx), m.Life.Err(), m.halted, fanout.Verdict(tally, len(m.tasks)), m.trouble)
}

// Totals returns what the runs have counted, for the map's last event.
func (m *Map) Totals() *journal.RunEnd {
	m.totals.Usage = m.Meter.Used()
	return &m.totals
}

func (m *Map) begin(ctx context.Context) {
	m.Log.Record(journal.Root, &m.Plan.MapStart)
	m.tasks, m.load.lighter = make([]*task, len(m.Plan.Tasks)), make(chan struct{}, 1)
	for _, d := range m.Dirs {
		// The tasks of a directory are stopped together.
		shared := task{dir: d}
		shared.ctx, shared.stop = context.WithCancelCause(ctx)
		for _, i := range d.Tasks {
			t := shared
			t.workIsOver, t.row = sync.OnceFunc(m.load.remove), make(chan fanout.Row, 1)
			m.tasks[i] = &t
		}
		if d.Run != "" {
			// With it on record, this journal can be resumed without the one before.
			m.Log.Record(journal.Root, &journal.DirStart{Dir: d.Path, DirRun: d.Run, Tasks: d.Tasks, Earlier: true})
		}
	}
}

// startAll starts the directories' runs in order, each when there are too few tasks left to fill the slots.
func (m *Map) startAll(runs *sync.WaitGroup) {
	going := make(chan struct{}, cmp.Or(m.MaxRuns, len(m.Dirs)))
	for _, d := range m.Dirs {
		ctx := m.tasks[d.Tasks[0]].ctx
		m.load.awaitBelow(max(m.parallel, 1))
		m.load.add(len(d.Tasks))
		if err := cmp.Or(context.Cause(ctx), m.checkHalted()); err != nil {
			m.giveUp(d.Tasks, err)
			continue
		}
		going <- struct{}{}
		r, err := m.Start(ctx, d, &relay{m: m, dir: d})
		if err != nil {
			<-going
			m.fail(ctx, d, d.Tasks, err)
			continue
		}
		if m.slots == nil {
			m.slots, m.parallel = semaphore.NewWeighted(int64(r.Parallel)), r.Parallel
		}
		r.Root.UseSlots(m.slots)
		r.Meter.Outer, d.Run = m.Meter, r.ID
		m.Log.Record(journal.Root, &journal.DirStart{Dir: d.Path, DirRun: r.ID, Tasks: d.Tasks})
		runs.Go(func() {
			m.work(ctx, d, r)
			<-going
		})
	}
}

// checkHalted returns why no further run should start. A resume does the rest.
func (m *Map) checkHalted() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.halted == nil && !m.Plan.Exec {
		m.halted = m.Meter.Spent()
	}
	return cmp.Or(m.Life.Err(), m.halted)
}

func (m *Map) work(ctx context.Context, d *Dir, r *Run) {
	left, allOK := d.Tasks, true
	err := r.Map(ctx, func(row fanout.Row) error {
		allOK = allOK && row.Status == journal.StatusOK
		m.finish(left[0], row)
		left = left[1:]
		return nil
	})
	endErr := r.End(err)
	if len(left) == 0 && !allOK && !errors.Is(err, run.ErrBudget) && !m.halts(err) {
		// The rows say why.
		err = nil
	}
	if err = errors.Join(err, endErr); err != nil {
		m.fail(ctx, d, left, err)
	}
}

// fail takes the error of a directory's run, which has given no row for the tasks that are left.
func (m *Map) fail(ctx context.Context, d *Dir, left []int, err error) {
	if ctx.Err() != nil {
		m.giveUp(left, context.Cause(ctx))
		return
	}
	inDir := fmt.Errorf("%s: %w", d.Path, err)
	m.Log.Notice(journal.Root, inDir.Error())
	m.mu.Lock()
	m.trouble = cmp.Or(m.trouble, inDir)
	if m.halts(err) {
		m.halted = cmp.Or(m.halted, err)
	}
	m.mu.Unlock()
	for _, i := range left {
		record := &journal.MapTask{Index: i, Final: true, Outcome: run.OutcomeOf("", err)}
		m.Log.Record(agentOf(i), record)
		m.finish(i, m.failedRow(record))
	}
}

// halts reports an error of one directory's run that the next would meet too.
func (m *Map) halts(err error) bool {
	return errors.Is(err, run.ErrSandbox) || errors.Is(err, run.ErrBudget) && m.Meter.Spent() != nil
}

// giveUp reports tasks that are not run, because the map stops.
func (m *Map) giveUp(tasks []int, why error) {
	for _, i := range tasks {
		record := &journal.MapTask{Index: i}
		record.Status, record.Error = journal.StatusInterrupted, "not run: "+why.Error()
		m.finish(i, m.failedRow(record))
	}
}

func (m *Map) failedRow(record *journal.MapTask) fanout.Row {
	record.Error = m.Redactor.String(record.Error)
	return fanout.Row{
		Task: m.Redactor.String(m.Plan.Tasks[record.Index]), Agent: agentOf(record.Index),
		Status: journal.StatusFailed, Record: record,
	}
}

// finish takes a task's row. Under --fail-fast, a new failure stops the directories that have only later tasks.
func (m *Map) finish(index int, row fanout.Row) {
	earlier := m.Earlier[index]
	onRecord := earlier != nil && earlier.Final
	if m.Plan.FailFast && row.Record.Final && row.Status != journal.StatusOK && !onRecord {
		for _, d := range m.Dirs {
			if d.Tasks[0] > index {
				m.tasks[d.Tasks[0]].stop(errFailFast)
			}
		}
	}
	m.tasks[index].workIsOver()
	m.tasks[index].row <- row
}

// agentOf returns the id of a task's agent, which is the same in the map and in its directory's run.
func agentOf(index int) string { return strconv.Itoa(index + 1) }
