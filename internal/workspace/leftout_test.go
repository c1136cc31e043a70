package workspace

import (
	"maps"
	"strconv"
	"strings"
	"testing"
)

func TestLargeIgnoredOutputIsLeftOutOfACopysChanges(t *testing.T) {
	large, half := strings.Repeat("x", 20_000), strings.Repeat("x", 6000)
	for leftOut, output := range map[string]files{
		"target":       {"target/a": half, "target/debug/b": half, "target/old": "new"},
		"lib/big.o":    {"lib/big.o": large},
		".venv":        {".venv/.gitignore": "*\n", ".venv/lib/a.o": large},
		".tox, target": {"target/a": large + large, ".tox/.gitignore": "*\n", ".tox/b": large},
	} {
		t.Run(leftOut, func(t *testing.T) {
			f := newFixture(t, RootOptions{}, files{".gitignore": "target/\n*.o\n", "target/old": "old", "lib/a": "1"})
			f.direct.volumes.MaxBytes = 10_000
			f.Workspace().Host.Rules()
			work := files{"lib/a": "2", "small.o": "3"}
			maps.Copy(output, work)
			base, tree := f.edit(f.Workspace(), "1", output)
			f.check(f.merge(f.Workspace(), base, tree))
			f.want(f.dir, work)
			f.want(f.dir, files{"target/old": "old", "target/a": "missing", "lib/big.o": "missing"})
			if said := strings.Join(f.warnings, "\n"); !strings.HasSuffix(said, "left out: "+leftOut) {
				t.Errorf("the warnings are %q", said)
			}
		})
	}
}

func TestLargeWorkIsNeverLeftOutOfACopysChanges(t *testing.T) {
	for _, work := range []string{"data", "results/run1", "model.ckpt", "logs/run1"} {
		f := newFixture(t, RootOptions{Review: true}, files{".gitignore": "*.o\nresults/\n*.ckpt\n"})
		f.direct.volumes.MaxBytes = 10_000
		f.write(f.dirOf(f.Workspace()), files{
			work: strings.Repeat("x", 20_000), "a.o": strings.Repeat("x", 30_000), "logs/.gitignore": "*\n",
		})
		if _, err := f.Review().Collect(t.Context(), f.warn); err == nil || !strings.Contains(err.Error(), "raise") {
			t.Errorf("%s: got %v", work, err)
		}
	}
}

func TestASalvageLeavesOutOnlyWhatExceedsItsRoom(t *testing.T) {
	small := files{}
	for i := range 2000 {
		small["src/made/"+strconv.Itoa(i)] = "x"
	}
	for leftOut, output := range map[string]files{
		"":         {"data": strings.Repeat("x", 15_000)},
		"data":     {"data": strings.Repeat("x", 25_000)},
		"src/made": small,
	} {
		f := newFixture(t, RootOptions{Review: true}, files{"src/a": "1"})
		f.direct.volumes.MaxBytes = 10_000
		f.write(f.dirOf(f.Workspace()), files{"src/a": "2"})
		f.write(f.dirOf(f.Workspace()), output)
		tree, got, err := f.Review().volume.Salvage(t.Context(), 20_000)
		if err != nil || strings.Join(got, " ") != leftOut {
			t.Fatalf("%q are left out, want %q: %v", got, leftOut, err)
		}
		f.check(f.merge(f.direct, f.Review().Base(), tree))
		f.want(f.dir, files{"src/a": "2"})
		if leftOut == "" {
			f.want(f.dir, output)
		}
	}
}
