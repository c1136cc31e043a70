package undo

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// prune returns the bytes freed, and all that was said.
func (f *fixture) prune(options PruneOptions) (freed int64, said string) {
	f.Helper()
	options.Warn = func(text string) { said += text + "\n" }
	options.Removed = options.Warn
	freed, err := Prune(f.Context(), f.state, options)
	f.check(err)
	return freed, said
}

func (f *fixture) wantSaid(said string, texts ...string) {
	f.Helper()
	if len(texts) == 0 && said != "" {
		f.Errorf("nothing was to be said, but: %s", said)
	}
	for _, text := range texts {
		if !strings.Contains(said, text) {
			f.Errorf("%q is not in %q", text, said)
		}
	}
}

// journal writes a run's events, each for the agent in its header.
func (f *fixture) journal(start journal.RunStart, events ...journal.Event) string {
	id := journal.NewID()
	log, err := journal.Create(f.state, id, redact.New(), nil, nil)
	f.check(err)
	start.Workspace = f.root
	f.check(log.Append(journal.Root, &start))
	for _, event := range events {
		f.check(log.Append(event.Head().Agent, event))
	}
	f.check(errors.Join(log.Append(journal.Root, &journal.RunEnd{}), log.Close()))
	return id
}

// tree stores a directory whose one file has the content.
func (f *fixture) tree(content string) string {
	store, err := snapshot.Open(appdir.OfWorkspace(f.state, f.root))
	f.check(err)
	hash, err := store.PutBytes([]byte(content))
	f.check(err)
	entry := snapshot.Entry{Kind: snapshot.File, Mode: 0o644, Size: int64(len(content)), Hash: hash}
	tree, err := store.PutTree([]snapshot.Named{{Name: "file", Entry: entry}})
	f.check(errors.Join(err, store.Close()))
	return tree.String()
}

func (f *fixture) aside(agent, fate, content string) *journal.Changes {
	return &journal.Changes{
		Header: journal.Header{Agent: agent}, Fate: fate, Base: f.tree("old"), Tree: f.tree(content),
	}
}

func (f *fixture) applyKept(id, agent string) error {
	r, err := Load(f.state, id)
	f.check(err)
	f.check(r.Open())
	return errors.Join(r.Apply(f.Context(), agent, nil), r.Close())
}

func TestPruneKeepsTheSnapshotsOfAnUnreadableJournal(t *testing.T) {
	replace := func(old, with string, n int) func(string, []byte) error {
		return func(path string, data []byte) error {
			return os.WriteFile(path, bytes.Replace(data, []byte(old), []byte(with), n), 0o600)
		}
	}
	for name, damage := range map[string]func(path string, data []byte) error{
		"a broken line":       replace(`"type":"snapshot"`, `"type:`, 1),
		"a broken first line": replace(`{`, `x`, 1),
		"another tree":        replace(`"tree":"`, `"tree":"0`, -1),
		"another workspace":   replace(`"workspace":"`, `"workspace":"/x`, 1),
		"a newer version":     replace(`{"v":1`, `{"v":2`, -1),
		"only noise":          func(path string, _ []byte) error { return os.WriteFile(path, []byte("noise"), 0o600) },
		"a power cut":         func(path string, _ []byte) error { return os.Truncate(path, 0) },
		"an I/O error": func(path string, _ []byte) error {
			return errors.Join(os.Remove(path), os.Mkdir(path, 0o700))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "echo only >file")
			id := f.runScript("rm file")
			path := journal.Path(f.state, id)
			data, err := os.ReadFile(path)
			f.check(errors.Join(err, damage(path, data)))
			freed, said := f.prune(PruneOptions{})
			f.wantSaid(said, "cannot read the journal of run "+id, "delete "+filepath.Dir(path))
			f.check(errors.Join(os.RemoveAll(path), os.WriteFile(path, data, 0o600)))
			if err := f.undo(id); err != nil || freed != 0 {
				t.Fatalf("freed %d bytes, and then: %v", freed, err)
			}
			f.sh("grep only file")
		})
	}
}

func TestAnUnreadableJournalSparesOnlyItsOwnWorkspace(t *testing.T) {
	f, other := newFixture(t, "echo a >a"), newFixture(t, "echo b >b")
	other.state = f.state
	other.runScript("rm b")
	id := f.runScript("rm a")
	f.sh("echo damage >>" + journal.Path(f.state, id))
	for _, discard := range [][]string{nil, {id}} {
		if freed, _ := f.prune(PruneOptions{Discard: discard}); freed == 0 {
			t.Errorf("nothing was freed with Discard %q", discard)
		}
	}
}

func TestPruneKeepsAReviewUntilItIsApplied(t *testing.T) {
	f := newFixture(t, "printf old >file; chmod 644 file")
	review := journal.RunStart{Policy: journal.Policy{Review: true}}
	first := f.journal(review, f.aside(journal.Root, journal.FateKept, "draft"))
	review.From = first
	id := f.journal(review, f.aside(journal.Root, journal.FateKept, "new"))
	for _, options := range []PruneOptions{{MaxBytes: 1 << 30}, {MaxAge: time.Hour}} {
		_, said := f.prune(options)
		f.wantSaid(said, "`nestbox apply "+id, "--discard "+id)
		if strings.Contains(said, "apply "+first) {
			t.Errorf("the review that was resumed stays: %s", said)
		}
	}
	f.check(f.applyKept(id, ""))
	f.sh("grep new file; echo later >file")
	_, said := f.prune(PruneOptions{})
	f.wantSaid(said)
}

func TestPruneKeepsEachRowThatWasNotMerged(t *testing.T) {
	f := newFixture(t, "printf old >file; chmod 644 file")
	id := f.journal(journal.RunStart{}, f.aside("1", journal.FateMerged, "one"),
		f.aside("2", journal.FateConflict, "two"), f.aside("3", journal.FateKept, "three"),
		f.aside("4", journal.FateKept, "by hand"))
	f.check(f.applyKept(id, "2"))
	f.sh("printf 'by hand' >file")
	_, said := f.prune(PruneOptions{})
	f.wantSaid(said, "the changes of agent 3, which")
	freed, said := f.prune(PruneOptions{MaxAge: time.Hour, MaxBytes: 1 << 30, Discard: []string{id}})
	f.wantSaid(said, "run "+id+", with changes that were never applied")
	if freed == 0 {
		t.Error("the discarded run is still stored")
	}
}

func TestPruneKeepsATaskThatWaitsForItsMerge(t *testing.T) {
	f := newFixture(t, "")
	id := f.journal(journal.RunStart{}, &journal.MapStart{Tasks: []string{"a"}, Base: f.tree("old")},
		&journal.MapTask{Outcome: journal.Outcome{Status: journal.StatusOK}, Tree: f.tree("new")})
	freed, said := f.prune(PruneOptions{})
	f.wantSaid(said, "`nestbox resume "+id)
	if freed != 0 {
		t.Errorf("freed %d bytes", freed)
	}
}

func TestPruneNamesTheIgnoredFilesThatWereSetAside(t *testing.T) {
	f := newFixture(t, "")
	id := f.journal(journal.RunStart{}, &journal.Aside{Tree: f.tree("built")})
	_, said := f.prune(PruneOptions{})
	f.wantSaid(said, "files that run "+id+" had set aside")
	_, said = f.prune(PruneOptions{})
	f.wantSaid(said)
}

func TestRefsGoWithTheirRuns(t *testing.T) {
	f := newFixture(t, `git init -qb main; git config user.name t; git config user.email t@example.com
		git commit -q --allow-empty -m base; git commit-tree -p HEAD -m undone HEAD^{tree} >.git/undone`)
	undone, err := os.ReadFile(filepath.Join(f.root, ".git/undone"))
	f.check(err)
	moved := &journal.Refs{Moves: []journal.Move{{Ref: "refs/heads/main", Old: strings.TrimSpace(string(undone))}}}
	old, undo, recent := f.runScript(""), f.journal(journal.RunStart{Kind: journal.KindUndo}, moved), f.runScript("")
	f.sh(`keep() { git update-ref refs/nestbox/$1 $2; }
		keep undone/heads/main $(cat .git/undone); keep unknown/heads/main HEAD; keep ` + recent + `/heads/main HEAD
		keep ` + old + `/heads/merged HEAD; keep ` + old + `/heads/work $(git commit-tree -p HEAD -m only HEAD^{tree})
		git tag -am note v; keep ` + old + `/tags/v v; git tag -d v; git pack-refs --all`)
	limits := PruneOptions{MaxAge: time.Hour, MaxBytes: 1 << 30}
	age := func(id string) { f.check(os.Chtimes(journal.Path(f.state, id), time.Time{}, time.Unix(1, 0))) }

	age(old)
	_, said := f.prune(limits)
	f.wantSaid(said, "refs/nestbox/"+old+"/heads/merged (was ", "git fetch "+f.state+"/bundles/")
	f.sh(`test $(git for-each-ref refs/nestbox | wc -l) = 3; git gc -q --prune=now
		git fetch -q ` + f.state + `/bundles/* 'refs/nestbox/*:refs/recovered/*'
		git log refs/recovered/` + old + `/heads/work | grep only; git cat-file tag refs/recovered/` + old + `/tags/v`)

	age(undo)
	_, said = f.prune(limits)
	f.wantSaid(said, "refs/nestbox/undone/heads/main (was ", "git fetch ")

	age(recent)
	f.prune(limits)
	f.sh(`test $(git for-each-ref --format='%(refname)' refs/nestbox) = refs/nestbox/unknown/heads/main
		test $(ls ` + f.state + `/bundles | wc -l) = 2`)
}

func TestApplyingOnlyWhatWasSetAsideLeavesAReviewWaiting(t *testing.T) {
	f := newFixture(t, "echo out >.gitignore")
	id := f.review(func(dir string) {
		f.set(dir, map[string]string{".gitignore": "out\n", "a": "new", "out": "theirs"})
	})
	f.sh("echo mine >out")
	r, err := Load(f.state, id)
	f.check(err)
	f.check(r.Open())
	f.check(errors.Join(r.ApplyAside(t.Context(), "", nil), r.Close()))
	_, said := f.prune(PruneOptions{})
	f.wantSaid(said, "`nestbox apply "+id)
}
