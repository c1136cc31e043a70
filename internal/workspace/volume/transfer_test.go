package volume

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
	"github.com/nestbox/nestbox/internal/workspace/workspacetest"
)

// link is a remote engine that counts the bytes which cross to it and back.
type link struct {
	container.Runner
	workspacetest.Volumes
	sent, received tally
	// stalls makes a container read one byte, and no more.
	stalls bool
}

type tally struct{ atomic.Int64 }

func (c *tally) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func (l *link) Run(ctx context.Context, spec container.Spec) (container.Result, error) {
	if l.stalls {
		_, _ = spec.Stdin.Read(make([]byte, 1))
		<-ctx.Done()
		return container.Result{}, context.Cause(ctx)
	}
	spec.Stdin, spec.Stdout = io.TeeReader(spec.Stdin, &l.sent), io.MultiWriter(spec.Stdout, &l.received)
	return l.Copy(spec)
}

// random is the size of each file that the tests fill with bytes that do not compress.
const random = 100_000

// crossed fails unless so many such files, and little else, have crossed since the last call.
func (l *link) crossed(t *testing.T, what string, sent, received int64) {
	t.Helper()
	out, in := l.sent.Swap(0), l.received.Swap(0)
	if out/random != sent || in/random != received || max(out%random, in%random) > random/4 {
		t.Errorf("%s: %d bytes were sent and %d received, want %d and %d files", what, out, in, sent, received)
	}
}

func (l *link) path(m container.Mount) string { return filepath.Join(l.Dir, m.Source) }

func remoteMaker(t *testing.T, store *snapshot.Store) (*Maker, *link) {
	l := &link{Volumes: workspacetest.Volumes{Dir: t.TempDir()}}
	return &Maker{Runner: l, Store: store, MaxBytes: 1 << 30, Plain: true, Remote: true}, l
}

const fill = "fill() { for f; do head -c 100000 /dev/urandom >$f; done; }; "

// copyOf returns a copy of a directory as it is now, and checks its files and their times.
func copyOf(t *testing.T, m *Maker, dir string) *Copy {
	t.Helper()
	tree := treeOf(t, m.Store, dir)
	times := m.Store.TimesOf(tree)
	c, err := m.New(t.Context(), tree, times)
	must(t, err)
	if treeOf(t, m.Store, m.Runner.(*link).path(c.Mount)) != tree {
		t.Fatal("the copy has other files")
	}
	wantTimes(t, m.Store, m.Store.TimesOf(tree), times)
	return c
}

func TestNoContentCrossesTwice(t *testing.T) {
	m, l := remoteMaker(t, newStore(t))
	dir := t.TempDir()
	sh(t, dir, fill+"mkdir sub; fill a sub/b; yes compressible | head -c 5000000 >text")
	copyOf(t, m, dir)
	l.crossed(t, "the first copy", 2, 0)

	sh(t, dir, fill+"fill sub/c; cp sub/c twin")
	tree := treeOf(t, m.Store, dir)
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			if _, err := m.New(t.Context(), tree, snapshot.Times{}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	c := copyOf(t, m, dir)
	l.crossed(t, "seven copies of another base", 1, 0)

	read := func(what string, files int64) {
		t.Helper()
		got, err := c.Read(t.Context())
		if err != nil || got != treeOf(t, m.Store, l.path(c.Mount)) {
			t.Fatalf("%s: other files were read (%v)", what, err)
		}
		l.crossed(t, what, 0, files)
	}
	read("no change", 0)
	sh(t, l.path(c.Mount), fill+"fill d e")
	read("two new files", 2)
	sh(t, l.path(c.Mount), fill+"mv d moved; touch -r e stamp; fill e; touch -r stamp e")
	read("a move, and a change that keeps the size and the time", 1)

	copyOf(t, m, l.path(c.Mount))
	l.crossed(t, "a copy of that copy, as for a check", 0, 0)
	sh(t, dir, "for i in $(seq 300); do : >small$i; done")
	copyOf(t, m, dir)
	if len(m.layers) != 2 {
		t.Fatalf("there are %d layers", len(m.layers))
	}
	l.crossed(t, "a second layer", 0, 0)
}

func TestWhatTheEngineHasLostIsSentAgain(t *testing.T) {
	m, l := remoteMaker(t, newStore(t))
	dir := t.TempDir()
	copyOf(t, m, dir)
	sh(t, dir, fill+"mkdir sub; fill sub/a; chmod 555 sub")
	t.Cleanup(func() { sh(t, ".", "chmod -R u+w "+dir+" "+l.Dir) })
	copyOf(t, m, dir)
	l.crossed(t, "a new file", 1, 0)
	must(t, os.RemoveAll(l.path(stashMount())))
	copyOf(t, m, dir)
	l.crossed(t, "without the stash", 1, 0)

	m.held.bytes = stashBytes
	copyOf(t, m, dir)
	copyOf(t, m, dir)
	l.crossed(t, "with a full stash", 1, 0)
	if generations, _ := os.ReadDir(l.path(stashMount())); len(generations) != 1 {
		t.Errorf("the stash holds %v", generations)
	}
}

func TestASyncedDirSendsOnlyChanges(t *testing.T) {
	m, l := remoteMaker(t, newStore(t))
	dir := t.TempDir()
	sh(t, dir, fill+"fill index")
	one, other := m.SyncedDir("one", dir), m.SyncedDir("other", dir)
	must(t, one.Push(t.Context()))
	must(t, other.Push(t.Context()))
	l.crossed(t, "two pushes", 1, 0)
	sh(t, l.path(one.Mount), fill+"fill object")
	must(t, one.Pull(t.Context()))
	must(t, one.Pull(t.Context()))
	l.crossed(t, "two pulls", 0, 1)
	sh(t, dir, "diff -r . "+l.path(one.Mount))
}

func TestAnEngineCannotNameContentThatItWasNotOffered(t *testing.T) {
	store, secret := newStore(t), []byte(strings.Repeat("secret", 100))
	_, err := store.PutBytes(secret)
	must(t, err)
	var stream bytes.Buffer
	w := guestcopy.NewWriter(&stream)
	target := guestcopy.InStash(sha256.Sum256(secret))
	must(t, w.Add(guestcopy.Change{Kind: guestcopy.Held, Path: "a", Size: int64(len(secret)), Target: target}, nil))
	must(t, w.Close())
	if got, err := receive(&stream, store, 1<<20, nil); err == nil {
		t.Errorf("it was given %v", got.changes)
	}
}

func TestCompressedChangesAreBoundedByTheirFullSize(t *testing.T) {
	m, l := remoteMaker(t, newStore(t))
	c := copyOf(t, m, t.TempDir())
	m.MaxBytes = 1 << 20
	sh(t, l.path(c.Mount), "head -c 2000000 /dev/zero >zeros")
	if _, err := c.Read(t.Context()); err == nil || !strings.Contains(err.Error(), "raise --snapshot-size") {
		t.Errorf("the error is %v", err)
	}
}

func TestAVolumeGoesToAnotherEngine(t *testing.T) {
	store, cache := newStore(t), container.Mount{Kind: container.Cache, Source: "cache"}
	from, first := remoteMaker(t, store)
	to, second := remoteMaker(t, store)
	sh(t, first.Dir, fill+"mkdir -p cache/bin; cd cache; fill bin/tool; chmod 755 bin/tool; ln -s /bin/sh link")
	var file bytes.Buffer
	must(t, from.Export(t.Context(), cache, &file, 2*random))
	must(t, to.Import(t.Context(), cache, bytes.NewReader(file.Bytes())))
	if treeOf(t, store, first.path(cache)) != treeOf(t, store, second.path(cache)) {
		t.Error("the files differ")
	}
	if to.Import(t.Context(), cache, bytes.NewReader(file.Bytes()[:file.Len()-2])) == nil {
		t.Error("a file that was cut was accepted")
	}
	if from.Export(t.Context(), cache, io.Discard, random/2) == nil {
		t.Error("the bound was passed")
	}
}

func TestAStalledTransferFails(t *testing.T) {
	m, l := remoteMaker(t, newStore(t))
	l.stalls = true
	synctest.Test(t, func(t *testing.T) {
		_, err := m.New(t.Context(), snapshot.Empty(), snapshot.Times{})
		if err == nil || !strings.Contains(err.Error(), "stood still") {
			t.Errorf("the error is %v", err)
		}
	})
}
