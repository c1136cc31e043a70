package hostroot

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A host is a made-up machine in a temporary directory, with a merged /usr, a home
// directory and a workspace in /ws. Its methods take paths as that machine has them.
type host struct {
	*testing.T
	root string
}

func newHost(t *testing.T, entries ...string) host {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	h := host{t, root}
	h.must(err)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "" && name != "TMPDIR" {
			t.Setenv(name, "")
		}
	}
	h.env("HOME=/home")
	h.add("/usr/bin/", "/bin -> usr/bin", "/home/", "/ws/")
	h.add(entries...)
	return h
}

func (h host) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

// add makes "/directory/", "/link -> target", "/file" or "/file: content". In
// content, @ stands for the root.
func (h host) add(entries ...string) {
	h.Helper()
	for _, entry := range entries {
		entry, content, _ := strings.Cut(entry, ": ")
		name, target, isLink := strings.Cut(entry, " -> ")
		dir, base := filepath.Split(name)
		h.must(os.MkdirAll(h.root+dir, 0o755))
		for ; dir != "/"; dir = filepath.Dir(dir) {
			h.chmod(dir, 0o755)
		}
		switch {
		case isLink:
			h.must(os.Symlink(h.rooted(target), h.root+name))
		case base != "":
			h.must(os.WriteFile(h.root+name, []byte(strings.ReplaceAll(content, "@", h.root)), 0o644))
			h.chmod(name, 0o644)
		}
	}
}

func (h host) chmod(name string, mode os.FileMode) { h.must(os.Chmod(h.root+name, mode)) }

func (h host) rooted(path string) string {
	if filepath.IsAbs(path) {
		return h.root + path
	}
	return path
}

func (h host) env(settings ...string) {
	for _, s := range settings {
		name, value, _ := strings.Cut(s, "=")
		items := strings.Split(value, ":")
		for i := range items {
			items[i] = h.rooted(items[i])
		}
		h.Setenv(name, strings.Join(items, ":"))
	}
}

func (h host) want(what string, got []string, want string) {
	h.Helper()
	if text := strings.ReplaceAll(strings.Join(got, " "), h.root, ""); text != want {
		h.Errorf("%s:\n got %s\nwant %s", what, text, want)
	}
}
