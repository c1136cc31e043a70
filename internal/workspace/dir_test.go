package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func TestAMergeNeedsNoWalkAfterIt(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{"a": "old"})
	host := f.Workspace().Host
	if host.Masks.tracker.Watcher().Add(f.dir) == 0 {
		t.Skip("this directory cannot be watched")
	}
	base, err := host.Read(t.Context())
	f.check(err)
	hash, err := host.Store.PutBytes([]byte("new"))
	f.check(err)
	tree, err := host.Store.Edit(base, []snapshot.Change{
		{Path: "a", After: snapshot.Entry{Kind: snapshot.File, Mode: 0o644, Size: 3, Hash: hash}},
	})
	f.check(err)
	host.Dir.walkDue = time.Now().Add(time.Hour)
	walked := host.Dir.walkBegan
	_, err = f.Workspace().Merge(t.Context(), base, tree)
	f.check(err)
	if now, err := host.Read(t.Context()); err != nil || now != tree || host.Dir.walkBegan != walked {
		t.Errorf("the tree is %s, want %s; walked again: %t; %v", now, tree, host.Dir.walkBegan != walked, err)
	}
}

// A write through a new hard link outside the directory stands for all that no watcher reports.
func TestAChangeThatNoWatcherReportsKeepsItsAuthor(t *testing.T) {
	f, root, outside := &fixture{T: t}, t.TempDir(), t.TempDir()
	tick := func() { time.Sleep(30 * time.Millisecond) }
	f.write(root, files{"users": "old", "runs": "old"})
	tick()
	// The newest files are looked at anyway.
	for i := range 100 {
		f.write(root, files{fmt.Sprint("newer/", i): ""})
	}
	tick()
	store, err := snapshot.Open(t.TempDir())
	f.check(err)
	defer store.Close()
	watcher := new(dirwatch.Watcher)
	watcher.Open()
	defer watcher.Close()
	d := NewDir(store, root, DirOptions{Watcher: watcher})
	var byUser []string
	checkpoint := func(walk bool) snapshot.Hash {
		d.walkDue = time.Now().Add(time.Hour)
		c, err := d.Checkpoint(t.Context(), walk)
		f.check(err)
		for _, change := range append(c.ByUser, c.LastByUser...) {
			byUser = append(byUser, change.Path)
		}
		return c.Tree
	}
	command := func(content files) {
		tick()
		end := d.Writing()
		f.write(outside, content)
		end()
		tick()
		checkpoint(false)
	}
	first := checkpoint(true)
	for _, name := range []string{"users", "runs"} {
		f.check(os.Link(filepath.Join(root, name), filepath.Join(outside, name)))
	}
	command(files{"runs": "new"})
	f.write(outside, files{"users": "new"})
	command(nil)
	command(nil)
	changes, err := store.Diff(first, checkpoint(true))
	f.check(err)
	if len(changes) != 2 || fmt.Sprint(byUser) != "[users]" {
		t.Errorf("the changes are %v, and the user's %q", changes, byUser)
	}
}
