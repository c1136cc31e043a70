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

// maxBranchPart is what a file's name can hold, less git's ".lock".
const maxBranchPart = 250

// Branch is a branch that a run's result is put on.
type Branch struct {
	// Name has no "refs/heads/".
	Name string
	// Tip is the commit that the run has put there before, or "".
	Tip string
}

// BranchName returns the name of the branch that a ref is, if it is one.
func BranchName(ref string) (string, bool) { return strings.CutPrefix(ref, branches) }

// Head returns the commit that new branches start from.
func (r *Repo) Head() (string, error) {
	now, _, err := r.readWithOperation(r.gitDir, r.common)
	switch {
	case err != nil:
		return "", err
	case now.commit() == "":
		return "", errors.New("the repository has no commit to start from; make one")
	case now[operationRef] != "":
		return "", errors.New("a merge, rebase or cherry-pick is unfinished; finish or abort it")
	}
	return now.commit(), nil
}

// HasCommit reports whether id is the full name of one of the repository's commits.
func (r *Repo) HasCommit(ctx context.Context, id string) bool {
	g, err := r.session(ctx)
	if err != nil {
		return false
	}
	defer g.close()
	return r.validID(id) && g.checkObjects([]Move{{Ref: headRef, New: id}}) == nil
}

// CheckBranches fails unless all of the branches can be made, or moved on from their Tip.
func (r *Repo) CheckBranches(ctx context.Context, wanted []Branch) error {
	g, err := r.session(ctx)
	if err != nil {
		return err
	}
	defer g.close()
	now, _, err := g.readState(g.gitDir, g.common)
	if err != nil {
		return err
	}
	inUse, err := g.usedElsewhere()
	if err != nil {
		return err
	}
	inUse[now.branch()] = true
	existing, planned := namesOf(now), namesOf(nil)
	for _, b := range wanted {
		switch ref := branches + b.Name; {
		case !validBranch(b.Name):
			return fmt.Errorf("%.300q is no valid name for a branch; `git help check-ref-format` has the rules", b.Name)
		case planned.collides(ref):
			return fmt.Errorf("the name of branch %s collides with that of another task; give each task its own, "+
				"with a placeholder", b.Name)
		case now[ref] != "" && b.Tip == "":
			return fmt.Errorf("branch %s already exists; choose another name, or delete it", b.Name)
		case now[ref] != "" && now[ref] != b.Tip:
			return fmt.Errorf("branch %s has moved since the run made it; rename it, or start a new run", b.Name)
		case inUse[ref]:
			return fmt.Errorf("branch %s is checked out; switch to another", b.Name)
		case now[ref] == "" && existing.collides(ref):
			return fmt.Errorf("the name of branch %s collides with an existing branch, as a directory or by case; "+
				"choose another", b.Name)
		}
		planned.add(branches + b.Name)
	}
	return nil
}

// validBranch also refuses the names that git would take for something else.
func validBranch(name string) bool {
	tooLong := func(part string) bool { return len(part) > maxBranchPart }
	return isBranch(branches+name) && name != "@" && !strings.HasPrefix(name, "refs/") &&
		!slices.ContainsFunc(strings.Split(name, "/"), tooLong)
}

// Head returns the commit that commands have left checked out, or "".
func (d *Dir) Head() string {
	s, _, _ := d.repo.readState(d.path, d.path)
	return s.commit()
}

// ImportBranch is Import for the one branch that CommitScript has made. Nothing else moves. It returns the branch's
// commit, or "" if that is start, where it makes no branch.
func (d *Dir) ImportBranch(
	ctx context.Context, stream io.Reader, b Branch, start string, o ImportOptions,
) (tip string, notes []string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	o.MaxBytes = cmp.Or(max(o.MaxBytes, 0), defaultMaxBytes)
	buffered := bufio.NewReaderSize(&limited{reader: stream, limit: o.MaxBytes}, 64<<10)
	theirs, err := d.repo.readManifest(buffered)
	if err != nil {
		return "", nil, err
	}
	g, err := d.repo.session(ctx)
	if err != nil {
		return "", nil, err
	}
	defer g.close()
	now, _, err := g.readState(g.gitDir, g.common)
	if err != nil {
		return "", nil, err
	}
	m := Move{Ref: branches + b.Name, New: theirs.state[headRef]}
	if now[m.Ref] != "" {
		m.Old = b.Tip
	}
	if !validBranch(b.Name) || !d.repo.validID(m.New) {
		return "", nil, errors.New("the sandbox has made no commit for it")
	}
	if err := g.importPack(buffered, o.MaxBytes, []Move{m}); err != nil {
		return "", nil, err
	}
	switch {
	case m.New == m.Old && now[m.Ref] == m.Old:
		return m.New, nil, nil
	case m.New == start && m.Old == "":
		return "", nil, nil
	}
	notes, err = d.moveBranch(g, m, start, o)
	return m.New, notes, err
}

// moveBranch makes one move, as if it were all that commands had done in a checkout of start.
func (d *Dir) moveBranch(g *session, m Move, start string, o ImportOptions) ([]string, error) {
	notes, err := d.beforeMoves(g, []Move{m}, &o)
	if err != nil {
		return nil, err
	}
	if o.KeepOnly {
		return nil, errors.New(strings.Join(notes, "; "))
	}
	d.base = state{headRef: start, indexRef: start}
	after := maps.Clone(d.base)
	after[m.Ref] = m.New
	moves, more, err := d.move(g, &manifest{state: after}, []Move{m}, o)
	if err == nil && !has(moves, m.Ref) && d.base[m.Ref] != m.New {
		return notes, errors.New(strings.Join(more, "; "))
	}
	return append(notes, more...), err
}
