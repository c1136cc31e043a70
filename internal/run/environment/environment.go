// Package environment gives a run what its project needs before the first command: an image with the results of the
// set-up commands, the dependencies that the install commands fetch, and whatever the start commands begin. The first
// two are done once, and then found again without starting a container.
package environment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/fleet"
)

// maxCommands bounds each phase. Every set-up command adds a layer to the image, and engines allow about 120.
const maxCommands = 50

// Plan says what the environment is made of.
type Plan struct {
	// Image is only for the record.
	Image                 string
	Setup, Install, Start []string
	// Hosts are the rules that Setup and Install are meant to have, and Network is what they do have. They differ only
	// where the commands come from an earlier run.
	Hosts   []string
	Network policy.Network
	// Rebuild, unless zero, is the time before which no result of Setup or Install counts.
	Rebuild time.Time
	// Earlier, if set, is the environment of the run whose commands these are. Its image is used while it is there.
	Earlier *journal.Environment
	// Installed says that the workspace is a copy that an earlier run has made with these Install commands.
	Installed bool
}

// Empty reports whether there is no command.
func (p Plan) Empty() bool { return len(p.Setup)+len(p.Install)+len(p.Start) == 0 }

// Summary returns the beginning of each command, for a model.
func (p Plan) Summary(redactor *redact.Redactor) (lines []string) {
	for _, command := range slices.Concat(p.Setup, p.Install, p.Start) {
		lines = append(lines, firstLine(redactor.String(command)))
	}
	return lines
}

// Check refuses a plan that cannot be carried out.
func (p Plan) Check() error {
	for _, phase := range []phase{p.setup(), p.install(), p.start()} {
		if len(phase.commands) > maxCommands {
			return fmt.Errorf("%s is given %d times, and %d is the most; put the commands in a script",
				phase.flag, len(phase.commands), maxCommands)
		}
		if slices.ContainsFunc(phase.commands, func(command string) bool { return strings.TrimSpace(command) == "" }) {
			return fmt.Errorf("%s is empty; give it a shell command", phase.flag)
		}
	}
	if _, err := p.Network.Proxy(); err != nil {
		return errors.New(forSetup(err.Error()))
	}
	return nil
}

// Images makes and finds the images of set-ups. *container.Pool is one.
type Images interface {
	Base() string
	UseImage(ctx context.Context, key string, since time.Time) (found bool, err error)
	NewBuild(ctx context.Context, options container.BuildOptions) (*container.Build, error)
	CacheID(ctx context.Context, workspace string) (string, error)
}

// Maker carries out a Plan for one run, in which no agent has begun to work.
type Maker struct {
	Plan
	Executor        *run.Executor
	Root            *run.Root
	Images          Images
	StateDir, RunID string
	// Worker is nil unless Images makes them on one.
	Worker *fleet.Worker
	// Fresh is unset if the root's files hold an agent's work that the user has not yet taken.
	Fresh bool
	// OnBranch is set if they are a checkout, and not what the user's directory holds. Remote is set if they are on
	// an engine that cannot see that directory.
	OnBranch, Remote bool
}

// Make returns when commands find the environment, and that is on record. What changes in the workspace is a piece of
// the root's work, and so can be undone. startServices is called once the image is there, since the commands that
// follow may need a database.
func (m *Maker) Make(ctx context.Context, startServices func() error) error {
	event := &journal.Environment{Image: m.Image, Setup: m.Setup, Install: m.Install, Start: m.Start, Hosts: m.Hosts}
	if len(m.Setup) > 0 {
		if err := m.setUp(ctx, event); err != nil {
			return err
		}
	}
	if err := startServices(); err != nil || m.Empty() {
		return err
	}
	if len(m.Install) > 0 {
		m.Executor.KeptHome = true
		if err := m.installIfDue(ctx, event); err != nil {
			return err
		}
		if !event.Installed {
			if err := m.restoreCache(ctx); err != nil {
				return err
			}
		}
	}
	if len(m.Start) > 0 {
		if err := m.Root.Do(ctx, func() error { return m.runStart(ctx, m.Root.Agent) }); err != nil {
			return err
		}
		m.Executor.Restart = m.runStart
	}
	m.Executor.Log.Record(journal.Root, event)
	return nil
}

func (m *Maker) runStart(ctx context.Context, as *run.Agent) error {
	_, err := m.runPhaseAs(ctx, as, m.start(), run.Stage{}, as.Rights.Env, container.Spec{})
	return err
}

func (m *Maker) notice(format string, args ...any) {
	m.Executor.Log.Notice(journal.Root, fmt.Sprintf(format, args...))
}

func (m *Maker) workspace() string { return m.Root.Agent.Workspace.Host.Location.Root }

func (m *Maker) files() files {
	return files{root: m.workspace(), masked: m.Root.Agent.Workspace.Host.Masks.Paths()}
}
