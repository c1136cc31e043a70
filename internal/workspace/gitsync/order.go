package gitsync

import (
	"slices"
	"strings"
)

// order splits the moves of refs into steps, after each of which HEAD names a commit if it does at both ends. The
// index is left to the caller.
func order(now state, moves []Move) [][]Move {
	created := state{}
	for _, m := range moves {
		if m.Old == "" {
			created[m.Ref] = m.New
		}
	}
	wanted := namesOf(created)
	var inTheWay, updates, deletions []Move
	for _, m := range moves {
		switch {
		case !importable(m.Ref), m.Old == m.New:
		case m.New != "":
			updates = append(updates, m)
		case wanted.collides(m.Ref):
			// A branch a/b can be made only after a is gone, and not in the same transaction.
			inTheWay = append(inTheWay, m)
		default:
			deletions = append(deletions, m)
		}
	}
	var steps [][]Move
	head := find(moves, headRef)
	if head.Old != head.New && has(inTheWay, now.branch()) {
		steps = append(steps, []Move{{headRef, head.Old, now.commit()}})
		head.Old = now.commit()
	}
	steps = append(steps, inTheWay, updates)
	if head.Old != head.New {
		steps = append(steps, []Move{head})
	}
	steps = append(steps, deletions)
	for _, m := range stashSteps(find(moves, stashRef)) {
		steps = append(steps, []Move{m})
	}
	if m := find(moves, operationRef); m.Old != m.New {
		steps = append(steps, []Move{m})
	}
	return steps
}

func stashEntries(value string) []string { return slices.Collect(strings.Lines(value)) }

// stashSteps splits a move of the stash into moves that each add an entry at the top, or drop one. The additions come
// first, so that an entry which only changes its place is never missing.
func stashSteps(m Move) []Move {
	var steps []Move
	entries, wanted := stashEntries(m.Old), stashEntries(m.New)
	become := func(next []string) {
		from := strings.Join(entries, "")
		entries = next
		steps = append(steps, Move{stashRef, from, strings.Join(next, "")})
	}
	drop := func(at int) { become(slices.Delete(slices.Clone(entries), at, at+1)) }
	var going []int
	stay := 0
	for i, entry := range entries {
		if stay < len(wanted) && wanted[stay] == entry {
			stay++
		} else {
			going = append(going, i)
		}
	}
	for _, entry := range wanted[stay:] {
		// Git logs nothing for the commit that is at the top already.
		top := len(entries) - 1
		if slices.Contains(going, top) && objects(entries[top])[0] == objects(entry)[0] {
			drop(top)
			going = going[:len(going)-1]
		}
		become(append(slices.Clone(entries), entry))
	}
	for _, at := range slices.Backward(going) {
		drop(at)
	}
	return steps
}

// midway reports whether a ref has one of its move's two values, or one that the steps between them pass through.
func midway(now state, m Move, moves []Move) bool {
	value := now[m.Ref]
	switch {
	case value == m.Old, value == m.New, m.Ref == unbornRef:
		return true
	case m.Ref == operationRef:
		return operationMidway(value, m)
	case m.Ref == headRef:
		// HEAD is detached while its branch makes way for the other.
		from, to := find(moves, strings.TrimPrefix(m.Old, symbolic)), find(moves, strings.TrimPrefix(m.New, symbolic))
		return from.New == "" && value == from.Old || to.Old == "" && value == to.New
	case m.Ref == stashRef:
		entries, old, wanted := stashEntries(value), stashEntries(m.Old), stashEntries(m.New)
		for _, entry := range slices.Concat(entries, old) {
			if slices.Contains(entries, entry) {
				if !slices.Contains(old, entry) && !slices.Contains(wanted, entry) {
					return false
				}
			} else if slices.Contains(wanted, entry) {
				return false
			}
		}
		return true
	}
	return false
}
