// Package fanout runs a list of tasks side by side, each in an agent of its own, and lands their changes in the order
// of the list: it merges them, or puts each on a branch. It is what `nestbox map` does.
package fanout

import (
	"cmp"
	"context"
	"maps"
	"sync"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Map is one list of tasks.
type Map struct {
	Supervisor *run.Supervisor
	Root       *run.Root
	Plan       Plan
	// Earlier holds, by their indexes, the tasks whose work the resumed run has done.
	Earlier map[int]*journal.MapTask
	// Refused says, by index, why a task fails without being run.
	Refused map[int]string
	// Tips holds, by their names, the commits that the resumed run has put on branches.
	Tips map[string]string
	// RepeatLost has the tasks of the resumed run done again that their workers had failed.
	RepeatLost bool
	// Replay, if set, stands in for the model.
	Replay *run.MapReplay

	tasks []*task
	home  home

	mu sync.Mutex
	// recorded holds the last record that this Map has written of each task.
	recorded map[int]*journal.MapTask
	answers  answers
}

// Run works on the tasks, and gives each row to report, in their order. It returns nil only if all are ok.
func (m *Map) Run(ctx context.Context, report func(Row) error) error {
	return m.Root.Do(ctx, func() error {
		var base snapshot.Hash
		var leave func()
		err := m.Root.Again(ctx, func() (err error) {
			if base, leave, err = m.chooseBase(ctx); err != nil {
				return err
			}
			if err = m.probe(ctx); err != nil {
				leave()
			}
			return err
		})
		if err != nil {
			return err
		}
		defer leave()
		working, stop := context.WithCancel(ctx)
		var workers sync.WaitGroup
		defer workers.Wait()
		defer stop()
		if err := m.begin(working, base); err != nil {
			return err
		}
		m.startWorkers(&workers)
		if err := m.landInOrder(ctx, report); err != nil {
			return err
		}
		return cmp.Or(context.Cause(ctx), m.Supervisor.Life.Err(), m.Replay.Err(), m.verdict())
	})
}

// Records returns what a later Map needs as its Earlier to go on where this one has stopped.
func (m *Map) Records() map[int]*journal.MapTask {
	records := map[int]*journal.MapTask{}
	maps.Copy(records, m.Earlier)
	for index, record := range m.recorded {
		records[index] = new(m.whole(record))
	}
	return records
}

func (m *Map) probe(ctx context.Context) error {
	// A script can start subagents, if there is a model for them.
	if !m.Plan.Exec || m.Supervisor.Model.Model != nil || m.Replay != nil {
		return m.Supervisor.Probe(ctx, m.Root.Agent)
	}
	return nil
}

// begin gives each task its agent, and puts the plan on record.
func (m *Map) begin(ctx context.Context, base snapshot.Hash) error {
	s := m.Supervisor
	m.recorded = map[int]*journal.MapTask{}
	for i := range m.Plan.Tasks {
		t := &task{index: i, agent: m.newAgent(i, false), base: base, done: make(chan struct{})}
		t.ctx, t.stop = context.WithCancelCause(ctx)
		m.tasks = append(m.tasks, t)
	}
	if err := m.takeOverEarlier(ctx); err != nil {
		return err
	}
	s.Log.Record(journal.Root, &m.Plan.MapStart)
	return s.Life.Err()
}

// landInOrder lands each task when all before it have had their turn, and reports it as soon as its row is certain.
func (m *Map) landInOrder(ctx context.Context, report func(Row) error) error {
	mayLand, certain := true, !m.Plan.rechecks()
	for _, t := range m.tasks {
		<-t.done
		// A merge waits for all before it, also for those that a resume will do.
		mayLand = mayLand && !stopped(t.record)
		// A resume goes on past a failure that is on record. After a new one nothing lands, however early it ended.
		onRecord := t.record.Final && m.Earlier[t.index] != nil
		m.settle(ctx, t, mayLand)
		if m.Plan.FailFast && failed(t.record) && !onRecord {
			m.stopAfter(t)
			mayLand = false
		}
		mayLand = mayLand && !stopped(t.record)
		if certain {
			if err := report(m.row(t)); err != nil {
				return err
			}
		}
	}
	if certain {
		return nil
	}
	if m.Plan.shared() {
		m.followHome(ctx)
	}
	checkErr := m.recheck(ctx)
	for _, t := range m.tasks {
		if err := report(m.row(t)); err != nil {
			return err
		}
	}
	return checkErr
}
