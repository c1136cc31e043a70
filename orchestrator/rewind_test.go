package orchestrator

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal/audit"
	"github.com/nestbox/nestbox/internal/run/undo"
)

// editor runs the command that each task ends with.
const editor = `task *one
$ printf 'A\nb\nc\nd\ne\n' >file
$ echo 1 >one
= done
task *two
$ echo 2 >two; echo f >>file
= done
task *
= nothing`

const lines = "a\nb\nc\nd\ne\n"

func (t talk) wantTurns(want ...string) {
	t.Helper()
	turns, err := t.Turns()
	t.check(err)
	var got []string
	for _, turn := range turns {
		if turn.Undone {
			turn.Text += " (undone)"
		}
		got = append(got, turn.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the turns are %q, want %q", got, want)
	}
}

// listing returns a function that checks which files have changed, and how.
func (t talk) listing(want string) func(Changes, error) {
	return func(changes Changes, err error) {
		t.Helper()
		t.check(err)
		if got := listChanges(changes); got != want {
			t.Errorf("the changes are %q, want %q", got, want)
		}
	}
}

func listChanges(changes Changes) string {
	var list []string
	for _, f := range changes.Files {
		line := fmt.Sprintf("%s %s +%d-%d %s", f.Status, f.Path, f.Added, f.Deleted, f.Omitted)
		list = append(list, strings.TrimSpace(line))
	}
	if changes.Ignored > 0 {
		list = append(list, fmt.Sprint(changes.Ignored, " ignored"))
	}
	return strings.Join(list, ", ")
}

// sees checks a file as commands see it.
func (t talk) sees(name, want string) {
	t.Helper()
	tree, err := t.run.root.Files.Durable().Freeze(t.Context())
	t.check(err)
	store := t.run.root.Files.Durable().Host.Store
	entry, err := store.Lookup(tree, name)
	t.check(err)
	got := []byte("missing")
	if entry.Size > 0 {
		got, err = store.Bytes(entry.Hash)
		t.check(err)
	}
	if strings.TrimSpace(string(got)) != strings.TrimSpace(want) {
		t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (w *world) undoRun(id string, to int) error {
	record, err := undo.Load(w.state, id)
	w.check(err)
	w.check(record.Open())
	defer record.Close()
	return record.Undo(w.Context(), undo.Options{To: to})
}

func inEachWorkspace(t *testing.T, test func(w *world, options Options)) {
	for name, options := range map[string]Options{"plain": {}, "review": {Review: true}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write("file", lines)
			test(w, options)
		})
	}
}

func TestUndoWalksBackThroughTheTurns(t *testing.T) {
	inEachWorkspace(t, func(w *world, options Options) {
		var steps []string
		c := w.talk(editor, options, Frontend{Edited: func(calls []string, changes Changes) {
			steps = append(steps, fmt.Sprint(len(calls), " ", listChanges(changes)))
		}})
		c.say("one")
		c.say("two")
		c.listing("changed file +1-0, added two +1-0")(c.Diff(w.Context(), -1))
		c.shell("echo 3 >three")
		c.say("look")
		c.listing("changed file +2-1, added one +1-0, added three +1-0, added two +1-0")(c.Diff(w.Context(), 0))

		c.listing("deleted three +0-1")(c.Undo(w.Context(), false))
		c.listing("changed file +0-1, deleted two +0-1")(c.Undo(w.Context(), false))
		c.listing("changed file +1-1, added one +1-0")(c.Diff(w.Context(), 0))
		c.say("and now")
		c.wantIn(c.model.heard(), "user: two\n", `that were made for "two". These are taken back: file, two.`)
		c.wantResumable()
		c.sees("two", "missing")

		replayed, _ := w.replayElsewhere(w.journalOf(c.run), map[string]string{"file": lines})
		replayed.wantFile("one", "1")
		replayed.wantFile("two", "missing")

		c.listing("changed file +1-1, deleted one +0-1")(c.Undo(w.Context(), false))
		_, err := c.Undo(w.Context(), false)
		w.wantError(err, ErrOptions, "no turn has changes")
		c.sees("file", lines)
		want := []string{
			"1 changed file +1-1", "1 added one +1-0", "1 changed file +1-0, added two +1-0", "0 added three +1-0",
		}
		if !slices.Equal(steps, want) {
			w.Errorf("the steps were %q, want %q", steps, want)
		}
	})
}

func TestRewindReachesTurnsFromBeforeAResume(t *testing.T) {
	inEachWorkspace(t, func(w *world, options Options) {
		c := w.talk(editor, options, Frontend{})
		c.say("one")
		c.say("two")
		options.Resume = c.end()
		c = w.talk(editor, options, Frontend{})
		c.shell("echo 3 >three")
		c.wantTurns("one", "two", "echo 3 >three")
		_, err := c.Rewind(w.Context(), 4, false)
		w.wantError(err, ErrOptions, "from 1 to 3")
		c.listing("changed file +0-1, deleted three +0-1, deleted two +0-1")(c.Rewind(w.Context(), 2, false))

		options.Resume = c.end()
		c = w.talk(editor, options, Frontend{})
		c.say("other")
		c.wantTurns("one", "other")
		if heard := c.model.heard(); strings.Contains(heard, "two") || strings.Contains(heard, "three") {
			w.Errorf("the model has %s", heard)
		}
		c.sees("one", "1")
		c.listing("changed file +1-1, deleted one +0-1")(c.Rewind(w.Context(), 1, false))
		c.say("anew")
		if c.model.heard() != "user: anew" {
			w.Errorf("the model has %s", c.model.heard())
		}
	})
}

func TestRewindKeepsTheUsersEdits(t *testing.T) {
	w := newWorld(t)
	w.write("file", lines)
	c := w.talk(editor, Options{}, Frontend{})
	c.say("one")
	w.write("file", "A\nb\nMINE\nd\ne\n")
	w.write("mine", "mine")
	c.say("two")
	w.write("two", "mine too")
	c.listing("changed file +2-1, added one +1-0, added two +1-0")(c.Diff(t.Context(), 0))

	_, err := c.Rewind(t.Context(), 1, false)
	w.wantError(err, ErrConflict, "in the same places:\n  two\n")
	w.wantFile("one", "1")
	c.wantTurns("one", "two")

	c.listing("changed file +1-2, deleted one +0-1")(c.Rewind(t.Context(), 1, true))
	w.wantFile("file", "a\nb\nMINE\nd\ne")
	w.wantFile("mine", "mine")
	w.wantFile("two", "mine too")
	c.say("next")
	c.wantIn(c.model.heard(), "before you rely on it. two]")
}

func TestUndoOfTheRunAgreesWithItsLog(t *testing.T) {
	w := newWorld(t)
	w.write("file", lines)
	c := w.talk(editor, Options{}, Frontend{})
	c.say("one")
	c.shell("echo 3 >three")
	c.say("two")
	c.listing("changed file +0-1, deleted two +0-1")(c.Undo(t.Context(), false))
	c.shell("echo 4 >four")
	summary, records, err := audit.Read(c.end())
	w.check(err)
	var steps []int
	for _, record := range records {
		steps = append(steps, record.Step)
	}
	if want := []int{1, 2, 4, 5, 8}; !slices.Equal(steps, want) {
		t.Fatalf("the log has the steps %v, want %v", steps, want)
	}
	if len(summary.Reverts) != 1 || summary.Reverts[0].Step != 7 {
		t.Errorf("the log has the undos %+v, want one at step 7", summary.Reverts)
	}
	w.check(w.undoRun(c.run.ID(), 2))
	for name, want := range map[string]string{"one": "1", "two": "missing", "three": "missing", "four": "missing"} {
		w.wantFile(name, want)
	}
}

func TestUndoOfTheRunPassesOverATurnThatIsUndone(t *testing.T) {
	w := newWorld(t)
	w.write("file", lines)
	c := w.talk(editor, Options{}, Frontend{})
	c.shell("echo 3 >three")
	c.say("one")
	w.write("file", "A\nb\nMINE\nd\ne\n")
	c.listing("changed file +1-1, deleted one +0-1")(c.Undo(t.Context(), false))
	c.end()
	w.check(w.undoRun(c.run.ID(), 0))
	w.wantFile("file", "a\nb\nMINE\nd\ne")
	w.wantFile("three", "missing")
}

func TestRewindWithoutSnapshotsNeedsForce(t *testing.T) {
	w := newWorld(t)
	c := w.talk(editor, Options{Undo: Undo{Off: true}, Policy: Policy{Approve: "high"}}, Frontend{})
	c.say("two")
	_, err := c.Rewind(t.Context(), 1, false)
	w.wantError(err, ErrConflict, "--no-undo")
	c.listing("")(c.Rewind(t.Context(), 1, true))
	c.wantTurns()
	w.wantFile("two", "2")
}

func TestChangesShowNoSecretsAndNoBuildOutput(t *testing.T) {
	w := newWorld(t)
	w.write(".gitignore", "*.o\n")
	c := w.talk(editor, Options{Secrets: Secrets{Values: []string{"two\nlines of key"}}}, Frontend{})
	c.shell(`printf 'two\nlines of key\n' >copy; echo >a.o; printf 'a\0b' >blob`)
	changes, err := c.Diff(t.Context(), 0)
	c.listing("added blob +0-0 binary, added copy +1-0, 1 ignored")(changes, err)
	w.wantIn(changes.Files[1].Patch, "--- /dev/null\n+++ b/copy\n@@ -0,0 +1 @@\n+[redacted]\n")
}

// Turns and the user each write lines of their own, in one file. Whatever is undone or rewound, the file must hold the
// user's last words and those of the turns that are left.
func TestNoRevertLosesALineOfTheUsers(t *testing.T) {
	random, w := rand.New(rand.NewPCG(17, 1)), newWorld(t)
	const slots = 12
	mine, turns := make([]int, slots), []int{}
	text := func() (text string) {
		for i, value := range mine {
			text += fmt.Sprintf("user %d: %d\n--\nturn %d: %v\n==\n", i, value, i, slices.Contains(turns, i))
		}
		return text
	}
	w.write("file", text())
	c := w.talk(editor, Options{}, Frontend{})
	for round := range 30 {
		slot := random.IntN(slots)
		switch random.IntN(6) {
		case 0, 1:
			mine[slot] = round
			w.write("file", text())
		case 2:
			if _, err := c.Undo(t.Context(), false); len(turns) > 0 || !errors.Is(err, ErrOptions) {
				w.check(err)
				turns = turns[:len(turns)-1]
			}
		case 3:
			if all, _ := c.Turns(); len(all) > 0 {
				from := random.IntN(len(all))
				_, err := c.Rewind(t.Context(), from+1, false)
				w.check(err)
				turns = turns[:len(slices.DeleteFunc(all[:from], func(turn Turn) bool { return turn.Undone }))]
			}
		default:
			if !slices.Contains(turns, slot) {
				turns = append(turns, slot)
				c.shell("printf %s '" + text() + "' >file")
			}
		}
		w.wantFile("file", strings.TrimSpace(text()))
	}
}
