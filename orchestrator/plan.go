package orchestrator

import (
	"cmp"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/version"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/environment"
	"github.com/nestbox/nestbox/internal/run/mcp"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/relocate"
	"github.com/nestbox/nestbox/internal/run/service"
	"github.com/nestbox/nestbox/internal/run/skills"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/sandbox"
)

// plan is what Start works out from the Options before it records or opens anything. It does not outlive Start.
type plan struct {
	from                     recordings
	rights                   policy.Permissions
	proxies                  run.Proxies
	rootModel, subagentModel run.Model
	redactor                 *redact.Redactor
	stateDir                 string
	location                 *locate.Workspace
	layout                   *mounts.Layout
	// shell holds the directory and the variables of the root's first command.
	shell    container.State
	warnings []string
	// skills are the user's own.
	skills   []string
	services []service.Definition
	mcp      *mcp.Sessions
	// check starts in checkDir.
	check    verify.Check
	checkDir string
	project  environment.Plan
	// sandbox replaces that of the options.
	sandbox sandbox.Options
	// branch is nil unless the root's work goes on one.
	branch *journal.Branch
}

// makePlan fails only for the user's own choices.
func makePlan(options Options) (p *plan, err error) {
	if p, err = planWithoutWorkspace(options); err != nil {
		return nil, err
	}
	if p.from.resumed != nil {
		options.Workspace = cmp.Or(options.Workspace, p.from.resumed.Start.Workspace)
	}
	if err := p.findDirs(options); err != nil {
		return nil, err
	}
	p.warnings = slices.Concat(p.location.Warnings, p.warnings)
	warn := func(text string) { p.warnings = append(p.warnings, text) }
	if err := relocate.Arrive(p.stateDir, p.location.Root, warn); err != nil {
		return nil, err
	}
	if p.shell, err = p.firstShell(options.Secrets.Values, warn); err != nil {
		return nil, err
	}
	if p.check, p.checkDir, err = p.firstCheck(options.Check, warn); err != nil {
		return nil, err
	}
	if p.project, err = p.planEnvironment(p.preferRecorded(options), warn); err != nil {
		return nil, err
	}
	p.sandbox = p.repeatSandbox(options, warn)
	if err := p.chooseBranch(options.Branch); err != nil {
		return nil, err
	}
	if options.vault != nil {
		options.vault.Avoid(p.location.Root)
	}
	if p.proxies, err = run.NewProxies(p.rights, options.vault); err != nil {
		return nil, err
	}
	p.warnings = append(p.warnings, p.proxies.Warnings(p.rights.Network, p.project.Network.Allow)...)
	return p, nil
}

// planWithoutWorkspace works out the recordings, the rights and the models.
func planWithoutWorkspace(options Options) (p *plan, err error) {
	secrets := slices.Concat(options.Secrets.Values, options.credentialValues(), options.modelKeys())
	p = &plan{redactor: redact.New(secrets...), sandbox: options.Sandbox}
	if err := options.Gateway.check(); err != nil {
		return nil, err
	}
	if p.from, err = loadRecordings(options); err != nil {
		return nil, err
	}
	if p.rights, err = options.permissions(); err != nil {
		return nil, err
	}
	if p.from.resumed != nil {
		if err := p.restoreRestrictions(&p.from.resumed.Start.Policy); err != nil {
			return nil, err
		}
		p.rights, p.warnings = narrowForResume(p.rights, p.from.resumed.Start.Policy, options.Overrides)
	}
	if options.ceiling != nil {
		// The map has given the warnings.
		p.rights, _ = narrowForResume(p.rights, *options.ceiling, options.Overrides)
	}
	if err := p.planServers(options); err != nil {
		return nil, err
	}
	p.rootModel, p.subagentModel, err = options.models()
	return p, err
}

// findDirs finds the workspace and the state directory, and lays out the root agent's mounts.
func (p *plan) findDirs(options Options) (err error) {
	if p.location, err = locate.Find(options.Workspace); err != nil {
		return err
	}
	if p.stateDir, err = options.stateDir(); err != nil {
		return err
	}
	layout, err := mounts.HostOptions(p.stateDir, backend.Sockets(options.Sandbox.Engine.Address))
	if err != nil {
		return err
	}
	p.skills = skills.Find(options.Skills)
	layout.ReadOnly, layout.Skills = p.rights.ReadOnly, len(p.skills) > 0
	layout.Programs = options.Gateway.needs()
	for _, m := range p.rights.Mounts {
		bind := container.Mount{Source: m.Source, Target: m.Target, ReadOnly: !m.Writable}
		layout.Mounts = append(layout.Mounts, bind)
	}
	// A masked file cannot be changed either, and must not be mounted as it is.
	masked := func(file string) bool { return slices.Contains(options.Secrets.Files, file) }
	layout.Protected = slices.DeleteFunc(append(slices.Clone(options.Protected), options.AuditLog), masked)
	p.layout, err = mounts.New(p.location, layout)
	return err
}

func (p *plan) kind() string {
	switch {
	case p.from.replayed != nil:
		return journal.KindReplay
	case p.rootModel.Model != nil:
		return journal.KindAgent
	}
	return journal.KindExec
}

func (p *plan) environment(options Options) prompt.Environment {
	env := prompt.Environment{
		Root: p.location.Root, UID: p.location.UID, IsRepository: len(p.location.Git) > 0,
		Steps: options.Budget.Steps, Notes: p.redactor.String(options.Notes),
		CanApprove: options.Ask != nil, HasSecrets: len(options.Secrets.Values) > 0, Resumed: p.from.resumed != nil,
		ToBranch: p.branch != nil, MCPServers: p.mcp.Servers(),
	}
	if options.Budget.Agents > 0 {
		env.Levels = options.Budget.Depth
	}
	return env
}

func (p *plan) startEvent(kind string, userMounts []container.Mount, budget Budget) *journal.RunStart {
	event := &journal.RunStart{
		Nestbox: version.String(), Kind: kind, Model: p.rootModel.Info.Name,
		Workspace: p.location.Root, Identity: locate.Identity(p.location.Root), Dir: p.location.Dir,
		Engine: p.sandbox.Engine.Address, Workers: p.sandbox.Engine.Workers,
		Policy: p.withServers(recordPolicy(p.rights, userMounts)),
		Budget: journal.Budget{
			Depth: budget.Depth, Agents: budget.Agents, Steps: budget.Steps, Tokens: budget.Tokens, Cost: budget.Cost,
			DeadlineMS: limitMS(budget.Deadline),
		},
	}
	if from := cmp.Or(p.from.resumed, p.from.replayed); from != nil {
		event.From = from.Start.Run
	}
	return event
}

func limitMS(limit time.Duration) int64 {
	if limit < 0 {
		return sandbox.Off
	}
	return limit.Milliseconds()
}
