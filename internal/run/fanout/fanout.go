// Package fanout runs a list of tasks side by side, each in an agent of its own, and lands their changes in the order
// of the list. It is what `nestbox map` does.
package fanout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

var errFailFast = run.WithKind(context.Canceled, errors.New("another task failed, and --fail-fast is set"))

// Map is one list of tasks.
type Map struct {
	Supervisor *run.Supervisor
	Root       *run.Root
	// Plan holds the tasks, and says how they run.
	Plan journal.MapStart
	// Earlier holds, by their indexes, the tasks whose work the resumed run has done.
	Earlier map[int]*journal.MapTask
	// Refused says, by index, why a task fails without being run.
	Refused map[int]string

	// ids holds each task's agent's.
	ids  []string
	base snapshot.Hash

	mu sync.Mutex
	// recorded holds the last record that this Map has written of each task.
	recorded map[int]*journal.MapTask
}

// Row is how a task ended.
type Row struct {
	// Task is redacted.
	Task, Agent string
	// Status is journal.StatusOK, journal.StatusConflict or journal.StatusFailed.
	Status journal.Status
	Record *journal.MapTask
}

// Run works on the tasks, and gives each row to report, in their order. It returns nil only if all are ok, and
// run.ErrConflict if the only trouble is conflicts.
func (m *Map) Run(ctx context.Context, report func(Row) error) error {
	return m.Root.Do(ctx, func() error {
		if err := m.begin(ctx); err != nil {
			return err
		}
		working, stop := context.WithCancelCause(ctx)
		var workers sync.WaitGroup
		defer workers.Wait()
		defer stop(nil)
		return m.landInOrder(ctx, working, stop, m.startWorkers(working, stop, &workers), report)
	})
}

// Records returns what a later Map needs as its Earlier to go on where this one has stopped.
func (m *Map) Records() map[int]*journal.MapTask {
	records := map[int]*journal.MapTask{}
	maps.Copy(records, m.Earlier)
	maps.Copy(records, m.recorded)
	return records
}

func (m *Map) private() bool { return m.Plan.View == string(mounts.Private) }

func (m *Map) begin(ctx context.Context) error {
	if !m.Plan.Exec {
		if err := m.Supervisor.Probe(ctx, m.Root.Agent); err != nil {
			return err
		}
	}
	if m.private() {
		if err := m.chooseBase(ctx); err != nil {
			return err
		}
	}
	m.recorded = map[int]*journal.MapTask{}
	for range m.Plan.Tasks {
		m.ids = append(m.ids, m.Root.Agent.NewChildID())
	}
	m.Supervisor.Log.Record(journal.Root, &m.Plan)
	return m.Supervisor.Life.Err()
}

// chooseBase finds the tree that all private tasks start from. A resumed map has its own, unless that has been pruned.
func (m *Map) chooseBase(ctx context.Context) (err error) {
	if _, err := m.Supervisor.Executor.Checkpoints.Wait(ctx); err != nil {
		return err
	}
	into := m.Root.Files.Durable()
	if m.base, err = snapshot.ParseHash(m.Plan.Base); err == nil && into.Host.Store.Has(m.base) {
		return nil
	}
	m.Earlier = maps.Clone(m.Earlier)
	maps.DeleteFunc(m.Earlier, func(_ int, t *journal.MapTask) bool { return !t.Final })
	m.base, err = into.Freeze(ctx)
	m.Plan.Base = m.base.String()
	return err
}

// startWorkers returns a channel for each task, which gets its record when its work is over.
func (m *Map) startWorkers(
	ctx context.Context, stop context.CancelCauseFunc, workers *sync.WaitGroup,
) []chan *journal.MapTask {
	done := make([]chan *journal.MapTask, len(m.ids))
	for i := range done {
		done[i] = make(chan *journal.MapTask, 1)
		if earlier := m.Earlier[i]; earlier != nil {
			// With it on record, this journal can be resumed without the one before.
			m.record(earlier)
			done[i] <- earlier
		}
	}
	var taken atomic.Int64
	next := func() int { return int(taken.Add(1)) - 1 }
	for range min(m.Root.Agent.Parallel, len(done)) {
		workers.Go(func() {
			for i := next(); i < len(done); i = next() {
				if m.Earlier[i] != nil {
					continue
				}
				t := m.work(ctx, i)
				done[i] <- t
				if m.Plan.FailFast && failed(t) {
					stop(errFailFast)
				}
			}
		})
	}
	return done
}

func (m *Map) landInOrder(
	ctx, working context.Context, stop context.CancelCauseFunc, done []chan *journal.MapTask, report func(Row) error,
) error {
	tally, mayLand := map[journal.Status]int{}, true
	for i := range done {
		t := <-done[i]
		// A merge waits for all before it, also for those that a resume will do.
		mayLand = mayLand && !stopped(t)
		if waitsToLand(t) {
			t = m.land(ctx, *t, mayLand)
		}
		row := m.row(t)
		// A task that was stopped for another's sake is no trouble of its own.
		if t.Final || !errors.Is(context.Cause(working), errFailFast) {
			tally[row.Status]++
		}
		// A resume goes on past a failure that is on record. After a new one nothing lands, however early it ended.
		onRecord := m.Earlier[i] != nil && m.Earlier[i].Final
		if m.Plan.FailFast && failed(t) && !onRecord {
			mayLand = false
			stop(errFailFast)
		}
		if err := report(row); err != nil {
			return err
		}
	}
	return cmp.Or(context.Cause(ctx), m.Supervisor.Life.Err(), verdict(tally, len(done)))
}

func (m *Map) row(t *journal.MapTask) Row {
	status := t.Status
	if status != journal.StatusOK && status != journal.StatusConflict {
		status = journal.StatusFailed
	}
	task := m.Supervisor.Redactor.String(m.Plan.Tasks[t.Index])
	return Row{Task: task, Agent: m.ids[t.Index], Status: status, Record: t}
}

func verdict(tally map[journal.Status]int, count int) error {
	failed, conflicts := tally[journal.StatusFailed], tally[journal.StatusConflict]
	switch {
	case failed > 0:
		return fmt.Errorf("of %d tasks, %d failed and %d had conflicts", count, failed, conflicts)
	case conflicts > 0:
		return run.WithKind(run.ErrConflict, fmt.Errorf(
			"of %d tasks, %d had conflicts; `nestbox diff --agent ID` prints a task's changes", count, conflicts))
	}
	return nil
}
