package snapshot

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "60", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

func ok(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// tempDir, unlike T.TempDir, also removes read-only directories.
func tempDir(t tester) string {
	dir, err := os.MkdirTemp("", "snapshot-")
	ok(t, err)
	t.Cleanup(func() {
		openUp(dir)
		ok(t, os.RemoveAll(dir))
	})
	return dir
}

func openUp(root string) {
	_ = filepath.WalkDir(root, func(p string, d fs.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(p, 0o755)
		}
		return nil
	})
}

type fixture struct {
	t           tester
	state, root string
	store       *Store
	scanner     *Scanner
}

func newFixture(t tester, skip ...string) *fixture {
	f := &fixture{t: t, state: tempDir(t), root: tempDir(t)}
	f.open(skip...)
	t.Cleanup(f.close)
	return f
}

func (f *fixture) open(skip ...string) {
	var err error
	f.store, err = Open(f.state)
	ok(f.t, err)
	f.scanner = f.store.NewScanner(f.root, ScanOptions{Skip: skip})
}

func (f *fixture) close() {
	ok(f.t, f.scanner.Close())
	ok(f.t, f.store.Close())
}

func (f *fixture) at(p string) string { return filepath.Join(f.root, p) }

func (f *fixture) write(p, content string) {
	f.t.Helper()
	ok(f.t, os.MkdirAll(filepath.Dir(f.at(p)), 0o755))
	ok(f.t, os.WriteFile(f.at(p), []byte(content), 0o644))
}

func (f *fixture) take() Hash {
	f.t.Helper()
	tree, unreadable, err := f.scanner.Take(context.Background())
	if err != nil || len(unreadable) > 0 {
		f.t.Fatalf("Take: %v, unreadable %q", err, unreadable)
	}
	return tree
}

func (f *fixture) diff(from, to Hash) []Change {
	f.t.Helper()
	changes, err := f.store.Diff(from, to)
	ok(f.t, err)
	return changes
}

func (f *fixture) lookup(tree Hash, p string) Entry {
	f.t.Helper()
	e, err := f.store.Lookup(tree, p)
	ok(f.t, err)
	return e
}

func (f *fixture) stored(tree Hash, p string) string {
	f.t.Helper()
	data, err := f.store.Bytes(f.lookup(tree, p).Hash)
	ok(f.t, err)
	return string(data)
}

func (f *fixture) entry(kind Kind, mode fs.FileMode, content string) Entry {
	hash, err := f.store.PutBytes([]byte(content))
	ok(f.t, err)
	return Entry{Kind: kind, Mode: mode, Size: int64(len(content)), Hash: hash}
}

func (f *fixture) wantConflicts(changes []Change, want ...string) {
	f.t.Helper()
	got, err := f.store.Conflicts(f.root, Empty(), changes)
	if err != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		f.t.Fatalf("conflicts %q, %v; want %q", got, err, want)
	}
}

// settle lets the clock tick, so that the stat cache trusts what was just written.
func settle() { time.Sleep(30 * time.Millisecond) }

// describe walks a directory with none of the package's code.
func describe(t tester, root string) map[string]string {
	t.Helper()
	found := map[string]string{}
	ok(t, filepath.Walk(root, func(p string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		var content []byte
		var target string
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(p)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			target, err = os.Readlink(p)
		}
		found[strings.TrimPrefix(p, root)] = fmt.Sprintf("%v %s%s", info.Mode(), content, target)
		return err
	}))
	return found
}

func wantDir(t tester, root string, want map[string]string) {
	t.Helper()
	if got := describe(t, root); !maps.Equal(got, want) {
		t.Fatalf("the directory holds\n%q\nwant\n%q", got, want)
	}
}

// asUser reports whether permissions hold for this process. For root, it runs the test in one for which they do.
func asUser(t *testing.T) bool {
	t.Helper()
	if os.Geteuid() != 0 {
		return true
	}
	self, err := os.Executable()
	ok(t, err)
	binary, err := os.ReadFile(self)
	ok(t, err)
	dir := tempDir(t)
	ok(t, os.Chmod(dir, 0o777))
	ok(t, os.WriteFile(filepath.Join(dir, "test"), binary, 0o755))
	cmd := exec.Command(filepath.Join(dir, "test"), "-test.v", "-test.run=^"+t.Name()+"$",
		"-rapid.checks="+flag.Lookup("rapid.checks").Value.String())
	cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("as a user: %v\n%s", err, out)
	}
	return false
}
