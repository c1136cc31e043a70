package run

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run/fleet"
	"github.com/nestbox/nestbox/internal/run/pending"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/run/verify"
	"github.com/nestbox/nestbox/internal/workspace"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxScriptAnswer is how many characters of a script's stdout are its task's answer.
const maxScriptAnswer = 1 << 20

// Supervisor sees every agent below the root from its start to its end: a subagent, a row of a map, or the agent tool
// of an MCP client. Each is a Try, then a Land and an End. It is safe for concurrent use.
type Supervisor struct {
	Scope
	Executor *Executor
	Meter    *Meter
	Prompts  *Prompts
	Requests *RequestMonitor
	// Model is that of subagents. It is the zero value in a run that has none.
	Model Model
	// Gateway serves the model to commands.
	Gateway Gateway
	// Pending holds the work that is only in the sandbox.
	Pending *pending.Dir
	// RepeatLost lets a task that its worker has failed start again even if it had used the network.
	RepeatLost bool

	// root is set by NewRoot.
	root            *Root
	started, checks atomic.Int64
	// givenUp counts the tasks in a row that have used up their repeats.
	givenUp atomic.Int64
	// unmatched holds the globs of which the user has been told that they protect nothing.
	unmatched sync.Map
}

// Isolation says which files an agent works on.
type Isolation int

const (
	// Shared is the parent's workspace, /tmp and $HOME.
	Shared Isolation = iota
	// ReadOnly is the parent's workspace, read-only, with a /tmp and a $HOME of the agent's own.
	ReadOnly
	// Private is a copy of the parent's workspace.
	Private
)

// Task is work for a new agent.
type Task struct {
	// ID comes from the parent's NewChildID.
	ID string
	// Row is as in journal.AgentStart.
	Row int
	// Prompt is for the model. With IsScript it is a shell script, which runs with no model.
	Prompt   string
	IsScript bool
	// ModelGateway lets the script call the model.
	ModelGateway bool
	// Rights are narrowed to the parent's.
	Rights    policy.Permissions
	Shell     container.State
	Isolation Isolation
	// Base is the tree that a private copy starts from. The default is the parent's workspace as it is now.
	Base snapshot.Hash
	// ShowLeftOut is as in workspace.ForkOptions.
	ShowLeftOut bool
	// Check is what the result must pass. Its protected paths are those of Base, whatever the Isolation is.
	Check verify.Check
	// Urgent keeps a Verify from waiting for a seat on a worker, where much else waits for the Verify.
	Urgent bool

	// images are stored pictures that go with Prompt.
	images []agent.Image
	// allowance, if set, bounds the tokens of all agents that work on the task.
	allowance *allowance
	// noMerge keeps a private subagent's changes, even if it succeeds.
	noMerge bool
	// call and occurrence identify a subagent whatever the timing was, and caller is the request that waits for it.
	call       string
	occurrence int
	caller     *container.Request
	// approval is the decision on a check that a model has chosen.
	approval *decision
	// model is set for one of several attempts.
	model *Model
	// replay is the parent's.
	replay *replayer
	// seat, if set, has been taken for the task. repeats counts the workers that have failed it, and started is set
	// once the agent's start is on record.
	seat    *fleet.Seat
	repeats int
	started bool
}

// copyName returns a name for the task's files that is new to the run.
func (t Task) copyName() string {
	if t.repeats == 0 {
		return t.ID
	}
	return t.ID + "-again" + strconv.Itoa(t.repeats)
}

// Attempt is what became of a Task.
type Attempt struct {
	// Agent has the task's ID. Worker did the work: Agent itself, or the one of its attempts that was picked.
	Agent, Worker string
	// Answer is not redacted.
	Answer string
	Err    error
	// Base and Tree are a private copy at the start and at the end. They are zero if the agent had none.
	Base, Tree snapshot.Hash
	// Changes lead from Base to Tree. Land sets them.
	Changes []snapshot.Change
	// Usage is the agent's own, and Tokens includes its subagents'.
	Usage  agent.Usage
	Tokens int
	Began  time.Time

	// copy is what Tree was read from. It is held until the attempt is Secured.
	copy *workspace.Copy
	head string
}

// Started counts the agents below the root.
func (s *Supervisor) Started() int { return int(s.started.Load()) }

// Try has a new agent work on a task. It changes the parent's files only if the task shares them. With a Check it
// returns an error unless the result has passed. Of several attempts it returns the one that is picked.
func (s *Supervisor) Try(ctx context.Context, parent *Agent, t Task) Attempt {
	t.Prompt = s.redactPrompt(t)
	a := parent.child(t)
	defer a.Rest()
	if t.Check.Attempts > 1 {
		return s.tryMany(ctx, a, t)
	}
	t.Check.Attempts, t.Check.Pick = 0, ""
	return s.try(ctx, a, t)
}

// try has one agent work on a task. The caller lets it Rest.
func (s *Supervisor) try(ctx context.Context, a *Agent, t Task) Attempt {
	s.started.Add(1)
	if s.movable(a, t) {
		return s.tryOnWorkers(ctx, a, t)
	}
	return s.tryHere(ctx, a, t)
}

// tryHere is try on the agent's seat, if it has one, and otherwise where its parent works.
func (s *Supervisor) tryHere(ctx context.Context, a *Agent, t Task) Attempt {
	parent, kind := a.Parent, a.Workspace.Kind()
	attempt := Attempt{Agent: a.ID, Worker: a.ID, Began: time.Now()}
	switch t.Isolation {
	case ReadOnly:
		files := parent.Workspace
		if a.seat != parent.seat {
			var private *workspace.Copy
			private, attempt.Err = s.fork(ctx, a, t)
			if attempt.Err == nil {
				defer private.Drop()
				files = private.Workspace
			}
		}
		a.Workspace, kind = files.ReadOnly(t.copyName()), mounts.ReadOnly
		defer a.Workspace.Release()
	case Private:
		kind = mounts.Private
		if t.Base == (snapshot.Hash{}) {
			t.Base, attempt.Err = parent.Workspace.Freeze(ctx)
		}
	}
	work := s.begin(a, kind, t)
	switch {
	case attempt.Err != nil:
	case t.Isolation == Private:
		attempt.Base, attempt.Tree = t.Base, t.Base
		attempt.Err = s.inCopy(ctx, a, t, work, &attempt)
	default:
		attempt.Answer, attempt.Err = work(ctx)
	}
	attempt.Usage, attempt.Tokens = s.Meter.usedBy(a)
	return attempt
}

// redactPrompt keeps secrets from the model. A script needs them as they are.
func (s *Supervisor) redactPrompt(t Task) string {
	if t.IsScript {
		return t.Prompt
	}
	return s.Redactor.String(t.Prompt)
}

// job is an agent's work, which returns its answer.
type job func(ctx context.Context) (string, error)

// begin records an agent's start, and returns its work. Its workspace is, or is about to be, of the given kind.
func (s *Supervisor) begin(a *Agent, kind mounts.Kind, t Task) job {
	start, checker := startEvent(a, kind, t), s.newChecker(a, t)
	record := func() {
		if !t.started {
			s.Log.Record(a.ID, start)
		}
	}
	if t.IsScript {
		record()
		checker.judge.Once()
		checker.replay = s.modelFor(a, t).replay
		return checker.around(t.Base, func(ctx context.Context) (answer string, err error) {
			if answer, err = s.runScript(ctx, a, t, checker.replay); err == nil {
				answer, _, err = checker.answer(ctx, answer)
			}
			return answer, err
		})
	}
	a.Task = truncate.Beginning(t.Prompt)
	loop := s.newLoop(a, s.modelFor(a, t))
	start.System, checker.replay = s.Prompts.system(loop, kind), loop.model.replay
	record()
	// The check goes with the task, since siblings share their system prompt in the provider's cache.
	task := t.Prompt + s.Redactor.String(t.Check.Instructions())
	return checker.around(t.Base, func(ctx context.Context) (string, error) {
		return s.runLoop(ctx, loop, rpc.Assignment{System: start.System, Task: task, Images: t.images}, checker)
	})
}

func startEvent(a *Agent, kind mounts.Kind, t Task) *journal.AgentStart {
	return &journal.AgentStart{
		Parent: a.parentID(), Depth: a.depth(), Row: t.Row, View: string(kind), State: journal.State(a.Shell),
		Call: t.call, Task: t.Prompt, Occurrence: max(t.occurrence, 1), Check: t.Check.Record(),
	}
}

func (s *Supervisor) modelFor(a *Agent, t Task) Model {
	switch {
	case t.model != nil:
		return *t.model
	case t.replay != nil:
		return t.replay.subagent(a.Parent, t)
	}
	return s.Model
}

// runScript runs a task that is a shell script. Its stdout is the answer.
func (s *Supervisor) runScript(ctx context.Context, a *Agent, t Task, replay *replayer) (string, error) {
	stdout, stderr, resignation := truncate.New(maxScriptAnswer), truncate.New(2000), new(resignation)
	command := Command{
		Origin: FromFile, Spec: container.Spec{Script: t.Prompt, Stdout: stdout, Stderr: stderr},
		spawn: s.newDelegation(a, "", replay).serve, resignation: resignation,
	}
	var relay *Relay
	if t.ModelGateway {
		relay = s.AddGateway(a, &command)
	}
	outcome, err := s.Executor.Run(ctx, a, command)
	err = cmp.Or(err, resignation.err(s.Redactor.String), relay.Closed())
	if errors.Is(err, errNoMoreCalls) {
		// The other tasks would fare no better, and a resume does them all.
		s.Life.Fail(err)
	}
	switch {
	case err != nil:
	case outcome.Refused != "":
		err = errors.New("refused: " + outcome.Refused)
	case outcome.ExitCode != 0:
		notes := append(outcome.Notes(), "exit code "+strconv.Itoa(outcome.ExitCode))
		err = errors.New(withNotes(stderr.String(), notes))
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// inCopy does an agent's work in a private copy, and gives the attempt its answer and the tree that it leaves, even if
// it fails. A copy that cannot be read stays held.
func (s *Supervisor) inCopy(ctx context.Context, a *Agent, t Task, work job, attempt *Attempt) error {
	log, life := s.Log, s.Life
	// There are only as many copies as agents at work.
	if err := a.slot.take(ctx); err != nil {
		return err
	}
	private, err := s.fork(ctx, a, t)
	if err != nil {
		return err
	}
	defer private.Release()
	a.Workspace = private.Workspace
	if err := hold(s.Pending, life, a, private); err != nil {
		return err
	}
	stopListed, err := s.Executor.StartListed(ctx, a, a.Services.PerCopy())
	defer stopListed()
	if err != nil {
		work = func(context.Context) (string, error) { return "", err }
	}
	cancelCollect := func() {}
	if t.IsScript {
		// A script is often over in the time that a container takes to start.
		cancelCollect = private.PrewarmCollect()
	}
	attempt.Answer, err = work(ctx)
	cancelCollect()
	a.cancelPrewarmed(0)
	// A copy on a worker cannot wait for a sandbox that works.
	if life.sandboxIsGone() && !private.OnWorker() {
		return cmp.Or(err, life.Err())
	}
	if a.seat != a.Parent.seat && err != nil && s.mayRepeat(a.seat, t.repeats) {
		private.Discard()
		private.DiscardGit()
		return err
	}

	ctx, cancel := windUp(ctx)
	defer cancel()
	secured, lost := secureCommits(ctx, log, s.Pending, a)
	attempt.head = private.Head()
	if secured {
		private.DiscardGit()
	} else if private.Lost() {
		// The task's commits count for as little as its files.
		s.Pending.Drop(pending.CommitsOf(a.ID))
		err = cmp.Or(err, private.Loss())
	}
	warn := func(text string) { log.Notice(a.ID, text) }
	tree, readErr := private.Collect(ctx, warn)
	switch {
	case readErr == nil:
		attempt.Tree, attempt.copy = tree, private
	case diskIsFull(readErr):
		// That is no fault of this agent's, and the next would lose its work too.
		life.Fail(diskOrSandbox(readErr))
	default:
		attempt.Tree = private.Salvage(ctx, readErr, warn)
	}
	a.seat.Notice(readErr)
	return cmp.Or(err, readErr, lost)
}

// fork makes a task's copy of its base.
func (s *Supervisor) fork(ctx context.Context, a *Agent, t Task) (*workspace.Copy, error) {
	private, err := a.Workspace.Fork(ctx, workspace.ForkOptions{
		Name: t.copyName(), Base: t.Base, Tree: t.Base, ShowLeftOut: t.ShowLeftOut, On: a.site(),
	})
	if err != nil {
		a.seat.Notice(err)
		return nil, s.Life.SandboxFailed(ctx, err)
	}
	return private, nil
}

// End records an agent's end. A caller that lands the attempt at once does that first, so that the record has the
// outcome of the merge.
func (s *Supervisor) End(attempt Attempt) *journal.AgentEnd {
	end := &journal.AgentEnd{
		Outcome: OutcomeOf(s.Redactor.String(attempt.Answer), attempt.Err), Usage: attempt.Usage,
		DurationMS: time.Since(attempt.Began).Milliseconds(),
	}
	s.Log.Record(attempt.Agent, end)
	return end
}
