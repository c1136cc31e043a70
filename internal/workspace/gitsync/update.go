package gitsync

import (
	"cmp"
	"errors"
	"slices"
)

// Update is a set of moves that have passed their checks, and are not made yet. It holds git's lock on the index until
// Close. Package txn records the moves, and then commits them.
type Update interface {
	Moves() []Move
	Commit() error
	Close()
}

// Prepare locks the repository, and works out an Update from what it holds then.
type Prepare func() (Update, error)

// importUpdate is the Update that takes over what was done in a Dir.
type importUpdate struct {
	dir  *Dir
	plan *plan
	// lock is nil if another git has it. The index then stays as it is.
	lock  *indexLock
	moves []Move
	// index is the real one after the moves, and notes hold once they are committed.
	index     content
	notes     []string
	committed bool
}

// prepare locks the index, refuses the moves that fail a check, and keeps what the others would leave without a ref.
func (u *importUpdate) prepare(wanted []Move, o ImportOptions) (err error) {
	p, g := u.plan, u.plan.git
	if u.lock, err = g.lockIndex(); err != nil {
		p.refuse(indexRef, err.Error())
	}
	var index *scratchIndex
	if p.now, index, err = g.current(); err != nil {
		return err
	}
	wanted = p.remaining(wanted)
	if err := p.checkRefs(wanted); err != nil {
		return err
	}
	if err := errors.Join(p.checkPaths(wanted, o.Masked, false), p.checkPaths(wanted, o.Missing, true)); err != nil {
		return err
	}
	pending := p.checkPending(wanted, o.Masked)
	if movesIndex(p.allowed(wanted)) {
		if u.index, err = index.with(p.theirs[indexRef], p.theirs[conflictsRef]); err != nil {
			p.refuse(indexRef, err.Error())
		}
	}
	p.checkNames(wanted)
	u.moves = p.allowed(wanted)
	if len(u.moves) == 0 {
		return nil
	}
	u.moves = withContext(p.now, u.moves)
	if u.notes, err = g.keepDeleted(o.KeepUnder, p.now, u.moves); err != nil {
		return err
	}
	updated, err := g.keepUpdated(o.KeepUnder, p.now, u.moves)
	u.notes = append(u.notes, updated...)
	if has(u.moves, operationRef) {
		u.notes = append(u.notes, pending...)
	}
	return err
}

func (u *importUpdate) Moves() []Move { return slices.Clone(u.moves) }

func (u *importUpdate) Commit() error {
	g := u.plan.git
	if err := g.apply(u.plan.now, u.moves, "nestbox: from the sandbox", u.lock, u.index); err != nil {
		// Git waits a moment for a lock, so it is looked for only now.
		return cmp.Or(g.checkUnlocked(u.moves), err)
	}
	if movesIndex(u.moves) {
		u.dir.index = u.index
	}
	u.committed = true
	return nil
}

func (u *importUpdate) Close() { u.lock.release() }
