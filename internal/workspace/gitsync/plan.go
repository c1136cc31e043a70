package gitsync

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

const maxMoves = 2000

// wantedMoves returns the moves from base to the sandbox's state, sorted by ref.
func wantedMoves(base, theirs state) ([]Move, error) {
	all := state{}
	maps.Copy(all, base)
	maps.Copy(all, theirs)
	var moves []Move
	count := 0
	for _, ref := range slices.Sorted(maps.Keys(all)) {
		m := Move{ref, base[ref], theirs[ref]}
		switch {
		case m.Old == m.New, (ref == indexRef || ref == conflictsRef) && theirs[indexRef] == "":
		case ref == headRef, ref == indexRef, ref == conflictsRef, ref == stashRef,
			importable(ref) && !strings.HasPrefix(m.Old, symbolic) && !strings.HasPrefix(m.New, symbolic):
			moves, count = append(moves, m), count+max(1, len(gained(m)))
		}
	}
	if count > maxMoves {
		return nil, fmt.Errorf("more than %d refs have changed", maxMoves)
	}
	return moves, nil
}

// withContext adds to the moves from the state now what an undo of them has to know, and sorts them by ref. While
// something is unfinished, that is the whole checkout, since its parts make sense only together.
func withContext(now state, moves []Move) []Move {
	after := maps.Clone(now)
	for _, m := range moves {
		after[m.Ref] = m.New
	}
	after.noteUnborn()
	var refs []string
	if now[unbornRef] != after[unbornRef] {
		refs = append(refs, unbornRef)
	}
	checkout := checkoutOf(now, after)
	if cmp.Or(now[operationRef], now[conflictsRef], after[operationRef], after[conflictsRef]) != "" &&
		slices.ContainsFunc(checkout, func(ref string) bool { return has(moves, ref) }) {
		refs = append(refs, checkout...)
	}
	for _, ref := range refs {
		if !has(moves, ref) && (!strings.HasPrefix(ref, "refs/") || isBranch(ref) && now[ref] != "") {
			moves = append(moves, Move{ref, now[ref], after[ref]})
		}
	}
	slices.SortFunc(moves, func(a, b Move) int { return cmp.Compare(a.Ref, b.Ref) })
	return moves
}

// checkoutOf returns what moves together or not at all between two states.
func checkoutOf(from, to state) []string {
	refs := []string{
		from.branch(), to.branch(), from.rebased(), to.rebased(), headRef, operationRef, indexRef, conflictsRef,
	}
	return slices.DeleteFunc(refs, func(ref string) bool { return ref == "" })
}

// plan decides which of the wanted moves are made.
type plan struct {
	git *session
	// base is the last state that both sides had, theirs is the sandbox's, and now is the real repository's.
	base, theirs, now state
	// refused gives the reason for each ref that is not moved.
	refused map[string]string
	// together holds the refs of the checkout, which move together or not at all. checkout says why they do not, or
	// is empty.
	together []string
	checkout string
}

func (p *plan) inCheckout(ref string) bool { return slices.Contains(p.together, ref) }

func (p *plan) refuse(ref, why string) {
	p.refused[ref] = cmp.Or(p.refused[ref], why)
	if p.inCheckout(ref) {
		p.checkout = cmp.Or(p.checkout, why)
	}
}

func (p *plan) reason(ref string) string {
	if p.inCheckout(ref) {
		return p.checkout
	}
	return p.refused[ref]
}

func (p *plan) allowed(moves []Move) []Move {
	return slices.DeleteFunc(slices.Clone(moves), func(m Move) bool { return p.reason(m.Ref) != "" })
}

// remaining returns what is left of the moves where an import that was cut off has begun them.
func (p *plan) remaining(wanted []Move) []Move {
	var moves []Move
	for _, m := range wanted {
		if midway(p.now, m, wanted) {
			p.base[m.Ref], m.Old = p.now[m.Ref], p.now[m.Ref]
		}
		if m.Old != m.New {
			moves = append(moves, m)
		}
	}
	return moves
}

// checkRefs refuses the moves that would overwrite the user's work, or change a branch that another worktree uses.
func (p *plan) checkRefs(moves []Move) error {
	elsewhere, err := p.git.usedElsewhere()
	if err != nil {
		return err
	}
	if exists(p.git.gitDir, bisectFile) {
		p.refuse(headRef, "a bisection is under way in your repository")
	}
	if branch := p.theirs.rebased(); branch != p.base.rebased() && elsewhere[branch] {
		p.refuse(headRef, describe(branch)+" is checked out in another worktree")
	}
	for _, branch := range newlyUpdated(find(moves, operationRef)) {
		if elsewhere[branch] {
			p.refuse(operationRef, "the rebase would move "+describe(branch)+", which another worktree uses")
		}
	}
	for _, ref := range p.together {
		if p.now[ref] != p.base[ref] {
			p.refuse(ref, "you changed "+describe(ref)+" meanwhile")
		}
	}
	if p.theirs.commit() == "" && p.now[p.theirs.branch()] != "" {
		p.refuse(headRef, "the sandbox's HEAD names a branch that was deleted")
	}
	if branch := p.theirs.branch(); branch != "" && branch != p.base.branch() {
		switch {
		case !importable(branch), !strings.HasPrefix(branch, branches), strings.HasPrefix(p.theirs[branch], symbolic):
			p.refuse(headRef, "the sandbox's HEAD names no ordinary branch")
		case elsewhere[branch]:
			p.refuse(headRef, describe(branch)+" is checked out in another worktree")
		}
	}
	for _, m := range moves {
		switch name, isTag := strings.CutPrefix(m.Ref, tags); {
		case isTag && m.Old != "":
			p.refuse(m.Ref, "only new tags come over")
		case isTag && (p.now[branches+name] != "" || p.now["refs/remotes/"+name] != ""):
			p.refuse(m.Ref, "it would hide the branch of that name")
		case p.now[m.Ref] != m.Old:
			p.refuse(m.Ref, "you changed "+describe(m.Ref)+" meanwhile")
		case elsewhere[m.Ref]:
			p.refuse(m.Ref, describe(m.Ref)+" is checked out in another worktree")
		case m.Ref == p.now.branch() && !p.inCheckout(m.Ref):
			p.refuse(m.Ref, "you checked it out meanwhile")
		}
	}
	return nil
}

// checkNames refuses new refs whose names collide with those that stay.
func (p *plan) checkNames(moves []Move) {
	staying := maps.Clone(p.now)
	for _, m := range p.allowed(moves) {
		if m.New == "" {
			delete(staying, m.Ref)
		}
	}
	used := namesOf(staying)
	for _, m := range p.allowed(moves) {
		if m.Old == "" && importable(m.Ref) {
			if used.collides(m.Ref) {
				p.refuse(m.Ref, "the name of "+describe(m.Ref)+" collides with another")
			}
			used.add(m.Ref)
		}
	}
}

// checkPaths refuses what would add a masked file to git, which ends its mask, or record the empty file that
// commands see in its place. For missing paths it refuses what would delete them.
func (p *plan) checkPaths(moves []Move, paths []string, missing bool) error {
	if len(paths) == 0 {
		return nil
	}
	listed, reason := listOf(paths), "git would track the masked file %.200q"
	if missing {
		reason = "git would delete %.200q, which the sandbox was not given"
	}
	for _, m := range p.allowed(moves) {
		var ids []string
		for _, k := range gained(m) {
			ids = append(ids, k.id)
		}
		// What the user had already staged or committed is allowed.
		known := []string{p.base[indexRef], p.base.commit()}
		switch {
		case m.Ref == indexRef:
			ids = []string{m.New}
		case m.Ref == conflictsRef:
			if name := p.listedConflict(m, listed, missing); name != "" {
				p.refuse(m.Ref, fmt.Sprintf(reason, name))
			}
		case m.Ref == operationRef:
			name, err := p.stepEntry(m, known, listed, missing)
			if err == nil {
				ids, err = p.newCommits(decodeOperation(m.New))
			}
			if err != nil {
				p.refuse(m.Ref, cannotHandBack+err.Error())
			} else if name != "" {
				p.refuse(m.Ref, fmt.Sprintf(reason, name))
			}
		case m.Ref == headRef:
			ids = objects(p.theirs.commit())
		case strings.HasPrefix(m.Ref, tags):
			// A tag is never checked out by accident, and need not name a tree.
			continue
		case m.Ref != stashRef && m.Old != "":
			known = append(known, m.Old)
		}
		for _, id := range ids {
			name, err := p.newEntry(id, known, listed, missing)
			if err != nil && p.git.config.partial {
				p.refuse(m.Ref, "its files cannot be listed in this partial clone: "+err.Error())
			} else if err != nil {
				return err
			}
			if name != "" {
				p.refuse(m.Ref, fmt.Sprintf(reason, name))
			}
		}
	}
	return nil
}

// listedConflict returns a listed path that a move of the conflicts adds to the index, or "". With deleted, it returns
// one whose conflict was resolved by deleting it.
func (p *plan) listedConflict(m Move, listed map[string]bool, deleted bool) string {
	from, to := m.Old, m.New
	if deleted {
		from, to = to, from
	}
	had := map[string]bool{}
	for _, entry := range conflictsOf(from) {
		had[entry.path] = true
	}
	for _, entry := range conflictsOf(to) {
		if had[entry.path] || !isListed(listed, entry.path) {
			continue
		}
		tree := p.base[indexRef]
		if deleted {
			tree = p.theirs[indexRef]
		}
		if _, err := p.git.run("", "rev-parse", "--verify", tree+":"+entry.path); err != nil {
			return entry.path
		}
	}
	return ""
}

// ownCommits returns those of the user's HEAD and operation, to which no ref need lead.
func (p *plan) ownCommits() []string {
	own := decodeOperation(p.base[operationRef])
	return slices.Concat(own.needed(), own.planned(), objects(p.base.commit()))
}

// newHistory returns the commits that an operation leads to, and that neither the user's checkout nor the refs do.
func (p *plan) newHistory(op operation, refs ...string) ([]string, error) {
	revisions := slices.Concat(op.commits(), op.planned())
	for _, id := range p.ownCommits() {
		revisions = append(revisions, "^"+id)
	}
	output, err := p.git.run(lines(revisions),
		append([]string{"rev-list", "--ignore-missing", "--stdin", "--not"}, refs...)...)
	return objects(output), err
}

// newCommits returns the commits that an operation may check out or pick, and that none of the user's branches leads
// to. Tags do not count, since they come over whatever they hold.
func (p *plan) newCommits(op operation) ([]string, error) {
	history, err := p.newHistory(op, "--branches", "--remotes")
	if err != nil || len(history) == 0 {
		return nil, err
	}
	output, err := p.git.run(lines(slices.Concat(op.commits(), op.planned())),
		"rev-list", "--ignore-missing", "--no-walk", "--stdin")
	named := setOf(objects(output))
	return slices.DeleteFunc(history, func(id string) bool { return !named[id] }), err
}

// stepEntry is newEntry for the trees that new steps bring in, however old they are: those that are reset to or
// merged, and the parents of a commit that is reverted.
func (p *plan) stepEntry(m Move, known []string, listed map[string]bool, deleted bool) (string, error) {
	op, seen := decodeOperation(m.New), map[string]bool{}
	for _, s := range decodeOperation(m.Old).steps() {
		seen[strings.Join(s, " ")] = true
	}
	for _, s := range op.steps() {
		commits, targets := s.operands()
		known := known
		switch {
		case seen[strings.Join(s, " ")]:
			continue
		case s.is("revert"):
			parents, err := p.git.run("", "rev-parse", commits[0]+"^@")
			if err != nil {
				return "", err
			}
			targets, known = objects(parents), slices.Concat(known, commits)
		case deleted:
			// An old commit lacks all the files that came later.
			continue
		}
		for _, id := range targets {
			if label := op[rewritten+id]; label != "" {
				id = strings.TrimSpace(label)
			} else if !p.git.validID(id) {
				continue
			}
			if name, err := p.newEntry(id, known, listed, deleted); name != "" || err != nil {
				return name, err
			}
		}
	}
	return "", nil
}

// listOf returns paths in the form that isListed takes.
func listOf(paths []string) map[string]bool {
	listed := map[string]bool{}
	for _, name := range paths {
		listed[strings.ToLower(path.Clean(name))] = true
	}
	return listed
}

// isListed reports whether a path or a directory above it is listed, in lower case.
func isListed(listed map[string]bool, name string) bool {
	for at := strings.ToLower(name); at != "." && at != "/"; at = path.Dir(at) {
		if listed[at] {
			return true
		}
	}
	return false
}

// newEntry returns a listed path whose entry in the tree id is in none of the known trees, or "". With deleted, it
// returns a listed path that id lacks and all the known trees have.
func (p *plan) newEntry(id string, known []string, listed map[string]bool, deleted bool) (string, error) {
	counts := map[string]int{}
	for i, tree := range known {
		differences, err := p.git.diff(tree, id)
		if err != nil {
			return "", err
		}
		for _, d := range differences {
			if (d.mode == "") == deleted && isListed(listed, d.path) {
				counts[d.path]++
			}
		}
		maps.DeleteFunc(counts, func(_ string, count int) bool { return count <= i })
		if len(counts) == 0 {
			return "", nil
		}
	}
	return slices.Min(slices.Collect(maps.Keys(counts))), nil
}

func describe(ref string) string {
	switch ref {
	case indexRef:
		return "the index"
	case conflictsRef:
		return "the list of conflicts"
	case operationRef:
		return "the state of the merge or rebase"
	case stashRef:
		return "the stash"
	}
	if name, ok := strings.CutPrefix(ref, branches); ok {
		return "branch " + name
	}
	if name, ok := strings.CutPrefix(ref, tags); ok {
		return "tag " + name
	}
	return ref
}
