package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// secondLength is the length of the part of an id that gives its time.
const secondLength = len("20060102-150405")

// IDs returns the runs of a state directory, sorted by the second of their start.
func IDs(stateDir string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(stateDir, "runs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var ids []string
	for _, entry := range entries {
		if entry.IsDir() && len(entry.Name()) > secondLength {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// LooksLikeID tells a run's id, or a part of one, from a word.
func LooksLikeID(text string) bool {
	if len(text) < 4 || strings.Trim(text, "0123456789abcdef-") != "" {
		return false
	}
	// Only the six random characters at the end of an id can be all letters.
	return len(text) == 6 || strings.ContainsAny(text, "0123456789")
}

// Find returns the run whose id, or the random end of whose id, begins with prefix.
func Find(stateDir, prefix string) (string, error) {
	ids, err := IDs(stateDir)
	if err != nil {
		return "", err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool {
		return !strings.HasPrefix(id, prefix) && !strings.HasPrefix(id[secondLength+1:], prefix)
	})
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("there is no run %q in %s; leave the id out for this workspace's last run",
			prefix, filepath.Join(stateDir, "runs"))
	case 1:
		return ids[0], nil
	}
	return "", fmt.Errorf("%d runs begin with %q, such as %s and %s; give more of the id",
		len(ids), prefix, ids[0], ids[len(ids)-1])
}

// Last returns the latest of the chosen runs, or nil.
func Last(stateDir string, chosen func(*RunStart) bool) (*RunStart, error) {
	ids, err := IDs(stateDir)
	var last *RunStart
	for _, id := range slices.Backward(ids) {
		if last != nil && !strings.HasPrefix(last.Run, id[:secondLength]) {
			break
		}
		start := StartOf(stateDir, id)
		if start != nil && (last == nil || start.Time.After(last.Time)) && chosen(start) {
			last = start
		}
	}
	return last, err
}

// StartOf returns a run's first event, as Relocated gives it, or nil if it has none that can be read.
func StartOf(stateDir, id string) *RunStart {
	file, err := os.Open(Path(stateDir, id))
	if err != nil {
		return nil
	}
	defer file.Close()
	for event, err := range Events(file) {
		if start, ok := event.(*RunStart); ok && err == nil {
			start, _ = Relocated(file.Name(), start)
			return start
		}
		break
	}
	return nil
}

// Live reports whether a run is still writing the journal at path.
func Live(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}
