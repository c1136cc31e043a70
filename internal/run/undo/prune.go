package undo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// PruneOptions say what Prune removes.
type PruneOptions struct {
	MaxAge time.Duration
	// MaxBytes bounds each workspace's store.
	MaxBytes int64
	// Discard holds runs that go whatever their age, and whatever they hold.
	Discard []string
	// Warn is told what stays against the limits, and why. Removed is told what goes besides old snapshots.
	Warn, Removed func(string)
}

// Prune removes the snapshots of runs older than MaxAge, and then the oldest of each workspace until its store holds at
// most MaxBytes. Those runs' refs go too. It keeps changes that were never applied, and passes over a workspace that
// has a live run or may have one whose journal cannot be read. It returns the bytes freed.
func Prune(ctx context.Context, state string, options PruneOptions) (freed int64, err error) {
	p := &pruner{PruneOptions: options, state: state, runs: map[string]*storedRun{}}
	if err := p.readJournals(); err != nil {
		return 0, err
	}
	workspaces := filepath.Dir(appdir.OfWorkspace(state, ""))
	entries, _ := os.ReadDir(workspaces)
	for _, entry := range entries {
		if ctx.Err() != nil {
			return freed, context.Cause(ctx)
		}
		if entry.IsDir() {
			bytes, problem := p.pruneWorkspace(ctx, filepath.Join(workspaces, entry.Name()))
			freed, err = freed+bytes, errors.Join(err, problem)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(p.runs)) {
		if run := p.runs[id]; run.unreadable != nil {
			p.warnOfUnreadable(id, run)
		}
	}
	return freed, err
}

type pruner struct {
	PruneOptions
	state string
	runs  map[string]*storedRun
}

// storedRun is what Prune knows of a run.
type storedRun struct {
	// Record is nil for a run that is unreadable.
	*Record
	unreadable error
	// root is the workspace, and store is its part of the state directory. Both are "" if they are unknown.
	root, store string
	modified    time.Time
	// stamps are those of the journal and of its directory, which changes when the run is moved.
	stamps [2]safefs.Stamp
}

// readJournals reads the journals that are new or have changed since its last call.
func (p *pruner) readJournals() error {
	ids, err := journal.IDs(p.state)
	for _, id := range ids {
		path := journal.Path(p.state, id)
		var stamps [2]safefs.Stamp
		stamps[0], _ = safefs.Lstat(path)
		stamps[1], _ = safefs.Lstat(filepath.Dir(path))
		run := &storedRun{stamps: stamps}
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && info.Size() == 0 && journal.Live(path):
			continue
		case err != nil:
			run.unreadable = err
		case p.runs[id] != nil && p.runs[id].stamps == stamps:
			continue
		default:
			run.modified = info.ModTime()
			run.Record, run.unreadable = loadIntact(p.state, id)
		}
		if slices.Contains(p.Discard, id) {
			run.unreadable = nil
		}
		run.locate(p.state, id)
		p.runs[id] = run
	}
	return err
}

func (run *storedRun) locate(state, id string) {
	start := journal.StartOf(state, id)
	// A path that held a secret names no store.
	if start != nil && !strings.Contains(start.Workspace, redact.Mark) {
		run.root, run.store = start.Workspace, appdir.OfWorkspace(state, start.Workspace)
	}
	// Neither does one in a damaged line.
	if _, err := os.Stat(run.store); err != nil && run.unreadable != nil {
		run.root, run.store = "", ""
	}
}

// loadIntact also fails for damage that leaves a line readable, since that line may have named another tree.
func loadIntact(state, id string) (*Record, error) {
	file, err := os.Open(journal.Path(state, id))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	verdict, err := journal.Verify(file, false)
	switch {
	case err != nil:
		return nil, err
	case verdict.Fault != nil:
		return nil, fmt.Errorf("line %d is damaged or of a newer version", verdict.Fault.Line)
	case verdict.Lines == 0:
		// A power cut can empty the journal of a run that has snapshots.
		return nil, errors.New("it holds no event")
	}
	return Load(state, id)
}

func (p *pruner) warnOfUnreadable(id string, run *storedRun) {
	whose := "every workspace, since its own is unknown"
	if run.root != "" {
		whose = run.root
	}
	p.Warn(fmt.Sprintf("cannot read the journal of run %s (%v), so this keeps all snapshots of %s; "+
		"make it readable, upgrade nestbox, or delete %s to give the run up",
		id, run.unreadable, whose, filepath.Dir(journal.Path(p.state, id))))
}

var errUnreadable = errors.New("a journal cannot be read")

// runsOf returns the runs that may have snapshots in a store, newest first.
func (p *pruner) runsOf(store string) (runs []*storedRun, err error) {
	for _, run := range p.runs {
		if run.store != store && run.store != "" {
			continue
		}
		if run.unreadable != nil {
			return nil, errUnreadable
		}
		if run.Record != nil {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b *storedRun) int { return b.Start.Time.Compare(a.Start.Time) })
	return runs, nil
}

// selection sorts one workspace's runs.
type selection struct {
	all, recent []*storedRun
	// waiting says of a run what it holds that exists nowhere else.
	waiting map[*storedRun]string
	// aside holds the runs whose set-aside versions of ignored files are stored.
	aside []*storedRun
}

func (p *pruner) choose(store *snapshot.Store, dir string) (s selection, keep snapshot.Retention, err error) {
	// A run may have come and gone, or have been moved here, since Prune began.
	if err := p.readJournals(); err != nil {
		return s, keep, err
	}
	if s.all, err = p.runsOf(dir); err != nil {
		return s, keep, err
	}
	s.waiting, keep.MaxBytes = map[*storedRun]string{}, p.MaxBytes
	for _, run := range s.all {
		discarded := slices.Contains(p.Discard, run.Start.Run)
		if what := p.waiting(store, run.Record, s.all); what != "" {
			s.waiting[run] = what
			if !discarded {
				keep.Always = append(keep.Always, run.trees()...)
			}
		}
		if run.storesAside(store) {
			s.aside = append(s.aside, run)
		}
		if !discarded && time.Since(run.modified) <= p.MaxAge {
			s.recent, keep.Groups = append(s.recent, run), append(keep.Groups, run.trees())
		}
	}
	return s, keep, nil
}

func (p *pruner) pruneWorkspace(ctx context.Context, dir string) (freed int64, err error) {
	store, err := snapshot.Open(dir)
	if err != nil {
		return 0, err
	}
	var s selection
	fitted, freed, err := store.Prune(func() (keep snapshot.Retention, err error) {
		s, keep, err = p.choose(store, dir)
		return keep, err
	})
	if errors.Is(err, snapshot.ErrBusy) || errors.Is(err, errUnreadable) {
		return 0, store.Close()
	}
	if err := errors.Join(err, store.Close()); err != nil {
		return freed, err
	}
	var kept, gone []*Record
	var tooLarge []string
	for _, run := range s.all {
		id, waiting := run.Start.Run, s.waiting[run]
		switch {
		case slices.Contains(s.recent[:fitted], run):
			kept = append(kept, run.Record)
		case waiting != "" && !slices.Contains(p.Discard, id):
			kept = append(kept, run.Record)
			p.Warn(fmt.Sprintf("run %s stays, since it has the only copy of %s; "+
				"`nestbox clean --discard %s` removes it", id, waiting, id))
		case run.store == dir:
			gone = append(gone, run.Record)
			if slices.Contains(s.aside, run) && freed > 0 {
				p.Removed("the versions of files that run " + id + " had set aside")
			}
			if waiting != "" {
				p.Removed(fmt.Sprintf("run %s, with changes that were never applied", id))
			} else if slices.Contains(s.recent, run) && len(run.snapshots) > 0 {
				tooLarge = append(tooLarge, id)
			}
		}
	}
	if freed > 0 && len(tooLarge) > 0 {
		p.Warn("to fit --max-size, this removed snapshots of recent runs: " + truncate.List(tooLarge))
	}
	p.pruneRefs(ctx, kept, gone)
	return freed, nil
}

func (r *Record) trees() []snapshot.Hash {
	names := slices.Concat(r.taskTrees, pending.Trees(r.state, r.Start.Run))
	for _, s := range r.snapshots {
		names = append(names, s.Tree, s.Before, s.BeforeUnsure, s.Intended, s.Inventory)
	}
	for _, kept := range r.kept {
		names = append(names, kept.Base, kept.Tree)
	}
	// A conversation that is resumed can be rewound to any of these.
	for _, earlier := range r.reviewed {
		names = append(names, earlier.Tree)
	}
	for _, e := range r.aside {
		names = append(names, e.Tree)
	}
	if r.rules != nil {
		names = append(names, r.rules.Tree)
	}
	var trees []snapshot.Hash
	for _, name := range names {
		if tree, err := snapshot.ParseHash(name); err == nil {
			trees = append(trees, tree)
		}
	}
	return trees
}
