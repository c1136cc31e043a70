package snapshot

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"
)

// editRandomly makes random edits. One that the directory does not allow, such as a write below a file, does nothing.
func editRandomly(t *rapid.T, root string) {
	names := []string{"a", "b", "a.b", "a b\n", "-\\é"}
	if runtime.GOOS == "linux" {
		names = append(names, "\xff\x01", strings.Repeat("n", 255))
	}
	pick := func() string {
		var existing []string
		_ = filepath.WalkDir(root, func(p string, d fs.DirEntry, _ error) error {
			if p != root {
				existing = append(existing, p)
			}
			if d.IsDir() {
				existing = append(existing, filepath.Join(p, rapid.SampledFrom(names).Draw(t, "name")))
			}
			return nil
		})
		return rapid.SampledFrom(existing).Draw(t, "path")
	}
	openUp(root)
	for range rapid.IntRange(3, 14).Draw(t, "edits") {
		p := pick()
		edits := []string{"directory", "file", "rename", "link", "remove", "hard link"}
		edit := rapid.SampledFrom(edits).Draw(t, "edit")
		if edit != "rename" && edit != "hard link" {
			_ = os.RemoveAll(p)
		}
		switch edit {
		case "directory":
			_ = os.Mkdir(p, 0o755)
			_ = os.WriteFile(filepath.Join(p, "a"), []byte("inner"), 0o644)
			if rapid.Bool().Draw(t, "empty") {
				_ = os.Remove(filepath.Join(p, "a"))
			}
		case "file":
			_ = os.WriteFile(p, rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "content"), 0o644)
		case "link":
			_ = os.Symlink(rapid.SampledFrom([]string{"a", "b", ".", "missing/x"}).Draw(t, "target"), p)
		case "rename":
			_ = os.Rename(p, pick())
		case "hard link":
			_ = os.Link(p, pick())
		}
	}
	_ = filepath.WalkDir(root, func(p string, d fs.DirEntry, _ error) error {
		if d.IsDir() && p != root {
			_ = syscall.Chmod(p, rapid.SampledFrom([]uint32{0o755, 0o555, 0o500, 0o1777, 0o2750}).Draw(t, "mode"))
		} else if d.Type().IsRegular() {
			_ = syscall.Chmod(p, rapid.SampledFrom([]uint32{0o644, 0o644, 0o400, 0o4755}).Draw(t, "mode"))
		}
		return nil
	})
	ok(t, syscall.Chmod(root, 0o555))
}

// killedAt runs an Apply that stops before its nth write, with no clean-up, and reports whether it got that far.
func (f *fixture) killedAt(n int, changes []Change) (killed bool) {
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		options := withCheck()
		options.BeforeWrite = func() error {
			n--
			if n < 0 {
				killed = true
				runtime.Goexit()
			}
			return nil
		}
		err = f.store.Apply(f.root, changes, options)
	}()
	<-done
	ok(f.t, err)
	return killed
}

func trusted() ApplyOptions { return ApplyOptions{Trusted: true, UID: os.Getuid(), GID: os.Getgid()} }

func withCheck() ApplyOptions {
	options := trusted()
	options.Check = true
	return options
}

func undoRestores(t *rapid.T) {
	f := newFixture(t)
	editRandomly(t, f.root)
	first, from := describe(t, f.root), f.take()
	editRandomly(t, f.root)
	second, to := describe(t, f.root), f.take()
	changes := f.diff(from, to)
	if edited, err := f.store.Edit(from, changes); err != nil || edited != to {
		t.Fatalf("Edit gives %s, %v; want %s", edited, err, to)
	}
	undo := Reverse(changes)
	for n, killed := 0, true; killed; n++ {
		killed = f.killedAt(n, undo)
		f.wantConflicts(undo)
		for _, c := range f.diff(to, f.take()) {
			if strings.Contains(c.Path, tempPrefix) {
				t.Fatalf("a snapshot holds %q", c.Path)
			}
		}
		ok(t, f.store.Sweep(f.root, undo, withCheck()))
		ok(t, f.store.Apply(f.root, undo, withCheck()))
		wantDir(t, f.root, first)
		ok(t, f.store.Apply(f.root, changes, trusted()))
		wantDir(t, f.root, second)
	}
	if again := f.take(); again != to {
		t.Fatalf("the same directory gives %s and %s", to, again)
	}
}

func TestUndoRestoresTheTreeWhereverItIsKilled(t *testing.T) { rapid.Check(t, undoRestores) }

func TestUndoRestoresTheTreeForAUser(t *testing.T) {
	if testing.Short() {
		t.Skip("repeats a slow property test")
	}
	if asUser(t) {
		rapid.Check(t, undoRestores)
	}
}
