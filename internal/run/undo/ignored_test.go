package undo

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
)

// tools are shell functions. build is what make does for `out: a`, and stamped is a build that only looks at the time
// of an empty file, as cargo does. Each write comes a tick of the kernel's clock after the last.
const tools = `
edit() { sleep 0.012; echo "$2" >"$1"; }
build() { sleep 0.012; if ! [ -e out ] || [ a -nt out ]; then cp a out; fi; }
stamped() { sleep 0.012; if ! [ -e stamp ] || [ a -nt stamp ]; then cp a out; touch stamp; fi; }
`

func TestNoOutputIsTakenForFreshAfterAnUndo(t *testing.T) {
	const ignored = `printf 'out\nstamp\n' >.gitignore;`
	for name, c := range map[string]struct{ before, run, after, build string }{
		"both are restored":       {ignored + "build", "edit a new; build", "", "build"},
		"the output was stale":    {ignored + "build; edit a new", "build", "", "build"},
		"a makefile's was stale":  {"echo 'out: a' >Makefile; build; edit a new", "build", "", "build"},
		"nothing declares it":     {"build; edit a one", "edit a two; build", "", "build"},
		"the user has built":      {ignored + "build", "edit a new", "build", "build"},
		"a stamp was stale":       {ignored + "stamped; edit a new", "stamped", "", "stamped"},
		"the output is too large": {ignored + "build; truncate -s 2M out", "edit a new; build", "", "build"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, tools+"edit a old;"+c.before)
			f.limit = 1 << 20
			run := f.runScript(tools + c.run)
			f.sh(tools + c.after)
			f.check(f.undo(run))
			f.sh(tools + c.build + "; cmp a out")
		})
	}
}

func TestAnUndoWithoutTimesMakesOutputsOlderThanEverySource(t *testing.T) {
	f := newFixture(t, tools+"echo out >.gitignore; edit a old; build; edit a new")
	run := f.runScript(tools + "build")
	times, _ := filepath.Glob(filepath.Join(appdir.OfWorkspace(f.state, f.root), "*", "times-v1"))
	f.check(os.RemoveAll(times[0]))
	f.check(f.undo(run))
	f.sh(tools + "grep old out; build; cmp a out")
}

func TestWhatAnApplySetsAsideCanBeHad(t *testing.T) {
	f := newFixture(t, "echo out >.gitignore")
	run := f.review(func(dir string) {
		f.check(exec.Command("sh", "-c", "cd "+dir+"; echo new >a; echo theirs >out").Run())
	})
	f.sh("echo mine >out")
	r, err := Load(f.state, run)
	f.check(err)
	f.check(r.Open())
	defer r.Close()
	var aside []string
	f.check(r.Apply(t.Context(), "", func(event journal.Event) {
		if e, ok := event.(*journal.Aside); ok {
			aside = e.Paths
		}
	}))
	f.sh("grep new a; grep mine out")

	var patch strings.Builder
	_, err = r.Show(t.Context(), &patch, ShowOptions{Aside: true})
	f.check(err)
	if len(aside) != 1 || !strings.HasSuffix(patch.String(), "+theirs\n") || strings.Contains(patch.String(), "+new") {
		t.Errorf("%q were set aside, as\n%s", aside, &patch)
	}
	f.check(r.ApplyAside(t.Context(), "", nil))
	f.sh("grep theirs out")
	f.check(f.undo(f.lastRun()))
	f.sh("grep mine out")
}
