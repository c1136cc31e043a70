package volume

import (
	"archive/tar"
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newStore(tb testing.TB) *snapshot.Store {
	store, err := snapshot.Open(tb.TempDir())
	must(tb, err)
	tb.Cleanup(func() { must(tb, store.Close()) })
	return store
}

func sh(tb testing.TB, dir, script string) {
	tb.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("%s: %v: %s", script, err, out)
	}
}

func treeOf(tb testing.TB, store *snapshot.Store, dir string) snapshot.Hash {
	tree, _, err := store.NewScanner(dir, snapshot.ScanOptions{}).Take(tb.Context())
	must(tb, err)
	return tree
}

func TestEveryKindOfChangeGoesInAndComesOut(t *testing.T) {
	store, edited, lower, written := newStore(t), t.TempDir(), t.TempDir(), t.TempDir()
	times := map[snapshot.Hash]snapshot.Times{}
	bring := func(dir string, from, to snapshot.Hash) {
		changes, err := store.Diff(from, to)
		must(t, err)
		var stream bytes.Buffer
		dates, err := datesFor(store, changes, times[from], times[to])
		must(t, err)
		must(t, send(&stream, store, changes, dates, route{}))
		must(t, guestcopy.Main(guestcopy.WriteArgs(dir), &stream, nil))
		if treeOf(t, store, dir) != to {
			t.Fatalf("writing %v gave another tree", changes)
		}
		wantTimes(t, store, store.TimesOf(to), times[to])
	}
	sh(t, edited, `mkdir -p gone/deep tofile/in tolink/in closed moved/sub; ln -s old link
		for f in alone same touched edit mode todir \
			gone/deep/f tofile/in/f tolink/in/f closed/f moved/sub/f "$(printf 'odd\n\377')"
		do echo old >"$f"; done; chmod 555 closed`)
	before := treeOf(t, store, edited)
	times[before] = store.TimesOf(before)
	bring(lower, snapshot.Empty(), before)
	bring(written, snapshot.Empty(), before)

	sh(t, edited, `echo new >edit; chmod 700 mode; rm -r gone tofile tolink todir link; echo f >tofile; ln -s . tolink
		mkdir todir empty; echo f >todir/f; ln -s new link; chmod 755 closed; echo new >closed/g; chmod 555 closed
		mv moved there; mkfifo fifo; touch same; touch -t 200102030405 touched`)
	t.Cleanup(func() { sh(t, ".", "chmod -R u+w "+edited+" "+lower+" "+written) })
	after := treeOf(t, store, edited)
	times[after] = store.TimesOf(after)
	bring(written, before, after)

	var stream bytes.Buffer
	must(t, guestcopy.Main(guestcopy.ReadArgs(edited, lower), guestcopy.Request{}.Reader(), &stream))
	if bytes.Contains(stream.Bytes(), []byte("alone")) {
		t.Error("an untouched file was sent")
	}
	read, err := receive(&stream, store, 1<<20, nil)
	must(t, err)
	if slices.ContainsFunc(read.changes, func(c snapshot.Change) bool { return c.Path == "same" }) {
		t.Error("an unchanged file was sent")
	}
	if got, err := store.Edit(before, read.changes); err != nil || got != after {
		t.Errorf("reading gave %v (%v)", read.changes, err)
	}
	got, err := store.EditTimes(times[before], read.dates)
	must(t, err)
	wantTimes(t, store, got, times[after])
}

func wantTimes(t *testing.T, store *snapshot.Store, got, want snapshot.Times) {
	t.Helper()
	differing, err := store.DiffTimes(got, want)
	must(t, err)
	for _, c := range differing {
		if !c.After.IsZero() {
			t.Errorf("%s has the time %v, want %v", c.Path, c.Before, c.After)
		}
	}
}

func TestAStreamFromAContainerIsChecked(t *testing.T) {
	store := newStore(t)
	read := func(header tar.Header) ([]snapshot.Change, error) {
		var stream bytes.Buffer
		archive := tar.NewWriter(&stream)
		must(t, archive.WriteHeader(&header))
		if header.Size == 0 {
			must(t, archive.Close())
		}
		got, err := receive(&stream, store, 1<<20, nil)
		return got.changes, err
	}
	for _, header := range []tar.Header{
		{Name: "../out"}, {Name: "/etc/out"}, {Name: "a/./b"}, {Name: strings.Repeat("a/", 300) + "b"},
		{Name: "huge", Size: 1 << 62}, {Name: "cut", Size: 10}, {Name: "device", Typeflag: tar.TypeBlock},
		{Name: "hard", Typeflag: tar.TypeLink, Linkname: "/etc/passwd"},
		{Name: "../touched", Typeflag: byte(guestcopy.Touched), Uname: "1"},
	} {
		if changes, err := read(header); err == nil {
			t.Errorf("%.20q was taken as %v", header.Name, changes)
		}
	}
	if changes, err := read(tar.Header{Name: "setuid", Mode: 0o6755}); err != nil || changes[0].After.Mode != 0o755 {
		t.Errorf("a setuid file gave %v, %v", changes, err)
	}
}
