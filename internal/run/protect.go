package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// maxRestores bounds how often protected paths are put back in a row, while something keeps changing them.
	maxRestores = 3
	// maxRestoredPaths bounds the paths in one event.
	maxRestoredPaths = 100
)

// protection keeps the protected paths of one agent's workspace.
type protection struct {
	supervisor *Supervisor
	agent      *Agent
	base       snapshot.Hash
	globs      *verify.Globs
	// leftOut are the protected files that no snapshot has.
	leftOut verify.Stamps
}

// protect returns nil if the agent can change nothing that is protected. The globs were given in dir. A zero base is
// the agent's files as they are now.
func (s *Supervisor) protect(
	ctx context.Context, a *Agent, base snapshot.Hash, globs []string, dir string,
) (_ *protection, err error) {
	if len(globs) == 0 || a.Workspace.Kind() == mounts.ReadOnly {
		return nil, nil
	}
	if base == (snapshot.Hash{}) {
		if base, err = s.freeze(ctx, a); err != nil {
			return nil, err
		}
	}
	p := &protection{supervisor: s, agent: a, base: base, globs: compileGlobs(a, globs, dir)}
	p.leftOut = p.stampLeftOut()
	for _, glob := range p.guard().Unmatched() {
		if _, warned := s.unmatched.LoadOrStore(glob, true); !warned && len(p.leftOut) == 0 {
			s.Log.Notice(a.ID, "--protect "+glob+" matches no file, so it only keeps new ones out")
		}
	}
	// The tree is on disk before the record that names it.
	if err := a.Workspace.Host.Store.Sync(); err != nil {
		return nil, err
	}
	s.Log.Record(a.ID, &journal.Protection{Tree: base.String()})
	return p, nil
}

func (p *protection) guard() *verify.Guard { return guardOf(p.agent, p.base, p.globs) }

func (p *protection) stampLeftOut() verify.Stamps {
	w := p.agent.Workspace
	if w.Kind() != mounts.Plain {
		return verify.Stamps{}
	}
	return p.guard().Stamp(w.Host.Dir.LeftOut(), w.Host.Rules().Ignored)
}

func compileGlobs(a *Agent, globs []string, dir string) *verify.Globs {
	return verify.CompileGlobs(globs, a.Workspace.Host.Location.Root, dir)
}

// guardOf is called for each use, since the masks change.
func guardOf(a *Agent, base snapshot.Hash, globs *verify.Globs) *verify.Guard {
	host := a.Workspace.Host
	return &verify.Guard{Store: host.Store, Base: base, Globs: globs, Exempt: host.Protected()}
}

// end records that the paths are as they began, so that a resume need not put them back.
func (p *protection) end() {
	p.supervisor.Log.Record(p.agent.ID, &journal.Protection{Tree: p.base.String(), Ended: true})
}

// restore puts the protected paths back in the agent's files and commits. It returns the tree that this leaves, and the
// paths.
func (p *protection) restore(ctx context.Context) (tree snapshot.Hash, paths []string, err error) {
	if tree, paths, err = p.restoreFiles(ctx); err != nil {
		return tree, nil, err
	}
	if changed := p.leftOut.Changed(p.stampLeftOut()); len(changed) > 0 {
		return tree, nil, fmt.Errorf("%w: protected files have changed that are over --snapshot-size, "+
			"and so cannot be put back: %s", ErrUnverified, truncate.List(changed))
	}
	committed, err := p.agent.Workspace.PutBackInGit(ctx, tree, p.guard().Covers(), paths)
	if err != nil {
		return tree, nil, cmp.Or(context.Cause(ctx), fmt.Errorf("cannot put the protected paths back in git: %w", err))
	}
	if committed {
		p.supervisor.Log.Notice(p.agent.ID, "the agent's commits changed protected paths, so one more puts them back")
	}
	return tree, paths, nil
}

func (p *protection) restoreFiles(ctx context.Context) (tree snapshot.Hash, paths []string, err error) {
	for range maxRestores + 1 {
		if tree, err = p.read(ctx); err != nil {
			return tree, nil, err
		}
		restored, err := p.guard().Restore(tree)
		if err != nil || restored == tree {
			return tree, slices.Compact(slices.Sorted(slices.Values(paths))), err
		}
		changed, err := p.write(ctx, tree, restored)
		if err != nil {
			return tree, nil, fmt.Errorf("cannot put the protected paths back: %w", err)
		}
		paths = append(paths, changed...)
	}
	return tree, nil, errors.New("the protected paths keep changing; stop the program that writes them")
}

// read returns the agent's files, with those that it has locked and that are or may hold protected ones.
func (p *protection) read(ctx context.Context) (snapshot.Hash, error) {
	for reaches := p.guard().Reaches(); ; {
		tree, err := p.supervisor.freeze(ctx, p.agent)
		if err != nil || !p.agent.Workspace.Unlock(reaches) {
			return tree, err
		}
	}
}

// write makes the changes from one tree to another in the workspace, and reports all but those to bytecode.
func (p *protection) write(ctx context.Context, from, to snapshot.Hash) ([]string, error) {
	w := p.agent.Workspace
	changes, err := w.Host.Store.Diff(from, to)
	if err != nil {
		return nil, err
	}
	ignored := diff.IgnoredIn(w.Host.Store, w.Host.Rules(), p.base, from)
	changes = slices.DeleteFunc(changes, func(c snapshot.Change) bool {
		return ignore.IsBytecode(c.Path) && ignored.Covers(c)
	})
	if err := p.keepReplaced(changes); err != nil {
		return nil, err
	}
	if _, err := w.Merge(ctx, from, to); err != nil {
		return nil, err
	}
	p.supervisor.Executor.Checkpoints.Touch()
	if len(changes) == 0 {
		return nil, nil
	}
	meant := slices.DeleteFunc(slices.Clone(changes), func(c snapshot.Change) bool {
		return c.After.Kind == snapshot.Absent && ignored.Covers(c)
	})
	event := &journal.Restored{Ignored: len(meant) == 0}
	if !event.Ignored {
		changes = meant
	}
	paths := diff.Files(changes)
	event.Count, event.Paths = len(paths), paths[:min(len(paths), maxRestoredPaths)]
	p.supervisor.Log.Record(p.agent.ID, event)
	if event.Ignored {
		return nil, nil
	}
	return paths, nil
}

// keepReplaced sets aside what the changes are about to destroy in the user's directory. That may be the user's own
// edit, which no checkpoint needs to have seen.
func (p *protection) keepReplaced(changes []snapshot.Change) error {
	w := p.agent.Workspace
	replaced := slices.DeleteFunc(diff.Contents(snapshot.Reverse(changes)), func(c snapshot.Change) bool {
		return !w.Host.Store.Has(c.After.Hash)
	})
	if w.Kind() != mounts.Plain || len(replaced) == 0 {
		return nil
	}
	aside, err := undo.DescribeAside(w.Host.Store, replaced)
	if err != nil {
		return err
	}
	return p.supervisor.Log.Append(p.agent.ID, &journal.Protection{Tree: p.base.String(), Replaced: aside.Tree})
}
