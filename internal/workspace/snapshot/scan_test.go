package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestTakePassesOverSkippedAndSpecialFiles(t *testing.T) {
	f := newFixture(t, ".git", "a/hidden")
	for _, p := range []string{".git/config", "a/hidden/x", "a/.git", tempName("x"), tempName("y") + "/z"} {
		f.write(p, "x")
	}
	ok(t, syscall.Mkfifo(f.at("fifo"), 0o644))
	var got []string
	for _, c := range f.diff(Empty(), f.take()) {
		got = append(got, c.Path)
	}
	if want := []string{tempName("y"), tempName("y") + "/z", "a", "a/.git"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTakeSeesASameSizeEditWithItsTimePutBack(t *testing.T) {
	f, then := newFixture(t), time.Unix(1e9, 0)
	for i := range 30 {
		content := fmt.Sprintf("%03d", i)
		f.write("x", content)
		ok(t, os.Chtimes(f.at("x"), then, then))
		if i%10 == 0 {
			settle()
		}
		if got := f.stored(f.take(), "x"); got != content {
			t.Fatalf("stored %q, want %q", got, content)
		}
		if i%20 == 0 {
			f.close()
			f.open()
		}
	}
}

func TestTheStatCacheSavesReadingUnlessItCannotBeTrusted(t *testing.T) {
	f := newFixture(t)
	f.write("x", "content")
	settle()
	want := f.take()
	cache := f.scanner.cache.file
	for name, harm := range map[string]func() error{
		"sound":   func() error { return nil },
		"missing": func() error { return os.Remove(cache) },
		"cut":     func() error { return os.Truncate(cache, 60) },
		"no pack": func() error { return os.RemoveAll(f.store.path(packsDir)) },
	} {
		f.close()
		ok(t, harm())
		f.open()
		if got := f.take(); got != want || f.stored(got, "x") != "content" {
			t.Errorf("%s: another tree", name)
		}
		if read := !f.scanner.previous.child("x").cached; read != (name != "sound") {
			t.Errorf("%s: read is %v", name, read)
		}
	}
	_, _, err := f.store.Prune(within(0))
	ok(t, err)
	if got := f.stored(f.take(), "x"); got != "content" {
		t.Errorf("after pruning: %q", got)
	}
}

func TestTakeKeepsWhatBecameUnreadable(t *testing.T) {
	if !asUser(t) {
		return
	}
	f := newFixture(t)
	for _, p := range []string{"always/x", "closed/x", "file", "unsearchable/x"} {
		f.write(p, p)
	}
	take := func(want ...string) Hash {
		t.Helper()
		tree, got, err := f.scanner.Take(context.Background())
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("unreadable %q, %v; want %q", got, err, want)
		}
		return tree
	}
	ok(t, os.Chmod(f.at("always"), 0))
	first := take("always")
	for p, mode := range map[string]os.FileMode{"always": 0o755, "closed": 0, "file": 0, "unsearchable": 0o400} {
		ok(t, os.Chmod(f.at(p), mode))
	}
	for range 2 {
		if changes := f.diff(first, take("closed", "file", "unsearchable")); len(changes) > 0 {
			t.Fatalf("changes: %v", changes)
		}
	}
	ok(t, os.WriteFile(f.at("new"), []byte("new"), 0))
	undo := Reverse(f.diff(first, take("closed", "file", "new", "unsearchable")))
	f.wantConflicts(undo)
	ok(t, f.store.Apply(f.root, undo, trusted()))
	take("closed", "file", "unsearchable")
}

func TestTakeStaysInsideADirectoryThatIsChanging(t *testing.T) {
	f, outside := newFixture(t), tempDir(t)
	ok(t, os.WriteFile(filepath.Join(outside, "x"), []byte("outside"), 0o644))
	ctx, stop := context.WithCancel(context.Background())
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop()
	swapper.Go(func() {
		for ctx.Err() == nil {
			for _, put := range []func() error{
				func() error {
					return errors.Join(os.Mkdir(f.at("d"), 0o755), os.WriteFile(f.at("d/x"), []byte("in"), 0o644))
				},
				func() error { return os.Symlink(outside, f.at("d")) },
				func() error { return os.WriteFile(f.at("d"), []byte("in"), 0o644) },
				func() error { return os.Symlink(outside+"/x", f.at("d")) },
				func() error { return syscall.Mkfifo(f.at("d"), 0o644) },
			} {
				if err := errors.Join(os.RemoveAll(f.at("d")), put()); err != nil {
					t.Error(err)
				}
			}
		}
	})
	for range 1000 {
		tree := f.take()
		for _, c := range f.diff(Empty(), tree) {
			if c.After.Kind == File && f.stored(tree, c.Path) == "outside" {
				t.Fatalf("%s was read through a link", c.Path)
			}
		}
	}
}

func TestAFileOverTheCapIsNotCopiedAndCanBeUndone(t *testing.T) {
	f := newFixture(t)
	f.write("grows", "small")
	_, err := f.scanner.Fit(context.Background(), 4*largeObject)
	ok(t, err)
	first, from := describe(t, f.root), f.take()
	f.write("sparse", "")
	f.write("fits", strings.Repeat("x", 2*largeObject))
	ok(t, errors.Join(os.Truncate(f.at("sparse"), 1<<40), os.Truncate(f.at("grows"), 3*largeObject)))
	to := f.take()
	for p, want := range map[string]bool{"sparse": false, "grows": false, "fits": true} {
		if got := f.store.Has(f.lookup(to, p).Hash); got != want {
			t.Errorf("%s: stored is %v", p, got)
		}
	}
	if f.lookup(to, "sparse").Size != 1<<40 || f.store.Size() > 3*largeObject || f.take() != to {
		t.Errorf("sparse is %v, and the store holds %d bytes", f.lookup(to, "sparse"), f.store.Size())
	}
	undo := Reverse(f.diff(from, to))
	f.wantConflicts(undo)
	ok(t, os.Chtimes(f.at("grows"), time.Unix(1, 0), time.Unix(1, 0)))
	f.wantConflicts(undo, "grows")
	ok(t, f.store.Apply(f.root, undo, trusted()))
	wantDir(t, f.root, first)
}

func TestFitLeavesOutTheLargestIgnoredFirst(t *testing.T) {
	for limit, want := range map[int64]string{
		20000: "[]",
		13000: "[{web/modules 900}]",
		12100: "[{web/modules 900} {local 500} {a.log 300}]",
		9000:  "[{web/modules 900} {local 500} {a.log 300} {src/big 5000}]",
		2000:  "[{web/modules 900} {local 500} {a.log 300} {data/rows 6000} {src/big 5000}]",
	} {
		f := newFixture(t, ".git")
		f.write(".gitignore", "# logs\r\n*.log\r\n!keep.log\r\n")
		f.write("web/.gitignore", "/modules/\n")
		f.write(".git/info/exclude", "local\n")
		for p, size := range map[string]int{
			"web/modules/x": 900, "local/x": 500, "a.log": 300, "keep.log": 950, "src/big": 5000, "src/main": 10,
		} {
			f.write(p, strings.Repeat("x", size))
		}
		for i := range 200 {
			f.write(fmt.Sprint("data/rows/", i), strings.Repeat("x", 30))
		}
		leftOut, err := f.scanner.Fit(context.Background(), limit)
		var sizes []string
		for _, left := range leftOut {
			sizes = append(sizes, fmt.Sprintf("{%s %d}", left.Path, left.Size))
		}
		if got := fmt.Sprint(sizes); err != nil || got != want {
			t.Errorf("limit %d: %s, %v; want %s", limit, got, err, want)
		}
		tree := f.take()
		for _, left := range leftOut {
			if f.lookup(tree, left.Path).Kind != Absent {
				t.Errorf("limit %d: %s is covered", limit, left.Path)
			}
		}
		if f.take() != tree || len(f.stored(tree, "src/main")) != 10 {
			t.Errorf("limit %d: the snapshots differ, or lack a source", limit)
		}
	}
}
