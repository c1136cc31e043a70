package gitsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/sorted"
)

// undoneRefs holds the commits that an undo leaves without a ref.
const undoneRefs = keptRefs + "undone"

// Undo is the Update that puts back the old values of some moves.
type Undo struct {
	git  *session
	lock *indexLock
	// now and after are the repository's states before and after Commit.
	now, after state
	index      *scratchIndex
	// restored is the index after Commit.
	restored content
	moves    []Move
	stale    []string
	// orphans are the commits that lose their last ref.
	orphans []keptObject
}

// PrepareUndo locks the index and makes every check that can come before the undo, but changes nothing. moves may be
// those of several turns, in order. If an import or an undo of them was cut off, what it left does not count as stale.
// The caller has to Close the result.
func (r *Repo) PrepareUndo(ctx context.Context, moves []Move) (*Undo, error) {
	moves, err := r.netMoves(moves)
	if err != nil {
		return nil, err
	}
	u := &Undo{}
	if len(moves) == 0 {
		return u, nil
	}
	if u.git, err = r.session(ctx); err != nil {
		return nil, err
	}
	if err := u.prepare(moves); err != nil {
		u.Close()
		return nil, err
	}
	// Once the files are written the refs have to follow, so only the checks can be cancelled.
	u.git.ctx = context.WithoutCancel(ctx)
	return u, nil
}

func (u *Undo) prepare(moves []Move) (err error) {
	g := u.git
	if u.lock, err = g.lockIndex(); err != nil {
		return err
	}
	if u.now, u.index, err = g.current(); err != nil {
		return err
	}
	after := maps.Clone(u.now)
	for _, m := range moves {
		after[m.Ref] = m.Old
		if !midway(u.now, m, moves) {
			u.stale = append(u.stale, m.Ref)
		}
	}
	if err := u.protectHeads(after, moves); err != nil {
		return err
	}
	for _, ref := range slices.Sorted(maps.Keys(after)) {
		if u.now[ref] != after[ref] {
			u.moves = append(u.moves, Move{ref, u.now[ref], after[ref]})
		}
	}
	if u.now[operationRef] != "" && !has(moves, operationRef) &&
		slices.ContainsFunc(checkoutOf(u.now, after), func(ref string) bool { return has(u.moves, ref) }) {
		u.stale = append(u.stale, operationRef)
	}
	u.moves, u.after = withContext(u.now, u.moves), after
	if err := errors.Join(g.checkUnlocked(u.moves), checkRoom(after, u.moves)); err != nil {
		return err
	}
	if err := g.checkObjects(u.moves); err != nil {
		return fmt.Errorf("cannot put the refs back; git may have pruned what they named: %w", err)
	}
	if u.restored, err = u.restoredIndex(); err != nil {
		return err
	}
	u.orphans, err = g.orphans(u.now, u.moves)
	return err
}

// protectHeads changes the state after the undo so that the HEAD of every worktree still names a commit.
func (u *Undo) protectHeads(after state, moves []Move) error {
	elsewhere, err := u.git.usedElsewhere()
	if err != nil {
		return err
	}
	for _, m := range moves {
		if elsewhere[m.Ref] && u.now[m.Ref] != m.Old {
			u.stale = append(u.stale, m.Ref)
			after[m.Ref] = cmp.Or(m.Old, u.now[m.Ref])
		}
	}
	switch branch := after.branch(); {
	case after.commit() == "" && u.now.commit() != "" && !wasUnborn(after, moves):
		u.stale, after[headRef] = append(u.stale, branch), u.now.commit()
	case after.commit() != "" && branch != u.now.branch() && elsewhere[branch]:
		u.stale, after[headRef] = append(u.stale, branch), after.commit()
	}
	after.noteUnborn()
	return nil
}

// wasUnborn reports whether HEAD's branch had no commit before the moves either. old is the state before them.
func wasUnborn(old state, moves []Move) bool {
	if has(moves, unbornRef) {
		return old[unbornRef] == old.branch()
	}
	// Older journals do not say, but a new repository has no branch and an empty index.
	for ref, value := range old {
		if strings.HasPrefix(ref, branches) && value != "" {
			return false
		}
	}
	return slices.Contains(emptyTrees, old[indexRef])
}

// checkRoom fails if the name of a ref that comes back collides with one that stays.
func checkRoom(after state, moves []Move) error {
	staying := maps.Clone(after)
	for _, m := range moves {
		delete(staying, m.Ref)
	}
	used := namesOf(staying)
	for _, m := range moves {
		if m.Old == "" && importable(m.Ref) && used.collides(m.Ref) {
			return fmt.Errorf("cannot put %s back, since its name collides with another; rename that one",
				describe(m.Ref))
		}
	}
	return nil
}

// Stale returns the refs in which Commit would override what the user has done since the moves.
func (u *Undo) Stale() []string { return sorted.Union(u.stale) }

// Moves returns the moves that Commit makes. Undoing those undoes the undo.
func (u *Undo) Moves() []Move { return slices.Clone(u.moves) }

// Commit puts the old values back, stale or not. Commits that lose their last ref get one below refs/nestbox/undone/.
// Call it after restoring the files, since the index of a sparse checkout says which of them exist.
func (u *Undo) Commit() error {
	if len(u.moves) == 0 {
		return nil
	}
	if u.git.config.sparse {
		var err error
		if u.restored, err = u.restoredIndex(); err != nil {
			return err
		}
	}
	if _, err := u.git.keep(undoneRefs, u.orphans); err != nil {
		return err
	}
	return u.git.apply(u.now, u.moves, "nestbox: undo", u.lock, u.restored)
}

// Close releases the lock. It may be called more than once, and on nil.
func (u *Undo) Close() {
	if u != nil && u.git != nil {
		u.lock.release()
		u.git.close()
		u.git = nil
	}
}

func (u *Undo) restoredIndex() (content, error) {
	if !movesIndex(u.moves) {
		return content{}, nil
	}
	return u.index.with(u.after[indexRef], u.after[conflictsRef])
}

// current reads the real repository's state.
func (g *session) current() (state, *scratchIndex, error) {
	now, _, err := g.readWithOperation(g.gitDir, g.common)
	if err != nil {
		return nil, nil, err
	}
	now.noteUnborn()
	raw, err := g.readIndex()
	if err != nil {
		return nil, nil, err
	}
	index, err := g.copyIndex(raw)
	if err != nil {
		return nil, nil, err
	}
	now[indexRef], now[conflictsRef] = index.tree, index.conflicts
	return now, index, nil
}

func has(moves []Move, ref string) bool {
	return slices.ContainsFunc(moves, func(m Move) bool { return m.Ref == ref })
}

// find returns the move of a ref, or the zero Move.
func find(moves []Move, ref string) Move {
	if at := slices.IndexFunc(moves, func(m Move) bool { return m.Ref == ref }); at >= 0 {
		return moves[at]
	}
	return Move{}
}

// netMoves validates moves from a journal, and combines those of each ref into one.
func (r *Repo) netMoves(moves []Move) ([]Move, error) {
	var net []Move
	at := map[string]int{}
	for _, m := range withImplied(moves) {
		if !r.validMoveValue(m.Ref, m.Old) || !r.validMoveValue(m.Ref, m.New) {
			return nil, fmt.Errorf("the record of the move of %.200q is damaged", m.Ref)
		}
		if i, seen := at[m.Ref]; seen {
			net[i].New = m.New
		} else {
			at[m.Ref], net = len(net), append(net, m)
		}
	}
	return net, nil
}

// withImplied spells out that nothing was unfinished where the index moved without a record of its conflicts.
func withImplied(moves []Move) []Move {
	var all []Move
	for i, m := range moves {
		if m.Ref == indexRef && (i == 0 || moves[i-1].Ref != conflictsRef) {
			all = append(all, Move{Ref: conflictsRef}, Move{Ref: operationRef})
		}
		all = append(all, m)
	}
	return all
}

func (r *Repo) validMoveValue(ref, value string) bool {
	switch ref {
	case headRef:
		return r.validValue(value)
	case conflictsRef:
		return r.validConflicts(value)
	case operationRef:
		return r.validOperation(value)
	case unbornRef:
		return value == "" || validRef(value)
	case indexRef:
		return r.validID(value)
	case stashRef:
		return !strings.Contains("\n"+value, "\n"+symbolic) &&
			!slices.ContainsFunc(objects(value), func(id string) bool { return !r.validID(id) })
	}
	return importable(ref) && (value == "" || r.validID(value))
}
