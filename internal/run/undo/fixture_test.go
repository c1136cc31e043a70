package undo

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/failpoint"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// fixture records runs in a plain directory, whose commands are functions of the test.
type fixture struct {
	*testing.T
	state, root string
	masked      []string
	// limit is the runs' --snapshot-size.
	limit int64
}

func newFixture(t *testing.T, script string) *fixture {
	f := &fixture{T: t}
	f.state, f.root = f.tempDir(), f.tempDir()
	if script != "" {
		f.sh(script)
	}
	return f
}

// tempDir prefers memory, where the many syncs of a thousand transactions cost nothing.
func (f *fixture) tempDir() string {
	dir, err := os.MkdirTemp("/dev/shm", "nestbox-test-")
	if err != nil {
		dir, err = filepath.EvalSymlinks(f.TempDir())
	}
	f.check(err)
	f.Cleanup(func() { f.check(os.RemoveAll(dir)) })
	return dir
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) sh(script string) {
	f.Helper()
	cmd := exec.Command("sh", "-exc", script)
	cmd.Dir = f.root
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, out)
	}
}

// live is a run under way.
type live struct {
	*fixture
	id       string
	recorder *Recorder
	log      *journal.Writer
	steps    int
}

func (f *fixture) open(start journal.RunStart) *live {
	id := journal.NewID()
	log, err := journal.Create(f.state, id, redact.New(), nil, nil)
	f.check(err)
	store, err := snapshot.Open(appdir.OfWorkspace(f.state, f.root))
	f.check(err)
	dir := workspace.NewDir(store, f.root, workspace.DirOptions{
		Skip: []string{".git"}, Limit: f.limit, Warn: func(string) {},
	})
	recorder := &Recorder{
		Store: store, Dir: dir, Masked: func() []string { return f.masked },
		Record: func(event journal.Event) error { return log.Append(journal.Root, event) },
	}
	start.Workspace = f.root
	f.check(recorder.Record(&start))
	return &live{fixture: f, id: id, recorder: recorder, log: log}
}

// begin starts a run, and takes its first snapshot.
func (f *fixture) begin(start journal.RunStart) *live {
	l := f.open(start)
	f.check(l.recorder.Mark(f.Context(), journal.AtStart, 0))
	return l
}

func (l *live) command(run func()) {
	defer l.recorder.Dir.Writing()()
	run()
}

// step runs a script as a command, and takes the checkpoint after it.
func (l *live) step(script string) {
	l.command(func() { l.sh(script) })
	l.steps++
	l.check(l.recorder.Mark(l.Context(), journal.AtStep, l.steps))
}

// user runs a script while the model thinks, further from any command than a tick of the kernel's clock.
func (l *live) user(script string) {
	time.Sleep(30 * time.Millisecond)
	l.sh(script)
	time.Sleep(30 * time.Millisecond)
}

func (l *live) end() string {
	l.check(errors.Join(l.recorder.Mark(l.Context(), journal.AtEnd, l.steps+1), l.recorder.Record(&journal.RunEnd{})))
	return l.kill()
}

func (l *live) kill() string {
	l.check(errors.Join(l.recorder.Dir.Close(), l.recorder.Store.Close(), l.log.Close()))
	return l.id
}

// run records a run of one command, and returns its id.
func (f *fixture) run(command func()) string {
	l := f.begin(journal.RunStart{})
	l.command(command)
	return l.end()
}

func (f *fixture) runScript(script string) string { return f.run(func() { f.sh(script) }) }

// review records a run that keeps what its command does to a copy of the workspace.
func (f *fixture) review(command func(dir string)) string {
	l, dir := f.open(journal.RunStart{Policy: journal.Policy{Review: true}}), f.tempDir()
	store := l.recorder.Store
	base, err := l.recorder.Dir.Read(f.Context())
	f.check(err)
	all, err := store.Diff(snapshot.Empty(), base)
	f.check(errors.Join(err, store.Apply(dir, all, snapshot.ApplyOptions{UID: os.Getuid(), GID: os.Getgid()})))
	command(dir)
	tree, _, err := store.NewScanner(dir, snapshot.ScanOptions{}).Take(f.Context())
	f.check(errors.Join(err, l.recorder.Record(Describe(journal.FateKept, base, tree, nil))))
	f.check(l.recorder.Record(&journal.RunEnd{}))
	return l.kill()
}

// undoWith undoes a run. beforeWrite may be nil.
func (f *fixture) undoWith(id string, options Options, beforeWrite func() error) error {
	r, err := Load(f.state, id)
	f.check(err)
	f.check(r.Open())
	return errors.Join(r.Undo(failpoint.With(f.Context(), beforeWrite), options), r.Close())
}

func (f *fixture) undo(id string) error { return f.undoWith(id, Options{}, nil) }

func (f *fixture) lastRun() string {
	last, err := journal.Last(f.state, func(*journal.RunStart) bool { return true })
	f.check(err)
	return last.Run
}

// files returns the content of each file below dir, and "" for each directory that is a temporary one.
func (f *fixture) files(dir string) map[string]string {
	files := map[string]string{}
	f.check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (!entry.IsDir() || strings.Contains(name, ".nestbox-")) {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
		}
		return err
	}))
	return files
}

func (f *fixture) wantFiles(want map[string]string) {
	f.Helper()
	if got := f.files(f.root); !maps.Equal(got, want) {
		f.Fatalf("the workspace holds %q, want %q", got, want)
	}
}

// set gives a directory exactly these files.
func (f *fixture) set(dir string, files map[string]string) {
	entries, err := os.ReadDir(dir)
	f.check(err)
	for _, entry := range entries {
		f.check(os.RemoveAll(filepath.Join(dir, entry.Name())))
	}
	for name, content := range files {
		f.check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		f.check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
}
