package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/output"
)

// Bash is one agent's agent.Tool. It sends each call through the Executor, and words the result for the model.
type Bash struct {
	*conversation
	executor *Executor
	meter    *Meter
	delegate func(call string) *Delegation
	failures failures
	archive  output.Archive
	// root is set for the root agent of a run on workers, which goes on when one fails.
	root *Root
}

// Spec implements agent.Tool.
func (b *Bash) Spec() agent.ToolSpec {
	return agent.ToolSpec{
		Name: "bash",
		Description: "Run a shell script in a fresh container, and get its stdout and stderr, " +
			"and its exit code if that is not 0.",
		Parameters: bashParameters(b.executor.Limits),
	}
}

// Run implements agent.Tool.
func (b *Bash) Run(ctx context.Context, call agent.Call) (string, error) {
	result, err := b.run(ctx, call)
	return result.Text, err
}

// RunWithImages implements agent.ImageTool. The pictures have no Data, which Steps adds to each request.
func (b *Bash) RunWithImages(ctx context.Context, call agent.Call) (agent.Result, error) {
	result, err := b.run(ctx, call)
	return result.Result, err
}

// BashResult is what a model reads of a call.
type BashResult struct {
	agent.Result
	// Refused is set if the policy or the user did not let the command run.
	Refused bool
}

// RunOutsideCall runs a call that no step of the agent has announced, since its model runs outside nestbox.
func (b *Bash) RunOutsideCall(ctx context.Context, call agent.Call) (BashResult, error) {
	b.openCalls = []string{call.ID}
	result, err := b.run(ctx, call)
	result.Result = loadImages(b.log.Images(), result.Result, len(result.Images))
	b.agent.Rest()
	if b.executor.Life.Err() == nil {
		b.executor.Prewarm(b.agent, 1)
	}
	return result, err
}

func (b *Bash) run(ctx context.Context, call agent.Call) (BashResult, error) {
	args, err := ParseBashArguments(call.Arguments)
	if err != nil {
		return b.finish(call, fmt.Sprintf("Error: %v.", err), true, extras{}), nil
	}
	// A replay gets no further than the user let the recorded run get, and has that run's result there.
	given, cut := b.model.replay.cutShort(call.ID)
	asRecorded := func() BashResult { return b.finish(call, b.model.replay.player.Result(call.ID), false, extras{}) }
	if cut && given == 0 {
		return asRecorded(), nil
	}
	if b.root != nil {
		if err := b.root.Revive(ctx); err != nil {
			return b.finish(call, b.executor.Redactor.String("[not run: "+err.Error()+"]"), false, extras{}), err
		}
	}
	b.prewarmNext()
	limits, redact := b.executor.Limits, b.executor.Redactor.String
	limits.Timeout = limits.callTimeout(args.Timeout)
	if cut {
		limits.Timeout = min(given, cmp.Or(limits.Timeout, given))
	}
	capture, raw := output.NewCapture(b.executor.Redactor), truncate.New(output.MaxShown)
	subagents, resignation, gallery := b.delegate(call.ID), new(resignation), &gallery{store: b.log.Images()}
	from, advisor := b.agent.Shell.Dir, subagents.advisor
	outcome, err := b.executor.Run(ctx, b.agent, Command{
		Origin: FromModel, spawn: subagents.serve, resignation: resignation, gallery: gallery,
		Spec: container.Spec{Script: args.Script, Stdout: io.MultiWriter(capture, raw), Timeout: limits.Timeout},
		Call: call.ID, Intent: b.agent.Task, Explanation: b.lastText, Risk: args.Risk, advisor: advisor,
	})
	if outcome.Refused != "" {
		text := "[refused, and not run: " + outcome.Refused +
			". Do not disguise the command: find a safer way, or say what you need]"
		return BashResult{Result: b.finish(call, redact(text), true, extras{}).Result, Refused: true}, err
	}
	if err != nil && !outcome.started {
		return b.finish(call, redact("[not run: "+err.Error()+"]"), false, extras{}), err
	}
	printed, failed := capture.End(!outcome.OutputCut), outcome.ExitCode != 0
	if err != nil {
		note := fmt.Sprintf("stopped: %v; the command may have had effects, so check before you repeat it", err)
		text := withNotes(subagents.finished().String()+printed.Text, []string{redact(note)})
		if b.root != nil && errors.Is(err, container.ErrWorker) && ctx.Err() == nil {
			err = b.root.Revive(ctx)
		}
		return b.finish(call, text, failed, extras{images: gallery.images(), hints: b.root.takeMoved()}), err
	}
	if cut {
		return asRecorded(), nil
	}
	text := b.word(call, outcome, advisor, printed.Text, raw)
	return b.finish(call, text, failed, extras{
		images:       gallery.images(),
		hints:        slices.Concat(b.root.takeMoved(), b.adviseOnOutput(ctx, printed)),
		instructions: b.instructions.Reach(args.Script, from, b.agent.Shell.Dir),
	}), resignation.err(redact)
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

// extras follow the text of a result.
type extras struct {
	images []agent.Image
	// hints are of one line each, and instructions are those of directories that are new to the agent.
	hints        []string
	instructions string
}

// finish records a call's result, and returns it with the extras and any other advice. Advice depends on the run's
// course, so a replay does not compare it.
func (b *Bash) finish(call agent.Call, text string, failed bool, more extras) BashResult {
	var advice string
	for _, hint := range more.hints {
		advice += "\n[" + hint + "]"
	}
	if times := b.failures.note(call.Arguments, text, failed); times > 1 {
		advice += fmt.Sprintf("\n[this same command has now failed %d times with the same result; do not repeat it: "+
			"try another way, or say what blocks you]", times)
	}
	if left := b.meter.nearlySpent(b.agent, b.stepsInTurn(), b.lastUsage); left != "" && len(b.openCalls) <= 1 {
		advice += "\n[your budget is nearly spent: " + left + "; finish now, and answer with what you have]"
	}
	if more.instructions != "" {
		advice += "\n[the project has further instructions for where you are working]\n\n" + more.instructions
	}
	b.recordResult(&journal.ToolResult{Call: call.ID, Text: text, Advice: advice, Images: more.images})
	return BashResult{Result: agent.Result{Text: text + advice, Images: more.images}}
}
