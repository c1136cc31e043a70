package environment

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/run"
)

// An image's key has two parts. The recipe is known beforehand: the base, the commands and the hosts. Which files the
// commands read is known only afterwards, so an index keeps that for each recipe, and a later run tries each entry.

// maxIndexed bounds the entries of an index, and maxRecorded the paths in the journal.
const maxIndexed, maxRecorded = 16, 100

// reads are the workspace's paths that one build has read.
type reads struct {
	Inputs []input `json:"inputs,omitempty"`
	// All is set if they are not known, so that any change to the workspace counts.
	All bool `json:"all,omitempty"`
}

func (r reads) paths() (paths []string) {
	for _, one := range r.Inputs {
		paths = append(paths, one.Path)
	}
	return paths
}

// notForSetup chooses what a set-up's copy of the workspace lacks. The install phase makes it, after the set-up.
func notForSetup(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return name == ".git" || name == "node_modules" || name == ".venv"
	})
}

// setupEnv returns the variables of set-up commands. An image outlives the run, so the commands get a secret only if
// they name it.
func (m *Maker) setupEnv() []string {
	return slices.DeleteFunc(slices.Clone(m.Root.Agent.Rights.Env), func(entry string) bool {
		return m.isSecret(entry) && !strings.Contains(strings.Join(m.Setup, "\n"), nameOf(entry))
	})
}

// usedEnv returns the variables, other than secrets, whose name stands in a command or in a file that was read.
func (m *Maker) usedEnv(r reads) []string {
	env := slices.DeleteFunc(m.setupEnv(), m.isSecret)
	if r.All || len(env) == 0 {
		return env
	}
	text := strings.Join(m.Setup, "\n") + m.files().scripts(r.paths())
	return slices.DeleteFunc(env, func(entry string) bool { return !strings.Contains(text, nameOf(entry)) })
}

func nameOf(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

// audience is empty if any run may have the image. Commands that get a secret may leave it there, so theirs is only for
// runs of the same workspace that name the same secrets.
func (m *Maker) audience() (audience []string) {
	for _, entry := range m.setupEnv() {
		if m.isSecret(entry) {
			audience = append(audience, nameOf(entry))
		}
	}
	if len(audience) == 0 && !slices.ContainsFunc(m.Setup, m.isSecret) {
		return nil
	}
	return append(sorted.Union(audience), m.StateDir, m.workspace())
}

func (m *Maker) isSecret(text string) bool { return m.Executor.Redactor.String(text) != text }

// commands returns the set-up's commands without their secrets.
func (m *Maker) commands() (commands []string) {
	for _, command := range m.Setup {
		commands = append(commands, m.Executor.Redactor.String(command))
	}
	return commands
}

func (m *Maker) recipe() string {
	return digest([]string{m.Images.Base()}, m.commands(), sorted.Union(m.Hosts), m.audience())
}

func (m *Maker) key(ctx context.Context, recipe string, r reads) (string, error) {
	if r.All {
		tree, err := m.Root.Agent.Workspace.Freeze(ctx)
		return digest([]string{recipe, tree.String()}, m.usedEnv(r)), err
	}
	// A command can test for a file without reading it.
	f := m.files()
	var named []string
	for _, name := range namedPaths(m.commands()) {
		named = append(named, f.kind(name))
	}
	return digest([]string{recipe}, m.usedEnv(r), named, versions(f.current(r.Inputs))), nil
}

// setUp gives the run the image of its set-up, and builds that unless the engine has it.
func (m *Maker) setUp(ctx context.Context, event *journal.Environment) error {
	support, err := appdir.Support()
	if err != nil {
		return err
	}
	recipe := m.recipe()
	event.Recipe = recipe
	if found, err := m.findEarlier(ctx, recipe, event); found || err != nil {
		return err
	}
	index := filepath.Join(support, "setup", recipe+".json")
	if found, err := m.find(ctx, recipe, index, event); found || err != nil {
		return err
	}
	unlock, err := m.lock(ctx, index, "set-up")
	if err != nil {
		return err
	}
	defer unlock()
	if found, err := m.find(ctx, recipe, index, event); found || err != nil {
		return err
	}

	if m.Earlier != nil && m.Rebuild.IsZero() {
		m.notice("the earlier run's image is gone or does not fit this run, so its set-up is repeated; " +
			"give that run's --setup-allow-host, --secret and --env again")
	}
	began := time.Now()
	key, read, err := m.build(ctx, recipe)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(load[[]reads](index), func(r reads) bool {
		return r.All == read.All && slices.Equal(r.paths(), read.paths())
	})
	if err := save(index, append([]reads{read}, others[:min(len(others), maxIndexed-1)]...)); err != nil {
		m.notice("the next run may have to repeat the set-up: %v", err)
	}
	found, err := m.use(ctx, key, read, time.Time{}, event)
	if err == nil && !found {
		err = run.SandboxError(errors.New("the set-up's image was removed as soon as it was made; run this again"))
	}
	event.Built = true
	if err == nil {
		m.notice("the set-up took %v, and later runs reuse it", time.Since(began).Round(time.Second))
	}
	return err
}

// findEarlier does not ask whether the files have changed. The earlier run may have edited them itself, and this one
// may lack the hosts for a new build.
func (m *Maker) findEarlier(ctx context.Context, recipe string, event *journal.Environment) (found bool, err error) {
	if m.Earlier == nil || m.Earlier.Recipe != recipe {
		return false, nil
	}
	return m.use(ctx, m.Earlier.Key, reads{Inputs: inputsAt(m.Earlier.Reads)}, m.Rebuild, event)
}

func (m *Maker) find(ctx context.Context, recipe, index string, event *journal.Environment) (found bool, err error) {
	// Most set-ups read nothing, and are found even without an index.
	for _, r := range append(load[[]reads](index), reads{}) {
		key, err := m.key(ctx, recipe, r)
		if err == nil {
			found, err = m.use(ctx, key, r, m.Rebuild, event)
		}
		if found || err != nil {
			return found, err
		}
	}
	return false, nil
}

func (m *Maker) use(
	ctx context.Context, key string, r reads, since time.Time, event *journal.Environment,
) (found bool, err error) {
	if found, err = m.Images.UseImage(ctx, key, since); err != nil {
		return false, m.Executor.Life.SandboxFailed(ctx, m.blame(ctx, err))
	}
	event.Key, event.Reads = key, r.paths()[:min(len(r.Inputs), maxRecorded)]
	return found, nil
}

// build runs the commands on a copy of the workspace, and saves their image.
func (m *Maker) build(ctx context.Context, recipe string) (key string, read reads, err error) {
	failed := func(err error) (string, reads, error) {
		return "", reads{}, m.Executor.Life.SandboxFailed(ctx, m.blame(ctx, err))
	}
	m.notice("preparing the set-up")
	copied := time.Now()
	w := m.Root.Agent.Workspace
	workspace, err := w.Throwaway(ctx, notForSetup)
	if err != nil {
		return failed(err)
	}
	build, err := m.Images.NewBuild(ctx, container.BuildOptions{
		Owner: m.StateDir, Reachable: func(endpoint string) bool { return egress.Covers(m.Hosts, false, endpoint) },
	})
	if err != nil {
		return failed(err)
	}
	defer build.Close()

	tmp := container.Mount{Kind: container.Scratch, Source: "setup-tmp", Target: "/tmp"}
	stage := run.Stage{Mounts: []container.Mount{workspace}, OwnNetwork: true}
	stage.AsRoot = func(ctx context.Context, spec container.Spec) (container.Result, error) {
		result, err := build.Run(ctx, spec)
		return result, m.blame(ctx, err)
	}
	if workspace.Target != tmp.Target {
		stage.Mounts = append(stage.Mounts, tmp)
	}
	results, err := m.runPhase(ctx, m.setup(), stage, m.setupEnv(), container.Spec{Watch: workspace.Target})
	if errors.Is(err, errFailed) && len(build.Omitted) > 0 && strings.Contains(strings.Join(m.Setup, " "), "apt") {
		err = fmt.Errorf("%w\nThese package sources of this machine were left out, since no --setup-allow-host allows "+
			"them or they need a credential: %s", err, truncate.List(build.Omitted))
	}
	if err != nil {
		return "", read, err
	}

	read = m.readsOf(results)
	if key, err = m.key(ctx, recipe, read); err != nil {
		return "", read, err
	}
	if m.changedSince(read, copied) {
		// The image is of neither version, so no other run must find it.
		key = rand.Text()
	}
	exported := slices.DeleteFunc(results[len(results)-1].State.Env, m.isSecret)
	if err := build.Save(ctx, key, exported); err != nil {
		return failed(err)
	}
	return key, read, nil
}

func (m *Maker) readsOf(results []container.Result) (read reads) {
	var paths []string
	for _, result := range results {
		if result.ReadsUnknown {
			m.notice("it is not known which files the set-up has read, so it runs again after any change to them")
			return reads{All: true}
		}
		paths = append(paths, result.Reads...)
	}
	// The list comes from a container.
	paths = slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsLocal(path) })
	return reads{Inputs: m.files().current(inputsAt(paths))}
}

func (m *Maker) changedSince(r reads, then time.Time) bool {
	return slices.ContainsFunc(r.Inputs, func(one input) bool {
		stamp, err := safefs.StatBelow(m.workspace(), one.Path)
		return err == nil && stamp.Ctime > then.UnixNano()
	})
}
