package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// maxResult is how many characters of a command's output the model gets.
const maxResult = 50_000

// Bash is one agent's agent.Tool. It sends each call through the Executor, and words the result for the model.
type Bash struct {
	*conversation
	executor *Executor
	meter    *Meter
	delegate func(call string) *Delegation
	failures failures
}

// Spec implements agent.Tool.
func (b *Bash) Spec() agent.ToolSpec {
	return agent.ToolSpec{
		Name: "bash",
		Description: "Run a shell script in a fresh container, and get its stdout and stderr, " +
			"and its exit code if that is not 0.",
		Parameters: json.RawMessage(`{"type":"object","properties":{` +
			`"command":{"type":"string","description":"The script. It may have many lines."},` +
			`"risk_level":{"type":"string","enum":["low","medium","high"],` +
			`"description":"Optional. It can raise the rating that the command gets, never lower it."}},` +
			`"required":["command"]}`),
	}
}

// Run implements agent.Tool.
func (b *Bash) Run(ctx context.Context, call agent.Call) (string, error) {
	result, err := b.run(ctx, call)
	return result.Text, err
}

// BashResult is what a model reads of a call.
type BashResult struct {
	Text string
	// Refused is set if the policy or the user did not let the command run.
	Refused bool
}

// RunOutsideCall runs a call that no step of the agent has announced, since its model runs outside nestbox.
func (b *Bash) RunOutsideCall(ctx context.Context, call agent.Call) (BashResult, error) {
	b.openCalls = []string{call.ID}
	result, err := b.run(ctx, call)
	b.agent.Rest()
	if b.executor.Life.Err() == nil {
		b.executor.Prewarm(b.agent, 1)
	}
	return result, err
}

func (b *Bash) run(ctx context.Context, call agent.Call) (BashResult, error) {
	script, claimedRisk, err := ParseBashArguments(call.Arguments)
	if err != nil {
		return BashResult{Text: b.finish(call, fmt.Sprintf("Error: %v.", err), true)}, nil
	}
	b.prewarmNext()
	output, subagents, resignation := truncate.New(maxResult), b.delegate(call.ID), new(resignation)
	outcome, err := b.executor.Run(ctx, b.agent, Command{
		Origin: FromModel, Spec: container.Spec{Script: script, Stdout: output}, spawn: subagents.serve,
		Call: call.ID, Intent: b.agent.Task, Explanation: b.lastText, Risk: claimedRisk, resignation: resignation,
	})
	redact := b.executor.Redactor.String
	if outcome.Refused != "" {
		text := "[refused, and not run: " + outcome.Refused +
			". Do not disguise the command: find a safer way, or say what you need]"
		return BashResult{Text: b.finish(call, redact(text), true), Refused: true}, err
	}
	if err != nil && !outcome.started {
		return BashResult{Text: b.finish(call, redact("[not run: "+err.Error()+"]"), false)}, err
	}
	printed := output.String()
	notes := b.notes(outcome, printed)
	if err != nil {
		printed = subagents.finished().String() + printed
		notes = []string{
			fmt.Sprintf("stopped: %v; the command may have had effects, so check before you repeat it", err),
		}
	}
	for i, note := range notes {
		notes[i] = redact(note)
	}
	return BashResult{Text: b.finish(call, withNotes(printed, notes), outcome.ExitCode != 0)},
		cmp.Or(err, resignation.err(redact))
}

// prewarmNext starts the next call's container while this one runs, unless this one could rename a masked file's
// directory under it.
func (b *Bash) prewarmNext() {
	inDirectory := func(path string) bool { return strings.Contains(path, "/") }
	if len(b.openCalls) > 1 && !slices.ContainsFunc(b.knownMasked, inDirectory) {
		b.executor.Prewarm(b.agent, 1)
	} else {
		b.executor.Prewarm(b.agent, 0)
	}
}

// notes says what the output of a command does not show. A replay compares these texts with the recorded ones, so their
// words must not change.
func (b *Bash) notes(outcome Outcome, printed string) []string {
	notes := slices.Clone(outcome.limitNotes)
	if outcome.DirGone {
		notes = append(notes,
			"the current folder was gone, so the command started in "+b.agent.Workspace.Host.Location.Root)
	}
	if outcome.Leftover {
		notes = append(notes, "processes that were still running were ended: none outlives its command. "+
			"To keep a server running, use `svc start NAME --port N -- COMMAND`")
	}
	if dropped := outcome.Dropped; len(dropped) > 0 {
		notes = append(notes,
			"too large to carry over to the next command: $"+strings.Join(dropped[:min(len(dropped), 10)], ", $"))
	}
	notes = slices.Concat(notes, outcome.networkNotes, b.agent.Services.News())
	if masked := b.newlyMasked(); len(masked) > 0 {
		notes = append(notes, "now "+prompt.DescribeMasked(masked))
	}
	if note := outcome.ConfinementNote(printed); note != "" {
		notes = append(notes, note)
	}
	if outcome.ExitCode != 0 {
		notes = append(notes, fmt.Sprintf("exit code %d", outcome.ExitCode))
	}
	return notes
}

// finish records a call's result, and returns it with any advice. Advice depends on the run's course, so a replay does
// not compare it.
func (b *Bash) finish(call agent.Call, text string, failed bool) string {
	var advice string
	if times := b.failures.note(call.Arguments, text, failed); times > 1 {
		advice += fmt.Sprintf("\n[this same command has now failed %d times with the same result; do not repeat it: "+
			"try another way, or say what blocks you]", times)
	}
	if left := b.meter.nearlySpent(b.agent, b.stepsInTurn(), b.lastUsage); left != "" && len(b.openCalls) <= 1 {
		advice += "\n[your budget is nearly spent: " + left + "; finish now, and answer with what you have]"
	}
	b.recordResult(call.ID, text, advice)
	return text + advice
}

// ParseBashArguments reads the arguments of a call. An error is worded for the model.
func ParseBashArguments(arguments string) (script, risk string, err error) {
	var parsed struct {
		Command *string `json:"command"`
		// A value of the wrong type is no reason to refuse the command.
		Risk json.RawMessage `json:"risk_level"`
	}
	err = json.Unmarshal([]byte(arguments), &parsed)
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case wrongType:
		err = errors.New(`the arguments must be an object whose "command" is a string`)
	case err != nil:
		err = fmt.Errorf("the arguments are not valid JSON (%w)", err)
	case parsed.Command == nil || strings.TrimSpace(*parsed.Command) == "":
		err = errors.New(`the argument "command" is missing or empty`)
	case strings.Contains(*parsed.Command, "\x00"):
		err = errors.New(`the command holds a NUL character, which a shell cannot read; use printf '\0'`)
	default:
		return *parsed.Command, strings.Trim(string(parsed.Risk), `"`), nil
	}
	return "", "", fmt.Errorf(`%w. Nothing was run. Call bash with a JSON object such as {"command": "ls"}`, err)
}
