// Package mounts turns a workspace into the mounts that an agent's containers get.
//
// New checks the user's choices and returns the Layout of a run's root agent. Its methods derive the layouts of
// subagents and of remote engines, and list each container's mounts. Masked adds the mounts that hide secrets.
package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Kind says how a layout relates to the real workspace.
type Kind string

// The kinds of layout.
const (
	Plain    Kind = "plain"
	ReadOnly Kind = "read-only"
	Private  Kind = "private"
)

// Options are the user's choices for a run's layouts.
type Options struct {
	ReadOnly bool
	// Mounts are the user's extra directories and files of the host. An empty Target is the Source's own path.
	Mounts []container.Mount
	// Programs are files and directories to mount read-only at their own paths. Unlike Mounts, a remote engine does
	// without them.
	Programs []string
	// Hidden are directories of the host that no container may see.
	Hidden []string
	// Private are directories of the host that a container sees only through a mount of the user's that names them.
	Private []string
	// Protected are files of the workspace that no container may write.
	Protected []string
	// Sockets are the paths of engines' sockets. No mount may hold one.
	Sockets []string
	// Skills gives commands the mount of that name.
	Skills bool
}

// Layout is a mount layout: what an agent's containers see of the workspace, with a /tmp and a $HOME of their own.
// Agents may share one. It never changes once it is made.
type Layout struct {
	kind      Kind
	name      string
	workspace *locate.Workspace
	// binds are the host's directories and files, in order the workspace, its git directories, the programs and the
	// user's mounts.
	binds []container.Mount
	// firstExtra is the index in binds of the user's first mount.
	firstExtra      int
	hidden, private []string
	// git holds the mounts of an exported git directory, which take the place of the binds at the replaced paths.
	git      []container.Mount
	replaced []string
	// shared are the host's directories that are mounted read-only inside a private copy.
	shared []container.Mount
	// cacheLayer names the layer that takes the writes to $HOME/.cache. Without one they go to the workspace's cache.
	cacheLayer string
	// interleaved is as in container.Mount.
	interleaved bool
	// remote is set if the engine cannot bind-mount the host's files.
	remote bool
	// copied has, by their targets, what takes the place of the user's mounts there.
	copied map[string]container.Mount
	skills bool
}

// New returns the layout of a run's root agent.
func New(w *locate.Workspace, options Options) (*Layout, error) {
	l := &Layout{kind: Plain, name: "root", workspace: w, skills: options.Skills}
	if options.ReadOnly {
		l.kind, l.cacheLayer = ReadOnly, l.name
	}
	if err := checkTarget(w.Root); err != nil {
		return nil, fmt.Errorf("cannot use %s as the workspace: %w", w.Root, err)
	}
	// Some tools keep linked worktrees inside the git directory. Those have a .git of their own.
	if strings.Contains(w.Root+"/", "/.git/") && !slices.Contains(w.Git, w.Root+"/.git") {
		return nil, fmt.Errorf("cannot use %s as the workspace: no container may write a git directory; "+
			"give -C the repository's own directory", w.Root)
	}
	l.hidden, l.private = existing(options.Hidden), existing(options.Private)
	l.private = slices.DeleteFunc(l.private, func(dir string) bool {
		info, err := os.Stat(dir)
		return err != nil || !info.IsDir()
	})
	if err := l.checkVisible(w.Root); err != nil {
		return nil, fmt.Errorf("cannot use %s as the workspace: %w", w.Root, err)
	}
	l.binds = []container.Mount{{Source: w.Root, Target: w.Root, ReadOnly: options.ReadOnly}}
	protected := slices.DeleteFunc(existing(options.Protected), func(path string) bool {
		return !locate.Within(path, w.Root)
	})
	for _, path := range slices.Concat(w.Git, protected) {
		// A .git file can name any directory of the workspace, and its mount would show through a mask mount.
		if !l.Hides(path) {
			l.binds = append(l.binds, container.Mount{Source: path, Target: path, ReadOnly: true})
		}
	}
	programs, err := l.addPrograms(options)
	if err != nil {
		return nil, err
	}
	l.firstExtra = len(l.binds)
	for _, m := range options.Mounts {
		if err := l.addMount(m); err != nil {
			return nil, fmt.Errorf("--mount %s: %w", m.Source, err)
		}
	}
	given := slices.Concat(programs, options.Mounts)
	if err := errors.Join(l.checkSockets(existing(options.Sockets)), l.checkSources(given)); err != nil {
		return nil, err
	}
	return l, nil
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
func (l *Layout) Hides(path string) bool {
	return slices.ContainsFunc(l.HiddenDirs(), func(dir string) bool { return locate.Within(path, dir) })
}

// HiddenDirs returns the directories that get a mask mount wherever a bind mount holds them.
func (l *Layout) HiddenDirs() []string {
	return slices.DeleteFunc(slices.Concat(l.hidden, l.private), func(dir string) bool {
		return locate.Within(l.workspace.Root, dir)
	})
}

// Kind returns the layout's kind.
func (l *Layout) Kind() Kind { return l.kind }

// Extra returns the user's own mounts.
func (l *Layout) Extra() []container.Mount { return l.binds[l.firstExtra:] }

// ReadOnly returns a layout through which nothing of l can be changed. name must be unique in the run.
func (l *Layout) ReadOnly(name string) *Layout {
	narrowed := *l
	narrowed.kind, narrowed.name, narrowed.binds, narrowed.git = ReadOnly, name, readOnly(l.binds), readOnly(l.git)
	narrowed.cacheLayer = name
	return &narrowed
}

// Confined returns the layout with its own /tmp and $HOME, a layer over the cache, and all else read-only.
func (l *Layout) Confined() *Layout {
	confined := l.ReadOnly(l.name).WithCacheLayer(cmp.Or(l.cacheLayer, "confined"))
	confined.interleaved = l.cacheLayer == ""
	return confined
}

func readOnly(mounts []container.Mount) []container.Mount {
	mounts = slices.Clone(mounts)
	for i := range mounts {
		mounts[i].ReadOnly = true
	}
	return mounts
}

// Mounts returns the mounts of a command that shares /tmp and $HOME with the layout's other commands.
func (l *Layout) Mounts() []container.Mount { return l.withScratch(l.name+"-tmp", l.name+"-home") }

// OneOffMounts returns the mounts of a run's only command, whose /tmp and $HOME go away with its container.
func (l *Layout) OneOffMounts() []container.Mount { return l.withScratch("", "") }

// LoopMounts returns the mounts of a subagent's own container, which can change nothing.
func (l *Layout) LoopMounts() []container.Mount { return l.ReadOnly("").hostMounts() }

func (l *Layout) withScratch(tmp, home string) []container.Mount {
	mounts := append(l.hostMounts(), container.Mount{Kind: container.Scratch, Source: home, Target: container.Home})
	mounts = append(mounts, l.Cache())
	if !slices.ContainsFunc(mounts, func(m container.Mount) bool { return m.Target == "/tmp" }) {
		mounts = append(mounts, container.Mount{Kind: container.Scratch, Source: tmp, Target: "/tmp"})
	}
	if l.skills {
		mounts = append(mounts, Skills())
	}
	return pinned(mounts, l.binds[0])
}

// hostMounts returns the binds, and a mask mount for every hidden directory in them.
func (l *Layout) hostMounts() []container.Mount {
	mounts := slices.DeleteFunc(slices.Clone(l.binds), func(m container.Mount) bool {
		return slices.Contains(l.replaced, m.Target)
	})
	mounts = slices.DeleteFunc(slices.Concat(mounts, l.git, l.shared), l.skippedOnRemote)
	for i, m := range mounts {
		mounts[i] = cmp.Or(l.copied[m.Target], m)
	}
	// A directory comes before those inside it, which then need no mask mount of their own.
	for _, dir := range slices.Sorted(slices.Values(l.HiddenDirs())) {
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
