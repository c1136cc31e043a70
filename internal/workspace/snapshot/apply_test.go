package snapshot

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestApplyChangesNothingForABadChangeSet(t *testing.T) {
	f, outside := newFixture(t), tempDir(t)
	f.write("real/kept", "kept")
	f.write("conf/.env", "secret")
	f.write("full/unknown", "mine")
	ok(t, os.Symlink(outside, f.at("out")))
	ok(t, os.Symlink("real", f.at("in")))
	ok(t, syscall.Mkfifo(f.at("fifo"), 0o644))
	file, before, empty := f.entry(File, 0o644, "new"), describe(t, f.root), describe(t, outside)
	sets := map[string][]Change{
		"through its own link": {{Path: "l", After: f.entry(Link, 0, outside)}, {Path: "l/x", After: file}},
		"twice":                {{Path: "l", After: f.entry(Link, 0, outside)}, {Path: "l", After: Entry{Kind: Dir}}},
		"device":               {{Path: "x", After: Entry{Kind: 'c', Hash: Empty()}}},
		"type bits":            {{Path: "x", After: Entry{Kind: File, Mode: 0o20644, Hash: Empty()}}},
		"missing object":       {{Path: "x", After: Entry{Kind: File, Size: 1, Hash: Hash{1}}}},
		"wrong size":           {{Path: "x", After: Entry{Kind: File, Size: 1, Hash: file.Hash}}},
		"bad target":           {{Path: "x", After: f.entry(Link, 0, "a\x00b")}},
		"above protected":      {{Path: "conf"}},
	}
	for _, p := range []string{
		"", "../x", outside + "/x", "real/../x", "real//x", "./x", "x\x00", "out/x", "in/x", "in/kept",
		"fifo", "fifo/x", "full", ".git", ".git/config", "sub/.GIT/x", ".g\u200cit/x", "GIT~1/x", ".git. /x",
		".git::$INDEX_ALLOCATION/x", `a\.git\x`,
		"conf/.env", "conf/.ENV", "conf/.env/x", "conf", "new/" + strings.Repeat("n", 256),
	} {
		sets["path "+p] = []Change{{Path: p, After: file}}
	}
	for name, changes := range sets {
		changes = append(changes, Change{Path: "0/first", After: file}, Change{Path: "real/gone"})
		if err := f.store.Apply(f.root, changes, ApplyOptions{Protected: []string{"conf/.env"}}); err == nil {
			t.Fatalf("%q was applied", name)
		}
		wantDir(t, f.root, before)
		wantDir(t, outside, empty)
	}
}

func TestRefused(t *testing.T) {
	dir := Entry{Kind: Dir, Mode: 0o700}
	changes := []Change{
		{Path: ".git/x"}, {Path: ".github/x"}, {Path: "a", After: dir}, {Path: "a/b"}, {Path: "a/b/cc"},
		{Path: "new/.git", After: dir},
	}
	options := ApplyOptions{Protected: []string{".git", "a/b/c"}}
	if got := Refused(changes, options); !slices.Equal(got, []string{".git/x", "a/b", "new/.git"}) {
		t.Errorf("untrusted: %q", got)
	}
	options.Trusted = true
	if got := Refused(changes, options); !slices.Equal(got, []string{".git/x", "a/b"}) {
		t.Errorf("trusted: %q", got)
	}
}

func TestUntrustedApplyDropsSpecialBitsAndSparesHardLinks(t *testing.T) {
	f, other := newFixture(t), filepath.Join(tempDir(t), "other")
	f.write("x", "old")
	ok(t, os.Link(f.at("x"), other))
	changes := []Change{{Path: "x", After: f.entry(File, 0o6755, "new")}, {Path: "d/l", After: f.entry(Link, 0, "x")}}
	ok(t, f.store.Apply(f.root, changes, ApplyOptions{UID: 1234, GID: 5678}))
	if got := describe(t, f.root)["/x"]; got != "-rwxr-xr-x new" {
		t.Errorf("x is %q", got)
	}
	if got, _ := os.ReadFile(other); string(got) != "old" {
		t.Errorf("the hard link holds %q", got)
	}
	f.wantConflicts(changes)
	for _, p := range []string{"x", "d", "d/l"} {
		var st syscall.Stat_t
		ok(t, syscall.Lstat(f.at(p), &st))
		if os.Geteuid() == 0 && (st.Uid != 1234 || st.Gid != 5678) {
			t.Errorf("%s belongs to %d:%d", p, st.Uid, st.Gid)
		}
	}
}

func TestConflictsAndForce(t *testing.T) {
	f, outside := newFixture(t), tempDir(t)
	for _, p := range []string{"edited", "chmodded", "reverted", "untouched", "parent/x"} {
		f.write(p, "one")
	}
	first, from, empty := describe(t, f.root), f.take(), describe(t, outside)
	for _, p := range []string{"edited", "chmodded", "reverted", "untouched", "parent/x", "made/x"} {
		f.write(p, "two")
	}
	undo := Reverse(f.diff(from, f.take()))
	f.write("edited", "TWO")
	f.write("reverted", "one")
	f.write("made/later/.git/config", "mine")
	ok(t, os.Chmod(f.at("chmodded"), 0o755))
	ok(t, os.RemoveAll(f.at("parent")))
	ok(t, os.Symlink(outside, f.at("parent")))
	f.wantConflicts(undo, "chmodded", "edited", "made/later", "parent", "parent/x")

	forced := ApplyOptions{Force: true}
	if err := f.store.Apply(f.root, undo, forced); err == nil || !strings.Contains(err.Error(), ".git") {
		t.Fatalf("an untrusted change set removed a git directory: %v", err)
	}
	options := trusted()
	options.Force = true
	ok(t, f.store.Apply(f.root, undo, options))
	wantDir(t, f.root, first)
	wantDir(t, outside, empty)
}

func TestApplyVerifiesContentBeforeAnyChange(t *testing.T) {
	f := newFixture(t)
	f.write("old", "old")
	before := describe(t, f.root)
	changes := []Change{
		{Path: "a", After: f.entry(File, 0o644, "good")},
		{Path: "old"},
		{Path: "z", After: f.entry(File, 0o644, "last")},
	}
	ok(t, f.store.Sync())
	ok(t, os.WriteFile(f.store.packPath(f.store.tail.id), []byte("goodLAST"), 0o600))
	if err := f.store.Apply(f.root, changes, trusted()); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Fatalf("got %v", err)
	}
	wantDir(t, f.root, before)
	unstored := []Change{{Path: "a", After: Entry{Kind: File, Hash: Hash{1}}}}
	if err := f.store.Apply(f.root, unstored, trusted()); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("a missing object gives %v", err)
	}
}

func TestApplyWorksInClosedDirectories(t *testing.T) {
	if !asUser(t) {
		return
	}
	for n, killed := 0, true; killed; n++ {
		f := newFixture(t)
		f.write("a/b/old", "old")
		ok(t, os.Chmod(f.at("a/b/old"), 0o644))
		old := f.entry(File, 0o644, "old")
		ok(t, errors.Join(os.Chmod(f.at("a/b"), 0), os.Chmod(f.at("a"), 0o100)))
		changes := []Change{{Path: "a/b/new", After: f.entry(File, 0o644, "new")}, {Path: "a/b/old", Before: old}}
		f.wantConflicts(changes, "a/b/new", "a/b/old")
		killed = f.killedAt(n, changes)
		ok(t, f.store.Apply(f.root, changes, trusted()))
		for p, want := range map[string]fs.FileMode{"a": 0o100, "a/b": 0} {
			if info, err := os.Stat(f.at(p)); err != nil || info.Mode().Perm() != want {
				t.Fatalf("killed at %d: %s is %v, %v", n, p, info, err)
			}
		}
		openUp(f.root)
		if got := describe(t, f.at("a/b")); len(got) != 2 || got["/new"] != "-rw-r--r-- new" {
			t.Fatalf("killed at %d: %q", n, got)
		}
	}
}
