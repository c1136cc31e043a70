package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// unlocked holds the original modes of the directories to which Apply gave their owner full access. Each is appended to
// a file, as "MODE PATH\x00", before the directory changes, so that the next Apply restores what a killed one could
// not.
type unlocked struct {
	file  string
	modes map[string]fs.FileMode
}

func readUnlocked(file string) (*unlocked, error) {
	u := &unlocked{file, map[string]fs.FileMode{}}
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.SplitSeq(string(data), "\x00") {
		octal, p, _ := strings.Cut(line, " ")
		if mode, err := strconv.ParseUint(octal, 8, 12); err == nil && (p == "" || validPath(p)) {
			u.modes[p] = fs.FileMode(mode)
		}
	}
	return u, nil
}

func (u *unlocked) add(p string, mode fs.FileMode) error {
	if mode&ownerBits == ownerBits {
		return unix.EACCES // The directory is someone else's.
	}
	if err := os.MkdirAll(filepath.Dir(u.file), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(u.file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	u.modes[p] = mode
	_, err = fmt.Fprintf(file, "%o %s\x00", uint32(mode), p)
	return errors.Join(err, file.Close())
}

func (a *applier) unlockToRead(parent *dirHandle, name string, st safefs.Stamp) error {
	mode := entryOf(st).Mode
	if err := a.unlocked.add(path.Join(parent.path, name), mode); err != nil {
		return err
	}
	// os.FileMode has bits of its own for what chmod numbers 0o7000.
	open := mode.Perm() | ownerBits
	flags := map[fs.FileMode]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky}
	for bit, flag := range flags {
		if mode&bit != 0 {
			open |= flag
		}
	}
	return a.step(func() error { return parent.Chmod(name, open) })
}

// writable opens a directory in which entries can be made and removed.
func (a *applier) writable(p string) (*dirHandle, error) {
	dir, err := a.at.open(p)
	if err != nil {
		return nil, err
	}
	if err := unix.Faccessat(dir.fd(), ".", unix.W_OK, 0); !errors.Is(err, unix.EACCES) {
		return dir, err
	}
	st, err := safefs.Fstat(dir.fd())
	if err != nil {
		return nil, err
	}
	mode := entryOf(st).Mode
	if err := a.unlocked.add(p, mode); err != nil {
		return nil, err
	}
	return dir, a.step(func() error { return unix.Fchmod(dir.fd(), uint32(mode|ownerBits)) })
}

// setModes gives directories the wanted modes and locks the other unlocked ones again, the innermost first.
func (a *applier) setModes(wanted map[string]fs.FileMode) error {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(wanted)), maps.Keys(a.unlocked.modes))
	slices.Sort(paths)
	var failed error
	for _, p := range slices.Backward(slices.Compact(paths)) {
		if err := a.setMode(p, wanted); err != nil && !safefs.Vanished(err) {
			failed = errors.Join(failed, fmt.Errorf("cannot set the mode of %q: %w", p, err))
		}
	}
	if failed != nil || len(a.unlocked.modes) == 0 {
		return failed
	}
	return a.step(func() error { return os.Remove(a.unlocked.file) })
}

func (a *applier) setMode(p string, wanted map[string]fs.FileMode) error {
	dir, err := a.at.open(p)
	if err != nil {
		return err
	}
	st, err := safefs.Fstat(dir.fd())
	if err != nil {
		return err
	}
	now := entryOf(st).Mode
	mode, asked := wanted[p]
	if !asked {
		mode = a.unlocked.modes[p]
		// Keep a mode that someone else has set since.
		if now != mode|ownerBits {
			return nil
		}
	}
	if now == mode {
		return nil
	}
	return a.step(func() error { return unix.Fchmod(dir.fd(), uint32(mode)) })
}
