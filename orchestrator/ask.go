package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/ask"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/sandbox"
)

const (
	askCorrections = 2
	// askOutput is how many characters of each stream the model sees. Small local models have small windows.
	askOutput = 2000
	askStdin  = 256 << 20
)

// AskOptions says how Ask works. Calls that are given the same AskOptions are one conversation.
type AskOptions struct {
	// DryRun writes the command to Stdout and runs nothing. NoExplain skips the model's reading of the output.
	// ListFiles sends the model the names in the current directory.
	DryRun, NoExplain, ListFiles bool
	// MaxLength bounds a command's characters, unless it is zero.
	MaxLength int
	// Save names a saved command to write once a command has succeeded. Saved names one to run, with no model.
	Save, Saved string
	// The streams are the command's, and may be nil. Its output is redacted.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Say, if set, gets the lines that are meant for a person. They quote the model, so they may hold any character.
	Say func(text string)

	memory ask.Memory
	place  *ask.Environment
}

// Ask turns a request into one command and runs it under the policy. A command that fails is corrected twice at
// most, and the Result is that of the last. It is an error when the last one proposed does not run, but in a dry run.
func (r *Run) Ask(ctx context.Context, request string, options *AskOptions) (sandbox.Result, error) {
	a := &asking{AskOptions: options, run: r, turn: ask.Turn{Request: r.redactor.String(request)}}
	if err := a.check(); err != nil {
		return sandbox.Result{}, optionsError(err)
	}
	if a.Stdin != nil && !a.DryRun {
		var err error
		if a.input, err = ask.NewInput(a.Stdin, askStdin); err != nil {
			return sandbox.Result{}, fmt.Errorf("cannot keep the piped input: %w; set TMPDIR to a writable directory", err)
		}
		defer a.input.Close()
	}
	ctx, stop := r.within(ctx)
	defer stop()
	defer r.root.rest()
	r.root.beginTurn()
	err := r.recorded(ctx, func() error { return a.work(ctx) })
	a.memory.Add(a.turn)
	return publicResult(a.result), err
}

// asking is one request under way.
type asking struct {
	*AskOptions
	run    *Run
	saved  ask.Proposal
	input  *ask.Input
	turn   ask.Turn
	result container.Result
}

func (a *asking) check() (err error) {
	switch {
	case a.Save != "" && (a.DryRun || a.Saved != ""):
		return errors.New("--save keeps a new command that has run, so it does not go with --dry-run or --saved")
	case a.Saved != "":
		if a.saved, err = ask.Load(a.run.workspace.Root, a.Saved); err != nil {
			return err
		}
		if err := a.saved.Check(a.MaxLength); err != nil {
			return fmt.Errorf("%s: %w; edit it, or see --max-command-length", ask.SavedPath(a.Saved), err)
		}
		return nil
	case a.run.options.Model == nil:
		return errors.New("the run has no model")
	case a.Save != "":
		err = ask.CheckName(a.Save)
	}
	return cmp.Or(err, prompt.CheckTask(a.turn.Request))
}

func (a *asking) say(format string, text string) {
	if a.Say != nil && text != "" {
		a.run.flush()
		// Nothing of the model's starts a line, where it could pass for nestbox's own.
		a.Say(fmt.Sprintf(format, strings.ReplaceAll(a.run.redactor.String(text), "\n", "\n  ")))
	}
}

func (a *asking) work(ctx context.Context) error {
	if a.Saved != "" {
		_, err := a.try(ctx, a.saved)
		return err
	}
	a.run.record(journal.Root, &journal.AskRequest{Text: a.turn.Request})
	if err := a.survey(ctx); err != nil {
		return err
	}
	for corrections := 0; ; corrections++ {
		p, err := a.propose(ctx)
		switch {
		case err != nil:
			return err
		case p.Command == "" && corrections > 0:
			a.say("%s", p.Explanation)
			return nil
		case p.Command == "":
			a.turn.Tries = append(a.turn.Tries, ask.Try{Proposal: p, Note: "there was no command"})
			return errors.New("the model gave no command: " + a.run.redactor.String(cmp.Or(p.Explanation, "put the request another way")))
		}
		try, err := a.try(ctx, p)
		a.turn.Tries = append(a.turn.Tries, try)
		switch {
		case err != nil || !try.Ran:
			return err
		case slices.Contains(a.result.Hit, container.LimitTime):
			return nil
		case try.ExitCode == 0:
			return a.finish(ctx, try)
		case corrections == askCorrections:
			return nil
		case a.input != nil && !a.input.Whole():
			a.run.warn("the piped input was too large to keep, so the command is not corrected; put the input in a file")
			return nil
		}
		a.say("nestbox: exit code %s; asking for a correction", fmt.Sprint(try.ExitCode))
	}
}

// survey learns what the prompt says of the sandbox.
func (a *asking) survey(ctx context.Context) error {
	r := a.run
	if a.place == nil {
		if err := r.survey(ctx); err != nil {
			return err
		}
		programs, err := a.look(ctx, ask.ProgramsScript)
		if err != nil {
			return err
		}
		info := r.place.info
		a.place = &ask.Environment{
			User: info.User, UID: r.workspace.UID, System: info.System, Shell: filepath.Base(info.Shell), Programs: strings.Fields(programs),
		}
		for _, m := range r.root.space.Extra() {
			a.place.Mounts = append(a.place.Mounts, m.Target)
		}
	}
	var err error
	if a.place.Listing = ""; a.ListFiles {
		a.place.Listing, err = a.look(ctx, ask.ListingScript)
	}
	a.place.Dir, a.place.Piped, a.place.MaxLength = r.root.state.Dir, a.Stdin != nil, a.MaxLength
	return err
}

// look runs a fixed script of nestbox's own, which can change nothing and so is not rated.
func (a *asking) look(ctx context.Context, script string) (string, error) {
	r, out := a.run, truncate.New(4*askOutput)
	_, err := r.runMasked(ctx, container.Spec{
		Script: script, Mounts: r.root.space.LoopMounts(), Dir: r.workspace.Root, State: container.State{Dir: r.root.state.Dir},
		Stdout: out, Stderr: io.Discard, Timeout: time.Minute,
	})
	if err != nil {
		return "", r.sandboxFailed(ctx, err)
	}
	return r.redactor.String(out.String()), nil
}

// propose asks the model for a command, and once more if the reply cannot be used.
func (a *asking) propose(ctx context.Context) (ask.Proposal, error) {
	messages := a.memory.Messages(a.place.SystemPrompt(), a.turn)
	for again := false; ; again = true {
		reply, err := a.run.root.Complete(ctx, agent.Request{Messages: messages})
		if err != nil {
			return ask.Proposal{}, err
		}
		p, err := ask.Parse(reply.Message.Text)
		if err = cmp.Or(err, p.Check(a.MaxLength)); err == nil {
			return p, nil
		} else if again {
			return p, fmt.Errorf("the model gave no usable command: %w; put the request another way, or use `nestbox run`", err)
		}
		messages = append(messages, agent.Message{Role: agent.RoleAssistant, Text: cmp.Or(reply.Message.Text, "(nothing)")},
			agent.Message{Role: agent.RoleUser, Text: ask.Again(err)})
	}
}
