package ask

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/run"
)

// maxCorrections is how often the model may correct a command that failed.
const maxCorrections = 2

// exchange is one request under way.
type exchange struct {
	Request
	executor *run.Executor
	agent    *run.Agent
	model    agent.Model
	// input is nil unless something is piped in.
	input  *Input
	turn   Turn
	result container.Result
}

func (x *exchange) workspaceRoot() string { return x.agent.Workspace.Host.Location.Root }

func (x *exchange) redact(text string) string { return x.executor.Redactor.String(text) }

func (x *exchange) warn(texts ...string) { x.executor.Log.Notice(x.agent.ID, texts...) }

func (x *exchange) recordRequest() {
	x.executor.Log.Record(x.agent.ID, &journal.AskRequest{Text: x.turn.Request})
}

func (x *exchange) say(format, text string) {
	if x.Say != nil && text != "" {
		// Nothing of the model's starts a line, where it could pass for nestbox's own.
		x.Say(fmt.Sprintf(format, strings.ReplaceAll(x.redact(text), "\n", "\n  ")))
	}
}

// work has the model propose a command, and correct it while it fails.
func (x *exchange) work(ctx context.Context, memory *Memory, system string) error {
	for corrections := 0; ; corrections++ {
		p, err := x.propose(ctx, memory.Messages(system, x.turn))
		switch {
		case err != nil:
			return err
		case p.Command == "" && corrections > 0:
			x.say("%s", p.Explanation)
			return nil
		case p.Command == "":
			x.turn.Tries = append(x.turn.Tries, Try{Proposal: p, Note: "there was no command"})
			return errors.New("the model gave no command: " +
				x.redact(cmp.Or(p.Explanation, "put the request another way")))
		}
		try, err := x.try(ctx, p)
		x.turn.Tries = append(x.turn.Tries, try)
		switch {
		case err != nil || !try.Ran:
			return err
		case slices.Contains(x.result.Hit, container.LimitTime):
			return nil
		case try.ExitCode == 0:
			return x.finish(ctx, try)
		case corrections == maxCorrections:
			return nil
		case x.input != nil && !x.input.Whole():
			x.warn("the piped input was too large to keep, so the command is not corrected; put the input in a file")
			return nil
		}
		x.say("nestbox: exit code %s; asking for a correction", strconv.Itoa(try.ExitCode))
	}
}

// propose asks the model for a command, and once more if the reply cannot be used.
func (x *exchange) propose(ctx context.Context, messages []agent.Message) (Proposal, error) {
	for again := false; ; again = true {
		text, err := x.answer(ctx, messages)
		if err != nil {
			return Proposal{}, err
		}
		p, err := Parse(text)
		err = cmp.Or(err, p.Check(x.MaxLength))
		if err == nil {
			return p, nil
		}
		if again {
			return p, fmt.Errorf(
				"the model gave no usable command: %w; put the request another way, or use `nestbox run`", err)
		}
		messages = append(messages,
			agent.Message{Role: agent.RoleAssistant, Text: cmp.Or(text, "(nothing)")},
			agent.Message{Role: agent.RoleUser, Text: Again(err)})
	}
}

// finish saves and explains a command that succeeded.
func (x *exchange) finish(ctx context.Context, try Try) error {
	if x.Save != "" {
		endWriting := x.agent.Workspace.Host.Dir.Writing()
		err := Save(x.workspaceRoot(), x.Save, try.Proposal)
		endWriting()
		if err != nil {
			return fmt.Errorf("the command ran, but cannot be saved: %w", err)
		}
		x.say("nestbox: saved as %s", SavedPath(x.Save))
	}
	if x.NoExplain {
		return nil
	}
	text, err := x.answer(ctx, []agent.Message{
		{Role: agent.RoleSystem, Text: ExplainPrompt}, {Role: agent.RoleUser, Text: Explain(x.turn.Request, try)},
	})
	if failure, ok := errors.AsType[*model.Error](err); ok && failure.Refused || errors.Is(err, agent.ErrCut) {
		return fmt.Errorf("the command succeeded, but its output is not explained (--no-explain skips that): %w", err)
	}
	if err != nil && ctx.Err() == nil {
		// The command's work is done, and a script must not do it again for want of a comment.
		x.warn("the output is not explained: " + err.Error())
	}
	x.say("  %s", strings.TrimSpace(text))
	return context.Cause(ctx)
}

// answer returns the model's whole reply to the messages, which may take several calls if it is cut.
func (x *exchange) answer(ctx context.Context, messages []agent.Message) (string, error) {
	loop := agent.Agent{Model: x.model, History: slices.Clone(messages)}
	return loop.Run(ctx, "")
}
