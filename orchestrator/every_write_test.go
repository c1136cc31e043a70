package orchestrator

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

// scenario prepares a machine. It returns an action, and the actions that finish it after a fault.
type scenario func(m *machine) (first action, finish func() []action)

func again(a action) (action, func() []action) { return a, func() []action { return []action{a} } }

func undoing(m *machine) (action, func() []action) {
	m.check(m.run(direct, "").do(m.Context()))
	return again(m.undo(m.last, false))
}

func applying(m *machine) (action, func() []action) {
	m.check(m.run(reviewed, "").do(m.Context()))
	return again(m.apply(m.last, ""))
}

func running(m *machine) (action, func() []action) {
	return m.run(direct, ""), func() []action { return []action{m.recovery(m.last)} }
}

// A merge that was killed is finished by a resume. One that failed has kept its changes for an apply.

func mapping(m *machine) (action, func() []action) {
	return m.run(mapped, ""), func() []action {
		resume := m.run(mapped, m.last)
		resume.mayFail = true
		return []action{resume, m.apply(m.last, "1")}
	}
}

func syncing(m *machine) (action, func() []action) {
	return m.run(elsewhere, ""), func() []action { return []action{m.recovery(m.last), m.apply(m.last, "")} }
}

func recovering(m *machine) (action, func() []action) {
	_, _ = m.try(m.run(elsewhere, ""), killed, 0, nil)
	return again(m.recovery(m.last))
}

// TestEveryWriteCanBeTheLast has each fault at each write of each kind of transaction, in turn. The job must then
// finish as it would have without the fault, and undo must take all of it back.
func TestEveryWriteCanBeTheLast(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for name, prepare := range map[string]scenario{
		"undo": undoing, "apply": applying, "map merge": mapping, "remote sync": syncing, "recovery": recovering,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			// Files become directories, and the reverse.
			m.set(m.root, map[string]string{"a": "1", "b/y/z": "2", "c": "3", "d": "4"})
			m.command = func(p place) { m.set(p.dir, map[string]string{"a/y/z": "5", "b": "6", "c": "7", "e": "8"}) }
			m.faultEveryWrite(prepare, func() string { return fmt.Sprint(m.files(m.root)) })
		})
	}
	for name, prepare := range map[string]scenario{"import": running, "undo": undoing, "recovery": recovering} {
		t.Run(name+" of refs", func(t *testing.T) {
			if testing.Short() {
				t.Skip("it runs git thousands of times")
			}
			t.Parallel()
			m := newMachine(t)
			m.sh(m.user(), "git init -qb main --template=; git commit -q --allow-empty -m one; echo 1 >a")
			m.command = func(p place) {
				m.sh(p, "git add a; git branch -m main/sub; git commit -q --allow-empty -m two; git tag v")
			}
			m.faultEveryWrite(prepare, func() string {
				return m.sh(m.user(), `git log --decorate-refs-exclude=refs/nestbox --format='%s %D' HEAD --branches
					git ls-files`)
			})
		})
	}
}

// faultEveryWrite tries a scenario with every fault at every write. state describes what the scenario changes.
func (m *machine) faultEveryWrite(prepare scenario, state func() string) {
	first, finish := prepare(m)
	image, earlierRuns, before := m.image(), len(m.runs()), state()
	writes := 0
	_, err := m.try(first, none, 0, func() { writes++ })
	m.check(err)
	after := state()
	if after == before || writes < 5 {
		m.Fatalf("%d writes lead from %s to %s", writes, before, after)
	}
	for at := range writes {
		for _, fault := range []fault{killed, failed, failsFromThen} {
			m.restore(image)
			if struck, _ := m.try(first, fault, at, nil); !struck {
				m.Fatalf("there is no write %d", at)
			}
			// Even now, HEAD names a commit.
			state()
			for _, a := range finish() {
				_, err := m.try(a, none, 0, nil)
				if !a.mayFail {
					m.check(unlessDone(err))
				}
			}
			if got := state(); got != after || m.Failed() {
				m.Fatalf("after %s at write %d, the job ends with %s, want %s", fault, at, got, after)
			}
			// A recovery's moves belong to the run that it recovers.
			if got := m.undoUntil(before, m.runs()[max(earlierRuns-1, 0):], state); got != before {
				m.Fatalf("after %s at write %d, undo ends with %s, want %s", fault, at, got, before)
			}
		}
	}
}

// undoUntil undoes runs, the last first, until the state is the wanted one. It returns the state.
func (m *machine) undoUntil(want string, runs []*journal.RunStart, state func() string) (got string) {
	for _, start := range slices.Backward(runs) {
		// Only an undo or an apply knows all that it has written when it is killed.
		force := start.Kind != journal.KindUndo && start.Kind != journal.KindApply
		_, err := m.try(m.undo(start.Run, force), none, 0, nil)
		m.check(unlessDone(err))
		if got = state(); got == want {
			break
		}
	}
	return got
}

// set gives a directory exactly these files.
func (m *machine) set(dir string, files map[string]string) {
	entries, err := os.ReadDir(dir)
	m.check(err)
	for _, entry := range entries {
		m.check(os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	for name, content := range files {
		m.check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		m.check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}
