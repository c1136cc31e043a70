package snapshot

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
)

// watchedFixture has a scanner with a watcher, which has taken its first snapshot.
func watchedFixture(t tester, fill func(*fixture), options ScanOptions) *fixture {
	f := newFixture(t)
	options.Watcher = new(dirwatch.Watcher)
	options.Watcher.Open()
	t.Cleanup(options.Watcher.Close)
	f.scanner = f.store.NewScanner(f.root, options)
	fill(f)
	// Every Update looks at the newest files, which would hide what the watcher misses among the others.
	settle()
	for i := range recentFiles {
		f.write(fmt.Sprint("zz/", i), "")
	}
	settle()
	f.take()
	return f
}

// update fails unless an Update gives the tree and the times that a new scanner finds.
func (f *fixture) update() (walked bool) {
	f.t.Helper()
	tree, unreadable, walked, err := f.scanner.Update(context.Background())
	ok(f.t, err)
	times := f.store.TimesOf(tree)
	fresh := f.store.NewScanner(f.root, ScanOptions{})
	fresh.skip = f.scanner.skip
	want, _, err := fresh.Take(context.Background())
	ok(f.t, err)
	if tree != want || len(unreadable) > 0 {
		f.t.Fatalf("Update (walked: %t) misses %v, and cannot read %q", walked, f.diff(tree, want), unreadable)
	}
	if differing, err := f.store.DiffTimes(times, f.store.TimesOf(want)); err != nil || len(differing) > 0 {
		f.t.Fatalf("Update (walked: %t) has other times: %v, %v", walked, differing, err)
	}
	return walked
}

func appendTo(path string) {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = file.WriteString("+")
		_ = file.Close()
	}
}

// mapFile returns a file's first byte as memory, or nil. The file is closed already.
func mapFile(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		return nil
	}
	data, _ := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	return data
}

// edits take two paths, and do nothing where those do not allow it.
var edits = []struct {
	name string
	do   func(a, b string)
}{
	{"write", func(a, b string) { _ = os.WriteFile(a, []byte(filepath.Base(b)), 0o644) }},
	{"append", func(a, _ string) { appendTo(a) }},
	{"remove", func(a, _ string) { _ = os.RemoveAll(a) }},
	{"rename", func(a, b string) { _ = os.Rename(a, b) }},
	{"exchange", func(a, b string) { _ = unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE) }},
	{"hard link", func(a, b string) { _ = os.Link(a, b) }},
	{"truncate", func(a, _ string) { _ = os.Truncate(a, 1) }},
	{"chmod", func(a, _ string) { _ = os.Chmod(a, 0o750) }},
	{"touch", func(a, _ string) { _ = os.Chtimes(a, time.Time{}, time.Unix(1e9, 0)) }},
	{"link", func(a, b string) { _ = os.Symlink(filepath.Base(b), a) }},
	{"save", func(a, _ string) { _, _ = os.WriteFile(a+"~", []byte("saved"), 0o644), os.Rename(a+"~", a) }},
	{"map", func(a, _ string) {
		if data := mapFile(a); data != nil {
			data[0]++
			_ = unix.Munmap(data)
		}
	}},
	{"write through a link that goes", func(a, b string) {
		if os.Link(a, b) == nil {
			appendTo(b)
			_ = os.Remove(b)
		}
	}},
	{"write through a link in a new directory", func(a, b string) {
		if os.Mkdir(b, 0o755) == nil && os.Link(a, b+"/a") == nil {
			appendTo(b + "/a")
			_ = os.Rename(b+"/a", b+"/b")
		}
	}},
}

func TestUpdateFindsWhatAWalkFinds(t *testing.T) {
	updates, walks := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		f := watchedFixture(t, func(f *fixture) {
			for _, path := range []string{"a", "b", "d/a", "d/b", "d/d/a", "e/a"} {
				f.write(path, path)
			}
			ok(t, os.Link(f.at("e/a"), f.at("d/d/b")))
		}, ScanOptions{})
		pick := func() string {
			var paths []string
			_ = filepath.WalkDir(f.root, func(p string, d fs.DirEntry, _ error) error {
				if d.Name() == "zz" {
					return fs.SkipDir
				} else if d.IsDir() {
					paths = append(paths, p+"/a", p+"/b", p+"/c", p+"/d")
				}
				return nil
			})
			return rapid.SampledFrom(paths).Draw(t, "path")
		}
		for range 8 {
			for range rapid.IntRange(1, 4).Draw(t, "edits") {
				edit := edits[rapid.IntRange(0, len(edits)-1).Draw(t, "edit")]
				t.Log(edit.name)
				edit.do(pick(), pick())
			}
			updates++
			if f.update() {
				walks++
			}
		}
	})
	if walks == 0 || walks > updates*2/3 {
		t.Errorf("%d of %d updates walked, so one of the two ways is hardly tested", walks, updates)
	}
}

func TestUpdateWalksOnlyWhereItMust(t *testing.T) {
	outside := tempDir(t)
	for name, c := range map[string]struct {
		walks bool
		edit  func(f *fixture)
	}{
		"nothing":        {false, func(*fixture) {}},
		"a write":        {false, func(f *fixture) { f.write("d/a", "new") }},
		"a new file":     {false, func(f *fixture) { f.write("d/new", "new") }},
		"a removal":      {false, func(f *fixture) { ok(f.t, os.Remove(f.at("d/a"))) }},
		"a skipped file": {false, func(f *fixture) { f.write("log", "new") }},
		"sed -i": {false, func(f *fixture) {
			f.write("d/sed123", "new")
			ok(f.t, os.Rename(f.at("d/sed123"), f.at("d/a")))
		}},
		"a mapping": {false, func(f *fixture) {
			data := mapFile(f.at("d/a"))
			data[0]++
			ok(f.t, unix.Munmap(data))
		}},
		"a mapping that stays, of a recent file": {false, func(f *fixture) {
			f.write("db", "x")
			data := mapFile(f.at("db"))
			f.t.Cleanup(func() { _ = unix.Munmap(data) })
			settle()
			f.update()
			data[0]++
		}},
		"a renamed directory": {true, func(f *fixture) { ok(f.t, os.Rename(f.at("d"), f.at("e"))) }},
		"a new directory":     {true, func(f *fixture) { f.write("e/f/a", "new") }},
		"a link that leaves": {true, func(f *fixture) {
			ok(f.t, os.Link(f.at("d/a"), f.at("b")))
			appendTo(f.at("b"))
			ok(f.t, os.Rename(f.at("b"), outside+"/b"))
		}},
		"a link in a directory that only the masks watch": {true, func(f *fixture) {
			f.scanner.watcher.Add(f.at("large"))
			ok(f.t, os.Link(f.at("d/a"), f.at("large/b")))
			appendTo(f.at("large/b"))
		}},
		"a full queue": {true, func(f *fixture) {
			limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
			ok(f.t, err)
			var events int
			_, err = fmt.Sscan(string(limit), &events)
			ok(f.t, err)
			for i := range events {
				// Equal events in a row would count as one.
				ok(f.t, os.Chmod(f.at(fmt.Sprint("zz/", i%2)), 0o644))
			}
			f.write("d/a", "new")
		}},
		"no watch for a directory": {true, func(f *fixture) {
			f.scanner.watcher.Close()
			f.update()
			f.write("d/a", "new")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := watchedFixture(t, func(f *fixture) {
				f.write("d/a", "old")
				f.write("large/a", "old")
			}, ScanOptions{Skip: []string{"log", "large"}})
			c.edit(f)
			if walked := f.update(); walked != c.walks {
				t.Errorf("walked: %t", walked)
			}
		})
	}
}

func TestUpdateSeesAWriteThroughALinkOutside(t *testing.T) {
	outside := tempDir(t) + "/notes"
	f := watchedFixture(t, func(f *fixture) {
		f.write("docs/notes", "old")
		ok(t, os.Link(f.at("docs/notes"), outside))
		f.write("a/b/0", "")
		for i := range linkedFiles {
			ok(t, os.Link(f.at("a/b/0"), f.at(fmt.Sprint("a/b/", i+1))))
		}
	}, ScanOptions{})
	if f.update() {
		t.Error("links that have not changed cause a walk")
	}
	appendTo(outside)
	f.update()
}

func TestUpdateKeepsTheLimit(t *testing.T) {
	const size = 2 * largeObject
	f := watchedFixture(t, func(f *fixture) { f.write("a", string(noise(1, size))) }, ScanOptions{Limit: size * 3 / 2})
	stores := func(name string, seed byte) bool {
		f.write(name, string(noise(seed, size)))
		tree, _, walked, err := f.scanner.Update(context.Background())
		if err != nil || walked {
			t.Fatalf("Update: %v, walked: %t", err, walked)
		}
		return f.store.Has(f.lookup(tree, name).Hash)
	}
	if !stores("a", 2) || !stores("a", 3) || stores("b", 4) {
		t.Error("a file must get the room of the one that it replaces, and no more")
	}
	ok(t, os.Remove(f.at("a")))
	if !stores("c", 5) {
		t.Error("a removal must make room")
	}
}
