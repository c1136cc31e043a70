package gitsync

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// ImportOptions say what Import may do.
type ImportOptions struct {
	// KeepUnder is "refs/nestbox/RUN" or deeper. Commits that nothing moves to get refs below it.
	KeepUnder string
	// KeepOnly moves nothing.
	KeepOnly bool
	// Masked lists files and directories, from the workspace's root, that must not become tracked.
	Masked []string
	// Missing lists those that the sandbox was not given, whose absence must not be recorded as a deletion.
	Missing []string
	// MaxBytes bounds the stream, and also what its pack unpacks to. Zero means 1 GiB.
	MaxBytes int64
	// Before, if set, is called before anything moves. If it fails, nothing does.
	Before func([]Move) error
}

const destroyedNote = "a command destroyed the sandbox's git directory; your repository is as it was"

// Import reads what PackScript printed, trusting none of it, and makes the moves that overwrite nothing of the
// user's. The notes tell the user what stayed and where its commits are; they can come with an error. No command
// may be running between the export and Import's return.
func (f *Dir) Import(ctx context.Context, stream io.Reader, o ImportOptions) (moves []Move, notes []string, err error) {
	if !strings.HasPrefix(o.KeepUnder, keptRefs) || !validRef(o.KeepUnder) {
		return nil, nil, fmt.Errorf("%q is not a ref below %s", o.KeepUnder, keptRefs)
	}
	if o.MaxBytes <= 0 {
		o.MaxBytes = defaultMaxBytes
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	stamps := f.stamps()
	if moves, notes, err = f.receive(ctx, bufio.NewReaderSize(&limited{reader: stream, limit: o.MaxBytes}, 64<<10), o); err != nil {
		return nil, notes, fmt.Errorf("cannot bring over what git did in the sandbox: %w", err)
	}
	f.seen = stamps
	return moves, notes, nil
}

func (f *Dir) receive(ctx context.Context, stream *bufio.Reader, o ImportOptions) (moves []Move, notes []string, err error) {
	e, err := f.repo.readExport(stream)
	if err != nil {
		return nil, nil, err
	}
	if e.destroyed {
		return nil, []string{destroyedNote}, nil
	}
	if e.skipped > 0 {
		notes = append(notes, fmt.Sprintf("refs left behind for their names: %d", e.skipped))
	}
	if !f.intact() {
		o.KeepOnly, notes = true, append(notes, destroyedNote)
	}
	g, err := f.repo.session(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer g.close()
	if o.KeepOnly = o.KeepOnly || f.forked; o.KeepOnly {
		delete(e.state, indexRef)
	} else if f.base[indexRef] == "" {
		index, err := g.stage(f.index)
		if err != nil {
			return nil, nil, err
		}
		f.base[indexRef] = index.tree
	}
	wanted, err := wishes(f.base, e.state)
	if err == nil {
		err = g.takePack(stream, o.MaxBytes, wanted)
	}
	if err != nil {
		return nil, nil, err
	}
	var more []string
	switch {
	case o.KeepOnly:
		more, err = g.setAside(o.KeepUnder, wanted, func(string) string { return "" })
	case len(wanted) > 0:
		moves, more, err = f.move(g, e, wanted, o)
	}
	return moves, append(notes, more...), err
}

// move makes the moves that it can. Whatever goes wrong, the commits of the others are kept.
func (f *Dir) move(g *session, e *export, wanted []Move, o ImportOptions) ([]Move, []string, error) {
	p := &plan{git: g, base: maps.Clone(f.base), theirs: e.state, refused: map[string]string{}, checkout: e.unfinished}
	moves, notes, err := f.carryOut(p, wanted, o)
	for _, m := range moves {
		f.base[m.Ref] = m.New
	}
	left := slices.DeleteFunc(wanted, func(m Move) bool { return has(moves, m.Ref) || p.now != nil && p.now[m.Ref] == m.New })
	g.ctx = context.WithoutCancel(g.ctx)
	more, keepErr := g.setAside(o.KeepUnder, left, p.reason)
	if keepErr != nil && len(moves) > 0 {
		// The caller has to learn of the moves.
		more = append(more, "the other commits could not be kept: "+keepErr.Error())
	} else if err == nil {
		err = keepErr
	}
	return moves, append(notes, more...), err
}

func (f *Dir) carryOut(p *plan, wanted []Move, o ImportOptions) (moves []Move, notes []string, err error) {
	g := p.git
	lock, err := g.lockIndex()
	if err != nil {
		p.refuse(indexRef, err.Error())
	}
	defer lock.release()
	var index *staged
	if p.now, index, err = g.current(true); err != nil {
		return nil, nil, err
	}
	if index.conflicts {
		p.refuse(indexRef, "your index has conflicts")
	}
	if err := p.checkRefs(wanted); err != nil {
		return nil, nil, err
	}
	if err := errors.Join(p.checkPaths(wanted, o.Masked, false), p.checkPaths(wanted, o.Missing, true)); err != nil {
		return nil, nil, err
	}
	var newIndex content
	if has(p.granted(wanted), indexRef) {
		if newIndex, err = index.become(p.theirs[indexRef]); err != nil {
			p.refuse(indexRef, err.Error())
		}
	}
	p.checkNames(wanted)
	if moves = p.granted(wanted); len(moves) == 0 {
		return nil, nil, nil
	}
	if notes, err = g.keepDeleted(o.KeepUnder, p.now, moves); err != nil {
		return nil, nil, err
	}
	if o.Before != nil {
		if err := o.Before(slices.Clone(moves)); err != nil {
			return nil, nil, err
		}
	}
	if err := g.apply(moves, "nestbox: from the sandbox", lock, newIndex); err != nil {
		return nil, nil, err
	}
	if has(moves, indexRef) {
		f.index = newIndex
	}
	return moves, notes, nil
}

// keepDeleted keeps the commits of deleted branches and stash entries, of which no reflog remains.
func (g *session) keepDeleted(under string, now state, moves []Move) ([]string, error) {
	deletes := func(ref string) bool {
		return slices.ContainsFunc(moves, func(m Move) bool { return m.Ref == ref && (m.New == "" || ref == stashRef) })
	}
	if !slices.ContainsFunc(moves, func(m Move) bool { return m.New == "" || m.Ref == stashRef }) {
		return nil, nil
	}
	orphans, err := g.orphans(now, moves)
	if err != nil {
		return nil, err
	}
	orphans = slices.DeleteFunc(orphans, func(k keepsake) bool { return !deletes(k.from) })
	refs, err := g.keep(under+"/deleted", orphans)
	if err != nil {
		return nil, err
	}
	var notes []string
	for i, k := range orphans {
		what := describe(k.from)
		if k.from == stashRef {
			what = "an entry of the stash"
		}
		notes = append(notes, fmt.Sprintf("%s was deleted; it is kept as %s (%.12s)", what, refs[i], k.id))
	}
	return notes, nil
}

// setAside keeps the commits of moves that are not made, and returns the notes on them.
func (g *session) setAside(under string, moves []Move, reason func(ref string) string) ([]string, error) {
	var all []keepsake
	for _, m := range moves {
		all = append(all, gained(m)...)
	}
	refs, err := g.keep(under, all)
	if err != nil {
		return nil, err
	}
	var notes []string
	for _, m := range moves {
		var places []string
		for i, k := range all {
			if k.from == m.Ref {
				places = append(places, fmt.Sprintf("%s (%.12s)", refs[i], k.id))
			}
		}
		switch what, why, kept := describe(m.Ref), reason(m.Ref), strings.Join(places, ", "); {
		case why != "" && kept != "":
			notes = append(notes, fmt.Sprintf("%s was not updated: %s; the sandbox's commits are kept as %s", what, why, kept))
		case why != "":
			notes = append(notes, fmt.Sprintf("%s was not updated: %s", what, why))
		case kept != "":
			notes = append(notes, fmt.Sprintf("the sandbox's commits on %s are kept as %s", what, kept))
		}
	}
	return notes, nil
}
