package run

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace/diff"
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
	globs      []string
	dir        string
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
	for _, glob := range guardOf(a, base, globs, dir).Unmatched() {
		if _, warned := s.unmatched.LoadOrStore(glob, true); !warned {
			s.Log.Notice(a.ID, "--protect "+glob+" matches no file, so it only keeps new ones out")
		}
	}
	// The tree is on disk before the record that names it.
	if err := a.Workspace.Host.Store.Sync(); err != nil {
		return nil, err
	}
	s.Log.Record(a.ID, &journal.Protection{Tree: base.String()})
	return &protection{supervisor: s, agent: a, base: base, globs: globs, dir: dir}, nil
}

func guardOf(a *Agent, base snapshot.Hash, globs []string, dir string) *verify.Guard {
	host := a.Workspace.Host
	return &verify.Guard{
		Store: host.Store, Base: base, Globs: globs, Root: host.Location.Root, Dir: dir, Exempt: host.Protected(),
	}
}

// end records that the paths are as they began, so that a resume need not put them back.
func (p *protection) end() {
	p.supervisor.Log.Record(p.agent.ID, &journal.Protection{Tree: p.base.String(), Ended: true})
}

// restore puts the protected paths back in the agent's workspace. It returns the tree that this leaves, and the paths.
func (p *protection) restore(ctx context.Context) (tree snapshot.Hash, paths []string, err error) {
	for range maxRestores + 1 {
		if tree, err = p.supervisor.freeze(ctx, p.agent); err != nil {
			return tree, nil, err
		}
		restored, err := guardOf(p.agent, p.base, p.globs, p.dir).Restore(tree)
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

// write makes the changes from one tree to another in the workspace, and reports them.
func (p *protection) write(ctx context.Context, from, to snapshot.Hash) ([]string, error) {
	w := p.agent.Workspace
	changes, err := w.Host.Store.Diff(from, to)
	if err != nil {
		return nil, err
	}
	if _, err := w.Merge(ctx, from, to); err != nil {
		return nil, err
	}
	p.supervisor.Executor.Checkpoints.Touch()
	ignored := diff.IgnoredIn(w.Host.Store, w.Host.Rules(), p.base, from)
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
