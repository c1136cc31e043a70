package mounts

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// addMount adds one of the user's mounts, unless it would undo a protection.
func (l *Layout) addMount(m container.Mount) error {
	source, err := locate.Resolve(m.Source)
	if err != nil {
		return fmt.Errorf("%w; give a file or directory that exists", err)
	}
	if info, err := os.Stat(source); err != nil || !info.IsDir() && !info.Mode().IsRegular() {
		return errors.New("a socket, FIFO or device would let commands reach out of the sandbox; " +
			"mount files and directories only")
	}
	if m.Target == "" {
		m.Target, _ = filepath.Abs(m.Source)
	}
	if !filepath.IsAbs(m.Target) {
		return fmt.Errorf("the destination %q must be an absolute path", m.Target)
	}
	m.Kind, m.Source, m.Target = container.Bind, source, filepath.Clean(m.Target)
	if err := errors.Join(checkTarget(m.Target), l.checkVisible(source)); err != nil {
		return err
	}
	if slices.ContainsFunc(l.binds, func(other container.Mount) bool { return other.Target == m.Target }) {
		return fmt.Errorf("something is already mounted at %s; give another destination, as in SRC:/mnt/data", m.Target)
	}
	for _, git := range l.workspace.Git {
		if !m.ReadOnly && (locate.Within(git, source) || locate.Within(source, git)) {
			return fmt.Errorf("it would make %s writable; "+
				"leave out :rw, or mount a directory beside the workspace", git)
		}
	}
	l.binds = append(l.binds, m)
	// The engine would create a missing mount point on the host, as root.
	for _, inner := range l.binds {
		outer, ok := enclosing(l.binds, inner.Target)
		if !ok {
			continue
		}
		point := rebase(inner.Target, outer.Target, outer.Source)
		if resolved, err := locate.Resolve(point); err != nil || resolved != point {
			return fmt.Errorf("%s would be mounted on %s, which is missing or a link; "+
				"create it, or give another destination", inner.Source, point)
		}
	}
	return nil
}

// addPrograms adds the mounts of options.Programs, but for those that the user or another program has asked for too.
func (l *Layout) addPrograms(options Options) (added []container.Mount, _ error) {
	for _, path := range options.Programs {
		same := func(m container.Mount) bool { return cmp.Or(m.Target, m.Source) == path }
		if slices.ContainsFunc(options.Mounts, same) || slices.ContainsFunc(added, same) {
			continue
		}
		m := container.Mount{Source: path, ReadOnly: true}
		if err := l.addMount(m); err != nil {
			return nil, fmt.Errorf("cannot mount the program at %s: %w", path, err)
		}
		added = append(added, m)
	}
	return added, nil
}

// checkSockets refuses a bind through which a command could drive an engine, and so the host.
func (l *Layout) checkSockets(sockets []string) error {
	for _, socket := range sockets {
		for _, bind := range l.binds {
			hidden := slices.ContainsFunc(l.HiddenDirs(), func(dir string) bool {
				return locate.Within(socket, dir) && !locate.Within(bind.Source, dir)
			})
			if locate.Within(socket, bind.Source) && !hidden {
				return fmt.Errorf("%s holds the engine's socket %s, which gives control of the host; "+
					"choose a directory without it", bind.Source, socket)
			}
		}
	}
	return nil
}

// checkSources refuses a source that a command could swap for a link, to have any directory of the host mounted in
// the next container, and one that a link in the workspace has already led elsewhere.
func (l *Layout) checkSources(given []container.Mount) error {
	root := l.workspace.Root
	for _, m := range append([]container.Mount{{Source: root}}, given...) {
		source, _ := locate.Resolve(m.Source)
		path, _ := filepath.Abs(m.Source)
		steps := []string{source}
		for ; path != "/"; path = filepath.Dir(path) {
			parent, _ := locate.Resolve(filepath.Dir(path))
			step := filepath.Join(parent, filepath.Base(path))
			if resolved, _ := locate.Resolve(step); resolved != step {
				if locate.Within(parent, root) {
					return fmt.Errorf("--mount %s: %s is a link in the workspace, "+
						"which cannot be trusted to choose a mount; give the real path", m.Source, step)
				}
				steps = append(steps, step)
			}
		}
		for _, bind := range l.binds {
			inside := func(step string) bool { return step != bind.Source && locate.Within(step, bind.Source) }
			if !bind.ReadOnly && slices.ContainsFunc(steps, inside) {
				return fmt.Errorf("cannot mount %s: commands can write %s, "+
					"and could swap it for a link to any directory of the host; "+
					"keep --mount sources apart from writable directories", m.Source, bind.Source)
			}
		}
	}
	return nil
}

// checkTarget keeps mounts off what the guest needs.
func checkTarget(target string) error {
	inHome := target != container.Home && target != container.Home+"/.cache" && locate.Within(target, container.Home)
	for _, reserved := range []string{protocol.Root, "/proc", "/sys", "/dev/shm/.nestbox"} {
		inside := locate.Within(target, reserved) && !inHome
		if inside || locate.Within(reserved, target) {
			return fmt.Errorf("the sandbox needs %s for itself; choose another path", reserved)
		}
	}
	return nil
}

func (l *Layout) checkVisible(source string) error {
	for _, dir := range l.hidden {
		if locate.Within(source, dir) {
			return fmt.Errorf("%s is hidden from every container; use a copy of what you need", dir)
		}
	}
	return nil
}
