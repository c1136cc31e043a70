package gitsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/failpoint"
)

// apply makes all of the moves, from the state now. If one fails, it rolls back the others as far as it can. If the
// index is among the moves, the caller holds lock, and index is the new content. Once begun, apply is not cancelled.
func (g *session) apply(now state, moves []Move, why string, lock *indexLock, index content) error {
	uncancelled := *g
	uncancelled.ctx = context.WithoutCancel(g.ctx)
	var done [][]Move
	var err error
	for _, step := range order(now, moves) {
		err = uncancelled.step(step, why)
		// The operation alone can be left half moved.
		if err == nil || has(step, operationRef) {
			done = append(done, step)
		}
		if err != nil {
			break
		}
	}
	if err == nil && movesIndex(moves) {
		if find(moves, operationRef).New+find(moves, conflictsRef).New != "" {
			index = g.withStatData(index)
		}
		err = failpoint.Write(g.ctx, func() error { return lock.commit(index) })
	}
	if err == nil {
		return nil
	}
	for _, step := range slices.Backward(done) {
		// Skipping a step could delete the branch that HEAD still names.
		if backErr := uncancelled.step(reversed(step), why+" (taken back)"); backErr != nil {
			return errors.Join(err, backErr)
		}
	}
	return err
}

func movesIndex(moves []Move) bool {
	return slices.ContainsFunc(moves, func(m Move) bool {
		return m.Old != m.New && (m.Ref == indexRef || m.Ref == conflictsRef)
	})
}

func reversed(moves []Move) []Move {
	back := make([]Move, len(moves))
	for i, m := range moves {
		back[i] = Move{m.Ref, m.New, m.Old}
	}
	return back
}

// step moves HEAD, the stash or the operation, or other refs in one transaction.
func (g *session) step(moves []Move, why string) error {
	if len(moves) == 0 {
		return nil
	}
	if err := failpoint.Check(g.ctx); err != nil {
		return err
	}
	switch moves[0].Ref {
	case headRef:
		return g.moveHead(moves[0], why)
	case stashRef:
		return g.moveStash(moves[0])
	case operationRef:
		return g.moveOperation(moves[0])
	}
	var commands []string
	for _, m := range moves {
		from, to := cmp.Or(m.Old, g.noID()), cmp.Or(m.New, g.noID())
		commands = append(commands, fmt.Sprintf("update %s\x00%s\x00%s\x00", m.Ref, to, from))
	}
	_, err := g.run(strings.Join(commands, ""), "update-ref", "-m", why, "--no-deref", "-z", "--stdin")
	return err
}

// checkUnmoved stands in for compare-and-swap where git has none.
func (g *session) checkUnmoved(m Move) error {
	now, _, err := g.readState(g.gitDir, g.common)
	if err == nil && now[m.Ref] != m.Old {
		return fmt.Errorf("%s has just been moved", m.Ref)
	}
	return err
}

func (g *session) moveHead(m Move, why string) error {
	if err := g.checkUnmoved(m); err != nil {
		return err
	}
	args := []string{"update-ref", "-m", why, "--no-deref", headRef, m.New}
	if branch, ok := strings.CutPrefix(m.New, symbolic); ok {
		args = []string{"symbolic-ref", "-m", why, headRef, branch}
	}
	_, err := g.run("", args...)
	return err
}

// moveStash adds or drops one entry, so that the others keep their dates.
func (g *session) moveStash(m Move) error {
	if err := g.checkUnmoved(m); err != nil {
		return err
	}
	old, wanted := stashEntries(m.Old), stashEntries(m.New)
	same := 0
	for same < min(len(old), len(wanted)) && old[same] == wanted[same] {
		same++
	}
	var args []string
	switch {
	case len(wanted) == 0:
		args = []string{"update-ref", "--no-deref", "-d", stashRef}
	case len(wanted) < len(old):
		entry := fmt.Sprintf("%s@{%d}", stashRef, len(old)-1-same)
		args = []string{"reflog", "delete", "--updateref", "--rewrite", entry}
	case same < len(old):
		// Git adds only at the top, so putting a dropped entry back takes several steps.
		for _, step := range stashSteps(m) {
			if err := g.moveStash(step); err != nil {
				return err
			}
		}
		return nil
	default:
		id, message, _ := strings.Cut(strings.TrimSuffix(wanted[same], "\n"), " ")
		args = []string{"update-ref", "--no-deref", "--create-reflog", "-m", message, stashRef, id}
	}
	_, err := g.run("", args...)
	return err
}

// checkUnlocked fails if another git holds, or has left behind, a lock that the moves need.
func (g *session) checkUnlocked(moves []Move) error {
	var locks []string
	for _, m := range moves {
		switch {
		case m.Old == m.New, !isRef(m.Ref) && m.Ref != operationRef:
			continue
		case g.config.reftable:
			locks = append(locks, filepath.Join(g.gitDir, reftableList), filepath.Join(g.common, reftableList))
			continue
		case m.Ref == operationRef:
			for _, name := range slices.Concat(operationRefs, companionRefs) {
				locks = append(locks, filepath.Join(g.gitDir, name))
			}
		case m.Ref != headRef:
			locks = append(locks, filepath.Join(g.common, m.Ref), filepath.Join(g.common, "logs", m.Ref))
		}
		// Git also locks HEAD to log a move of its branch.
		locks = append(locks, filepath.Join(g.gitDir, headRef))
		if m.New == "" || m.Ref == operationRef {
			locks = append(locks, filepath.Join(g.common, "packed-refs"))
		}
	}
	for _, lock := range locks {
		if _, err := os.Lstat(lock + ".lock"); err == nil {
			return lockedError(lock + ".lock")
		}
	}
	return nil
}

func lockedError(path string) error {
	return fmt.Errorf("git's lock %s is in the way; wait for the git command that holds it, "+
		"or remove the file if none is running", path)
}
