package loss

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

func TestLossOfAPath(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	for _, dir := range []string{"src", "build/big", "dist", "venv", ".my_cache"} {
		must(os.MkdirAll(filepath.Join(root, dir), 0o755))
	}
	must(os.WriteFile(filepath.Join(root, ".gitignore"), []byte("build/\ndist/\nout\n*.o\n!keep.o\n"), 0o644))
	must(os.WriteFile(filepath.Join(root, "src/keep.o"), nil, 0o644))
	must(os.WriteFile(filepath.Join(root, "venv/.gitignore"), []byte("*\n"), 0o644))
	must(os.Symlink("src", filepath.Join(root, "out")))
	rules := ignore.Read(&locate.Workspace{Root: root}, ignore.Settings{})
	files := Files{
		Root: root, Rules: func() *ignore.Rules { return rules },
		NotUndoable: []string{root + "/build/big", "/tmp/mount"},
	}
	for want, names := range map[risk.Loss]string{
		risk.LosesNothing: "/tmp/a /tmp/a/* /var/tmp/a /.nestbox/home/.cache/pip " +
			"W/dist W/dist/* W/build/a W/*.o W/*.pyc " +
			"W/src/dist W/venv W/.pytest_cache",
		risk.LosesWork: "W/src W/src/*.o W/out W/new W/.git W/.my_cache",
		risk.LosesUnknown: "/ /tmp /tmp/* /tmp/m[!x]* /tmp/mount/a /usr/lib /.nestbox/home W W/* W/build W/b*/big/a " +
			filepath.Dir(root),
	} {
		for name := range strings.FieldsSeq(names) {
			if rest, ok := strings.CutPrefix(name, "W"); ok {
				name = root + rest
			}
			if got := files.at(name, strings.Contains(name, "*")); got != want {
				t.Errorf("%s loses %d, want %d", name, got, want)
			}
		}
	}
}

func TestOverwrites(t *testing.T) {
	root, mounted := t.TempDir(), t.TempDir()
	for _, file := range []string{root + "/covered", root + "/big", mounted + "/file"} {
		if err := os.WriteFile(file, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	files := Files{
		Root: root, NotUndoable: []string{root + "/big", "/mnt/data"}, Sources: map[string]string{"/mnt/data": mounted},
	}
	for name, want := range map[string]bool{
		root + "/big": true, "/mnt/data/file": true,
		root + "/covered": false, "/mnt/data/new": false, "/mnt/data": false, "/etc/passwd": false,
	} {
		if files.Overwrites(name) != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
	files.Unconfined = true
	if !files.Overwrites("/etc/passwd") || files.Overwrites(root+"/covered") {
		t.Error("the host's files are not told from the workspace's")
	}
}
