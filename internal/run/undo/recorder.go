// Package undo records what a run does to the real workspace, and later shows those changes, takes them back, or
// applies the ones that a run kept aside.
package undo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Recorder takes the snapshots of one run, one at a time.
type Recorder struct {
	Store *snapshot.Store
	Root  string
	// Skip is what no snapshot covers. The first one adds to it what is over Limit, in bytes, unless that is 0.
	Skip  []string
	Limit int64
	// Beside comes from Announce.
	Beside []string
	// Masked returns the masked paths. Record appends to the journal.
	Masked func() []string
	Record func(journal.Event) error

	mu       sync.Mutex
	scanner  *snapshot.Scanner
	leftOut  []string
	fitted   bool
	recorded bool
	warned   bool
	// started is the snapshot that the changes of the current turn are counted from.
	started point
	open    bool
}

// point is a snapshot with its masked paths.
type point struct {
	tree   snapshot.Hash
	masked []string
}

// Read returns the workspace as it is now, without recording it.
func (r *Recorder) Read(ctx context.Context) (snapshot.Hash, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.read(ctx)
}

func (r *Recorder) read(ctx context.Context) (tree snapshot.Hash, err error) {
	if r.scanner == nil {
		r.scanner = r.Store.NewScanner(r.Root, snapshot.ScanOptions{Skip: slices.Clone(r.Skip)})
	}
	if !r.fitted {
		err = r.fit(ctx)
		r.fitted = err == nil
	}
	var unreadable []string
	if err == nil {
		tree, unreadable, err = r.scanner.Take(ctx)
	}
	if err == nil && len(unreadable) > 0 && !r.warned {
		r.warned = true
		err = r.Record(&journal.Notice{Text: "undo does not cover what cannot be read: " + List(unreadable)})
	}
	return tree, err
}

func (r *Recorder) fit(ctx context.Context) error {
	if r.Limit <= 0 {
		return nil
	}
	over, err := r.scanner.Fit(ctx, r.Limit)
	if err != nil || len(over) == 0 {
		return err
	}
	var sizes []string
	for _, left := range over {
		r.leftOut = append(r.leftOut, left.Path)
		sizes = append(sizes, fmt.Sprintf("%s (%s)", left.Path, units.BytesSize(float64(left.Size))))
	}
	return r.Record(&journal.Notice{Text: fmt.Sprintf("the workspace is over --snapshot-size (%s), so undo and private copies do not cover: %s",
		units.BytesSize(float64(r.Limit)), List(sizes))})
}

// LeftOut returns what the limit has kept out of the snapshots.
func (r *Recorder) LeftOut() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.leftOut
}

// Mark takes a snapshot and records it. One at the end also records the changes since the start.
func (r *Recorder) Mark(ctx context.Context, at string, step int) (snapshot.Hash, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	began := time.Now().UTC()
	tree, err := r.read(ctx)
	if err == nil {
		err = r.mark(point{tree, r.Masked()}, &journal.Snapshot{At: at, Step: step, Began: began})
	}
	return tree, err
}

func (r *Recorder) mark(now point, event *journal.Snapshot) error {
	if event.Tree, event.Masked = now.tree.String(), now.masked; !r.recorded {
		event.Skipped, event.Beside, r.recorded = slices.Concat(r.Skip, r.leftOut), r.Beside, true
		event.LeftOut = r.leftOut
	}
	if err := r.Store.Sync(); err != nil {
		return err
	}
	if err := r.Record(event); err != nil || event.At == journal.AtStep {
		return err
	}
	if r.open = event.At == journal.AtStart; r.open {
		r.started = now
		return nil
	}
	changes, err := between(r.Store, r.started, now)
	if err != nil {
		return err
	}
	return r.Record(Describe(journal.FateMade, r.started.tree, now.tree, changes))
}

// Started reports whether there is a snapshot of a start that has no end yet.
func (r *Recorder) Started() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open
}

// Close saves what makes the next run's snapshots quick. Nothing is lost without that, so a full disk is no error.
func (r *Recorder) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.scanner == nil {
		return nil
	}
	if err := r.scanner.Close(); !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
		return err
	}
	return nil
}

// Describe returns the event of a change set.
func Describe(fate string, base, tree snapshot.Hash, changes []snapshot.Change) *journal.Changes {
	summary := diff.Summarise(changes)
	return &journal.Changes{
		Fate: fate, Base: base.String(), Tree: tree.String(),
		Added: summary.Added, Changed: summary.Changed, Deleted: summary.Deleted, Executed: summary.Executed,
	}
}

// List names the first of some paths.
func List(paths []string) string {
	const most = 20
	text := strings.Join(paths[:min(len(paths), most)], ", ")
	if len(paths) > most {
		text += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return text
}
