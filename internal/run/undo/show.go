package undo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// UsageError is a request that this run cannot meet.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// ConflictError says that nothing was changed, and why.
type ConflictError string

func (e ConflictError) Error() string { return string(e) }

// keptBy returns the change set of a private subagent or, for an empty id, of a review.
func (r *Record) keptBy(agent string) (kept *journal.Changes, base, tree snapshot.Hash, err error) {
	kept = r.kept[agentOrRoot(agent)]
	if kept == nil {
		what := fmt.Sprintf("run %s has kept no changes for review", r.Start.Run)
		if agent != "" {
			what = fmt.Sprintf("run %s has no changes of a private subagent %s", r.Start.Run, agent)
		}
		ids := slices.DeleteFunc(slices.Sorted(maps.Keys(r.kept)), func(id string) bool { return id == journal.Root })
		return nil, base, tree, UsageError(what + agentHint(ids))
	}
	if base, err = snapshot.ParseHash(kept.Base); err == nil {
		tree, err = snapshot.ParseHash(kept.Tree)
	}
	return kept, base, tree, err
}

func agentOrRoot(agent string) string { return cmp.Or(agent, journal.Root) }

// agentHint ends a message with the ids that would do, if there are any.
func agentHint(ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	return "; --agent takes " + truncate.List(ids)
}

// Keeps reports whether changes of the root's are kept aside: by a review, or because they could not come back from an
// engine's copy.
func (r *Record) Keeps() bool { return r.Start.Policy.Review || r.kept[journal.Root] != nil }

// Branch returns the name of the branch that has the root's changes, or "".
func (r *Record) Branch() string { return cmp.Or(r.kept[journal.Root], &journal.Changes{}).Branch }

func (r *Record) checkRecorded() error {
	if r.Start.Policy.NoUndo && !r.Start.Policy.ReadOnly && !r.Start.Policy.Review {
		return UsageError(fmt.Sprintf("run %s had --no-undo, so its changes are not on record", r.Start.Run))
	}
	return nil
}

// IgnoredFiles says what Show does with ignored files.
type IgnoredFiles int

const (
	// ShowIgnored shows them like any others.
	ShowIgnored IgnoredFiles = iota
	// FoldIgnored leaves them out, but for those that a tool on the host would run.
	FoldIgnored
	// OmitIgnored leaves out all of them.
	OmitIgnored
)

// ShowOptions choose what Show writes. The zero value is the whole patch of the run.
type ShowOptions struct {
	// Agent is the id of a private subagent, whose changes to show.
	Agent string
	// Stat asks for statistics in place of a patch.
	Stat bool
	// Aside asks for the versions of ignored files that were set aside, as new files.
	Aside   bool
	Ignored IgnoredFiles
}

// Unshown is what Show has left out.
type Unshown struct {
	// Omitted are the paths that a patch cannot hold or must not show.
	Omitted []string
	Folded  diff.Folded
}

// Show writes the changes of the run, or of one of its private subagents.
func (r *Record) Show(ctx context.Context, w io.Writer, options ShowOptions) (left Unshown, err error) {
	changes, trees, err := r.shown(ctx, options)
	if err != nil {
		return left, err
	}
	hide := r.secretsIn(changes)
	if options.Ignored != ShowIgnored && !options.Aside {
		ignored := diff.IgnoredIn(r.store, r.ignoreRules(r.store), trees...)
		changes, left.Folded = diff.Fold(changes, ignored, options.Ignored == FoldIgnored)
	}
	if options.Stat {
		return left, diff.WriteStat(w, r.store, changes, hide)
	}
	left.Omitted, err = diff.WritePatch(w, r.store, changes, hide)
	return left, err
}

// secretsIn returns whether the change at a path must not show its content.
func (r *Record) secretsIn(changes []snapshot.Change) func(path string) bool {
	// A masked file is known by its content too, since a command can move it.
	secret, hidden := map[snapshot.Hash]bool{}, map[string]bool{}
	for _, s := range r.snapshots {
		for _, path := range s.Masked {
			for _, tree := range []string{s.Tree, s.Before, s.BeforeUnsure, s.Intended} {
				if entry, _ := r.store.Lookup(hashOf(tree), path); entry.Size > 0 {
					secret[entry.Hash] = true
				}
			}
		}
	}
	masked := r.everMasked()
	for _, c := range changes {
		holdsIt := func(dir string) bool { return strings.HasPrefix(c.Path, dir+"/") }
		hidden[c.Path] = secret[c.Before.Hash] || secret[c.After.Hash] || slices.ContainsFunc(masked, holdsIt)
	}
	return func(path string) bool { return hidden[path] }
}

// shown returns the changes to show, and the trees that they lead from and to.
func (r *Record) shown(ctx context.Context, options ShowOptions) ([]snapshot.Change, []snapshot.Hash, error) {
	if options.Aside {
		changes, err := r.setAside(ctx, options.Agent)
		return changes, nil, err
	}
	if options.Agent != "" || r.Keeps() {
		_, base, tree, err := r.keptBy(options.Agent)
		if err != nil {
			return nil, nil, err
		}
		changes, err := r.store.Diff(base, tree)
		return changes, []snapshot.Hash{base, tree}, err
	}
	if err := r.checkRecorded(); err != nil {
		return nil, nil, err
	}
	var trees []snapshot.Hash
	if n := len(r.snapshots); n > 0 {
		trees = []snapshot.Hash{hashOf(r.snapshots[0].Tree), hashOf(r.snapshots[n-1].Tree)}
	}
	p, err := r.changesAfter(ctx, 0, true)
	return p.changes, trees, err
}
