package mask

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// maxFilesInMaskedDir is the number of files above which a directory gets one mask, and not one for each file.
const maxFilesInMaskedDir = 64

// visit decides on one entry, and for a directory reports whether to look inside.
func (t *Tracker) visit(path string, kind fs.FileMode) (enter bool) {
	rel, inWorkspace := t.rel(path)
	isConfig := filepath.Base(path) == "config" || filepath.Base(path) == "config.worktree"
	switch {
	case kind.IsDir():
		return t.visitDir(path)
	case kind&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
		t.maskIfNeeded(path, specialFile)
	case kind.IsRegular() && slices.Contains(t.options.Always, path):
		t.maskIfNeeded(path, userGlob)
	case kind.IsRegular() && isConfig && (t.inGit(path) || strings.Contains(rel, ".git/")):
		t.maskIfNeeded(path, gitConfig)
	case inWorkspace:
		t.visitWorkspaceFile(path, rel, kind)
	}
	return false
}

func (t *Tracker) visitWorkspaceFile(path, rel string, kind fs.FileMode) {
	why := t.options.reasonFor(rel)
	wasMasked := t.movedSinceMasked(path) || t.vacated[path]
	if why == noReason && wasMasked && !matches(t.options.Unmask, rel) {
		why = secretName
	}
	if why == noReason || t.inGit(path) {
		return
	}
	if kind.IsRegular() {
		t.maskIfNeeded(path, why)
		return
	}
	// A link holds nothing itself, and a container cannot follow it out of the workspace.
	target, err := locate.Resolve(path)
	if err == nil && t.writers == 0 && locate.Within(target, t.options.Workspace.Root) {
		t.maskIfNeeded(target, why)
	}
}

func (t *Tracker) visitDir(path string) (enter bool) {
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
		t.warn(fmt.Sprintf("%s has over %d files, so --mask hides the whole directory; "+
			"if git tracks any, their history stays readable", rel, maxFilesInMaskedDir))
	case unix.Access(path, unix.R_OK|unix.X_OK) == nil && !t.closedToOwner(path):
		return true
	}
	// A directory that cannot be listed may still let a command open a file by its name.
	t.hold(path, "")
	return false
}

// closedToOwner reports whether the workspace's owner cannot search a directory. Root can, but the guest runs as the
// owner: it could not check a mask in there, and a command could open the directory with chmod.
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
		if files > maxFilesInMaskedDir {
			return fs.SkipAll
		}
		return nil
	})
	return files > maxFilesInMaskedDir
}

func (t *Tracker) inGit(path string) bool {
	return slices.ContainsFunc(t.options.Workspace.Git, func(git string) bool { return locate.Within(path, git) })
}

// maskIfNeeded masks a file that has a reason, unless it is harmless, tracked by git, or made by a command.
func (t *Tracker) maskIfNeeded(path string, why reason) {
	st, err := safefs.Lstat(path)
	if err != nil || st.IsDir() {
		return
	}
	now := st.Content()
	if _, masked := t.held[now.ID]; masked || t.unmasked[path] == now {
		return
	}
	// No command can write a git directory that was there at the start.
	if t.writers > 0 && !t.inGit(path) {
		t.made[now.ID] = now
	}
	if t.made[now.ID] != now {
		if content, masked := t.inspect(path, why, st.Size); masked {
			t.hold(path, content)
			return
		}
	}
	t.unmasked[path] = now
}

// inspect reports whether a file needs a mask, and returns the content to show in its place.
func (t *Tracker) inspect(path string, why reason, size int64) (content string, masked bool) {
	if why == specialFile {
		return "", true
	}
	if size == 0 {
		return "", false
	}
	if why == keyName || why == gitConfig {
		data, more, err := locate.ReadFile(filepath.Dir(path), filepath.Base(path), 1<<20)
		readable := err == nil && !more
		if why == gitConfig {
			content, masked = scrubGitConfig(string(data))
			return content, masked || !readable
		}
		if readable && !bytes.Contains(data, []byte("PRIVATE KEY")) {
			return "", false
		}
	}
	if !t.isTracked(path) {
		return "", true
	}
	if why == userGlob {
		rel, _ := t.rel(path)
		t.warn(rel + " is masked, but git tracks it, so its history is readable")
	}
	return "", why == userGlob
}

// hold masks a file. If that fails, so does every later call of Masks.
func (t *Tracker) hold(path, content string) {
	if st, err := safefs.Lstat(path); err == nil && t.held[st.ID] != nil {
		return
	}
	h, err := holdFile(path, content)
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
		if !known && !h.IsDir && content == "" && !matchesName(filepath.Base(path), secretNames) {
			t.remember[h.Inode] = remembered{Path: path, Inode: h.Inode}
		}
	}
}
