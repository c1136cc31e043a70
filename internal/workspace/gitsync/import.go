package gitsync

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// ImportOptions control Import.
type ImportOptions struct {
	// KeepUnder is "refs/nestbox/RUN" or deeper. Commits that nothing moves to get refs below it.
	KeepUnder string
	// KeepOnly moves no ref, and keeps all new commits below KeepUnder.
	KeepOnly bool
	// Masked lists files and directories, from the workspace's root, that must not become tracked.
	Masked []string
	// Missing lists those that the sandbox was not given, whose absence must not be recorded as a deletion.
	Missing []string
	// MaxBytes bounds the stream, and also what its pack unpacks to. Zero means 1 GiB.
	MaxBytes int64
	// Transact is the workspace's transaction: it prepares the moves, records them and commits them. It is called only
	// if there is a ref to move, and when all objects are in the repository.
	Transact func(Prepare) error
}

const destroyedNote = "a command destroyed the sandbox's git directory; your repository is as it was"

// Import reads what PackScript printed, trusting none of it, and makes the moves that overwrite none of the user's
// work. The notes tell the user which refs were not updated and where their commits are kept. There can be notes with
// an error. No command may run from the start of the script until Import returns.
func (d *Dir) Import(ctx context.Context, stream io.Reader, o ImportOptions) (moves []Move, notes []string, err error) {
	if !strings.HasPrefix(o.KeepUnder, keptRefs) || !validRef(o.KeepUnder) {
		return nil, nil, fmt.Errorf("%q is not a ref below %s", o.KeepUnder, keptRefs)
	}
	if o.MaxBytes <= 0 {
		o.MaxBytes = defaultMaxBytes
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	stamps := d.stamps()
	buffered := bufio.NewReaderSize(&limited{reader: stream, limit: o.MaxBytes}, 64<<10)
	if moves, notes, err = d.importStream(ctx, buffered, o); err != nil {
		return nil, notes, fmt.Errorf("cannot bring over what git did in the sandbox: %w", err)
	}
	d.seen = stamps
	// One that stays is only imported a second time.
	_ = Remove(d.backupPath())
	return moves, notes, nil
}

func (d *Dir) importStream(ctx context.Context, stream *bufio.Reader, o ImportOptions) ([]Move, []string, error) {
	theirs, err := d.repo.readManifest(stream)
	if err != nil {
		return nil, nil, err
	}
	if theirs.destroyed && d.intact() {
		// Its objects and refs are still there, and may be the only copy of a stash.
		return nil, nil, errors.New("git cannot read the sandbox's git directory; a command may have damaged its " +
			"config or its HEAD")
	}
	if theirs.destroyed {
		return nil, []string{destroyedNote}, nil
	}
	var notes []string
	if theirs.skipped > 0 {
		notes = append(notes, fmt.Sprintf("refs left behind for their names: %d", theirs.skipped))
	}
	if !d.intact() {
		o.KeepOnly, notes = true, append(notes, destroyedNote)
	}
	g, err := d.repo.session(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer g.close()
	o.KeepOnly = o.KeepOnly || d.forked
	if d.forked || !d.intact() {
		if !theirs.stagedOnly {
			delete(theirs.state, indexRef)
		}
		theirs.state[conflictsRef] = d.base[conflictsRef]
	} else if d.base[indexRef] == "" {
		index, err := g.copyIndex(d.index)
		if err != nil {
			return nil, nil, err
		}
		d.base[indexRef], d.base[conflictsRef] = index.tree, index.conflicts
	}
	// The operation is taken once its objects are there.
	theirs.state[operationRef] = d.base[operationRef]
	wanted, err := wantedMoves(d.base, theirs.state)
	if err == nil {
		err = g.importPack(stream, o.MaxBytes, wanted)
	}
	if err != nil {
		return nil, nil, err
	}
	more, err := d.keepAutostashes(g, o.KeepUnder)
	if err != nil {
		return nil, nil, err
	}
	notes = append(notes, more...)
	if more, err = d.beforeMoves(g, wanted, &o); err != nil {
		return nil, notes, err
	}
	notes = append(notes, more...)
	var moves []Move
	if o.KeepOnly {
		more, err = g.keepUnmoved(o.KeepUnder, wanted, func(string) string { return "" })
	} else {
		moves, more, err = d.moveWithOperation(g, theirs, wanted, o)
	}
	staged, stagedErr := g.keepStaged(o.KeepUnder, d.base[indexRef], theirs.state)
	return moves, slices.Concat(notes, more, staged), cmp.Or(err, stagedErr)
}

func (d *Dir) moveWithOperation(
	g *session, theirs *manifest, wanted []Move, o ImportOptions,
) ([]Move, []string, error) {
	notes := d.takeOperation(g, theirs)
	if m := (Move{operationRef, d.base[operationRef], theirs.state[operationRef]}); m.Old != m.New {
		wanted = append(wanted, m)
	}
	if len(wanted) == 0 {
		return nil, notes, nil
	}
	moves, more, err := d.move(g, theirs, wanted, o)
	return moves, slices.Concat(notes, more, howToGoOn(moves)), err
}

// move makes the moves that it can. Whatever goes wrong, the commits of the others are kept.
func (d *Dir) move(g *session, theirs *manifest, wanted []Move, o ImportOptions) ([]Move, []string, error) {
	p := &plan{
		git: g, base: maps.Clone(d.base), theirs: theirs.state,
		refused: map[string]string{}, together: checkoutOf(d.base, theirs.state), checkout: theirs.unfinished,
	}
	var moves []Move
	var notes []string
	u := &importUpdate{dir: d, plan: p}
	defer u.Close()
	err := o.Transact(func() (Update, error) { return u, u.prepare(wanted, o) })
	if u.committed {
		moves, notes = u.moves, u.notes
	}
	done := func(m Move) bool { return has(moves, m.Ref) || p.now != nil && p.now[m.Ref] == m.New }
	for _, m := range wanted {
		if done(m) {
			d.base[m.Ref] = m.New
		}
	}
	left := slices.DeleteFunc(wanted, done)
	g.ctx = context.WithoutCancel(g.ctx)
	more, keepErr := g.keepUnmoved(o.KeepUnder, left, p.reason)
	if keepErr != nil && len(moves) > 0 {
		// The directory has the only copy of those, so the import must not pass for complete.
		keepErr = fmt.Errorf("some refs were moved, but the other commits could not be kept: %w", keepErr)
	}
	if err == nil {
		err = keepErr
	}
	return moves, append(notes, more...), err
}

// keepDeleted keeps the commits of deleted branches and stash entries, of which no reflog remains.
func (g *session) keepDeleted(under string, now state, moves []Move) ([]string, error) {
	deletes := func(ref string) bool {
		return slices.ContainsFunc(moves, func(m Move) bool { return m.Ref == ref && (m.New == "" || ref == stashRef) })
	}
	if !slices.ContainsFunc(moves, func(m Move) bool { return isRef(m.Ref) && m.New == "" || m.Ref == stashRef }) {
		return nil, nil
	}
	orphans, err := g.orphans(now, moves)
	if err != nil {
		return nil, err
	}
	orphans = slices.DeleteFunc(orphans, func(k keptObject) bool { return !deletes(k.from) })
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

// keepUnmoved keeps the commits of moves that are not made, and returns the notes on them.
func (g *session) keepUnmoved(under string, moves []Move, reason func(ref string) string) ([]string, error) {
	var all []keptObject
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
			notes = append(notes,
				fmt.Sprintf("%s was not updated: %s; the sandbox's commits are kept as %s", what, why, kept))
		case why != "":
			notes = append(notes, fmt.Sprintf("%s was not updated: %s", what, why))
		case kept != "":
			notes = append(notes, fmt.Sprintf("the sandbox's commits on %s are kept as %s", what, kept))
		}
	}
	return notes, nil
}
