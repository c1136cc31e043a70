package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// ChangedError names the paths that a checked Apply has left alone, because someone else changed them meanwhile. All
// other changes were made.
type ChangedError struct {
	Paths []string
	// Emptied are those of the Paths whose old entry had been removed by then.
	Emptied []string
}

func (e *ChangedError) Error() string { return quoted(e.Paths) + " changed while nestbox was writing" }

// Has reports whether a path is one of the Paths. e may be nil.
func (e *ChangedError) Has(p string) bool {
	if e == nil {
		return false
	}
	_, found := slices.BinarySearch(e.Paths, p)
	return found
}

// errChanged says that a step's path no longer holds what the step is to replace.
var errChanged = errors.New("changed meanwhile")

// commit removes what has to go, deepest first, and then renames what was staged into place. It returns the paths that
// it has left alone, in order.
func (a *applier) commit(steps []*step) (changed ChangedError, err error) {
	left := map[*step]bool{}
	do := func(s *step, verb string, write func(*dirHandle, *step) error) error {
		dir, err := a.writable(safefs.Parent(s.path))
		if err == nil {
			err = write(dir, s)
		}
		switch {
		case err == nil, safefs.Vanished(err) && verb == "remove":
		case a.Check && (errors.Is(err, errChanged) || safefs.Vanished(err)):
			if left[s] {
				break
			}
			left[s] = true
			changed.Paths = append(changed.Paths, s.path)
			if s.remove && verb == "write" {
				changed.Emptied = append(changed.Emptied, s.path)
			}
			delete(a.modes, s.path)
		default:
			return fmt.Errorf("cannot %s %q: %w", verb, s.path, err)
		}
		return nil
	}
	for _, s := range slices.Backward(steps) {
		if s.remove && err == nil {
			err = do(s, "remove", a.remove)
		}
	}
	for _, s := range steps {
		if s.put && err == nil {
			err = do(s, "write", a.put)
		}
	}
	slices.Sort(changed.Paths)
	slices.Sort(changed.Emptied)
	return changed, err
}

func (a *applier) remove(dir *dirHandle, s *step) error {
	name, kind := path.Base(s.path), entryOf(s.now).Kind
	// No snapshot has a file with a temporary name, which only an Apply that left no record can have left.
	if !a.Check || isTemp(name) && kind != Dir {
		return a.step(func() error { return dir.Remove(name) })
	}
	if kind == Dir {
		err := a.step(func() error { return unix.Unlinkat(dir.fd(), name, unix.AT_REMOVEDIR) })
		if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.EEXIST) || errors.Is(err, unix.ENOTDIR) {
			return errChanged
		}
		return err
	}
	return a.displace(dir, s, func(aside string) error {
		return a.step(func() error { return safefs.RenameNewAt(dir.fd(), name, dir.fd(), aside) })
	})
}

// put renames between open directories, since Root.Rename would look both paths up again and follow links.
func (a *applier) put(dir *dirHandle, s *step) error {
	from := a.at.chain[slices.IndexFunc(a.at.chain, func(f *dirHandle) bool { return f.path == s.stageDir })]
	staged, name := tempName(s.path), path.Base(s.path)
	overwrite := func(fromDir int, from string) error {
		return a.step(func() error { return unix.Renameat(fromDir, from, dir.fd(), name) })
	}
	if !a.Check {
		return overwrite(from.fd(), staged)
	}
	err := a.step(func() error { return safefs.RenameNewAt(from.fd(), staged, dir.fd(), name) })
	if !errors.Is(err, unix.EEXIST) {
		return err
	}
	if s.want.Kind == Dir {
		return errChanged
	}
	return a.displace(dir, s, func(aside string) error {
		// Under this name a file is always whole, so a later sweep can tell ours from someone else's.
		if err := a.step(func() error { return safefs.RenameNewAt(from.fd(), staged, dir.fd(), aside) }); err != nil {
			return err
		}
		err := a.step(func() error { return safefs.ExchangeAt(dir.fd(), aside, name) })
		if errors.Is(err, errors.ErrUnsupported) {
			return overwrite(dir.fd(), aside)
		}
		return err
	})
}

// displace takes a file out of its place without ever losing what someone else has saved there. It checks the file, has
// moveAside give it a temporary name, and deletes it only if it is still what was checked.
func (a *applier) displace(dir *dirHandle, s *step, moveAside func(aside string) error) error {
	checkedAt := time.Now()
	checked, err := safefs.StatAt(dir.fd(), path.Base(s.path))
	if err != nil {
		return err
	}
	if !a.disposable(s.path, checked, s) {
		return errChanged
	}
	aside := asideName(s.path)
	if err := moveAside(aside); err != nil {
		return err
	}
	displaced, err := safefs.StatAt(dir.fd(), aside)
	if safefs.Vanished(err) {
		// The file system could only overwrite it.
		return nil
	}
	if err == nil && displaced.Content() == checked.Content() && checked.SettledAt(checkedAt) {
		return a.step(func() error { return dir.Remove(aside) })
	}
	return a.clearAside(dir, s)
}

// disposable reports whether the file at p holds nothing but what a step replaces or writes. A socket, FIFO or device
// holds no data.
func (a *applier) disposable(p string, st safefs.Stamp, s *step) bool {
	kind := entryOf(st).Kind
	return kind == special || kind != Dir && a.at.expected(Change{p, s.before, s.want}, st)
}

// clearAside deletes the file that has a step's aside name if it is disposable. Otherwise it is someone else's work:
// clearAside puts it back, and returns errChanged.
func (a *applier) clearAside(dir *dirHandle, s *step) error {
	aside, name := asideName(s.path), path.Base(s.path)
	asidePath := path.Join(dir.path, aside)
	holdsWork := func() (bool, error) {
		st, err := safefs.StatAt(dir.fd(), aside)
		if err != nil || !a.disposable(asidePath, st, s) {
			return err == nil, err
		}
		return false, a.step(func() error { return dir.Remove(aside) })
	}
	if work, err := holdsWork(); !work {
		return err
	}
	if st, err := safefs.StatAt(dir.fd(), name); err == nil && a.disposable(s.path, st, s) {
		if err := a.step(func() error { return safefs.ExchangeAt(dir.fd(), aside, name) }); err == nil {
			if work, err := holdsWork(); !work {
				return cmp.Or(err, errChanged)
			}
		}
	}
	// If the path has been saved again since, this version goes beside it.
	for i := 1; ; i++ {
		err := a.step(func() error { return safefs.RenameNewAt(dir.fd(), aside, dir.fd(), name) })
		if !errors.Is(err, unix.EEXIST) {
			return cmp.Or(err, errChanged)
		}
		name = fmt.Sprintf("%.200s.displaced-%d", path.Base(s.path), i)
	}
}
