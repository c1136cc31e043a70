package workspace

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/gitsync"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func TestCommitsThatWereFetchedAheadOfTheirFilesMoveNoRef(t *testing.T) {
	f, dirs := newFixture(t, RootOptions{}, files{"a": "a"}), t.TempDir()
	f.check(exec.Command("git", "init", "-q", f.dir).Run())
	location, err := locate.Find(f.dir)
	f.check(err)
	f.direct.Host.Location, f.options.GitDirs = location, func() (string, error) { return dirs, nil }
	repo, err := gitsync.Open(location)
	f.check(err)
	dir, err := repo.Export(filepath.Join(dirs, "root"))
	f.check(err)
	record := Held{Git: &HeldGit{Name: "root", Base: dir.Base(), Fetched: &Fetched{dir.Stamps()}}}
	for _, ahead := range []bool{false, true} {
		if ahead {
			f.write(dirs, files{"root/refs/heads/later": strings.Repeat("a", 40)})
		}
		held, err := f.OpenHeld(t.Context(), record)
		f.check(err)
		if held.git.keepOnly != ahead {
			t.Errorf("keepOnly is %v, want %v", held.git.keepOnly, ahead)
		}
	}
}
