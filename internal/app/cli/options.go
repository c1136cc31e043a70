package cli

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
	"github.com/nestbox/nestbox/internal/run/skills"
	"github.com/nestbox/nestbox/orchestrator"
	"github.com/nestbox/nestbox/sandbox"
)

// loadOptions returns the settings, and the options of a run without a model.
func loadOptions(c *cli.Context) (*config.Config, orchestrator.Options, error) {
	return loadOptionsFrom(c, configInput(c))
}

func loadOptionsFrom(c *cli.Context, in config.Input) (*config.Config, orchestrator.Options, error) {
	cfg, err := loadConfigFrom(c, in)
	if err != nil {
		return nil, orchestrator.Options{}, err
	}
	options, err := runOptions(c, cfg)
	return cfg, options, err
}

// agentOptions is loadOptions for a run with a model: the user's or, if they have chosen none, fallbackModel. If only
// the model is at fault, it returns the settings and the other options with the error.
func agentOptions(c *cli.Context, fallbackModel string) (*config.Config, orchestrator.Options, error) {
	return agentOptionsFrom(c, configInput(c), fallbackModel)
}

func agentOptionsFrom(
	c *cli.Context, in config.Input, fallbackModel string,
) (*config.Config, orchestrator.Options, error) {
	cfg, options, err := loadOptionsFrom(c, in)
	if err != nil {
		return nil, options, err
	}
	if c.String("trace") == "full" {
		options.Trace = os.Stderr
	}
	var notesFile string
	if options.Notes, notesFile, err = config.ReadNotes(); err != nil {
		return nil, options, usageError(err)
	}
	// The notes may be a symlink into the workspace, as with a repository of dotfiles.
	options.Protected = append(options.Protected, notesFile)
	if home, err := os.UserHomeDir(); err == nil && !cfg.NoUserSkills {
		options.Skills = skills.Dirs(home)
	}
	cfg.Model = cmp.Or(cfg.Model, fallbackModel)
	options.Model, err = newModel(cfg)
	return cfg, options, err
}

// runOptions turns the settings into a run's options, without a model.
func runOptions(c *cli.Context, cfg *config.Config) (orchestrator.Options, error) {
	options := orchestrator.Options{
		Workspace: c.String("C"), ReadOnly: cfg.ReadOnly, Review: cfg.Review, PlainCopies: cfg.PlainCopies,
		RepeatLost: cfg.RepeatLost,
		Timeout:    cfg.Timeout, MaxTimeout: cfg.MaxTimeout, AgentWait: cfg.AgentWait, MaxOutput: cfg.MaxOutput,
		Env: slices.Concat(cfg.Env, cfg.Secrets), Protected: []string{cfg.File}, Secrets: secrets(cfg),
		Undo:    orchestrator.Undo{Off: cfg.NoUndo, Size: cfg.SnapshotSize},
		Network: orchestrator.Network(cfg.Network), Overrides: overrides(cfg),
		Gateway: orchestrator.Gateway{Allow: cfg.GatewayAllow},
		Policy: orchestrator.Policy{
			Approve: cfg.Approve.String(), MaxRisk: cfg.MaxRisk.String(),
			Profile: cfg.Profile, FullOutput: cfg.FullOutput,
			Forbidden: cfg.Rules.Forbidden, Allowlist: cfg.Rules.Allowlist, DoubleConfirm: cfg.Rules.DoubleConfirm,
		},
		Sandbox: sandbox.Options{
			Image: cfg.Image, ToolboxBase: cfg.ToolboxBase, Guest: cfg.Guest, Runtime: cfg.Runtime, Progress: os.Stderr,
			User: cfg.User, ShareTools: cfg.ShareTools, Engine: sandbox.Engine(cfg.Engine),
			Limits: sandbox.Limits{Memory: cfg.Memory, CPUs: cfg.CPUs, PIDs: int64(cfg.PIDs), Disk: cfg.Disk},
		},
		Environment: orchestrator.Environment{
			Setup: cfg.Setup.Commands, Install: cfg.Setup.Install, Start: cfg.Setup.Start,
			Allow: cfg.Setup.Allow, Rebuild: cfg.Setup.Rebuild,
		},
		Budget: orchestrator.Budget{
			// In the settings 0 means no subagents, but in Options it means the default.
			Depth: cmp.Or(cfg.MaxDepth, -1), Agents: cmp.Or(cfg.MaxAgents, -1), Parallel: cfg.Parallel,
			Steps: cfg.MaxSteps, Tokens: cfg.MaxTokens, Cost: cfg.MaxCost, Deadline: cfg.Deadline,
		},
	}
	options.Dockerfile, options.ImageFile = (*orchestrator.Dockerfile)(cfg.Dockerfile), cfg.ImageFile
	options.PreferRecorded = cfg.LeavesEnvironmentToProject()
	if err := checkWorkspaceFlag(c); err != nil {
		return options, err
	}
	if err := cfg.CheckCredentials(); err != nil {
		return options, usageError(err)
	}
	if err := addServers(&options, cfg); err != nil {
		return options, err
	}
	if tui.CanAsk() {
		options.Ask = tui.Ask
	}
	for _, m := range cfg.Mounts {
		mount := sandbox.Mount{Source: m.Source, Target: m.Target, ReadOnly: !m.Writable}
		options.Mounts = append(options.Mounts, mount)
	}
	var err error
	if cfg.ShareGoModules {
		err = shareGoModules(&options)
	}
	return options, err
}

func checkWorkspaceFlag(c *cli.Context) error {
	if c.IsSet("C") && c.String("C") == "" {
		return usageError(errors.New("-C is empty; give it a directory"))
	}
	return nil
}

// shareGoModules mounts this machine's module cache, and makes it the first place where go looks for a module.
func shareGoModules(options *orchestrator.Options) error {
	dir, ok := hostroot.GoModuleCache()
	if !ok {
		return usageError(errors.New(
			"--share-go-modules: this machine has no Go module cache; run `go mod download` first"))
	}
	const target = "/mnt/go-modules"
	options.Mounts = append(options.Mounts, sandbox.Mount{Source: dir, Target: target, ReadOnly: true})
	options.Env = append([]string{"GOPROXY=file://" + target + ",https://proxy.golang.org,direct"}, options.Env...)
	return nil
}

func secrets(cfg *config.Config) orchestrator.Secrets {
	s := orchestrator.Secrets{Mask: cfg.Mask, Unmask: cfg.Unmask}
	if cfg.KeyFile != "" {
		s.Files = []string{cfg.KeyFile}
	}
	for _, entry := range cfg.Secrets {
		_, value, _ := strings.Cut(entry, "=")
		s.Values = append(s.Values, value)
	}
	for _, credential := range cfg.Bound {
		s.Credentials = append(s.Credentials, orchestrator.Credential(credential))
	}
	return s
}

func newModel(cfg *config.Config) (agent.Model, error) {
	if err := cfg.CheckModel(); err != nil {
		return nil, usageError(err)
	}
	prices := map[string]orchestrator.Price{}
	for name, price := range cfg.Prices {
		prices[name] = orchestrator.Price(price)
	}
	return orchestrator.NewModel(orchestrator.ModelOptions{
		Provider: cfg.Provider, BaseURL: cfg.BaseURL, APIKey: cfg.APIKey, API: cfg.API,
		Model: cfg.Model, SubagentModel: cfg.SubagentModel, Effort: string(cfg.Effort),
		Temperature: cfg.Temperature, ReplyTokens: cfg.ReplyTokens, ContextWindow: cfg.ContextWindow,
		Prices: prices, Retries: cfg.Retries, StallTimeout: cfg.StallTimeout,
	})
}
