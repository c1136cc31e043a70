package run

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/risk"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/run/hint"
	"github.com/nestbox/nestbox/internal/run/mcp"
	"github.com/nestbox/nestbox/internal/run/undo"
)

// maxLogged is how many characters of a command's output the journal gets where it is logged in full.
const maxLogged = 8_000_000

// Defaults are what commands inherit from the user's own process.
type Defaults struct {
	// Env holds NAME=VALUE entries.
	Env []string
	// Umask is nil for the engine's.
	Umask *fs.FileMode
}

// Executor runs the commands of all agents of a run. It is safe for concurrent use.
type Executor struct {
	Scope
	// Runner must add the run's masks. Fleet takes its place in a run on workers.
	Runner container.Runner
	Fleet  *fleet.Fleet
	// Restart, if set, runs the environment's start commands as an agent, once the worker on which they ran is lost.
	Restart     func(ctx context.Context, a *Agent) error
	Gate        Gate
	Proxies     Proxies
	Checkpoints *undo.Checkpoints
	Limits      Limits
	// MCP may be nil.
	MCP *mcp.Sessions
	// User and UID are who commands run as.
	User     string
	UID      int
	Defaults Defaults
	Hints    *hint.Adviser
	// KeptHome gives every $HOME what the install commands have left in theirs.
	KeptHome bool
	// Output, if set, gets the redacted output of each command that the user does not see anyway, as it comes.
	Output func(agent, call, text string)

	ran, refused, mcpCalls atomic.Int64
	shared                 sharedServices
}

// Counts returns how many commands have run, and how many were refused.
func (e *Executor) Counts() (ran, refused int) { return int(e.ran.Load()), int(e.refused.Load()) }

// Run is the one path of every command: wait for the checkpoint, rate, approve, record, run, redact, record. A command
// that fails or is refused is an Outcome. An error means that ctx or the run has ended.
func (e *Executor) Run(ctx context.Context, a *Agent, c Command) (Outcome, error) {
	if err := a.slot.take(ctx); err != nil {
		return Outcome{}, err
	}
	coverage, err := e.awaitCheckpoints(ctx, a, c.Origin)
	if err != nil {
		return Outcome{}, err
	}
	d := e.Gate.decide(ctx, a, c, coverage)
	if err := e.recordDecision(a, c, d); err != nil {
		return Outcome{}, err
	}
	if d.refused() {
		return Outcome{Refused: c.advisor.tellOf("a command was refused: ", d.refusal)}, context.Cause(ctx)
	}

	x := e.newExecution(a, c, d)
	logged := truncate.New(maxLogged)
	result, err := e.execute(ctx, x, logged)
	end := &journal.CommandEnd{
		Call: c.Call, Service: c.serviceName(), ExitCode: result.ExitCode, Limits: protocol.Convert[string](result.Hit),
		DurationMS: result.Duration.Milliseconds(), Container: result.Container, Output: logged.String(),
	}
	if err != nil {
		if c.listed != nil {
			// This may end the run before whoever waits for the service can name it.
			err = fmt.Errorf("the service %s: %w", c.serviceName(), err)
		}
		err = e.Life.SandboxFailed(ctx, err)
		end.Error = err.Error()
	}
	changed := result.State.Dir != a.Shell.Dir || !slices.Equal(result.State.Env, a.Shell.Env)
	if changed && !c.check && c.Origin != FromEnvironment {
		a.Shell = result.State
		end.State = new(journal.State(a.Shell))
	}
	e.Log.Record(a.ID, end)
	e.giveHints(x, result.ExitCode)
	limits := e.Limits
	limits.Timeout = cmp.Or(c.Spec.Timeout, limits.Timeout)
	return Outcome{
		Result: result, started: true, limitNotes: limits.notes(result.Hit), networkNotes: x.traffic.notes(),
		confined: d.rights.Confined && !a.Rights.Confined, blocked: x.blocked.Load(),
	}, err
}

// Rate returns the rating that Run would give a command now.
func (e *Executor) Rate(ctx context.Context, a *Agent, c Command) (risk.Rating, error) {
	coverage, err := e.Checkpoints.Wait(ctx)
	if err != nil {
		return risk.Rating{}, err
	}
	return e.Gate.rate(a, c, coverage), nil
}

// Refuse puts on record that a command will not be run, for a reason of the caller's own.
func (e *Executor) Refuse(a *Agent, c Command, rating risk.Rating, why string) error {
	return e.recordDecision(a, c, decision{rating: &rating, by: journal.ByPolicy, refusal: plainNote(why)})
}

// Inspect runs a fixed script of nestbox's own in the agent's directory, and returns up to limit characters of its
// output. It can change nothing and reach nothing, so it is neither rated nor recorded.
func (e *Executor) Inspect(ctx context.Context, a *Agent, script string, limit int) (string, error) {
	output := truncate.New(limit)
	_, err := e.RunnerOf(a).Run(ctx, container.Spec{
		Script: script, Mounts: a.Workspace.LoopMounts(), Dir: a.Workspace.Host.Location.Root,
		State: container.State{Dir: a.Shell.Dir}, Stdout: output, Stderr: io.Discard, Timeout: time.Minute,
	})
	if err != nil {
		return "", e.Life.SandboxFailed(ctx, err)
	}
	return e.Redactor.String(output.String()), nil
}

// Prewarm keeps so many containers starting for the agent's next commands.
func (e *Executor) Prewarm(a *Agent, count int) {
	a.cancelPrewarmed(count)
	for len(a.prewarmed) < count {
		a.prewarmed = append(a.prewarmed, e.RunnerOf(a).Prewarm(likelyMounts(a, FromModel)))
	}
}

// likelyMounts returns the mounts of most of an agent's commands, which only read.
func likelyMounts(a *Agent, origin Origin) []container.Mount {
	if origin.treatment().trusted {
		return mountsOf(a, origin, a.Rights)
	}
	return mountsOf(a, origin, rightsAt(risk.Low, a.Rights))
}

// awaitCheckpoints holds a command back, since it could change the workspace under a snapshot, and since its rating
// depends on what the snapshot covers. Its container starts meanwhile.
func (e *Executor) awaitCheckpoints(ctx context.Context, a *Agent, origin Origin) (undo.Coverage, error) {
	select {
	case <-e.Checkpoints.Idle():
	default:
		defer e.RunnerOf(a).Prewarm(likelyMounts(a, origin))()
	}
	return e.Checkpoints.Wait(ctx)
}

// recordDecision fails if the run has ended, as it does when the record cannot be written.
func (e *Executor) recordDecision(a *Agent, c Command, d decision) error {
	start := &journal.CommandStart{
		Parent: a.parentID(), Call: c.Call, Service: c.serviceName(), Command: c.text(), Dir: a.Shell.Dir,
		UID: e.UID, User: e.User, Intent: c.Intent, Explanation: c.Explanation,
		Profile: a.Rights.Profile, Decision: journal.DecisionRun, By: d.by, Confined: d.rights.Confined, Check: c.check,
	}
	if c.listed != nil {
		start.Image, start.UID, start.User = c.listed.Definition.Image, -1, c.listed.StartsAs
	}
	if c.Stage.AsRoot != nil {
		start.UID, start.User = 0, "root"
	}
	start.Always, start.Phase = d.always, c.Stage.Phase
	if d.rating != nil {
		start.Tier, start.Reasons = d.rating.Tier.String(), d.rating.Reasons
	}
	if d.refused() {
		start.Decision, start.Why, start.Confined = journal.DecisionRefused, d.refusal.user, false
		e.refused.Add(1)
	}
	e.Log.Record(a.ID, start)
	return e.Life.Err()
}

// execute runs a command that the Gate has let through. logged gets its output if the policy wants that on record.
func (e *Executor) execute(ctx context.Context, x *execution, logged io.Writer) (container.Result, error) {
	a, treatment, spec := x.agent, x.Origin.treatment(), withPrograms(e.buildSpec(x), x.programs)
	if treatment.shown {
		if err := e.Log.Flush(ctx); err != nil {
			return container.Result{State: a.Shell}, err
		}
	}
	flushLive := e.showLive(x, &spec)
	spec.Stdout, spec.Stderr = x.tail.Tee(spec.Stdout), x.tail.Tee(spec.Stderr)
	var redacted []*redact.Writer
	if !treatment.trusted {
		redacted = e.redactStreams(&spec, a.Rights.FullOutput, logged)
	}

	e.ran.Add(1)
	endWriting := x.beginWriting()
	run := e.RunnerOf(a).Run
	if x.listed != nil {
		run = func(ctx context.Context, spec container.Spec) (container.Result, error) {
			return e.runListed(ctx, x, spec)
		}
	} else if x.Stage.AsRoot != nil {
		run = x.Stage.AsRoot
	}
	result, err := run(ctx, spec)
	endWriting(result)
	if x.service == nil && !treatment.keepsServices {
		a.Services.StopAll()
	}
	e.Checkpoints.Touch()
	// No command follows a foreground one before its commits are imported, and a listed service makes none.
	if !treatment.foreground && x.listed == nil {
		if err := a.Workspace.BackUpCommits(); err != nil {
			e.Log.Notice(a.ID, err.Error())
		}
	}
	// After a write that is stuck, a flush could hang too, or pass on the start of a secret.
	if !result.OutputCut {
		for _, w := range redacted {
			// A writer that fails has already stopped the command.
			_ = w.Flush()
		}
		flushLive()
	}
	return result, err
}

// redactStreams puts the redactor before a command's writers, and with tee also before logged.
func (e *Executor) redactStreams(spec *container.Spec, tee bool, logged io.Writer) []*redact.Writer {
	var writers []*redact.Writer
	for _, stream := range []*io.Writer{&spec.Stdout, &spec.Stderr} {
		if *stream == nil {
			continue
		}
		if tee {
			// One goroutine writes both streams.
			*stream = io.MultiWriter(logged, *stream)
		}
		w := e.Redactor.Writer(*stream)
		*stream, writers = w, append(writers, w)
	}
	return writers
}
