package undo

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/base/failpoint"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

var firstSeed = flag.Uint64("model.seed", 0, "the first seed of TestNothingIsLost")

// TestNothingIsLost plays random runs, reviews, edits of the user's, undos and applies on a plain directory. Undos and
// applies are killed or fail at a random write, and the user saves files between their writes. Every content that the
// user or a command wrote, and did not remove themselves, must stay in the workspace or within reach of a command.
func TestNothingIsLost(t *testing.T) {
	seeds := uint64(1000)
	if testing.Short() {
		seeds = 100
	}
	const workers = 2
	for worker := range uint64(workers) {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + worker; seed < *firstSeed+seeds && !t.Failed(); seed += workers {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { newModel(t, seed).play() })
			}
		})
	}
}

// TestEveryWriteCanBeTheLast has one fault at each write of one undo and one apply, in turn, in which files become
// directories and the reverse. The same command must then finish the job, and an undo take all of it back.
func TestEveryWriteCanBeTheLast(t *testing.T) {
	before := map[string]string{"a": "1", "b/x": "2", "b/y/z": "3", "c": "4", "d": "5"}
	after := map[string]string{"a/x": "6", "a/y/z": "7", "b": "8", "c": "9", "e": "10"}
	for _, kind := range []string{journal.KindUndo, journal.KindApply} {
		for _, fault := range []fault{killed, failed, failsFromThen} {
			for at, struck := 0, true; struck; at++ {
				m := newModel(t, 0)
				m.set(m.root, before)
				command, from, to := command{kind: kind}, before, after
				if kind == journal.KindUndo {
					command.run, from, to = m.run(func() { m.set(m.root, after) }), after, before
				} else {
					command.run = m.review(func(dir string) { m.set(dir, after) })
				}
				struck, _ = m.try(command, fault, at, nil)
				if _, err := m.try(command, none, 0, nil); err != nil && !errors.Is(err, ErrNothing) {
					t.Fatalf("%s, fault %d at write %d: %v", kind, fault, at, err)
				}
				m.wantFiles(to)
				_, err := m.try(m.undoOfLastChange(), none, 0, nil)
				m.check(err)
				m.wantFiles(from)
			}
		}
	}
}

type fault int

const (
	none fault = iota
	killed
	failed
	failsFromThen
)

// command is an undo or an apply of a run.
type command struct {
	kind, run string
	force     bool
}

type model struct {
	*fixture
	random *rand.Rand
	// owed holds the contents that must not be lost. No two writes have the same.
	owed    map[string]bool
	written int
	reviews []string
}

func newModel(t *testing.T, seed uint64) *model {
	return &model{fixture: newFixture(t, ""), random: rand.New(rand.NewPCG(seed, 12)), owed: map[string]bool{}}
}

func (m *model) play() {
	m.edit(m.root, 5)
	m.run(func() { m.edit(m.root, 4) })
	for range 4 {
		switch m.random.IntN(7) {
		case 0:
			m.edit(m.root, 2)
		case 1:
			m.run(func() { m.edit(m.root, 3) })
		case 2, 3:
			m.reviews = append(m.reviews, m.review(func(dir string) { m.edit(dir, 4) }))
			m.edit(m.root, m.random.IntN(2))
			m.persist(command{kind: journal.KindApply, run: pick(m.random, m.reviews)})
		default:
			run := pick(m.random, m.records()).Start.Run
			m.persist(command{kind: journal.KindUndo, run: run, force: m.random.IntN(2) == 0})
		}
	}
	m.wantNothingLost()
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// persist runs a command with a fault, and again without. The user edits before, between and during the tries.
func (m *model) persist(c command) {
	saveDuring := func() {
		if m.random.IntN(25) == 0 {
			m.edit(m.root, 1)
		}
	}
	if struck, _ := m.try(c, fault(m.random.IntN(4)), m.random.IntN(24), saveDuring); !struck {
		return
	}
	m.edit(m.root, m.random.IntN(2))
	_, err := m.try(c, none, 0, saveDuring)
	if _, conflict := errors.AsType[ConflictError](err); err != nil && !conflict && !errors.Is(err, ErrNothing) {
		m.Fatalf("%+v does not finish: %v", c, err)
	}
	for name := range m.files(m.root) {
		if strings.Contains(name, ".nestbox-") {
			m.Fatalf("%+v leaves %s", c, name)
		}
	}
}

// try runs a command with a fault at one of its writes, and reports whether it got that far.
func (m *model) try(c command, fault fault, at int, beforeWrite func()) (struck bool, err error) {
	r, err := Load(m.state, c.run)
	m.check(err)
	m.check(r.Open())
	defer r.Close()
	ctx := failpoint.With(m.Context(), func() error {
		if beforeWrite != nil {
			beforeWrite()
		}
		at--
		if fault == none || at >= 0 || struck && fault == failed {
			return nil
		}
		struck = true
		if fault == killed {
			runtime.Goexit()
		}
		return syscall.EIO
	})
	done := make(chan struct{})
	go func() {
		defer close(done)
		if c.kind == journal.KindUndo {
			err = r.Undo(ctx, Options{Force: c.force})
		} else {
			err = r.Apply(ctx, "", nil)
		}
	}()
	<-done
	m.Logf("%+v with fault %d, struck %v: %v; now %q", c, fault, struck, err, m.files(m.root))
	return struck, err
}

// edit changes a directory at random, as a user or a command would: it writes in place, saves by renaming, and removes.
func (m *model) edit(dir string, edits int) {
	for range edits {
		before := m.files(dir)
		name := pick(m.random, []string{"a", "b", "c", "a/x", "a/y", "b/x", "a/x/z"})
		path, how := filepath.Join(dir, name), m.random.IntN(5)
		for above := filepath.Dir(path); above != dir && how > 0; above = filepath.Dir(above) {
			// It fails unless a file is in the way.
			_ = syscall.Unlink(above)
		}
		if info, err := os.Lstat(path); err == nil && (how == 0 || info.IsDir()) {
			m.check(os.RemoveAll(path))
		}
		if how > 0 {
			m.written++
			content, temp := fmt.Sprint("content ", m.written), path
			if how > 2 {
				temp += "~"
			}
			m.check(os.MkdirAll(filepath.Dir(path), 0o755))
			m.check(errors.Join(os.WriteFile(temp, []byte(content), 0o644), os.Rename(temp, path)))
			m.owed[content] = true
		}
		m.Logf("edit %d of %s in %s, content %d", how, name, dir, m.written)
		after := slices.Collect(maps.Values(m.files(dir)))
		for _, content := range before {
			if !slices.Contains(after, content) {
				delete(m.owed, content)
			}
		}
	}
}

// records returns the runs that can have changed the workspace, the earliest first.
func (m *model) records() []*Record {
	ids, err := journal.IDs(m.state)
	m.check(err)
	var records []*Record
	for _, id := range ids {
		if r, err := Load(m.state, id); err == nil && !r.Start.Policy.Review {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b *Record) int { return a.Start.Time.Compare(b.Start.Time) })
	return records
}

func (m *model) undoOfLastChange() command {
	for _, r := range slices.Backward(m.records()) {
		if len(r.snapshots) > 0 {
			return command{kind: journal.KindUndo, run: r.Start.Run}
		}
	}
	m.Fatal("no run has changed anything")
	return command{}
}

// wantNothingLost looks for each content in the workspace, in what `diff` prints of each review, and in what
// `undo --force` would write for each other run.
func (m *model) wantNothingLost() {
	lost := maps.Clone(m.owed)
	for _, content := range m.files(m.root) {
		delete(lost, content)
	}
	records := m.records()
	for _, id := range m.reviews {
		r, err := Load(m.state, id)
		m.check(err)
		records = append(records, r)
	}
	for _, r := range records {
		m.check(r.Open())
		changes, _, err := r.shown(m.Context(), ShowOptions{})
		m.check(err)
		for _, c := range changes {
			reached := c.Before
			if r.Keeps() {
				reached = c.After
			}
			if reached.Kind == snapshot.File {
				content, err := r.store.Bytes(reached.Hash)
				m.check(err)
				delete(lost, string(content))
			}
		}
		m.check(r.Close())
	}
	if len(lost) > 0 {
		m.Fatalf("lost: %q", slices.Sorted(maps.Keys(lost)))
	}
}

// files returns the content of each file below dir, and "" for each directory that is a temporary one.
func (f *fixture) files(dir string) map[string]string {
	files := map[string]string{}
	f.check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (!entry.IsDir() || strings.Contains(name, ".nestbox-")) {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
		}
		return err
	}))
	return files
}

func (f *fixture) wantFiles(want map[string]string) {
	f.Helper()
	if got := f.files(f.root); !maps.Equal(got, want) {
		f.Fatalf("the workspace holds %q, want %q", got, want)
	}
}

// set gives a directory exactly these files.
func (f *fixture) set(dir string, files map[string]string) {
	entries, err := os.ReadDir(dir)
	f.check(err)
	for _, entry := range entries {
		f.check(os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	for name, content := range files {
		f.check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		f.check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}
