// Package mounts turns a workspace into the mounts that an agent's containers get.
package mounts

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Kind says how a view relates to the real workspace.
type Kind string

// The kinds of view.
const (
	Plain    Kind = "plain"
	ReadOnly Kind = "read-only"
	Private  Kind = "private"
)

// Options are the user's choices for a run's views.
type Options struct {
	ReadOnly bool
	// Mounts are further directories and files of the host. An empty Target is the Source's own path.
	Mounts []container.Mount
	// Hidden are directories of the host that no container may see.
	Hidden []string
	// Private are directories of the host that a container sees only through a mount of the user's that names them.
	Private []string
	// Protected are files of the workspace that no container may write.
	Protected []string
	// Sockets are those of engines. No mount may hold one.
	Sockets []string
}

// Layout is one agent's window on the workspace, with a /tmp and a $HOME of its own. Agents may share a view.
type Layout struct {
	kind      Kind
	name      string
	workspace *locate.Workspace
	// binds are the host's directories and files, in order the workspace, its git directories and the user's mounts.
	binds []container.Mount
	// firstExtra is the index in binds of the user's first mount.
	firstExtra      int
	hidden, private []string
	// git stands in for the binds at the replaced paths.
	git      []container.Mount
	replaced []string
	// shown are the host's directories inside a private copy.
	shown []container.Mount
	// remote is set where the engine cannot see the host's files.
	remote bool
}

// New returns the view of a run's root agent.
func New(w *locate.Workspace, options Options) (*Layout, error) {
	v := &Layout{kind: Plain, name: "root", workspace: w}
	if options.ReadOnly {
		v.kind = ReadOnly
	}
	if err := checkTarget(w.Root); err != nil {
		return nil, fmt.Errorf("cannot use %s as the workspace: %w", w.Root, err)
	}
	// Some tools keep linked worktrees inside the git directory. Those have a .git of their own.
	if strings.Contains(w.Root+"/", "/.git/") && !slices.Contains(w.Git, w.Root+"/.git") {
		return nil, fmt.Errorf("cannot use %s as the workspace: no container may write a git directory; "+
			"give -C the repository's own directory", w.Root)
	}
	v.hidden, v.private = existing(options.Hidden), existing(options.Private)
	v.private = slices.DeleteFunc(v.private, func(dir string) bool {
		info, err := os.Stat(dir)
		return err != nil || !info.IsDir()
	})
	if err := v.checkVisible(w.Root); err != nil {
		return nil, fmt.Errorf("cannot use %s as the workspace: %w", w.Root, err)
	}
	v.binds = []container.Mount{{Source: w.Root, Target: w.Root, ReadOnly: options.ReadOnly}}
	protected := slices.DeleteFunc(existing(options.Protected), func(path string) bool { return !locate.Within(path, w.Root) })
	for _, path := range slices.Concat(w.Git, protected) {
		// A .git file can name any directory of the workspace, and its mount would show through a cover.
		if !v.Hides(path) {
			v.binds = append(v.binds, container.Mount{Source: path, Target: path, ReadOnly: true})
		}
	}
	v.firstExtra = len(v.binds)
	for _, m := range options.Mounts {
		if err := v.addMount(m); err != nil {
			return nil, fmt.Errorf("--mount %s: %w", m.Source, err)
		}
	}
	if err := errors.Join(v.checkSockets(existing(options.Sockets)), v.checkSources(options.Mounts)); err != nil {
		return nil, err
	}
	return v, nil
}

// existing resolves the paths that exist.
func existing(paths []string) []string {
	var found []string
	for _, path := range paths {
		if resolved, err := locate.Resolve(path); path != "" && err == nil && !slices.Contains(found, resolved) {
			found = append(found, resolved)
		}
	}
	return found
}

// Hides reports whether the workspace's mount does not show a path of the host.
func (v *Layout) Hides(path string) bool {
	return slices.ContainsFunc(v.HiddenDirs(), func(dir string) bool { return locate.Within(path, dir) })
}

// HiddenDirs returns the directories that are covered wherever a mount holds them.
func (v *Layout) HiddenDirs() []string {
	return slices.DeleteFunc(slices.Concat(v.hidden, v.private), func(dir string) bool { return locate.Within(v.workspace.Root, dir) })
}

// Kind returns the view's kind.
func (v *Layout) Kind() Kind { return v.kind }

// Extra returns the user's own mounts.
func (v *Layout) Extra() []container.Mount { return v.binds[v.firstExtra:] }

// ReadOnly returns a view, with a name that is new to the run, through which nothing of v can be changed.
func (v *Layout) ReadOnly(name string) *Layout {
	narrowed := *v
	narrowed.kind, narrowed.name, narrowed.binds, narrowed.git = ReadOnly, name, readOnly(v.binds), readOnly(v.git)
	return &narrowed
}

// Confined returns the view with its own /tmp and $HOME, and all else read-only.
func (v *Layout) Confined() *Layout { return v.ReadOnly(v.name) }

func readOnly(mounts []container.Mount) []container.Mount {
	mounts = slices.Clone(mounts)
	for i := range mounts {
		mounts[i].ReadOnly = true
	}
	return mounts
}

// Mounts returns the mounts of a command that shares /tmp and $HOME with the view's other commands.
func (v *Layout) Mounts() []container.Mount { return v.withScratch(v.name+"-tmp", v.name+"-home") }

// OneOffMounts returns the mounts of a run's only command, whose /tmp and $HOME go away with its container.
func (v *Layout) OneOffMounts() []container.Mount { return v.withScratch("", "") }

// LoopMounts returns the mounts of a subagent's own container, which can change nothing.
func (v *Layout) LoopMounts() []container.Mount { return v.ReadOnly("").hostMounts() }

func (v *Layout) withScratch(tmp, home string) []container.Mount {
	mounts := append(v.hostMounts(), container.Mount{Kind: container.Scratch, Source: home, Target: container.Home})
	if v.kind == Plain {
		mounts = append(mounts, container.Mount{Kind: container.Cache, Source: v.workspace.Root, Target: container.Home + "/.cache"})
	}
	if !slices.ContainsFunc(mounts, func(m container.Mount) bool { return m.Target == "/tmp" }) {
		mounts = append(mounts, container.Mount{Kind: container.Scratch, Source: tmp, Target: "/tmp"})
	}
	return pinned(mounts, v.binds[0])
}

// hostMounts returns the binds, with every hidden directory in them covered.
func (v *Layout) hostMounts() []container.Mount {
	mounts := slices.DeleteFunc(slices.Clone(v.binds), func(m container.Mount) bool { return slices.Contains(v.replaced, m.Target) })
	mounts = slices.DeleteFunc(slices.Concat(mounts, v.git, v.shown), v.outOfReach)
	// A directory comes before those inside it, which then need no cover of their own.
	for _, dir := range slices.Sorted(slices.Values(v.HiddenDirs())) {
		for _, target := range targetsOf(mounts, dir) {
			mounts = append(mounts, container.Mount{Kind: container.Memory, Target: target, ReadOnly: true})
		}
	}
	return mounts
}

// targetsOf returns where a path of the host shows inside the mounts, unless it is a mount of its own there.
func targetsOf(mounts []container.Mount, path string) []string {
	var targets []string
	for _, bind := range mounts {
		if bind.Kind != container.Bind || path == bind.Source || !locate.Within(path, bind.Source) {
			continue
		}
		target := rebase(path, bind.Source, bind.Target)
		taken := slices.ContainsFunc(mounts, func(m container.Mount) bool { return m.Target == target })
		if above, _ := enclosing(mounts, target); above == bind && !taken {
			targets = append(targets, target)
		}
	}
	return targets
}
