package orchestrator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/base/failpoint"
	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/undo"
	"github.com/nestbox/nestbox/internal/workspace/workspacetest"
)

// machine is a workspace, a state directory and an engine's volumes, all plain directories. Its runs are real but for
// their containers. Any write of a transaction can fail, or be the moment at which nestbox is killed.
type machine struct {
	*testing.T
	top, root, state string
	// command is what the commands of runs do.
	command func(place)
	// last is the id of the run that was last started.
	last string
	dead bool
}

// place is where a command or the user works.
type place struct {
	dir string
	// env leads git to the directories that a container would have mounted.
	env []string
}

func newMachine(t *testing.T) *machine {
	m := &machine{T: t}
	m.top = m.tempDir()
	m.root, m.state = filepath.Join(m.top, "workspace"), filepath.Join(m.top, "state")
	m.check(os.Mkdir(m.root, 0o755))
	return m
}

func (m *machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// tempDir prefers memory, where the many syncs of a thousand transactions cost nothing.
func (m *machine) tempDir() string {
	dir, err := os.MkdirTemp("/dev/shm", "nestbox-test-")
	if err != nil {
		dir, err = filepath.EvalSymlinks(m.TempDir())
	}
	m.check(err)
	m.Cleanup(func() { m.check(os.RemoveAll(dir)) })
	return dir
}

func (m *machine) user() place { return place{dir: m.root} }

func (p place) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = p.dir, append(slices.Clone(p.env), "PATH="+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=t", "GIT_AUTHOR_EMAIL=t@example.com",
		"GIT_COMMITTER_NAME=t", "GIT_COMMITTER_EMAIL=t@example.com")
	return cmd
}

func (m *machine) sh(p place, script string) string {
	m.Helper()
	var stderr bytes.Buffer
	cmd := p.command(script)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		m.Errorf("%s: %v: %s", script, err, &stderr)
	}
	return string(output)
}

// engine returns an engine that keeps each run's volumes. remote is as in containertest.Runner.
func (m *machine) engine(remote string) openPool {
	return func(_ context.Context, options container.Options) (pool, error) {
		volumes := workspacetest.Volumes{Dir: filepath.Join(m.top, "volumes", options.ID)}
		handle := func(ctx context.Context, spec container.Spec) (container.Result, error) {
			if workspacetest.IsCopy(spec) {
				return volumes.Copy(spec)
			}
			return container.Result{}, m.contain(ctx, volumes, spec)
		}
		return &containertest.Runner{Handle: handle, Remote: remote}, nil
	}
}

// contain stands in for the container of a command, or of the script that packs commits.
func (m *machine) contain(ctx context.Context, volumes workspacetest.Volumes, spec container.Spec) error {
	dir, _ := volumes.HostPath(spec.Mounts, m.root)
	gitDir, _ := volumes.HostPath(spec.Mounts, m.root+"/.git")
	objects, _ := volumes.HostPath(spec.Mounts, "/.nestbox/git/objects")
	p := place{cmp.Or(dir, m.top), []string{"GIT_DIR=" + gitDir, "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + objects}}
	switch {
	case m.dead:
		return syscall.EIO
	case spec.Script == "work" || slices.Contains(spec.Argv, "work"):
		m.command(p)
		// A fault here leaves the work of a finished command in the sandbox.
		return failpoint.Check(ctx)
	case strings.Contains(spec.Script, "pack-objects"):
		cmd := p.command(strings.Replace(spec.Script, m.root+"/.git", gitDir, 1))
		cmd.Stdout = spec.Stdout
		return cmd.Run()
	}
	return nil
}

// action is something that the user has nestbox do.
type action struct {
	name string
	do   func(context.Context) error
	// mayFail is set for one that repeats a failure which is on record.
	mayFail bool
}

// runKind says where a run's command works.
type runKind string

const (
	direct    runKind = "run"
	reviewed  runKind = "review"
	mapped    runKind = "map"
	elsewhere runKind = "remote run"
)

// run is a run of one command. With a run to resume, it goes on with that map.
func (m *machine) run(kind runKind, resume string) action {
	return action{name: string(kind), do: func(ctx context.Context) error {
		options := Options{Workspace: m.root, StateDir: m.state, PlainCopies: true, Review: kind == reviewed}
		if resume != "" {
			options.Resume = journal.Path(m.state, resume)
		}
		remote := map[runKind]string{elsewhere: "it is elsewhere"}[kind]
		r, err := start(ctx, options, m.engine(remote))
		if err != nil {
			return err
		}
		if !m.dead {
			m.last = r.ID()
		}
		if kind == mapped {
			err = r.Map(ctx, Fanout{Tasks: []string{"work"}, Exec: true}, func(TaskResult) error { return nil })
		} else {
			_, err = r.Exec(ctx, Command{Argv: []string{"work"}})
		}
		return errors.Join(err, r.End(err))
	}}
}

func (m *machine) recovery(id string) action {
	return action{name: "recovery of " + id, do: func(ctx context.Context) error {
		return recoverRun(ctx, Options{StateDir: m.state}.withDefaults(), Recovery{Run: id}, m.engine(""))
	}}
}

func (m *machine) undo(id string, force bool) action {
	return action{name: fmt.Sprint("undo of ", id, ", forced ", force), do: func(ctx context.Context) error {
		return m.withRecord(id, func(r *undo.Record) error { return r.Undo(ctx, undo.Options{Force: force}) })
	}}
}

func (m *machine) apply(id, agent string) action {
	return action{name: "apply of " + id, do: func(ctx context.Context) error {
		return m.withRecord(id, func(r *undo.Record) error { return r.Apply(ctx, agent, nil) })
	}}
}

func (m *machine) withRecord(id string, use func(*undo.Record) error) error {
	r, err := undo.Load(m.state, id)
	if err != nil {
		return err
	}
	m.check(r.Open())
	return errors.Join(use(r), r.Close())
}

// runs returns the starts of all runs, the earliest first.
func (m *machine) runs() (starts []*journal.RunStart) {
	ids, err := journal.IDs(m.state)
	m.check(err)
	for _, id := range ids {
		if start := journal.StartOf(m.state, id); start != nil {
			starts = append(starts, start)
		}
	}
	slices.SortFunc(starts, func(a, b *journal.RunStart) int { return a.Time.Compare(b.Time) })
	return starts
}

type fault string

const (
	none          fault = "no fault"
	killed        fault = "a kill"
	failed        fault = "an I/O error"
	failsFromThen fault = "a dead disk"
)

// try does an action with a fault at one of its writes, and reports whether it got that far. A kill takes an image of
// the machine, which replaces whatever the action does from then on.
func (m *machine) try(a action, fault fault, at int, beforeWrite func()) (struck bool, err error) {
	var image string
	err = a.do(failpoint.With(m.Context(), func() error {
		if beforeWrite != nil && !m.dead {
			beforeWrite()
		}
		at--
		if fault == none || at >= 0 || struck && fault == failed {
			return nil
		}
		if fault == killed && !m.dead {
			image, m.dead = m.image(), true
		}
		struck = true
		return syscall.EIO
	}))
	if m.dead {
		m.restore(image)
		m.dead = false
	}
	m.Logf("%s with %s, struck %v: %v; now %q", a.name, fault, struck, err, m.files(m.root))
	return struck, err
}

func (m *machine) image() string {
	image := m.tempDir()
	m.check(copyTree(m.top, image))
	return image
}

// restore keeps the workspace's own directory, by which runs know it.
func (m *machine) restore(image string) {
	for _, dir := range []string{m.root, m.top} {
		entries, err := os.ReadDir(dir)
		m.check(err)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); path != m.root {
				m.check(os.RemoveAll(path))
			}
		}
	}
	m.check(copyTree(image, m.top))
}

// copyTree keeps modes, modification times, and links of both kinds.
func copyTree(from, to string) error {
	copies := map[safefs.ID]string{}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		stamp, statErr := safefs.Lstat(path)
		target := to + path[len(from):]
		err = cmp.Or(err, statErr)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(target, fs.FileMode(stamp.Perm()))
		case copies[stamp.ID] != "":
			return os.Link(copies[stamp.ID], target)
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(link, target))
		}
		copies[stamp.ID] = target
		data, err := os.ReadFile(path)
		return errors.Join(err, os.WriteFile(target, data, fs.FileMode(stamp.Perm())),
			os.Chtimes(target, stamp.ModTime(), stamp.ModTime()))
	})
}

// files returns the content of each file below dir but git's own, and "" for each directory that is a temporary one.
func (m *machine) files(dir string) map[string]string {
	files := map[string]string{}
	m.check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" {
			return fs.SkipDir
		}
		if err == nil && (!entry.IsDir() || strings.Contains(name, ".nestbox-")) {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(content)
		}
		return err
	}))
	return files
}
