package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Past reads what the turns of a conversation have changed, in a run that is still going and in those before it.
type Past struct {
	state string
	host  *workspace.Host
	runs  map[string]*Record
}

// NewPast returns a Past that reads each journal once.
func NewPast(state string, host *workspace.Host) *Past {
	return &Past{state: state, host: host, runs: map[string]*Record{}}
}

// Work is what some turns have changed.
type Work struct {
	host *workspace.Host
	// steps are in order.
	steps []step
	moves []gitsync.Move
	// lastByUser are files that the user changed after a command may have.
	lastByUser []string
	// Gaps say which changes are not on record.
	Gaps []string
}

// step is the run's own changes between two snapshots. Those of a review have no snapshots.
type step struct {
	Edits
	of *Record
}

// Of returns the work of the parts, which are in order.
func (p *Past) Of(parts []transcript.Part) (*Work, error) {
	w := &Work{host: p.host}
	for _, part := range parts {
		r, err := p.record(part.Run)
		if err == nil && r.Start.Policy.Review {
			err = p.addReviewed(w, r, part)
		} else if err == nil {
			err = w.addRecorded(r, part)
		}
		if errors.Is(err, fs.ErrNotExist) {
			w.Gaps = append(w.Gaps, "the snapshots of run "+part.Run+" are no longer stored")
		} else if err != nil {
			return nil, fmt.Errorf("cannot read what run %s has changed: %w", part.Run, err)
		}
	}
	return w, nil
}

func (p *Past) record(run string) (_ *Record, err error) {
	if p.runs[run] == nil {
		if p.runs[run], err = Load(p.state, run); err != nil {
			return nil, err
		}
		p.runs[run].store = p.host.Store
	}
	return p.runs[run], nil
}

func holds(part transcript.Part, event journal.Event) bool {
	return part.After < event.Head().Seq && event.Head().Seq < part.Before
}

func (w *Work) addRecorded(r *Record, part transcript.Part) error {
	if err := r.checkRecorded(); err != nil {
		w.Gaps = append(w.Gaps, err.Error())
	}
	for i, to := range r.snapshots {
		if !holds(part, to) {
			continue
		}
		if i == len(r.snapshots)-1 && to.At != journal.AtEnd && !journal.Live(journal.Path(r.state, part.Run)) {
			w.Gaps = append(w.Gaps, "run "+part.Run+" was killed before it could record what its last step changed")
		}
		if to.At == journal.AtStart {
			continue
		}
		from := r.snapshots[i-1]
		_, unsure, byRun, err := r.changesBetween(from, to, false)
		if err != nil {
			return err
		}
		w.lastByUser = append(w.lastByUser, diff.Files(unsure)...)
		trees := []snapshot.Hash{hashOf(from.Tree), hashOf(to.Tree)}
		w.add(step{Edits{byRun, trees, []*journal.Snapshot{from, to}}, r})
	}
	for _, refs := range r.refs {
		for _, move := range refs.Moves {
			if holds(part, refs.Refs) {
				w.moves = append(w.moves, gitsync.Move(move))
			}
		}
	}
	return nil
}

// addReviewed takes each change set of a review against the one before, which may be that of the run it resumes.
func (p *Past) addReviewed(w *Work, r *Record, part transcript.Part) error {
	for i, kept := range r.reviewed {
		if !holds(part, kept) {
			continue
		}
		before := kept.Base
		if i > 0 {
			before = r.reviewed[i-1].Tree
		} else if earlier, err := p.record(r.Start.From); err == nil && r.Start.Kind == journal.KindAgent {
			before = cmp.Or(earlier.kept[journal.Root], &journal.Changes{Tree: before}).Tree
		}
		edits, err := EditsBetween(r.store, hashOf(before), hashOf(kept.Tree))
		if err != nil {
			return err
		}
		w.add(step{edits, r})
	}
	return nil
}

func (w *Work) add(s step) {
	if len(s.Changes) > 0 {
		w.steps = append(w.steps, s)
	}
}

// IsEmpty reports whether the turns have changed neither files nor git's refs.
func (w *Work) IsEmpty() bool { return len(w.Edits().Changes)+len(w.moves)+len(w.Gaps) == 0 }

// Edits returns the sum of the changes. What the user has changed between them is on both sides, where it can be.
func (w *Work) Edits() (sum Edits) {
	changes := map[string]snapshot.Change{}
	for _, s := range w.steps {
		for _, c := range s.Changes {
			if earlier, again := changes[c.Path]; again {
				users, ok := diff.MergeFile(w.host.Store, earlier.After, c.Before, earlier.Before)
				if !ok {
					users = earlier.Before
				}
				c.Before = users
			}
			changes[c.Path] = c
		}
		sum.snapshots = append(sum.snapshots, s.snapshots...)
	}
	if n := len(w.steps); n > 0 {
		sum.trees = []snapshot.Hash{w.steps[0].trees[0], w.steps[n-1].trees[1]}
	}
	maps.DeleteFunc(changes, func(_ string, c snapshot.Change) bool { return c.Before == c.After })
	sum.Changes = snapshot.SortChanges(changes)
	return sum
}

// LastByUser returns the files that the user changed after a command may have. The work lacks their changes.
func (w *Work) LastByUser() []string { return sorted.Union(slices.Clone(w.lastByUser)) }
