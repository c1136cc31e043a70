package environment

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/policy"
)

func sortedFields(text string) []string { return slices.Sorted(strings.FieldsSeq(text)) }

func shellIn(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func TestLockFiles(t *testing.T) {
	for paths, want := range map[string]string{
		"package.json main.js":                             "package.json",
		"package.json pnpm-lock.yaml app/package.json":     "pnpm-lock.yaml",
		"pyproject.toml web/package.json web/yarn.lock":    "pyproject.toml web/yarn.lock",
		"go.mod go.sum main.go .lock vendor/Cargo.lock":    "go.mod go.sum",
		"requirements/dev.txt requirements-ci.txt note.md": "requirements-ci.txt requirements/dev.txt",
	} {
		if got := strings.Join(lockFiles(sortedFields(paths)), " "); got != want {
			t.Errorf("of %s, the lock files are %q, want %q", paths, got, want)
		}
	}
}

func TestOutputs(t *testing.T) {
	for _, c := range []struct{ before, added, want string }{
		{"src src/a", "", ""},
		{"src", "gen gen/a src/made src/__pycache__", "gen src/made"},
		{"node_modules node_modules/.bin node_modules/a", "", "node_modules node_modules/a"},
		{"", ".venv .venv/1 .venv/2 .venv/3 .venv/4 .venv/5 .venv/6", ".venv .venv/1 .venv/2 .venv/3 .venv/4 .venv/5"},
	} {
		got := strings.Join(outputs(sortedFields(c.before), sortedFields(c.before+" "+c.added)), " ")
		if got != c.want {
			t.Errorf("%q added to %q gives %q, want %q", c.added, c.before, got, c.want)
		}
	}
}

func TestNamedPaths(t *testing.T) {
	got := namedPaths([]string{`sh ./a.sh&&pip install -r "deps/b" . --x=c.txt ../d /e/f http://g.h/i`})
	if want := []string{"a.sh", "deps/b", "c.txt"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatChangesAnInput(t *testing.T) {
	for script, changes := range map[string]bool{
		"touch file; echo x >unread; echo 2 >.env; echo 2 >../outside; mkdir dir/node_modules": false,
		"echo 2 >file": true, "chmod +x file": true, "rm file": true, "rm file; mkfifo file": true,
		"touch dir/new": true, "touch missing": true, "ln -sfn file link": true,
	} {
		f := files{root: filepath.Join(t.TempDir(), "workspace"), masked: []string{".env"}}
		shellIn(t, filepath.Dir(f.root), "mkdir -p workspace/dir; cd workspace; echo 1 | tee file .env >../outside; "+
			"ln -s ../outside link; ln -s .. up")
		before := f.current(inputsAt([]string{"file", ".env", "dir", "missing", "link", "up/outside"}))
		shellIn(t, f.root, script)
		if after := f.current(before); slices.Equal(versions(before), versions(after)) == changes {
			t.Errorf("%s: from %q to %q", script, versions(before), versions(after))
		}
	}
}

func TestAReceiptSaysWhyItIsOutdated(t *testing.T) {
	for script, want := range map[string]string{
		"echo 2 >main.js; touch node_modules/b yarn.lock; echo 2 >package.json": "",
		"echo 2 >yarn.lock": "yarn.lock has changed", "touch go.sum": "go.sum is new",
		"rm -r node_modules": "node_modules is gone",
	} {
		f := files{root: t.TempDir()}
		shellIn(t, f.root, "mkdir node_modules; echo 1 | tee package.json >yarn.lock")
		r := receipt{Locks: f.current(inputsAt(lockFiles(f.names()))), Outputs: []string{"node_modules"}}
		shellIn(t, f.root, script)
		if r.outdated(f) != want {
			t.Errorf("%s: got %q, want %q", script, r.outdated(f), want)
		}
	}
}

func TestAFileOfAnotherVersionCountsAsMissing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := save(path, receipt{Run: "a"}); err != nil || load[receipt](path).Run != "a" {
		t.Fatalf("got %v after %v", load[receipt](path), err)
	}
	for _, text := range []string{`{"v":2,"value":{"run":"a"}}`, `{"v":1,"value":{"run":"a"`} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil || load[receipt](path).Run != "" {
			t.Errorf("%s gives %v after %v", text, load[receipt](path), err)
		}
	}
}

func TestPlansThatAreRefused(t *testing.T) {
	for want, plan := range map[string]Plan{
		"--install is empty":           {Install: []string{" "}},
		"--setup is given 51 times":    {Setup: slices.Repeat([]string{"true"}, 51)},
		"--setup-allow-host localhost": {Network: policy.Network{Allow: []string{"localhost"}}},
	} {
		if err := plan.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTailKeepsTheLastVersionOfALine(t *testing.T) {
	var output tail
	for _, text := range []string{strings.Repeat("x\n", tailBytes), "a\r\n\n10%\r", "100%\n"} {
		_, _ = output.Write([]byte(text))
	}
	if got := output.last(3); got != "x\na\n100%" || len(output.data) > tailBytes {
		t.Errorf("got %q from %d bytes", got, len(output.data))
	}
}
