package orchestrator

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/diff"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

var firstSeed = flag.Uint64("model.seed", 0, "the first seed of TestNothingIsLost")

// TestNothingIsLost plays random runs, reviews, maps, remote runs, recoveries, undos and applies. Each is killed or
// fails at a random write, and the user edits before, between and during them. Every content that the user or a command
// wrote, and did not remove themselves, must stay in the workspace, under a ref or within reach of a command.
func TestNothingIsLost(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	seeds := uint64(1000)
	if testing.Short() {
		seeds = 40
	}
	// Git takes most of the time, so only some seeds have a repository.
	const workers, gitEvery = 2, 25
	for worker := range uint64(workers) {
		t.Run(fmt.Sprint(worker), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + worker; seed < *firstSeed+seeds && !t.Failed(); seed += workers {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					g := &game{machine: newMachine(t), random: rand.New(rand.NewPCG(seed, 12)), git: seed%gitEvery == 0}
					g.play()
				})
			}
		})
	}
}

// game is one seed's sequence.
type game struct {
	*machine
	random *rand.Rand
	git    bool
	// owed holds the contents that must not be lost. No two files or commit messages have the same.
	owed    map[string]bool
	written int
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (g *game) play() {
	g.owed = map[string]bool{}
	g.command = func(p place) { g.work(p, 4) }
	if g.git {
		g.sh(g.user(), "git init -qb main --template=")
	}
	g.work(g.user(), 5)
	g.runAndFinish(pick(g.random, direct, direct, mapped, elsewhere))
	for range 3 {
		switch g.random.IntN(8) {
		case 0:
			g.work(g.user(), 2)
		case 1, 2, 3:
			g.runAndFinish(pick(g.random, direct, reviewed, reviewed, mapped, elsewhere))
		default:
			g.persist(g.undo(pick(g.random, g.runs()...).Run, g.random.IntN(2) == 0))
		}
	}
	g.wantNothingLost()
}

// runAndFinish starts a run with a fault, and then does what it takes to get the run's work.
func (g *game) runAndFinish(kind runKind) {
	struck, _ := g.tryAtRandom(g.run(kind, ""))
	id, agent := g.last, ""
	if struck {
		g.edit(g.root, g.random.IntN(2))
		g.persist(g.recovery(id))
	}
	if struck && kind == mapped {
		agent = "1"
		_, _ = g.try(g.run(mapped, id), none, 0, nil)
	}
	if kind == reviewed || struck && kind != direct {
		g.edit(g.root, g.random.IntN(2))
		g.persist(g.apply(id, agent))
	}
	g.wantNoTemporaryFile()
}

func (g *game) saveSometimes() {
	if g.random.IntN(25) == 0 {
		g.edit(g.root, 1)
	}
}

func (g *game) tryAtRandom(a action) (struck bool, err error) {
	// The early writes get their share, since a short job has no others.
	at := g.random.IntN(pick(g.random, 2, 8, 32, 32))
	struck, err = g.try(a, pick(g.random, none, killed, killed, failed, failsFromThen), at, g.saveSometimes)
	if g.git {
		g.sh(g.user(), "git rev-parse --verify HEAD^{commit}")
	}
	return struck, err
}

// persist does an action with a fault, and again without.
func (g *game) persist(a action) {
	struck, err := g.tryAtRandom(a)
	if struck {
		g.edit(g.root, g.random.IntN(2))
		_, err = g.try(a, none, 0, g.saveSometimes)
	}
	if _, conflict := errors.AsType[undo.ConflictError](err); !conflict && !errors.Is(err, ErrConflict) {
		g.check(unlessDone(err))
	}
}

// unlessDone drops an error which says that nothing is left to do.
func unlessDone(err error) error {
	if _, nothingKept := errors.AsType[undo.UsageError](err); nothingKept || errors.Is(err, undo.ErrNothing) {
		return nil
	}
	return err
}

func (g *game) wantNoTemporaryFile() {
	for name := range g.files(g.root) {
		if strings.Contains(name, ".nestbox-") {
			g.Fatalf("%s is left", name)
		}
	}
}

func (g *game) newContent() string {
	g.written++
	content := fmt.Sprint("content ", g.written)
	g.owed[content] = true
	return content
}

// work edits files, and commits them if there is a repository.
func (g *game) work(p place, edits int) {
	g.edit(p.dir, edits)
	if g.git {
		message := g.newContent()
		branch := pick(g.random, "", "git checkout -qb b"+fmt.Sprint(g.written)+";")
		g.sh(p, branch+"git add -A; git commit -q --allow-empty -m '"+message+"'")
	}
}

// edit changes a directory at random, as a user or a command would: it writes in place, saves by renaming, and removes.
func (g *game) edit(dir string, edits int) {
	for range edits {
		before := g.files(dir)
		name := pick(g.random, "a", "b", "c", "a/x", "a/y", "b/x", "a/x/z")
		path, how := filepath.Join(dir, name), g.random.IntN(5)
		for above := filepath.Dir(path); above != dir && how > 0; above = filepath.Dir(above) {
			// It fails unless a file is in the way.
			_ = syscall.Unlink(above)
		}
		if info, err := os.Lstat(path); err == nil && (how == 0 || info.IsDir()) {
			g.check(os.RemoveAll(path))
		}
		if how > 0 {
			temp := path
			if how > 2 {
				temp += "~"
			}
			g.check(os.MkdirAll(filepath.Dir(path), 0o755))
			g.check(errors.Join(os.WriteFile(temp, []byte(g.newContent()), 0o644), os.Rename(temp, path)))
		}
		g.Logf("edit %d of %s in %s, content %d", how, name, dir, g.written)
		after := slices.Collect(maps.Values(g.files(dir)))
		for _, content := range before {
			if !slices.Contains(after, content) {
				delete(g.owed, content)
			}
		}
	}
}

// wantNothingLost looks for each content in the workspace, in the commits that refs lead to, and in what `apply` and
// `undo --force` would write.
func (g *game) wantNothingLost() {
	g.wantNoTemporaryFile()
	found := slices.Collect(maps.Values(g.files(g.root)))
	if g.git {
		found = append(found, strings.Split(g.sh(g.user(), "git log --all --format=%s"), "\n")...)
	}
	for _, start := range g.runs() {
		found = slices.Concat(found, g.applicable(start.Run), g.restorable(start.Run))
	}
	for _, content := range found {
		delete(g.owed, content)
	}
	if len(g.owed) > 0 {
		g.Fatalf("lost: %q", slices.Sorted(maps.Keys(g.owed)))
	}
}

// applicable returns the contents in the last change set that each agent of a run has kept. A patch would not do, since
// it cannot replace an empty directory with a file.
func (g *game) applicable(run string) (contents []string) {
	path := journal.Path(g.state, run)
	data, err := os.ReadFile(path)
	g.check(err)
	kept := map[string]*journal.Changes{}
	journals := []iter.Seq2[journal.Event, error]{journal.Events(bytes.NewReader(data)), journal.Addenda(path)}
	for _, events := range journals {
		for event, err := range events {
			g.check(err)
			if changes, ok := event.(*journal.Changes); ok && changes.Fate != journal.FateMade {
				kept[changes.Agent] = changes
			}
		}
	}
	store, err := snapshot.Open(appdir.OfWorkspace(g.state, g.root))
	g.check(err)
	defer store.Close()
	for _, set := range kept {
		base, baseErr := snapshot.ParseHash(set.Base)
		tree, treeErr := snapshot.ParseHash(set.Tree)
		changes, err := store.Diff(base, tree)
		g.check(errors.Join(baseErr, treeErr, err))
		for _, c := range diff.Contents(changes) {
			content, err := store.Bytes(c.After.Hash)
			g.check(err)
			contents = append(contents, string(content))
		}
	}
	return contents
}

var removedLine = regexp.MustCompile(`(?m)^-(content \d+)$`)

// restorable returns the contents that a run's patch removes from the workspace.
func (g *game) restorable(run string) (contents []string) {
	var patch strings.Builder
	g.check(g.withRecord(run, func(r *undo.Record) (err error) {
		if !r.Keeps() {
			_, err = r.Show(g.Context(), &patch, undo.ShowOptions{})
		}
		return err
	}))
	for _, match := range removedLine.FindAllStringSubmatch(patch.String(), -1) {
		contents = append(contents, match[1])
	}
	return contents
}
