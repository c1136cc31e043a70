package gitsync

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// undoneRefs holds the commits that an undo leaves without a ref.
const undoneRefs = keptRefs + "undone"

// Stale returns the refs whose value is now neither the Old nor the New of their moves. moves may be those of several
// turns, in order.
func (r *Repo) Stale(ctx context.Context, moves []Move) ([]string, error) {
	moves, err := r.netMoves(moves)
	if len(moves) == 0 {
		return nil, err
	}
	g, err := r.session(ctx)
	if err != nil {
		return nil, err
	}
	defer g.close()
	now, index, err := g.current(has(moves, indexRef))
	if err != nil {
		return nil, err
	}
	var stale []string
	for _, m := range moves {
		if now[m.Ref] != m.Old && now[m.Ref] != m.New || m.Ref == indexRef && index.conflicts {
			stale = append(stale, m.Ref)
		}
	}
	return stale, nil
}

// Undo puts the old values back, whatever is there now, and returns the moves that it made: undoing those undoes
// the undo. Commits that lose their last ref get one below refs/nestbox/undone/. In a sparse checkout, restore the
// files first.
func (r *Repo) Undo(ctx context.Context, moves []Move) (back []Move, err error) {
	if moves, err = r.netMoves(moves); len(moves) == 0 {
		return nil, err
	}
	g, err := r.session(ctx)
	if err != nil {
		return nil, err
	}
	defer g.close()
	lock, err := g.lockIndex()
	if err != nil {
		return nil, err
	}
	defer lock.release()
	now, index, err := g.current(has(moves, indexRef))
	if err != nil {
		return nil, err
	}
	for _, m := range moves {
		if now[m.Ref] != m.Old || m.Ref == indexRef && index.conflicts {
			back = append(back, Move{m.Ref, now[m.Ref], m.Old})
		}
	}
	if err := g.checkObjects(back); err != nil {
		return nil, fmt.Errorf("cannot put the refs back; git may have pruned what they named: %w", err)
	}
	var restored content
	if at := slices.IndexFunc(back, func(m Move) bool { return m.Ref == indexRef }); at >= 0 {
		if restored, err = index.withTree(back[at].New); err != nil {
			return nil, err
		}
	}
	orphans, err := g.orphans(now, back)
	if err == nil {
		_, err = g.keep(undoneRefs, orphans)
	}
	if err == nil {
		err = g.apply(back, "nestbox: undo", lock, restored)
	}
	if err != nil {
		return nil, err
	}
	return back, nil
}

// current reads the real repository's state.
func (g *session) current(withIndex bool) (state, *scratchIndex, error) {
	now, _, err := g.readState(g.gitDir, g.common)
	if err != nil || !withIndex {
		return now, nil, err
	}
	raw, err := g.readIndex()
	if err != nil {
		return nil, nil, err
	}
	index, err := g.copyIndex(raw)
	if err != nil {
		return nil, nil, err
	}
	now[indexRef] = index.tree
	return now, index, nil
}

func has(moves []Move, ref string) bool {
	return slices.ContainsFunc(moves, func(m Move) bool { return m.Ref == ref })
}

// netMoves validates moves from a journal, and combines those of each ref into one.
func (r *Repo) netMoves(moves []Move) ([]Move, error) {
	var net []Move
	at := map[string]int{}
	for _, m := range moves {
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

func (r *Repo) validMoveValue(ref, value string) bool {
	switch ref {
	case headRef:
		return r.validValue(value)
	case indexRef:
		return r.validID(value)
	case stashRef:
		return !strings.Contains("\n"+value, "\n"+symbolic) &&
			!slices.ContainsFunc(objects(value), func(id string) bool { return !r.validID(id) })
	}
	return importable(ref) && (value == "" || r.validID(value))
}
