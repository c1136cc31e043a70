package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
)

func TestAnotherStoreSeesOnlyWhatWasSynced(t *testing.T) {
	f := newFixture(t)
	other, err := Open(f.state)
	ok(t, err)
	defer other.Close()
	for _, content := range []string{"small", strings.Repeat("large", largeObject), "after a torn record"} {
		hash, size, err := f.store.Put(strings.NewReader(content))
		if err != nil || size != int64(len(content)) || !f.store.Has(hash) || other.Has(hash) {
			t.Fatalf("before Sync: %d bytes, %v", size, err)
		}
		ok(t, f.store.Sync())
		if got, err := other.Bytes(hash); err != nil || string(got) != content {
			t.Fatalf("after Sync: %d bytes, %v", len(got), err)
		}
		index, err := os.OpenFile(f.store.path(indexFile), os.O_WRONLY|os.O_APPEND, 0)
		ok(t, err)
		_, err = index.WriteString("torn")
		ok(t, errors.Join(err, index.Close()))
	}
}

func TestACutObjectIsNotTrusted(t *testing.T) {
	f := newFixture(t)
	whole, cut := f.entry(File, 0, "whole"), f.entry(File, 0, "cut")
	pack := f.store.packPath(f.store.tail.id)
	f.close()
	ok(t, os.Truncate(pack, 6))
	f.open()
	if !f.store.Has(whole.Hash) || f.store.Has(cut.Hash) {
		t.Error("the store does not hold exactly the whole object")
	}
}

func within(maxBytes int64, groups ...[]Hash) func() (Retention, error) {
	return func() (Retention, error) { return Retention{Groups: groups, MaxBytes: maxBytes}, nil }
}

func TestPruneKeepsWholeGroupsWhileTheyFit(t *testing.T) {
	f := newFixture(t)
	shared := string(noise(1, largeObject))
	f.write("d/shared", shared)
	var groups [][]Hash
	for _, letter := range []string{"a", "b", "c"} {
		f.write("x", strings.Repeat(letter, 10000))
		groups = append(groups, []Hash{f.take(), {1}})
	}
	last := f.lookup(groups[2][0], "x").Hash

	other, err := Open(f.state)
	ok(t, err)
	for _, s := range []*Store{f.store, other, f.store} {
		if _, _, err := s.Prune(within(0)); !errors.Is(err, ErrBusy) {
			t.Fatalf("with another store open: %v", err)
		}
	}
	ok(t, other.Close())

	before := f.store.Size()
	kept, freed, err := f.store.Prune(within(largeObject+25000, groups...))
	if err != nil || kept != 2 || freed < 10000 || f.store.Size() != before-freed {
		t.Fatalf("kept %d, freed %d, %v", kept, freed, err)
	}
	for range 2 {
		if f.stored(groups[0][0], "d/shared") != shared || f.stored(groups[1][0], "x") != strings.Repeat("b", 10000) {
			t.Error("a kept tree changed")
		}
		if _, err := f.store.Bytes(last); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("a pruned object gives %v", err)
		}
		f.close()
		f.open()
	}
	if kept, _, err := f.store.Prune(within(0, groups...)); err != nil || kept != 0 || f.store.Size() != 0 {
		t.Errorf("kept %d in %d bytes, %v", kept, f.store.Size(), err)
	}
}
