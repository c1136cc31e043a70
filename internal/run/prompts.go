package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/instructions"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/skills"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

// Prober looks into a container without using it up. *container.Pool is one.
type Prober interface {
	Probe(ctx context.Context, mounts []container.Mount) (container.Info, error)
	LookUp(ctx context.Context, spec container.Spec, programs []string) ([]string, error)
}

// Prompts makes the system prompts of a run's agents. What they say of the workspace is learnt once, so that agents in
// the same place get the same prompt, which a provider can then cache.
type Prompts struct {
	// Environment is completed by Supervisor.Probe.
	Environment prompt.Environment
	Containers  Prober
	Redactor    *redact.Redactor
	// UserSkills is what skills.Find has found.
	UserSkills []string

	// instructions is nil until Probe has succeeded.
	instructions *instructions.Project
}

// Probe learns what the prompts say of the sandbox and the workspace, unless it has already. It waits for the first
// container, so that a sandbox which cannot work costs no tokens. No agent may be at work.
func (s *Supervisor) Probe(ctx context.Context, root *Agent) error {
	p, host := s.Prompts, root.Workspace.Host
	if p.instructions != nil {
		return nil
	}
	env, warn := &p.Environment, func(text string) { s.Log.Notice(journal.Root, text) }
	usersOwn, err := skills.OfUser(ctx, s.Executor.RunnerOf(root), host, p.UserSkills, warn)
	if err != nil {
		return s.Life.SandboxFailed(ctx, err)
	}
	if err := s.ProbeSandbox(ctx, root, prompt.CommonPrograms()); err != nil {
		return err
	}
	env.Timeout, env.MaxTimeout = s.Executor.Limits.callTimeout(0), s.Executor.Limits.MaxTimeout
	env.Listing = s.Redactor.String(listFiles(host))
	env.Skills = skills.Choose(slices.Concat(skills.OfProject(host, warn), usersOwn), warn)
	for i, skill := range env.Skills {
		env.Skills[i].Description = s.Redactor.String(skill.Description)
	}
	p.instructions = &instructions.Project{Host: host, Redactor: s.Redactor, Warn: warn}
	return nil
}

// ProbeSandbox is the part of Probe that sets the Environment's Sandbox, and which of the programs it has.
func (s *Supervisor) ProbeSandbox(ctx context.Context, root *Agent, programs []string) error {
	containers, env := s.Prompts.Containers, &s.Prompts.Environment
	if workers := s.Executor.Fleet; workers != nil {
		home, err := workers.Home(ctx)
		// The root has yet to follow a new home.
		if err = cmp.Or(err, root.Workspace.Loss()); err != nil {
			return s.Life.SandboxFailed(ctx, err)
		}
		containers = home
	}
	err := root.Workspace.Host.Masks.Do(ctx, likelyMounts(root, FromModel), func(masked []container.Mount) (err error) {
		if env.Sandbox, err = containers.Probe(ctx, masked); err != nil {
			return err
		}
		spec := container.Spec{Mounts: masked, Env: root.Rights.Env, State: root.Shell}
		env.Programs, err = containers.LookUp(ctx, spec, programs)
		return err
	})
	if err != nil {
		return s.Life.SandboxFailed(ctx, err)
	}
	return nil
}

// system returns the system prompt of an agent whose workspace is, or is about to be, of the given kind.
func (p *Prompts) system(loop *Loop, kind mounts.Kind) string {
	a, traits := loop.agent, loop.model.Info.Traits
	facts := prompt.Agent{
		Depth: a.depth(), Dir: a.Shell.Dir, Kind: kind, Rights: a.Rights,
		CanCommit: a.Workspace.HasGit(), Masked: loop.newlyMasked(), Mounts: a.Workspace.Extra(),
		Services: describeListed(a, p.Redactor), NoVision: traits.Known && !traits.Vision,
	}
	// Only a copy lacks anything, and the answer would have to wait for the root's first snapshot.
	if kind == mounts.Private || p.Environment.Sandbox.NeedsCopy() {
		facts.LeftOut = a.Workspace.Host.Dir.LeftOut()
	}
	if p.instructions != nil {
		facts.Instructions, loop.instructions = p.instructions.Start(a.Shell.Dir)
	}
	return p.Environment.SystemPrompt(facts)
}
