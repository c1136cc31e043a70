package gitsync

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

const (
	keepUnder = "refs/nestbox/run"
	prelude   = `commit() { echo "$1" >"$1"; git add "$1"; git commit -qm "$1"; }
		repo() { git init -qb main "$1"; (cd "$1"; commit one; commit two); }` + "\n"
	// summary prints all that an import or an undo may change.
	summary = `git symbolic-ref -q HEAD || git rev-parse HEAD; git for-each-ref refs/heads refs/tags
		git stash list --format='%H %gs'; git ls-files -s`
)

// fixture has a repository, and an exported directory for which GIT_DIR stands in for the mounts.
type fixture struct {
	*testing.T
	top, root string
	repo      *Repo
	dir       *Dir
	options   ImportOptions
	warnings  []string
}

// unopened runs setup in a new directory, where it has to make the workspace ws.
func unopened(t *testing.T, setup string) *fixture {
	t.Parallel()
	top, err := locate.Resolve(t.TempDir())
	must(t, err)
	f := &fixture{T: t, top: top, root: top, options: ImportOptions{KeepUnder: keepUnder}}
	f.beforeMoves(func([]Move) error { return nil })
	f.user(setup)
	f.root, err = locate.Resolve(filepath.Join(top, "ws"))
	must(t, err)
	return f
}

// beforeMoves stands in for the transaction of later imports, with record as its journal.
func (f *fixture) beforeMoves(record func([]Move) error) {
	f.options.Transact = func(prepare Prepare) error {
		u, err := prepare()
		if err != nil || len(u.Moves()) == 0 {
			return err
		}
		defer u.Close()
		if err := record(u.Moves()); err != nil {
			return err
		}
		return u.Commit()
	}
}

func (f *fixture) open() (*Repo, error) {
	w, err := locate.Find(f.root)
	must(f.T, err)
	return Open(w)
}

func exported(t *testing.T, setup string) *fixture {
	f := unopened(t, setup)
	var err error
	f.repo, err = f.open()
	must(t, err)
	f.repo.alternate = filepath.Join(f.repo.common, "objects")
	f.loadSettings()
	f.dir, err = f.repo.Export(filepath.Join(f.top, "exported"))
	must(t, err)
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) sh(script string, env ...string) string {
	f.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("sh", "-ec", prelude+script)
	cmd.Dir, cmd.Stderr = f.root, &stderr
	cmd.Env = append(append(env, Env()...), "PATH="+os.Getenv("PATH"), "TOP="+f.top, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_GLOBAL="+filepath.Join(f.top, "gitconfig"),
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	output, err := cmd.Output()
	if err != nil {
		f.Fatalf("%s\n%v: %s%s", script, err, output, &stderr)
	}
	return string(output)
}

func (f *fixture) user(script string) string { f.Helper(); return f.sh(script) }

func (f *fixture) agent(script string) string {
	f.Helper()
	return f.sh(script, "GIT_DIR="+f.dir.path, "GIT_WORK_TREE="+f.root)
}

func (f *fixture) pack() string { f.Helper(); return f.sh(f.dir.packScript(f.dir.path)) }

// importWork ends a turn. The notes must hold each of wantNotes, or be empty if there are none.
func (f *fixture) importWork(wantNotes ...string) []Move {
	f.Helper()
	moves, notes, err := f.dir.Import(f.Context(), strings.NewReader(f.pack()), f.options)
	must(f.T, err)
	text := strings.Join(notes, "\n")
	for _, want := range wantNotes {
		if !strings.Contains(text, want) {
			f.Errorf("the notes lack %q:\n%s", want, text)
		}
	}
	if len(wantNotes) == 0 && text != "" {
		f.Errorf("unexpected notes:\n%s", text)
	}
	f.sound()
	return moves
}

func (f *fixture) sound() {
	f.Helper()
	f.same(f.user(`git fsck --strict --no-dangling 2>&1 | grep -v '^notice:' || :
		find "$(git rev-parse --git-common-dir)" -name '*.lock' -o -name 'tmp_*'`), "")
}

func (f *fixture) same(got, want string) {
	f.Helper()
	if got != want {
		f.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func (f *fixture) refresh(want bool) {
	f.Helper()
	if got, err := f.dir.Refresh(); got != want || err != nil {
		f.Fatalf("Refresh() = %v, %v; want %v", got, err, want)
	}
}

func (f *fixture) stale(moves []Move) ([]string, error) {
	u, err := f.repo.PrepareUndo(f.Context(), moves)
	if err != nil {
		return nil, err
	}
	defer u.Close()
	return u.Stale(), nil
}

// undo forces an undo, and returns its moves.
func (f *fixture) undo(moves []Move) ([]Move, error) {
	u, err := f.repo.PrepareUndo(f.Context(), moves)
	if err != nil {
		return nil, err
	}
	defer u.Close()
	return u.Moves(), u.Commit()
}
