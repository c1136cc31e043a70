package undo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func (f *fixture) wantConflict(err error, texts ...string) {
	f.Helper()
	conflict, _ := errors.AsType[ConflictError](err)
	for _, text := range texts {
		if !strings.Contains(string(conflict), text) {
			f.Fatalf("got %v, want a conflict that says %q", err, text)
		}
	}
}

// once returns a beforeWrite that acts from the first write at which a file has that content.
func (f *fixture) once(name, content string, act func() error) func() error {
	reached := false
	return func() error {
		data, _ := os.ReadFile(filepath.Join(f.root, name))
		reached = reached || string(data) == content
		if reached {
			return act()
		}
		return nil
	}
}

func TestAnEditAfterAnUnfinishedUndoSurvivesTheForce(t *testing.T) {
	f := newFixture(t, "echo old >a; echo old >b; echo old >c")
	run := f.runScript("echo new >a; echo new >b; echo new >c")
	if err := f.undoWith(run, Options{}, f.once("a", "old\n", func() error { return syscall.EIO })); err == nil {
		t.Fatal("the undo did not fail")
	}
	f.sh("grep new b; echo mine >b")
	f.wantConflict(f.undo(run), "changed again since the run:\n  b\n")
	f.check(f.undoWith(run, Options{Force: true}, nil))
	f.wantFiles(map[string]string{"a": "old\n", "b": "old\n", "c": "old\n"})
	f.check(f.undo(f.lastRun()))
	f.wantFiles(map[string]string{"a": "new\n", "b": "mine\n", "c": "new\n"})
}

func TestAnUndoThatAReleaseLeftUnfinishedIsFinished(t *testing.T) {
	f := newFixture(t, "echo old >a; echo old >b")
	run := f.runScript("echo new >a; echo new >b")
	killed := f.begin(journal.RunStart{Kind: journal.KindUndo, From: run})
	f.sh("echo old >a")
	killed.kill()
	f.check(f.undo(run))
	f.wantFiles(map[string]string{"a": "old\n", "b": "old\n"})
}

func TestAFileSavedAtAnyMomentOfAnUndoIsKept(t *testing.T) {
	for _, via := range []string{"", "~"} {
		for _, after := range []map[string]string{{"a": "new", "b": "new"}, {"a": "new"}, {"a": "new", "b/b": "new"}} {
			for at, saved := 0, ""; at == 0 || saved != ""; at++ {
				f := newFixture(t, "")
				f.set(f.root, map[string]string{"a": "old", "b": "old"})
				run, writes := f.run(func() { f.set(f.root, after) }), 0
				saved = ""
				err := f.undoWith(run, Options{Force: true}, func() error {
					writes++
					if writes > at && saved == "" {
						saved = f.saveAtOrIn("b", via, "mine")
					}
					return nil
				})
				if err != nil {
					f.wantConflict(err, "changed while the undo ran", "\n  b")
				}
				if saved != "" {
					f.wantFiles(map[string]string{"a": "old", saved: "mine"})
				}
			}
		}
	}
}

// saveAtOrIn writes a file, or one of the same name in it if it is a directory, and returns its name. With a suffix it
// saves as most editors do, by renaming.
func (f *fixture) saveAtOrIn(name, suffix, content string) string {
	if info, err := os.Stat(filepath.Join(f.root, name)); err == nil && info.IsDir() {
		name += "/" + name
	}
	path := filepath.Join(f.root, name)
	f.check(errors.Join(os.WriteFile(path+suffix, []byte(content), 0o644), os.Rename(path+suffix, path)))
	return name
}

func TestUndoChangesNothingWhileGitIsLocked(t *testing.T) {
	f := newFixture(t, "git init -q -b main; echo old >a; git add a; git -c user.name=a -c user.email=a@b commit -qm a")
	l := f.begin(journal.RunStart{})
	l.step("echo new >a; git branch made")
	head, err := os.ReadFile(filepath.Join(f.root, ".git/refs/heads/made"))
	f.check(err)
	f.check(l.recorder.Record(&journal.Refs{
		Moves: []journal.Move{{Ref: "refs/heads/made", New: strings.TrimSpace(string(head))}},
	}))
	run := l.end()

	f.sh("touch .git/index.lock")
	if err := f.undo(run); err == nil || !strings.Contains(err.Error(), "index.lock") || f.lastRun() != run {
		t.Fatalf("got %v, and the last run is %s", err, f.lastRun())
	}
	f.sh("grep new a; git rev-parse made; rm .git/index.lock")
	f.check(f.undo(run))
	f.sh("grep old a; test -z \"$(git branch --list made)\"")
}

func TestWhatIsMovedOutOfAnUncoveredDirectoryIsNotDeleted(t *testing.T) {
	for _, command := range []string{
		"mv data/1 .", "mv data/1 src/kept; echo >>src/kept", "mv data/1 src/x; echo more >>src/x",
		"cp data/1 x; rm data/1", "gzip data/1; mv data/1.gz .",
	} {
		f := newFixture(t, "mkdir data src; echo kept >src/kept; echo data >.gitignore; "+
			"for i in 1 2 3; do head -c 500000 /dev/urandom >data/$i; done; sleep 0.03")
		f.limit = 1 << 20
		f.wantConflict(f.undo(f.runScript(command)), "may be their only copy", "Nothing was undone")
	}
}

func TestABuildInAnUncoveredDirectoryDoesNotStopUndo(t *testing.T) {
	f := newFixture(t, "mkdir out; head -c 2000000 /dev/zero >out/a; echo out >.gitignore; "+
		"echo a >a; echo b >b; sleep 0.03")
	f.limit = 1 << 20
	f.check(f.undo(f.runScript("mv out/a out/new; echo more >>a; mv b c; echo more >>c; echo new >d")))
	f.sh("test $(cat a) = a; grep b b; test ! -e c; test ! -e d")
}

func TestAFileOverTheSizeIsNamedAndTheRestUndone(t *testing.T) {
	f := newFixture(t, "echo old >a")
	f.limit = 1 << 20
	l := f.begin(journal.RunStart{})
	l.step("head -c 9000000 /dev/zero >large")
	l.step("echo new >a; echo more >>large")
	run := l.end()

	f.wantConflict(f.undoWith(run, Options{To: 1, Force: true}, nil), "not stored:\n  large\n", "The rest")
	f.sh("grep old a; test -s large")
	f.wantConflict(f.undo(run), "stores them first, and undoes them too:\n  large\n")
	f.check(f.undoWith(run, Options{Force: true}, nil))
	f.wantFiles(map[string]string{"a": "old\n"})
	f.check(f.undo(f.lastRun()))
	f.sh("test $(wc -c <large) = 9000005")
}

func TestUndoStoresNoUnrelatedFile(t *testing.T) {
	f := newFixture(t, "echo old >a")
	run := f.runScript("echo new >a")
	f.sh("head -c 3000000 /dev/urandom >unrelated")
	f.check(f.undo(run))
	f.check(f.undo(f.lastRun()))
	f.sh("grep new a; test -s unrelated")
	store, err := snapshot.Open(appdir.OfWorkspace(f.state, f.root))
	f.check(err)
	defer store.Close()
	if size := store.Size(); size > 100_000 {
		t.Errorf("the store holds %d bytes", size)
	}
}

func TestWhatChangesWhileNoCommandRunsStays(t *testing.T) {
	f := newFixture(t, "mkdir docs old; for f in a b docs/gone old/x; do echo old >$f; done")
	l := f.begin(journal.RunStart{})
	l.user("echo mine >first")
	l.step("echo new >a; mkdir made; echo new >made/new")
	l.user("echo mine >b; echo mine >made/mine; rm docs/gone; mv old moved")
	l.step("echo new >c")
	l.user("echo mine >last")
	var said string
	f.check(f.undoWith(l.end(), Options{Show: func(event journal.Event) {
		if notice, ok := event.(*journal.Notice); ok {
			said += notice.Text
		}
	}}, nil))
	f.wantFiles(map[string]string{
		"a": "old\n", "b": "mine\n", "first": "mine\n", "last": "mine\n", "made/mine": "mine\n",
		// The command's new file hides the mark that the move left on the root, so the old place is restored too.
		"moved/x": "old\n", "old/x": "old\n",
	})
	if !strings.Contains(said, "so they stay: b, docs/gone, first, last, made/mine, moved/x") {
		t.Errorf("the undo said %q", said)
	}
}

func TestTheRunsMovesAndRemovalsAreNeverTakenForTheUsers(t *testing.T) {
	f := newFixture(t, "mkdir dir; echo old >dir/x; echo old >gone; echo old >file")
	l := f.begin(journal.RunStart{})
	l.user("true")
	l.command(func() { f.sh("mv dir moved; rm gone file; mkdir file") })
	l.user("echo mine >mine")
	f.check(f.undo(l.end()))
	f.wantFiles(map[string]string{"dir/x": "old\n", "gone": "old\n", "file": "old\n", "mine": "mine\n"})
}

func TestAnEditOfTheRunsFileWhileTheModelThinksStopsUndo(t *testing.T) {
	f := newFixture(t, "echo old >a")
	l := f.begin(journal.RunStart{})
	l.step("echo new >a")
	l.user("echo mine >>a")
	f.wantConflict(f.undo(l.end()), "\n  a\n")
}

func TestUsersEditsInAMaskedDirectoryStay(t *testing.T) {
	f := newFixture(t, "mkdir keys; echo old >keys/a")
	f.masked = []string{"keys"}
	f.check(f.undo(f.runScript("touch made; echo mine >keys/a; mkdir keys/more; echo mine >keys/more/b")))
	f.sh("test ! -e made; grep mine keys/a; grep mine keys/more/b")
}

func TestMaskedFilesThatSwappedDirectoriesGoBack(t *testing.T) {
	f := newFixture(t, "mkdir a b; echo one >a/.env; echo two >b/.env")
	f.masked = []string{"a/.env", "b/.env"}
	f.check(f.undo(f.runScript("mv a c; mv b a; mv c b")))
	f.sh("grep one a/.env; grep two b/.env")
}

func TestPruneBySizeTakesTheOldest(t *testing.T) {
	f := newFixture(t, "head -c 2000000 /dev/urandom >large; echo kept >small")
	older, newer := f.runScript("rm large"), f.runScript("rm small")
	freed, _ := f.prune(PruneOptions{MaxAge: time.Hour, MaxBytes: 1 << 20})
	if freed < 2000000 {
		t.Errorf("freed %d bytes, less than the large file", freed)
	}
	if err := f.undo(older); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the undo of a pruned run gave %v", err)
	}
	f.check(f.undo(newer))
	_, err := os.Stat(filepath.Join(f.root, "small"))
	f.check(err)
}

func TestDiffOfAKilledRunHidesAMovedMaskedDirectory(t *testing.T) {
	f := newFixture(t, "mkdir -p app/keys; echo hunter2 >app/keys/a")
	f.masked = []string{"app/keys"}
	l := f.begin(journal.RunStart{})
	f.sh("mv app moved; echo plain >made")
	r, err := Load(f.state, l.kill())
	f.check(err)
	f.check(r.Open())
	var patch strings.Builder
	_, err = r.Show(t.Context(), &patch, ShowOptions{})
	f.check(errors.Join(err, r.Close()))
	if text := patch.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, "+plain") {
		t.Errorf("the patch is:\n%s", text)
	}
}

func TestAMarkOfTheUsersInAMovedDirectoryProvesNothing(t *testing.T) {
	f := newFixture(t, "mkdir -p cur/sub new/sub; echo old >cur/sub/x; echo new >new/sub/x")
	l := f.begin(journal.RunStart{})
	l.user("touch new/sub/.swp; rm new/sub/.swp")
	l.step("rm -r cur; mv new cur")
	f.check(f.undo(l.end()))
	f.wantFiles(map[string]string{"cur/sub/x": "old\n", "new/sub/x": "new\n"})
}

func TestForceUndoesWhatAnEditOfTheUsersHides(t *testing.T) {
	for _, readBetween := range []bool{false, true} {
		f := newFixture(t, "echo old >a; echo old >b")
		l := f.begin(journal.RunStart{})
		l.user("echo mine >mine")
		l.command(func() { f.sh("echo new >a; echo new >b") })
		if readBetween {
			_, err := l.recorder.Dir.Read(t.Context())
			f.check(err)
		}
		l.user("echo mine >>a")
		run := l.end()
		f.check(f.undo(run))
		f.wantFiles(map[string]string{"a": "new\nmine\n", "b": "old\n", "mine": "mine\n"})
		f.check(f.undoWith(run, Options{Force: true}, nil))
		f.wantFiles(map[string]string{"a": "old\n", "b": "old\n", "mine": "mine\n"})
	}
}

func TestTheRunsDirectoryStaysForAFileOfTheUsers(t *testing.T) {
	f := newFixture(t, "")
	l := f.begin(journal.RunStart{})
	l.step("mkdir made; echo new >made/new")
	l.user("echo mine >made/mine")
	l.step("true")
	l.step("echo new >>made/mine")
	f.check(f.undo(l.end()))
	f.wantFiles(map[string]string{"made/mine": "mine\n"})
}

func TestAnUndoOfAKilledRunIsFinishedAndHidesSecrets(t *testing.T) {
	for at, struck := 0, true; struck; at++ {
		f := newFixture(t, "")
		f.set(f.root, map[string]string{"a": "old", "app/.env": "hunter2"})
		f.masked = []string{"app/.env"}
		l := f.begin(journal.RunStart{})
		changed := map[string]string{"a": "new", "moved/.env": "hunter2"}
		f.set(f.root, changed)
		run, writes := l.kill(), 0
		err := f.undoWith(run, Options{Force: true}, func() error {
			writes++
			if writes > at {
				return syscall.EIO
			}
			return nil
		})
		struck = err != nil

		last, err := Load(f.state, f.lastRun())
		f.check(err)
		var patch strings.Builder
		f.check(last.Open())
		_, err = last.Show(t.Context(), &patch, ShowOptions{})
		f.check(errors.Join(err, last.Close()))
		if strings.Contains(patch.String(), "hunter2") {
			t.Fatalf("stopped at %d, the patch is:\n%s", at, &patch)
		}
		if struck {
			f.check(f.undoWith(run, Options{Force: true}, nil))
		}
		f.wantFiles(map[string]string{"a": "old", "app/.env": "hunter2"})
		f.check(f.undo(f.lastRun()))
		f.wantFiles(changed)
	}
}

func TestALeftoverOfAReleaseDoesNotKeepItsDirectory(t *testing.T) {
	f := newFixture(t, "")
	run := f.runScript("mkdir made; echo new >made/a")
	f.sh("touch made/.nestbox-0123456789abcdef0123456789abcdef.tmp")
	f.check(f.undo(run))
	f.sh("test ! -e made")
}

func TestUndoNamesWhatItCannotRead(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root reads every file")
	}
	f := newFixture(t, "echo old >a")
	run := f.runScript("echo new >a; echo new >closed; chmod 200 closed")
	f.wantConflict(f.undoWith(run, Options{Force: true}, nil), "cannot be read", "\n  closed\n")
	f.sh("grep old a")
}
