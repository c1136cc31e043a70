package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
)

// These helpers change and inspect a world's workspace from the host.

func (w *world) write(name, content string) {
	path := name
	if !filepath.IsAbs(name) {
		path = filepath.Join(w.workspace, name)
	}
	check(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	// It replaces the file by a rename, as editors do.
	check(w.t, os.WriteFile(path+".new", []byte(content), 0o644))
	check(w.t, os.Rename(path+".new", path))
}

func (w *world) writeFiles(files map[string]string) {
	for name, content := range files {
		w.write(name, content)
	}
	w.normalizeWorkspace()
}

// touch makes a file in the workspace, for a command that waits for it.
func (w *world) touch(name string) {
	check(w.t, os.WriteFile(filepath.Join(w.workspace, name), nil, 0o644))
}

// waitForFile waits until a command has made a file in the workspace.
func (w *world) waitForFile(name string) {
	w.t.Helper()
	w.waitFor("the file "+name, func() bool {
		_, err := os.Stat(filepath.Join(w.workspace, name))
		return err == nil
	})
}

func (w *world) holds(name, want string) {
	w.t.Helper()
	if got, err := os.ReadFile(filepath.Join(w.workspace, name)); err != nil || string(got) != want {
		w.t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (w *world) lacks(names ...string) {
	w.t.Helper()
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(w.workspace, name)); err == nil {
			w.t.Errorf("%s is in the workspace", name)
		}
	}
}

// onHost runs a script as the user would, in the workspace, and returns its output.
func (w *world) onHost(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.workspace, w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (w *world) hostPrints(script, want string) {
	w.t.Helper()
	if got := w.onHost(script); got != want {
		w.t.Fatalf("%s printed %q, want %q", script, got, want)
	}
}
