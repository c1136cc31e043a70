package snapshot

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

const (
	specialBits fs.FileMode = 0o7000
	ownerBits   fs.FileMode = 0o700
)

// ApplyOptions says how far Apply may go.
type ApplyOptions struct {
	// UID and GID own what is made, when running as root.
	UID, GID int
	// Force also removes unknown things that are in the way.
	Force bool
	// Trusted is for changes between our own snapshots. They may write below a .git that is not Protected, and set
	// the setuid, setgid and sticky bits, which are otherwise dropped.
	Trusted bool
	// Protected holds paths from the root at or below which nothing is written.
	Protected []string
}

// Apply sets each path to its After, whatever is there now, so call Conflicts first. It never writes through a link.
//
// All checks pass and all content is staged before the first change shows, so a refused path, a missing or damaged
// object and a full disk leave the directory as it was. If Apply is killed, the same call again finishes the job.
func (s *Store) Apply(root string, changes []Change, options ApplyOptions) error {
	return s.apply(root, changes, options, func() {})
}

// apply works in three phases: plan, stage and commit. It calls pause before each write, where a test can stop it.
func (s *Store) apply(root string, changes []Change, options ApplyOptions, pause func()) error {
	if refused := Refused(changes, options); len(refused) > 0 {
		return refusal(refused)
	}
	all, err := byPath(changes)
	if err != nil {
		return err
	}
	s.applying.Lock()
	defer s.applying.Unlock()
	at, err := newCursor(root)
	if err != nil {
		return err
	}
	defer at.close()
	a := &applier{ApplyOptions: options, store: s, at: at, pause: pause, modes: map[string]fs.FileMode{}}
	if a.unlocked, err = readUnlocked(s.rootFile(unlockedDir, root)); err != nil {
		return err
	}
	at.unlock = a.unlockToRead
	steps, err := a.plan(all)
	if err != nil {
		return errors.Join(err, a.setModes(nil))
	}
	if err = a.stage(steps); err == nil {
		err = a.commit(steps)
	}
	if err != nil {
		return errors.Join(err, a.sweep(steps), a.setModes(nil))
	}
	return a.setModes(a.modes)
}

type applier struct {
	ApplyOptions
	store    *Store
	at       *cursor
	pause    func()
	modes    map[string]fs.FileMode // what directories end with
	unlocked *unlocked
}

func refusal(paths []string) error {
	return fmt.Errorf("refusing to change %s: protected, in a git directory or outside the workspace", quoted(paths))
}

// missingError names the paths whose content is not stored. It wraps fs.ErrNotExist.
type missingError struct{ paths []string }

func (e *missingError) Error() string {
	return fmt.Sprintf("the content of %s is not stored: it was over the size cap, or `nestbox clean` removed it",
		quoted(e.paths))
}

func (e *missingError) Unwrap() error { return fs.ErrNotExist }

// sweep removes the temporary files that this Apply or an earlier one staged for the steps.
func (a *applier) sweep(steps []*step) error {
	own, dirs := map[string]bool{}, map[string]bool{"": true}
	for _, s := range steps {
		own[tempName(s.path)] = true
		for p := parentOf(s.path); !dirs[p]; p = parentOf(p) {
			dirs[p] = true
		}
	}
	for _, p := range slices.Sorted(maps.Keys(dirs)) {
		names, err := a.at.names(p)
		for _, name := range names {
			if own[name] && err == nil {
				err = a.remove(path.Join(p, name))
			}
		}
		if err != nil && !safefs.Vanished(err) {
			return fmt.Errorf("cannot clear the temporary files in %q: %w", p, err)
		}
	}
	return nil
}

// stage writes all new content under temporary names. The steps' own paths do not change yet.
func (a *applier) stage(steps []*step) error {
	if err := a.sweep(steps); err != nil {
		return err
	}
	for _, s := range steps {
		var err error
		if s.remove {
			_, err = a.writable(parentOf(s.path))
		}
		if s.put && err == nil {
			err = a.stageOne(s)
		}
		if err != nil {
			return fmt.Errorf("cannot write %q: %w", s.path, err)
		}
	}
	return nil
}

func (a *applier) stageOne(s *step) error {
	dir, err := a.writable(s.stageDir)
	if err != nil {
		return err
	}
	// A name that the file system does not take has to fail now, and not at the rename.
	if _, err := safefs.StatAt(dir.fd(), path.Base(s.path)); err != nil && !safefs.Vanished(err) {
		return err
	}
	temp := tempName(s.path)
	a.pause()
	switch s.want.Kind {
	case File:
		return a.stageFile(dir, temp, s.want)
	case Link:
		return a.stageLink(dir, temp, s.want)
	}
	if err := dir.Mkdir(temp, ownerBits); err != nil {
		return err
	}
	fd, err := safefs.OpenDirAt(dir.fd(), temp)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return a.own(fd, s.want.Mode|ownerBits)
}

func (a *applier) stageFile(dir *dirHandle, temp string, want Entry) error {
	file, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	a.pause()
	content, err := a.content(want)
	if err != nil {
		return err
	}
	defer content.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return errors.Join(a.own(int(file.Fd()), want.Mode), file.Close())
}

func (a *applier) stageLink(dir *dirHandle, temp string, want Entry) error {
	content, err := a.content(want)
	if err != nil {
		return err
	}
	defer content.Close()
	target, err := io.ReadAll(content)
	if err == nil {
		err = dir.Symlink(string(target), temp)
	}
	if err == nil && os.Geteuid() == 0 {
		err = dir.Lchown(temp, a.UID, a.GID)
	}
	return err
}

// content opens an entry's object, if that has the size which the entry claims.
func (a *applier) content(want Entry) (io.ReadCloser, error) {
	a.store.mu.Lock()
	size := a.store.objects[want.Hash].size
	a.store.mu.Unlock()
	if size != want.Size {
		return nil, fmt.Errorf("its content has %d bytes, not %d", size, want.Size)
	}
	return a.store.Reader(want.Hash)
}

// own sets the mode last, because a change of owner clears setuid and setgid.
func (a *applier) own(fd int, mode fs.FileMode) error {
	if os.Geteuid() == 0 {
		if err := unix.Fchown(fd, a.UID, a.GID); err != nil {
			return err
		}
	}
	return unix.Fchmod(fd, uint32(mode))
}

// commit removes what has to go, deepest first, and then renames what was staged into place.
func (a *applier) commit(steps []*step) error {
	for _, s := range slices.Backward(steps) {
		if s.remove {
			if err := a.remove(s.path); err != nil && !safefs.Vanished(err) {
				return fmt.Errorf("cannot remove %q: %w", s.path, err)
			}
		}
	}
	for _, s := range steps {
		if s.put {
			if err := a.put(s); err != nil {
				return fmt.Errorf("cannot write %q: %w", s.path, err)
			}
		}
	}
	return nil
}

func (a *applier) remove(p string) error {
	dir, err := a.writable(parentOf(p))
	if err != nil {
		return err
	}
	a.pause()
	return dir.Remove(path.Base(p))
}

// put renames between open directories, since Root.Rename would look both paths up again and follow links.
func (a *applier) put(s *step) error {
	to, err := a.writable(parentOf(s.path))
	if err != nil {
		return err
	}
	from := a.at.chain[slices.IndexFunc(a.at.chain, func(f *dirHandle) bool { return f.path == s.stageDir })]
	a.pause()
	return safefs.Retry(func() error {
		return unix.Renameat(from.fd(), tempName(s.path), to.fd(), path.Base(s.path))
	})
}
