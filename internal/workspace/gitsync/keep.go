package gitsync

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// keptObject is an object that needs a ref below refs/nestbox/.
type keptObject struct {
	// from is the ref that named it.
	from, id string
}

// autostash stands in for the ref of the commit in which an operation has put uncommitted work aside.
const autostash = "autostash"

// gained returns what a move's new value names and its old one does not.
func gained(m Move) []keptObject {
	if !isRef(m.Ref) {
		return nil
	}
	var all []keptObject
	old := objects(m.Old)
	for _, id := range objects(m.New) {
		if !slices.Contains(old, id) {
			all = append(all, keptObject{m.Ref, id})
		}
	}
	return all
}

// keep gives each object a ref below under, and returns the refs in the same order. It overwrites none.
func (g *session) keep(under string, all []keptObject) ([]string, error) {
	if len(all) == 0 {
		return nil, nil
	}
	now, _, err := g.readState(g.gitDir, g.common)
	if err != nil {
		return nil, err
	}
	used := namesOf(now)
	var refs []string
	var moves []Move
	for _, k := range all {
		ref := under + "/" + strings.TrimPrefix(k.from, "refs/")
		if k.from == headRef {
			ref = under + "/detached"
		}
		if now[ref] != k.id && (used.collides(ref) || !validRef(ref)) {
			ref = under + "/" + k.id
		}
		refs = append(refs, ref)
		if now[ref] != k.id {
			moves, now[ref] = append(moves, Move{Ref: ref, New: k.id}), k.id
			used.add(ref)
		}
	}
	return refs, g.step(moves, "nestbox: keep")
}

// keepStaged keeps the sandbox's index as a commit on its HEAD, unless the real index or that HEAD has the same tree.
func (g *session) keepStaged(under, realTree string, theirs state) ([]string, error) {
	tree, head := theirs[indexRef], theirs.commit()
	if tree == "" || tree == realTree || head == "" && slices.Contains(emptyTrees, tree) {
		return nil, nil
	}
	args := []string{"commit-tree", "--no-gpg-sign", "-m", "Staged in the sandbox", tree}
	if head != "" {
		if committed, err := g.run("", "rev-parse", "--verify", head+"^{tree}"); err != nil || committed == tree {
			return nil, err
		}
		args = append(args, "-p", head)
	}
	id, err := g.with("GIT_AUTHOR_NAME=nestbox").with("GIT_AUTHOR_EMAIL=nestbox@localhost").run("", args...)
	if err != nil {
		return nil, err
	}
	refs, err := g.keep(under, []keptObject{{indexRef, id}})
	if err != nil {
		return nil, err
	}
	return []string{fmt.Sprintf("what was staged in the sandbox is kept as %s (%.12s)", refs[0], id)}, nil
}

// keepUpdated keeps the tips of the branches that a rebase which comes back will move or delete when it ends.
func (g *session) keepUpdated(under string, now state, moves []Move) ([]string, error) {
	var all []keptObject
	for _, branch := range newlyUpdated(find(moves, operationRef)) {
		for _, id := range slices.Compact([]string{now[branch], find(moves, branch).New}) {
			if g.validID(id) {
				all = append(all, keptObject{branch, id})
			}
		}
	}
	refs, err := g.keep(under+"/before-rebase", all)
	if err != nil {
		return nil, err
	}
	var notes []string
	for i, k := range all {
		notes = append(notes, fmt.Sprintf("finishing the rebase moves or deletes %s; it is kept as %s (%.12s)",
			describe(k.from), refs[i], k.id))
	}
	return notes, nil
}

// orphans returns what the moves would leave without any ref, given the state before them.
func (g *session) orphans(now state, moves []Move) ([]keptObject, error) {
	var candidates []keptObject
	after := maps.Clone(now)
	for _, m := range reversed(moves) {
		candidates, after[m.Ref] = append(candidates, gained(m)...), m.Old
	}
	for _, id := range decodeOperation(now[operationRef]).autostashes() {
		if g.validID(id) && !slices.Contains(decodeOperation(after[operationRef]).autostashes(), id) {
			candidates = append(candidates, keptObject{autostash, id})
		}
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	var revisions []string
	for _, k := range candidates {
		revisions = append(revisions, k.id)
	}
	maps.DeleteFunc(after, func(name, _ string) bool { return !isRef(name) })
	for _, value := range after {
		for _, id := range objects(value) {
			revisions = append(revisions, "^"+id)
		}
	}
	// With --objects an annotated tag is listed too.
	lost, err := g.listObjects(revisions, "--ignore-missing", "--stdin")
	listed := map[string]bool{}
	for _, id := range objects(lost) {
		listed[id] = true
	}
	return slices.DeleteFunc(candidates, func(k keptObject) bool { return !listed[k.id] }), err
}
