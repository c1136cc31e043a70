package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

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
	// Check compares each path with its Before just before replacing it, and leaves alone one that differs. Even Force
	// then removes nothing unknown that holds data.
	Check bool
	// ModTime, if set, gives the modification time of each file that is written. The zero time means now.
	ModTime func(path string) time.Time
	// BeforeWrite, if set, is called before each system call that writes, and its error fails that call. It lets a test
	// stop or fail an Apply at any point.
	BeforeWrite func() error
}

// Apply sets each path to its After. Without the option Check it does that whatever is there now. It never writes
// through a link.
//
// It works in three phases: plan, stage and commit. All checks pass and all content is staged before the first change
// shows, so a refused path, a missing or damaged object and a full disk leave the directory as it was. If Apply is
// killed, the same call again finishes the job.
func (s *Store) Apply(root string, changes []Change, options ApplyOptions) error {
	if refused := Refused(changes, options); len(refused) > 0 {
		return refusal(refused)
	}
	all, err := byPath(changes)
	if err != nil {
		return err
	}
	return s.withApplier(root, options, func(a *applier) error { return a.apply(all) })
}

// Sweep removes the temporary files that an interrupted Apply of the changes has left, and gives directories back the
// modes that they had. A file of someone else's that the Apply had just moved aside gets its name back.
func (s *Store) Sweep(root string, changes []Change, options ApplyOptions) error {
	var steps []*step
	for _, c := range changes {
		if validPath(c.Path) {
			steps = append(steps, &step{path: c.Path, before: c.Before, want: c.After})
		}
	}
	return s.withApplier(root, options, func(a *applier) error { return errors.Join(a.sweep(steps), a.setModes(nil)) })
}

func (s *Store) withApplier(root string, options ApplyOptions, use func(*applier) error) error {
	s.applying.Lock()
	defer s.applying.Unlock()
	at, err := newCursor(root)
	if err != nil {
		return err
	}
	defer at.close()
	a := &applier{ApplyOptions: options, store: s, at: at, modes: map[string]fs.FileMode{}}
	if a.unlocked, err = readUnlocked(s.rootFile(unlockedDir, root)); err != nil {
		return err
	}
	at.unlock = a.unlockToRead
	return use(a)
}

func (a *applier) apply(changes map[string]Change) error {
	steps, err := a.plan(changes)
	if err != nil {
		return errors.Join(err, a.setModes(nil))
	}
	var changed ChangedError
	if err = a.stage(steps); err == nil {
		changed, err = a.commit(steps)
	}
	if err != nil {
		return errors.Join(err, a.sweep(steps), a.setModes(nil))
	}
	if len(changed.Paths) == 0 {
		return a.setModes(a.modes)
	}
	return cmp.Or(errors.Join(a.sweep(steps), a.setModes(a.modes)), error(&changed))
}

// step makes one system call that writes.
func (a *applier) step(write func() error) error {
	if a.BeforeWrite != nil {
		if err := a.BeforeWrite(); err != nil {
			return err
		}
	}
	return safefs.Retry(write)
}

type applier struct {
	ApplyOptions
	store    *Store
	at       *cursor
	modes    map[string]fs.FileMode // what directories end with
	unlocked *unlocked
}

func refusal(paths []string) error {
	return fmt.Errorf("refusing to change %s: protected, in a git directory or outside the workspace", quoted(paths))
}

// MissingError names the paths whose content is not stored. It wraps fs.ErrNotExist.
type MissingError struct{ Paths []string }

func (e *MissingError) Error() string {
	return fmt.Sprintf("the content of %s is not stored: it was over the size cap, or `nestbox clean` removed it",
		quoted(e.Paths))
}

func (e *MissingError) Unwrap() error { return fs.ErrNotExist }

// sweep clears the temporary files that this Apply or an earlier one made for the steps.
func (a *applier) sweep(steps []*step) error {
	staged, aside, dirs := map[string]bool{}, map[string]*step{}, map[string]bool{"": true}
	for _, s := range steps {
		staged[tempName(s.path)], aside[asideName(s.path)] = true, s
		// A parent that the changes imply is staged too.
		for p := safefs.Parent(s.path); !dirs[p]; p = safefs.Parent(p) {
			dirs[p], staged[tempName(p)] = true, true
		}
	}
	for _, p := range slices.Sorted(maps.Keys(dirs)) {
		names, err := a.at.names(p)
		for _, name := range names {
			if err == nil && (staged[name] || aside[name] != nil) {
				err = a.clearTemp(p, name, aside[name])
			}
		}
		if err != nil && !safefs.Vanished(err) {
			return fmt.Errorf("cannot clear the temporary files in %q: %w", p, err)
		}
	}
	return nil
}

// clearTemp clears a staged file or, if aside is set, the file that has that step's aside name.
func (a *applier) clearTemp(parent, name string, aside *step) error {
	dir, err := a.writable(parent)
	if err != nil {
		return err
	}
	if aside == nil {
		return a.step(func() error { return dir.Remove(name) })
	}
	if err := a.clearAside(dir, aside); !errors.Is(err, errChanged) {
		return err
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
			_, err = a.writable(safefs.Parent(s.path))
		}
		if s.put && err == nil {
			err = a.stageOne(s)
		}
		// A directory that has gone since the plan is found again when the step's turn comes.
		if err != nil && (!a.Check || !safefs.Vanished(err)) {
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
	switch s.want.Kind {
	case File:
		return a.stageFile(dir, temp, s)
	case Link:
		return a.stageLink(dir, temp, s.want)
	}
	if err := a.step(func() error { return dir.Mkdir(temp, ownerBits) }); err != nil {
		return err
	}
	fd, err := safefs.OpenDirAt(dir.fd(), temp)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return a.own(fd, s.want.Mode|ownerBits)
}

func (a *applier) stageFile(dir *dirHandle, temp string, s *step) error {
	content, err := a.content(s.want)
	if err != nil {
		return err
	}
	defer content.Close()
	var file *os.File
	err = a.step(func() (err error) {
		file, err = dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		return err
	}
	err = a.step(func() error {
		_, err := io.Copy(file, content)
		return err
	})
	if err := errors.Join(err, a.own(int(file.Fd()), s.want.Mode), file.Close()); err != nil || a.ModTime == nil {
		return err
	}
	// A zero time leaves the file's as it is.
	return dir.Chtimes(temp, time.Time{}, a.ModTime(s.path))
}

func (a *applier) stageLink(dir *dirHandle, temp string, want Entry) error {
	content, err := a.content(want)
	if err != nil {
		return err
	}
	defer content.Close()
	target, err := io.ReadAll(content)
	if err == nil {
		err = a.step(func() error { return dir.Symlink(string(target), temp) })
	}
	if err == nil && os.Geteuid() == 0 {
		err = dir.Lchown(temp, a.UID, a.GID)
	}
	return err
}

// content opens an entry's object, if that has the size which the entry claims.
func (a *applier) content(want Entry) (io.ReadCloser, error) {
	a.store.mu.Lock()
	size := a.store.contentSize(want.Hash)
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
