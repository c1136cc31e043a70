package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestReleasedRunFollowsItsWorkspace(t *testing.T) {
	w := treeFixture.restore(t)
	old, moved, other := w.workspace, w.workspace+"-moved", t.TempDir()
	out, _ := w.run(0, "runs", "--json")
	id := jsonLines(t, out)[0]["run"].(string)
	for _, dir := range []string{other, other + "/missing"} {
		_, said := w.run(0, "undo", id, "-C", dir)
		wantAll(t, said, "worked in "+old+", so -C is ignored")
		w.holds("greeting", "hello\n")
		w.run(0, "undo")
	}
	_, said := w.run(2, "resume", id, "-C", other, "go on")
	wantAll(t, said, "worked in "+old)

	check(t, os.Rename(old, moved))
	w.workspace = moved
	_, said = w.run(2, "undo", id, "-C", other)
	wantAll(t, said, "lacks most of its files")
	_, said = w.run(0, "undo", id, "-C", moved)
	wantAll(t, said, old+" has moved to "+moved)
	w.holds("greeting", "hello\n")

	for _, bare := range [][]string{{"log"}, {"report", "-o", "-"}} {
		if out, _ := w.run(0, bare...); !strings.Contains(out, id) || !strings.Contains(out, "greeting") {
			t.Errorf("%s is not about run %s:\n%.500s", bare[0], id, out)
		}
	}

	// Without an engine, clean fails only after it has pruned.
	w.run(125, "clean")
	w.run(0, "undo")
	w.holds("greeting", "hello\nworld\n")
	out, _ = w.run(0, "diff", id)
	wantAll(t, out, "+world\n")
}
