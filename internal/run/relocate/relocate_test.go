package relocate

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mask"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// fixture has one run, in the directory old.
type fixture struct {
	*testing.T
	top, state, run string
	tree            snapshot.Hash
}

func newFixture(t *testing.T, withIdentity bool) *fixture {
	t.Parallel()
	top, err := locate.Resolve(t.TempDir())
	f := &fixture{T: t, top: top, state: t.TempDir()}
	f.check(err)
	f.sh("mkdir -p old/src far; echo a >old/a; echo b >old/b; echo c >old/src/c")
	// The stat cache trusts a file once the clock has ticked.
	time.Sleep(30 * time.Millisecond)
	root := f.at("old")
	start := &journal.RunStart{Workspace: root}
	if withIdentity {
		start.Identity = locate.Identity(root)
		if start.Identity == "" {
			t.Skip("the file system has no birth times")
		}
	}
	f.check(withStore(appdir.OfWorkspace(f.state, root), func(store *snapshot.Store) error {
		scanner := store.NewScanner(root, snapshot.ScanOptions{})
		f.tree, _, err = scanner.Take(t.Context())
		return errors.Join(err, scanner.Close())
	}))
	f.run = journal.NewID()
	log, err := journal.Create(f.state, f.run, redact.New(), nil, nil)
	f.check(err)
	log.Record(journal.Root, start)
	log.Record(journal.Root, &journal.Snapshot{Tree: f.tree.String()})
	f.check(errors.Join(log.Close(), Arrive(f.state, root, quiet)))
	return f
}

func quiet(string) {}

func (f *fixture) at(name string) string { return filepath.Join(f.top, name) }

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) sh(script string) {
	f.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = f.top
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, out)
	}
}

// wantIn checks that the run belongs to a directory, whose store has its files.
func (f *fixture) wantIn(name string) {
	f.Helper()
	if got := journal.StartOf(f.state, f.run).Workspace; got != f.at(name) {
		f.Fatalf("the run belongs to %s, not to %s", got, name)
	}
	f.check(withStore(appdir.OfWorkspace(f.state, f.at(name)), func(store *snapshot.Store) error {
		entry, err := store.Lookup(f.tree, "src/c")
		if data, _ := store.Bytes(entry.Hash); string(data) != "c\n" {
			f.Errorf("the stored file holds %q", data)
		}
		return err
	}))
}

func TestWhichDirectoryIsTakenForTheWorkspace(t *testing.T) {
	// Each pair is for a run with an identity and for one without: where it belongs after Follow, and after a claim.
	for script, want := range map[string]struct{ followed, claimed [2]string }{
		"mv old new":                             {[2]string{"new", "new"}, [2]string{"new", "new"}},
		"mv old new; ln -s new old":              {[2]string{"new", "new"}, [2]string{"new", "new"}},
		"mv old new; mkdir old":                  {[2]string{"new", "old"}, [2]string{"new", "new"}},
		"cp -a old new":                          {[2]string{"old", "old"}, [2]string{"old", "old"}},
		"cp -al old new":                         {[2]string{"old", "old"}, [2]string{"old", "old"}},
		"cp -a old new; rm -r old":               {[2]string{"old", "old"}, [2]string{"new", "new"}},
		"cp -a old new; mv old other":            {[2]string{"old", "old"}, [2]string{"old", "new"}},
		"rm -r old; mkdir new; touch new/a":      {[2]string{"old", "old"}, [2]string{"old", "old"}},
		"mkdir new; mv old/src new; touch new/x": {[2]string{"old", "old"}, [2]string{"old", "old"}},
	} {
		for i, withIdentity := range []bool{true, false} {
			t.Run(fmt.Sprint(script, "/", withIdentity), func(t *testing.T) {
				f := newFixture(t, withIdentity)
				f.sh(script)
				f.check(Follow(f.state, f.at("new"), quiet))
				f.wantIn(want.followed[i])
				err := Settle(f.state, f.run, f.at("new"), true, quiet)
				if refused := err != nil; refused != (want.claimed[i] == "old") {
					t.Errorf("the claim gave %v", err)
				}
				f.wantIn(want.claimed[i])
			})
		}
	}
}

func TestRunsFollowAgainAndBack(t *testing.T) {
	f := newFixture(t, false)
	for _, step := range [][2]string{{"old", "far/new"}, {"far/new", "third"}, {"third", "old"}} {
		f.sh("mv " + step[0] + " " + step[1])
		f.check(Follow(f.state, f.at(step[1]), quiet))
		f.wantIn(step[1])
	}
}

func TestACopyInTheOriginalsPlaceDoesNotGetItsRuns(t *testing.T) {
	f := newFixture(t, true)
	f.sh("mv old far/away; cp -a far/away old")
	if !Replaced(journal.StartOf(f.state, f.run)) {
		t.Error("the copy passes for the original")
	}
	f.sh("mv far/away beside")
	f.check(Follow(f.state, f.at("old"), quiet))
	f.wantIn("beside")
}

func TestMasksAndUnfinishedWritesFollowAtTheStartOfARun(t *testing.T) {
	f := newFixture(t, true)
	memory := func(name string) string { return mask.MemoryIn(appdir.OfWorkspace(f.state, f.at(name))) }
	masks := fmt.Appendf(nil, `{"v":1,"files":[{"path":%q,"inode":7}]}`, f.at("old/k"))
	f.check(os.WriteFile(memory("old"), masks, 0o600))
	f.sh("mv old new; cd " + filepath.Dir(memory("old")) + "; mkdir pending; touch pending/job.json")
	f.check(Arrive(f.state, f.at("new"), quiet))
	f.wantIn("new")
	f.sh("test -e " + filepath.Dir(memory("new")) + "/pending/job.json")
	if got, err := os.ReadFile(memory("new")); !strings.Contains(string(got), f.at("new/k")) {
		t.Errorf("the masks are %s, %v", got, err)
	}
}
