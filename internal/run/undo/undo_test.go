package undo

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

type fixture struct {
	*testing.T
	state, root string
	masked      []string
}

func newFixture(t *testing.T, script string) *fixture {
	root, err := filepath.EvalSymlinks(t.TempDir())
	f := &fixture{T: t, state: t.TempDir(), root: root}
	f.check(err)
	f.sh(script)
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) sh(script string) {
	f.Helper()
	cmd := exec.Command("sh", "-exc", script)
	cmd.Dir = f.root
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, out)
	}
}

// record runs a script between two snapshots or, for a killed run, after the first.
func (f *fixture) record(start journal.RunStart, script string, killed bool) string {
	id := journal.NewID()
	log, err := journal.Create(f.state, id, redact.New(), nil, nil)
	f.check(err)
	store, err := snapshot.Open(appdir.OfWorkspace(f.state, f.root))
	f.check(err)
	dir := workspace.NewDir(store, f.root, workspace.DirOptions{})
	recorder := &Recorder{
		Store: store, Dir: dir, Masked: func() []string { return f.masked },
		Record: func(event journal.Event) error { return log.Append(journal.Root, event) },
	}
	start.Workspace = f.root
	f.check(recorder.Record(&start))
	f.check(recorder.Mark(f.Context(), journal.AtStart, 0))
	f.sh(script)
	if !killed {
		f.check(errors.Join(recorder.Mark(f.Context(), journal.AtEnd, 1), recorder.Record(&journal.RunEnd{})))
	}
	f.check(errors.Join(dir.Close(), store.Close(), log.Close()))
	return id
}

func (f *fixture) run(script string) string { return f.record(journal.RunStart{}, script, false) }

func (f *fixture) undo(id string) error {
	r, err := Load(f.state, id)
	f.check(err)
	f.check(r.Open())
	return errors.Join(r.Undo(f.Context(), Options{}), r.Close())
}

func TestKilledUndoIsFinishedAndUndoneWhole(t *testing.T) {
	f := newFixture(t, "echo old >a; echo old >b")
	run := f.run("echo new >a; echo new >b")
	f.record(journal.RunStart{Kind: journal.KindUndo, From: run}, "echo old >a", true)
	f.check(f.undo(run))
	f.sh("grep old a; grep old b")
	last, err := journal.Last(f.state, func(*journal.RunStart) bool { return true })
	f.check(err)
	f.check(f.undo(last.Run))
	f.sh("grep new a; grep new b")
}

func TestUsersEditsInAMaskedDirectoryStay(t *testing.T) {
	f := newFixture(t, "mkdir keys; echo old >keys/a")
	f.masked = []string{"keys"}
	f.check(f.undo(f.run("touch made; echo mine >keys/a; mkdir keys/more; echo mine >keys/more/b")))
	f.sh("test ! -e made; grep mine keys/a; grep mine keys/more/b")
}

func TestMaskedFilesThatSwappedDirectoriesGoBack(t *testing.T) {
	f := newFixture(t, "mkdir a b; echo one >a/.env; echo two >b/.env")
	f.masked = []string{"a/.env", "b/.env"}
	f.check(f.undo(f.run("mv a c; mv b a; mv c b")))
	f.sh("grep one a/.env; grep two b/.env")
}

func TestPruneBySizeTakesTheOldest(t *testing.T) {
	f := newFixture(t, "head -c 2000000 /dev/urandom >large; echo kept >small")
	older, newer := f.run("rm large"), f.run("rm small")
	freed, err := Prune(f.state, time.Hour, 1<<20)
	f.check(err)
	if freed < 2000000 {
		t.Errorf("freed %d bytes, less than the large file", freed)
	}
	if err := f.undo(older); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the undo of a pruned run gave %v", err)
	}
	f.check(f.undo(newer))
	_, err = os.Stat(filepath.Join(f.root, "small"))
	f.check(err)
}

func TestDiffOfAKilledRunHidesAMovedMaskedDirectory(t *testing.T) {
	f := newFixture(t, "mkdir -p app/keys; echo hunter2 >app/keys/a")
	f.masked = []string{"app/keys"}
	r, err := Load(f.state, f.record(journal.RunStart{}, "mv app moved; echo plain >made", true))
	f.check(err)
	f.check(r.Open())
	var patch strings.Builder
	_, err = r.Show(t.Context(), &patch, "", false)
	f.check(errors.Join(err, r.Close()))
	if text := patch.String(); strings.Contains(text, "hunter2") || !strings.Contains(text, "+plain") {
		t.Errorf("the patch is:\n%s", text)
	}
}
