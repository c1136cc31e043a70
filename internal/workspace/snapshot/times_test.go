package snapshot

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTimesStayBesideATreeAsLongAsItIsKept(t *testing.T) {
	state, dir := t.TempDir(), t.TempDir()
	file, early := filepath.Join(dir, "d", "t"), time.Unix(0, 0)
	late := time.Unix(1_000_000_000, 123456000)
	store, err := Open(state)
	err = errors.Join(err, os.Mkdir(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("a"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	scanner := store.NewScanner(dir, ScanOptions{})
	take := func(at time.Time) (Hash, Times) {
		touchErr := os.Chtimes(file, at, at)
		tree, _, err := scanner.Take(t.Context())
		if err := errors.Join(touchErr, err); err != nil {
			t.Fatal(err)
		}
		return tree, store.TimesOf(tree)
	}
	first, firstTimes := take(early)
	tree, times := take(late)
	differing, err := store.DiffTimes(firstTimes, times)
	if first != tree || err != nil || len(differing) != 1 || differing[0] != (TimeChange{"d/t", early, late}) {
		t.Errorf("a touch gave %v, %v", differing, err)
	}

	_, _, err = store.Prune(func() (Retention, error) { return Retention{Always: []Hash{tree}}, nil })
	if err := errors.Join(err, store.Close()); err != nil {
		t.Fatal(err)
	}
	store, err = Open(state)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if got := store.TimeFinder(store.TimesOf(tree))("d/t"); !got.Equal(late) {
		t.Errorf("after pruning the time is %v", got)
	}
}
