package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

const (
	// maxOutput is how many characters of each stream the model sees. Small local models have small windows.
	maxOutput = 2000
	// maxInput is how many bytes of piped input are kept for a corrected command.
	maxInput = 256 << 20
)

// Request is one request. orchestrator.AskOptions explains the fields.
type Request struct {
	Text                         string
	DryRun, NoExplain, ListFiles bool
	MaxLength                    int
	Save, Saved, Elsewhere       string
	Stdin                        io.Reader
	Stdout, Stderr               io.Writer
	Say                          func(text string)
}

// Conversation is a series of requests, each of which may refer to the ones before. The zero value is ready for use.
type Conversation struct {
	memory Memory
	// env is nil before the first request to the model.
	env *Environment
}

// Ask turns a request into one command, runs it as the root agent, and returns the result of the last that ran.
func (c *Conversation) Ask(
	ctx context.Context, s *run.Supervisor, root *run.Root, request Request,
) (container.Result, error) {
	x := &exchange{
		Request: request, executor: s.Executor, agent: root.Agent, model: root.Loop.Model,
		turn: Turn{Request: s.Redactor.String(request.Text)},
	}
	saved, err := x.check(root.Loop.OwnModel() != nil)
	if err != nil {
		return container.Result{}, run.WithKind(run.ErrOptions, err)
	}
	if request.Stdin != nil && !request.DryRun {
		if x.input, err = NewInput(request.Stdin, maxInput); err != nil {
			return container.Result{}, fmt.Errorf(
				"cannot keep the piped input: %w; set TMPDIR to a writable directory", err)
		}
		defer x.input.Close()
	}
	defer root.Agent.Rest()
	root.Loop.BeginTurn()
	err = root.Do(ctx, func() error {
		if request.Saved != "" {
			_, err := x.try(ctx, saved)
			return err
		}
		x.recordRequest()
		if err := c.probe(ctx, s, root.Agent, request); err != nil {
			return err
		}
		return x.work(ctx, &c.memory, c.env.SystemPrompt())
	})
	c.memory.Add(x.turn)
	return x.result, err
}

// check refuses a request that cannot be met, and returns the saved command if it names one.
func (x *exchange) check(hasModel bool) (saved Proposal, err error) {
	switch {
	case x.Save != "" && (x.DryRun || x.Saved != ""):
		return saved, errors.New("--save keeps a new command that has run, so it does not go with --dry-run or --saved")
	case x.Saved != "":
		if saved, err = Load(x.workspaceRoot(), x.Saved); err != nil {
			return saved, err
		}
		if err := saved.Check(x.MaxLength); err != nil {
			return saved, fmt.Errorf("%s: %w; edit it, or see --max-command-length", SavedPath(x.Saved), err)
		}
		return saved, nil
	case !hasModel:
		return saved, errors.New("the run has no model")
	case x.Save != "":
		err = CheckName(x.Save)
	}
	return saved, cmp.Or(err, prompt.CheckTask(x.turn.Request))
}

// probe learns what the prompt says of the sandbox.
func (c *Conversation) probe(ctx context.Context, s *run.Supervisor, a *run.Agent, request Request) (err error) {
	if c.env == nil {
		if err := s.ProbeSandbox(ctx, a, strings.Fields(commonPrograms)); err != nil {
			return err
		}
		env := s.Prompts.Environment
		c.env = &Environment{
			User: env.Sandbox.User, UID: env.UID, System: env.Sandbox.System, Shell: filepath.Base(env.Sandbox.Shell),
			Programs: env.Programs, Mounts: mountTargets(a),
		}
	}
	c.env.Dir, c.env.Piped, c.env.MaxLength, c.env.Listing = a.Shell.Dir, request.Stdin != nil, request.MaxLength, ""
	c.env.Elsewhere = request.Elsewhere
	if request.ListFiles {
		c.env.Listing, err = s.Executor.Inspect(ctx, a, ListingScript, 4*maxOutput)
	}
	return err
}

// mountTargets returns where containers see the user's own mounts.
func mountTargets(a *run.Agent) []string {
	var targets []string
	for _, m := range a.Workspace.Extra() {
		targets = append(targets, m.Target)
	}
	return targets
}
