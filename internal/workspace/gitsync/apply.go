package gitsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// apply makes all of the moves. If one fails, it rolls back the others as far as it can. If the index is among the
// moves, the caller holds lock, and index is the new content. Once begun, apply is not cancelled.
func (g *session) apply(moves []Move, why string, lock *indexLock, index content) error {
	uncancelled := *g
	uncancelled.ctx = context.WithoutCancel(g.ctx)
	// A branch a/b can be made only after a is gone, and not in the same transaction.
	var deletions, updates, head, stash []Move
	movesIndex := false
	for _, m := range moves {
		switch {
		case m.Ref == indexRef:
			movesIndex = true
		case m.Ref == headRef:
			head = append(head, m)
		case m.Ref == stashRef:
			stash = append(stash, m)
		case m.New == "":
			deletions = append(deletions, m)
		default:
			updates = append(updates, m)
		}
	}
	var done [][]Move
	var err error
	for _, step := range [][]Move{deletions, updates, head, stash} {
		if err = uncancelled.step(step, why); err != nil {
			break
		}
		done = append(done, step)
	}
	if err == nil && movesIndex {
		err = lock.commit(index)
	}
	if err != nil {
		for _, step := range slices.Backward(done) {
			err = errors.Join(err, uncancelled.step(reversed(step), why+" (taken back)"))
		}
	}
	return err
}

func reversed(moves []Move) []Move {
	back := make([]Move, len(moves))
	for i, m := range moves {
		back[i] = Move{m.Ref, m.New, m.Old}
	}
	return back
}

// step moves HEAD, or the stash, or other refs in one transaction.
func (g *session) step(moves []Move, why string) error {
	if len(moves) == 0 {
		return nil
	}
	switch moves[0].Ref {
	case headRef:
		return g.moveHead(moves[0], why)
	case stashRef:
		return g.moveStash(moves[0])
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

// moveStash drops and adds entries one by one, so that those which stay keep their dates.
func (g *session) moveStash(m Move) error {
	if err := g.checkUnmoved(m); err != nil {
		return err
	}
	old, wanted := slices.Collect(strings.Lines(m.Old)), slices.Collect(strings.Lines(m.New))
	var commands [][]string
	stay := 0
	for i, entry := range old {
		if stay < len(wanted) && wanted[stay] == entry {
			stay++
		} else {
			name := fmt.Sprintf("%s@{%d}", stashRef, len(old)-1-i)
			commands = append(commands, []string{"reflog", "delete", "--updateref", "--rewrite", name})
		}
	}
	if stay == 0 {
		commands = [][]string{{"update-ref", "--no-deref", "-d", stashRef}}
	}
	for _, entry := range wanted[stay:] {
		id, message, _ := strings.Cut(strings.TrimSuffix(entry, "\n"), " ")
		args := []string{"update-ref", "--no-deref", "--create-reflog", "-m", message, stashRef, id}
		commands = append(commands, args)
	}
	for _, args := range commands {
		if _, err := g.run("", args...); err != nil {
			return err
		}
	}
	return nil
}
