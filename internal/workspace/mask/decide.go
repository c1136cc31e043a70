package mask

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// crowded is the number of files above which a masked directory is covered whole.
const crowded = 64

// visit decides on one entry, and for a directory reports whether to look inside.
func (t *Tracker) visit(path string, kind fs.FileMode) (enter bool) {
	rel, inWorkspace := t.rel(path)
	name := filepath.Base(path)
	switch {
	case kind.IsDir():
		return t.visitFolder(path)
	case kind&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		t.consider(path, special)
	case kind.IsRegular() && slices.Contains(t.options.Always, path):
		t.consider(path, asked)
	case kind.IsRegular() && (name == "config" || name == "config.worktree") && (t.inGit(path) || strings.Contains(rel, ".git/")):
		t.consider(path, gitConfig)
	case inWorkspace:
		why := t.options.reasonFor(rel)
		if moved := t.movedSinceMasked(path); why == none && (moved || t.vacated[path]) && !matches(t.options.Unmask, rel) {
			why = usual
		}
		if why == none || t.inGit(path) {
			break
		}
		if kind.IsRegular() {
			t.consider(path, why)
		} else if target, err := locate.Resolve(path); err == nil && t.writers == 0 && locate.Within(target, t.options.Workspace.Root) {
			// The link itself holds nothing, and outside the workspace its target is not there.
			t.consider(target, why)
		}
	}
	return false
}

func (t *Tracker) visitFolder(path string) (enter bool) {
	rel, inWorkspace := t.rel(path)
	switch {
	case slices.Contains(t.options.Hidden, path):
		return false
	case t.inGit(path):
		return !slices.Contains([]string{"objects", "refs", "logs", "lfs"}, filepath.Base(path)) ||
			filepath.Base(filepath.Dir(path)) == "modules"
	case t.writers > 0:
		return true
	case inWorkspace && matches(t.options.Mask, rel) && !matches(t.options.Unmask, rel) && holdsMany(path):
		t.warn(fmt.Sprintf("%s has over %d files, so --mask hides the whole directory; if git tracks any, their history stays readable", rel, crowded))
	case unix.Access(path, unix.R_OK|unix.X_OK) == nil && !t.closedToOwner(path):
		return true
	}
	// A directory that cannot be listed may still give up a file that is asked for by name.
	t.hold(path, "")
	return false
}

// closedToOwner finds, for root, a directory in which the guest could not check a mask, and which a command could open.
func (t *Tracker) closedToOwner(dir string) bool {
	var stat unix.Stat_t
	return t.asRoot && unix.Lstat(dir, &stat) == nil && int(stat.Uid) == t.options.Workspace.UID && stat.Mode&0o100 == 0
}

func holdsMany(dir string) bool {
	files := 0
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && !entry.IsDir() {
			files++
		}
		if files > crowded {
			return fs.SkipAll
		}
		return nil
	})
	return files > crowded
}

func (t *Tracker) inGit(path string) bool {
	return slices.ContainsFunc(t.options.Workspace.Git, func(git string) bool { return locate.Within(path, git) })
}

// consider masks a file that has a reason, unless it is harmless, tracked, or a command's own.
func (t *Tracker) consider(path string, why reason) {
	info, err := os.Lstat(path)
	if err != nil || info.IsDir() {
		return
	}
	now := stampOf(info)
	if _, masked := t.held[now.id]; masked || t.passed[path] == now {
		return
	}
	// No command can write a git directory that was there at the start.
	if t.writers > 0 && !t.inGit(path) {
		t.made[now.id] = now
	}
	if t.made[now.id] != now {
		if content, masked := t.judge(path, why, info); masked {
			t.hold(path, content)
			return
		}
	}
	t.passed[path] = now
}

func (t *Tracker) judge(path string, why reason, info fs.FileInfo) (content string, masked bool) {
	if why == special {
		return "", true
	}
	if info.Size() == 0 {
		return "", false
	}
	if why == ifKey || why == gitConfig {
		data, more, err := locate.ReadFile(filepath.Dir(path), filepath.Base(path), 1<<20)
		readable := err == nil && !more
		if scrubbed := scrubGitConfig(data); why == gitConfig {
			return string(scrubbed), !readable || !bytes.Equal(scrubbed, data)
		}
		if readable && !bytes.Contains(data, []byte("PRIVATE KEY")) {
			return "", false
		}
	}
	if !t.isTracked(path) {
		return "", true
	}
	if rel, _ := t.rel(path); why == asked {
		t.warn(rel + " is masked, but git tracks it, so its history is readable")
	}
	return "", why == asked
}

func (t *Tracker) hold(path, content string) {
	if info, err := os.Lstat(path); err == nil && t.held[stampOf(info).id] != nil {
		return
	}
	h, err := newHeld(path, content)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		t.failed = cmp.Or(t.failed, fmt.Errorf("cannot mask %s: %w; move it out of the way, or --unmask it", path, err))
	case len(t.held) == maxMasks:
		h.close()
		t.failed = cmp.Or(t.failed, fmt.Errorf("over %d files need a mask, %s among them; "+
			"--mask a directory that holds many of them, or --unmask those that are no secrets", maxMasks, path))
	default:
		t.held[h.id] = h
		_, known := t.remember[h.Inode]
		if !known && !h.IsDir && content == "" && !named(filepath.Base(path), secretNames) {
			t.remember[h.Inode] = remembered{Path: path, Inode: h.Inode}
		}
	}
}
