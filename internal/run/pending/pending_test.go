package pending

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

const run = "20260101-000000-abcdef"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withGit returns a live run's Dir that holds an exported git directory, and that directory's path.
func withGit(t *testing.T, state string) (*Dir, string) {
	root := t.TempDir()
	check(t, exec.Command("git", "init", "-q", root).Run())
	location, err := locate.Find(root)
	check(t, err)
	repo, err := gitsync.Open(location)
	check(t, err)
	d := New(state, run, Origin{Workspace: root})
	dirs, err := d.GitDirs()
	check(t, err)
	git, err := repo.Export(filepath.Join(dirs, "root"))
	check(t, err)
	held := &workspace.HeldGit{Name: "root", Base: git.Base()}
	check(t, d.Hold(CommitsOf(journal.Root), &workspace.Held{Git: held}))
	return d, filepath.Join(dirs, "root")
}

func (d *Dir) kill(t *testing.T) { check(t, d.lock.Close()) }

func sweep(t *testing.T, state string, discard func(*Waiting) bool) (waiting []*Waiting, left int) {
	t.Helper()
	waiting, err := Sweep(state, discard)
	check(t, err)
	entries, err := os.ReadDir(Root(state))
	check(t, err)
	return waiting, len(entries)
}

func discardAll(*Waiting) bool { return true }

func TestOnlyADeadRunWithNothingNewIsSwept(t *testing.T) {
	state := t.TempDir()
	d, _ := withGit(t, state)
	if waiting, left := sweep(t, state, discardAll); len(waiting) > 0 || left == 0 {
		t.Errorf("of a live run, %v is waiting and %d files are left", waiting, left)
	}
	d.kill(t)
	if waiting, left := sweep(t, state, nil); len(waiting)+left > 0 {
		t.Errorf("%v is waiting, and %d files are left", waiting, left)
	}
}

func TestWhatMayHoldWorkWaitsUntilItIsDiscarded(t *testing.T) {
	for name, c := range map[string]struct{ file, content string }{
		"a new branch":     {"git/root/refs/heads/new", strings.Repeat("1", 40)},
		"a staged change":  {"git/root/index", "DIRC"},
		"a damaged record": {"host/root.commits", "{"},
		"a newer record":   {"host/root.commits", `{"git": {"name": "root", "base": {"v": 2}}}`},
		"a newer format":   {originFile, `{"v": 2, "workspace": "/w"}`},
		"a damaged origin": {originFile, ""},
		"a copy":           {"engine/1.2.changes", `{"copy": {}}`},
	} {
		t.Run(name, func(t *testing.T) {
			state := t.TempDir()
			d, git := withGit(t, state)
			path := filepath.Join(d.path, c.file)
			check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(c.content), 0o600)))
			d.kill(t)
			for range 2 {
				waiting, _ := sweep(t, state, nil)
				if len(waiting) != 1 || !strings.Contains(waiting[0].String(), "nestbox resume "+run) {
					t.Fatalf("%v is waiting", waiting)
				}
			}
			check(t, os.Chmod(git, 0))
			if waiting, left := sweep(t, state, discardAll); len(waiting)+left > 0 {
				t.Errorf("%v is waiting, and %d files are left", waiting, left)
			}
		})
	}
}

func TestOnlyWorkInVolumesClaimsThem(t *testing.T) {
	state := t.TempDir()
	d, _ := withGit(t, state)
	wantClaims := func(want int) {
		t.Helper()
		if claims, _ := os.ReadDir(Claim(state, run)); len(claims) != want {
			t.Errorf("the claims are %v, want %d", claims, want)
		}
	}
	wantClaims(0)
	check(t, d.Hold(ChangesOf("1.2"), &workspace.Held{Copy: &workspace.HeldCopy{}}))
	check(t, d.Hold(CommitsOf("1.2"), &workspace.Held{Git: &workspace.HeldGit{Volume: "1.2-git"}}))
	wantClaims(2)
	d.Drop(ChangesOf("1.2"))
	d.Drop(CommitsOf("1.2"))
	wantClaims(0)
	if waiting, err := d.Close(); waiting != nil || err != nil {
		t.Errorf("got %v, %v", waiting, err)
	}
}

func TestOpenWaitsForAnotherRecovery(t *testing.T) {
	state := t.TempDir()
	d, _ := withGit(t, state)
	d.kill(t)
	first, err := Open(t.Context(), state, run)
	check(t, err)
	defer first.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := Open(ctx, state, run); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
