package fanout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run"
)

// Row is how a task ended.
type Row struct {
	// Task is redacted.
	Task, Agent string
	// Status is journal.StatusOK, StatusConflict, StatusUnverified or StatusFailed.
	Status journal.Status
	// Output is the answer of a task that is ok, if a schema has made that JSON.
	Output json.RawMessage
	Record *journal.MapTask
}

func (m *Map) row(t *task) Row {
	record := m.whole(t.record)
	m.Replay.Compare(t.agent, &record)
	row := Row{
		Task: m.Supervisor.Redactor.String(m.Plan.Tasks[t.index]), Agent: t.agent, Status: t.status(), Record: &record,
	}
	// Redaction can break JSON.
	if output := []byte(record.Answer); row.Status == journal.StatusOK && m.Plan.check(t.index).Schema != "" &&
		json.Valid(output) {
		row.Output = output
	}
	return row
}

func (t *task) status() journal.Status {
	switch status := t.record.Status; status {
	case journal.StatusOK, journal.StatusConflict, journal.StatusUnverified:
		if t.record.Final {
			return status
		}
	}
	return journal.StatusFailed
}

func (m *Map) verdict() error {
	tally := map[journal.Status]int{}
	for _, t := range m.tasks {
		// A task that was stopped for another's sake is no trouble of its own.
		if t.record.Final || !errors.Is(context.Cause(t.ctx), errFailFast) {
			tally[t.status()]++
		}
	}
	err := Verdict(tally, len(m.tasks))
	if slices.ContainsFunc(m.tasks, func(t *task) bool { return t.record.Status == journal.StatusLost }) {
		return fmt.Errorf("%w; `nestbox resume --repeat-lost` does those again that were lost with their workers", err)
	}
	return err
}

// Verdict returns the error of the worst status among count tasks: failed, then unverified, then conflict.
func Verdict(tally map[journal.Status]int, count int) error {
	failed, unverified, conflicts := tally[journal.StatusFailed], tally[journal.StatusUnverified],
		tally[journal.StatusConflict]
	const advice = "`nestbox diff --agent ID` prints a task's changes, and `nestbox resume --retry` does these again"
	switch {
	case failed > 0 && unverified > 0:
		return fmt.Errorf("of %d tasks, %d failed, %d did not pass their check and %d had conflicts",
			count, failed, unverified, conflicts)
	case failed > 0:
		return fmt.Errorf("of %d tasks, %d failed and %d had conflicts", count, failed, conflicts)
	case unverified > 0:
		return run.WithKind(run.ErrUnverified, fmt.Errorf(
			"of %d tasks, %d did not pass their check and %d had conflicts; %s", count, unverified, conflicts, advice))
	case conflicts > 0:
		return run.WithKind(run.ErrConflict, fmt.Errorf("of %d tasks, %d had conflicts; %s", count, conflicts, advice))
	}
	return nil
}
