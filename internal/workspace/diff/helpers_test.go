package diff

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, and so can choose otherwise.
	if flag.Set("rapid.seed", "1") != nil || flag.Set("rapid.nofailfile", "true") != nil {
		os.Exit(2)
	}
	os.Exit(m.Run())
}

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatal(...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// files describes a tree: a file's content by path, or else one of these prefixes and what follows it.
type files map[string]string

const (
	directory  = "directory:"
	link       = "link:"
	executable = "755:"
	private    = "600:"
	unstored   = "unstored:"
)

type fixture struct{ *snapshot.Store }

func newFixture(t *testing.T) fixture {
	s, err := snapshot.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return fixture{s}
}

func (f fixture) tree(t failer, described files) snapshot.Hash {
	var changes []snapshot.Change
	for path, text := range described {
		e := snapshot.Entry{Kind: snapshot.File, Mode: 0o644}
		for prefix, kind := range map[string]snapshot.Entry{
			directory:           {Kind: snapshot.Dir, Mode: 0o755},
			directory + private: {Kind: snapshot.Dir, Mode: 0o700},
			link:                {Kind: snapshot.Link},
			executable:          {Kind: snapshot.File, Mode: 0o755},
			private:             {Kind: snapshot.File, Mode: 0o600},
		} {
			if rest, ok := strings.CutPrefix(described[path], prefix); ok && len(rest) < len(text) {
				e, text = kind, rest
			}
		}
		var err error
		e.Size = int64(len(text))
		if strings.HasPrefix(text, unstored) {
			copy(e.Hash[:], text)
		} else {
			e.Hash, err = f.PutBytes([]byte(text))
		}
		check(t, err)
		changes = append(changes, snapshot.Change{Path: path, After: e})
	}
	hash, err := f.Edit(snapshot.Empty(), changes)
	check(t, err)
	return hash
}

func (f fixture) changes(t failer, before, after files) []snapshot.Change {
	changes, err := f.Diff(f.tree(t, before), f.tree(t, after))
	check(t, err)
	return changes
}

func writeFiles(t failer, dir string, described files) {
	for name, text := range described {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, link); ok {
			check(t, os.Symlink(target, path))
		} else if content, ok := strings.CutPrefix(text, executable); ok {
			check(t, os.WriteFile(path, []byte(content), 0o755))
		} else {
			check(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

func readFiles(t failer, dir string) files {
	found := files{}
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(path, dir+"/")
		switch {
		case err != nil:
		case name == ".git":
			return filepath.SkipDir
		case info.Mode()&fs.ModeSymlink != 0:
			found[name], err = os.Readlink(path)
			found[name] = link + found[name]
		case !info.IsDir():
			var data []byte
			data, err = os.ReadFile(path)
			found[name] = string(data)
			if info.Mode()&0o100 != 0 {
				found[name] = executable + found[name]
			}
		}
		return err
	}))
	return found
}

func git(dir, stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	cmd.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	out, err := cmd.CombinedOutput()
	return string(out), err
}
