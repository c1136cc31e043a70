package workspace

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// tools are shell functions. build is what make does for `out: a b`, and fresh fails if it takes a stale out for fresh.
// Each write comes a tick of the kernel's clock after the last.
const tools = `
edit() { sleep 0.012; echo "$2" >"$1"; }
build() { sleep 0.012; if ! [ -e out ] || [ a -nt out ] || [ b -nt out ]; then cat a b >out; fi; }
fresh() { build; cat a b | cmp - out; }
`

func (f *fixture) sh(w *Workspace, script string) {
	f.Helper()
	cmd := exec.Command("bash", "-ec", tools+script)
	cmd.Dir = f.dirOf(w)
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%s: %v: %s", script, err, out)
	}
}

func (f *fixture) fork(w *Workspace) *Copy {
	f.Helper()
	base, err := w.Freeze(f.Context())
	f.check(err)
	fork, err := w.Fork(f.Context(), ForkOptions{Name: rand.Text(), Base: base, Tree: base})
	f.check(err)
	return fork
}

// land merges a copy, and returns what that has set aside.
func (f *fixture) land(c *Copy, into *Workspace) []snapshot.Change {
	f.Helper()
	tree, err := c.Collect(f.Context(), f.warn)
	f.check(err)
	aside, err := into.Merge(f.Context(), c.Base(), tree)
	f.check(err)
	return aside
}

func (f *fixture) timeOf(w *Workspace, name string) time.Time {
	f.Helper()
	info, err := os.Lstat(filepath.Join(f.dirOf(w), name))
	f.check(err)
	return info.ModTime()
}

func (f *fixture) wantSameTimes(got, want *Workspace, names ...string) {
	f.Helper()
	for _, name := range names {
		if a, b := f.timeOf(got, name), f.timeOf(want, name); !a.Equal(b) {
			f.Errorf("%s has the time %v, want %v", name, a, b)
		}
	}
}

func TestCopiesKeepTimes(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{"a": "a", "d/b": "b", ".env": "KEY=1"})
	w, names := f.Workspace(), []string{"a", "d", "d/b", "link", ".env"}
	f.sh(w, "ln -s a link; touch -t 200102030405 a d; touch -h -t 200202030405 link")
	first := f.fork(w)
	f.wantSameTimes(first.Workspace, w, names...)

	f.sh(w, "touch a")
	f.wantSameTimes(f.fork(w).Workspace, w, names...)

	f.sh(first.Workspace, "touch -t 200302030405 a d/b")
	f.wantSameTimes(f.fork(first.Workspace).Workspace, first.Workspace, names...)

	// What one task of a map touches is not seen by the next.
	f.land(first, w)
	next, err := w.Fork(t.Context(), ForkOptions{Name: "next", Base: first.Base(), Tree: first.Base()})
	f.check(err)
	f.wantSameTimes(next.Workspace, w, names...)
}

func TestARemoteCopyFollowsTheUsersTimes(t *testing.T) {
	f := newFixture(t, RootOptions{Remote: true}, files{"a": "a", "b": "b"})
	f.wantSameTimes(f.Workspace(), f.direct, "a", "b")
	f.sh(f.direct, "touch -t 200102030405 a; echo new >b; touch -t 200202030405 b")
	f.check(f.Prepare(t.Context()))
	f.wantSameTimes(f.Workspace(), f.direct, "a", "b")

	f.sh(f.Workspace(), "build; edit a new")
	_, _, err := f.Sync().Pull(t.Context())
	f.check(err)
	f.check(f.Prepare(t.Context()))
	f.sh(f.Workspace(), "fresh")
	f.sh(f.direct, "fresh")
}

func TestNoOutputIsTakenForFreshAfterAMerge(t *testing.T) {
	for name, c := range map[string]struct{ before, task, meanwhile string }{
		"another source changes first": {"build", "edit a new; build", "edit b new"},
		"the task only builds":         {"", "build", "edit b new"},
		"the task builds, then edits":  {"build", "edit a one; build; edit a two", ""},
		"the task takes its edit back": {"build", "edit a new; build; edit a a", ""},
		"the target builds":            {"", "edit a new", "build"},
		"both build":                   {"build", "edit a new; build", "edit b new; build"},
		"lines of a source are merged": {"seq 5 >a", "seq 6 >a; build", "seq 0 5 >a"},
		"an old source is moved in":    {"edit old new; build", "mv old a", ""},
	} {
		ways := map[string]files{"ignored": {".gitignore": "out"}, "made": {"Makefile": "out: a b"}}
		for how, declared := range ways {
			if how == "made" && name == "both build" {
				continue // That is a conflict.
			}
			// A review's copy is a target in a volume.
			for _, review := range []bool{false, true} {
				if review && how == "made" {
					continue
				}
				t.Run(name+", "+how+", "+strconv.FormatBool(review), func(t *testing.T) {
					declared["a"], declared["b"] = "a\n", "b\n"
					f := newFixture(t, RootOptions{Review: review}, declared)
					f.sh(f.Workspace(), c.before)
					task := f.fork(f.Workspace())
					f.sh(f.Workspace(), c.meanwhile)
					f.sh(task.Workspace, c.task)
					f.land(task, f.Workspace())
					f.sh(f.Workspace(), "fresh")
				})
			}
		}
	}
}

func TestAMergeKeepsTheOrderOfFilesThatNothingDeclares(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{"a": "a", "b": "b"})
	task := f.fork(f.Workspace())
	f.sh(task.Workspace, "build; edit a new")
	f.land(task, f.Workspace())
	f.sh(f.Workspace(), "fresh")
}

func TestAnIgnoredSourceIsNewerThanWhatWasBuiltBefore(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{"a": "a", "b": "b", ".gitignore": "a\nout"})
	f.sh(f.Workspace(), "build")
	task := f.fork(f.Workspace())
	f.sh(task.Workspace, "edit a new")
	f.sh(f.Workspace(), "edit unrelated new")
	f.land(task, f.Workspace())
	f.sh(f.Workspace(), "fresh")
}

func TestAPythonSourceGetsASecondOfItsOwn(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{"a.py": "1"})
	w := f.Workspace()
	task := f.fork(w)
	f.sh(task.Workspace, "printf 2 >a.py")
	edited := f.timeOf(task.Workspace, "a.py")
	f.land(task, w)
	if got := f.timeOf(w, "a.py"); got.Unix() <= edited.Unix() || got.After(time.Now()) {
		t.Errorf("a source edited at %v has the time %v", edited, got)
	}
}

func TestAnIgnoredFileThatIsProtectedBlocksNoMerge(t *testing.T) {
	f := newFixture(t, RootOptions{}, files{".gitignore": ".env", ".env": "KEY=1", "d/.env": "KEY=1", "d/a": "a"})
	task := f.fork(f.Workspace())
	f.sh(task.Workspace, "echo KEY=2 >.env; rm -r d; printf new >b")
	if aside := f.land(task, f.Workspace()); len(aside) != 1 || aside[0].Path != ".env" {
		t.Errorf("set aside: %v", aside)
	}
	f.want(f.dir, files{".env": "KEY=1", "d/.env": "KEY=1", "d/a": "missing", "b": "new"})
}

func TestAnIgnoredFileDoesNotStopASync(t *testing.T) {
	f := newFixture(t, RootOptions{Remote: true}, files{".gitignore": "log"})
	f.write(f.dirOf(f.Workspace()), files{"log": "by a command", "b": "new"})
	f.write(f.dir, files{"log": "by the user"})
	_, _, err := f.Sync().Pull(t.Context())
	f.check(err)
	f.want(f.dir, files{"log": "by the user", "b": "new"})
	if aside := f.Sync().TakeAside(); len(aside) != 1 || aside[0].After.Size != int64(len("by a command")) {
		t.Errorf("set aside: %v", aside)
	}
}
