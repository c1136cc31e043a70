package orchestrator

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy/egress/inject"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/sandbox"
)

// Options configure a Run. A zero field has the default of the flag of the same name, and a limit of sandbox.Off
// is no limit.
type Options struct {
	// Model answers every agent of the tree, so it must be safe for concurrent use. Exec needs none.
	Model agent.Model
	// SubagentModel, if set, answers subagents in Model's place. ContextWindow, if set, is the window of both, in
	// tokens. A model from NewModel brings both from its ModelOptions, but a wrapper around it hides them.
	SubagentModel agent.Model
	ContextWindow int

	// Workspace is exactly the directory to work in. The default is the git repository around the current directory,
	// else the current directory.
	Workspace string
	ReadOnly  bool
	// Review works on a private copy, and keeps the changes for `nestbox apply`.
	Review bool
	// Branch, if set, names a new branch for the result of each Turn that succeeds. The run is then a Review that
	// starts from HEAD, without what is uncommitted. A resumed or replayed run has its own, unless this gives
	// another name.
	Branch string
	// PlainCopies makes private workspaces without overlays.
	PlainCopies bool
	Undo        Undo
	// Mounts are further files and directories of the host, all of the kind Bind. An empty
	// Target is the Source's own path.
	Mounts []sandbox.Mount
	// Env holds NAME=VALUE entries for every command.
	Env []string
	// Protected are files of the workspace that commands may read but not change.
	Protected []string
	Network   Network
	Policy    Policy
	Secrets   Secrets
	// Services start in their order, and are ready when Start returns.
	Services []Service
	// MCPServers are for the shell command `mcp`.
	MCPServers []MCPServer
	Gateway    Gateway
	// KeepServices lets the root's services outlast a Turn, until End.
	KeepServices bool
	// Ask puts a question to a person, one at a time, and returns the line typed. Without it, what needs a
	// person's consent is refused.
	Ask func(ctx context.Context, question string) (string, error)

	// Sandbox gives the image, the guest and each command's limits. The run sets its Project, UID, GID and ID.
	Sandbox     sandbox.Options
	Environment Environment
	// Dockerfile, if set, is built to give the image, unless Sandbox names one. ImageFile is only for the journal: the
	// file that the image and the Environment were read from.
	Dockerfile *Dockerfile
	ImageFile  string
	// PreferRecorded lets a resumed or replayed run keep its image and its Environment's commands, whatever these
	// options give.
	PreferRecorded bool
	// RepeatLost lets a task start again after its worker has failed it, even if it had used the network. In a resumed
	// Map it also does those again that were not repeated.
	RepeatLost bool
	// Timeout bounds one command, and AgentWait the time that it may spend besides on waiting for subagents.
	Timeout, AgentWait time.Duration
	// MaxTimeout is the longest time-out that a model can ask for in a call. The default is Timeout if that is set,
	// and otherwise 30 minutes.
	MaxTimeout time.Duration
	// MaxOutput stops a command, but for Exec's, that has printed more bytes.
	MaxOutput int64
	Budget    Budget
	// Check is what the result of each Turn, and of each task of a Map, must pass. A resumed run keeps each part of its
	// own that is zero here.
	Check Check

	// Notes are the user's standing notes, for every agent's system prompt.
	Notes string
	// Skills are directories of the user's skills, such as ~/.agents/skills. Commands get a read-only copy of each
	// skill in them. The skills in the workspace are always offered.
	Skills []string
	// Resume is the path of the journal of a run to go on with, in its workspace, and under the stricter of its
	// policy and this one. Replay is the path of a journal for Run.Replay.
	Resume, Replay string
	// Overrides are exempt from the resumed run's policy.
	Overrides Overrides
	// Trace gets each request to a model from NewModel in one Write, exactly but for redaction and indentation.
	Trace io.Writer

	// Text gets the text of the root's replies as it arrives, redacted. After a retry, which the journal has as a
	// notice, the text starts again.
	Text func(delta string)

	// StateDir holds the journal. The default is $NESTBOX_STATE_DIR, else $XDG_STATE_HOME/nestbox.
	StateDir string
	// Events gets each line of the journal in one Write, in order, from a buffer of 4 MiB. Agents wait for it only when
	// that is full, and before Text, Trace or Ask is called. A failed Write ends the run, which may have gone further
	// by then; to stop a command that is not on record, use AuditLog.
	Events io.Writer
	// AuditLog is the path of a file that gets a record of each command. A command runs only once its record is
	// written. Commands cannot change the file, unless you put it in a writable entry of Mounts.
	AuditLog string

	// began is when MapDirs was called, so that its runs rebuild an environment once between them.
	began time.Time
	// ceiling is the policy of the map that MapDirs resumes, which holds for each of its directories.
	ceiling *journal.Policy
	// vault holds the values of the credentials, once they have been read.
	vault *inject.Vault
	// cluster and workerIdle are set by tests.
	cluster    cluster
	workerIdle time.Duration
}

// Undo configures the snapshots that `nestbox diff` and `nestbox undo` work from.
type Undo struct {
	Off bool
	// Size bounds, in bytes, what a snapshot covers and what a private workspace can add. It is 2 GiB by default.
	Size int64
}

func (u Undo) maxBytes() int64 {
	if u.Size < 0 {
		return 1 << 50
	}
	return u.Size
}

// Network says what commands can reach. The zero value is nothing. docs/reference/network.md gives the form of
// the rules.
type Network struct {
	// Open allows every public address.
	Open        bool
	Allow, Deny []string
	// Publish lets this machine reach ports of the root's services, and of Exec's command.
	Publish []string
}

// Policy says which commands run, and which a person must approve first. docs/reference/policy.md explains the tiers.
type Policy struct {
	// Approve is the highest tier that runs unasked: "none", "low", "medium" (the default) or "high".
	Approve string
	// MaxRisk is the highest tier that runs at all, "high" by default.
	MaxRisk string
	// Forbidden and Allowlist are globs over parsed pipelines. DoubleConfirm names programs that are at least high.
	Forbidden, Allowlist, DoubleConfirm []string
	// Profile is a name for the journal.
	Profile string
	// FullOutput puts each rated command's output in the journal, up to 8 million characters.
	FullOutput bool
}

// Secrets say what commands and the model must not learn, besides the usual secret files and the key of a model
// from NewModel.
type Secrets struct {
	// Mask and Unmask are globs of files in the workspace that read as empty, or must not.
	Mask, Unmask []string
	// Files are masked whatever the globs say.
	Files []string
	// Values are redacted from results, answers and the journal.
	Values []string
	// Credentials are used at the proxy, and never enter a container.
	Credentials []Credential
}

// Budget bounds a whole tree of agents.
type Budget struct {
	// Depth is the number of levels below the root. Agents is the number of subagents in all. Neither can be off:
	// below zero they allow no subagents.
	Depth, Agents int
	// Steps bounds one agent's model calls; the root's count starts anew with each Turn.
	Steps  int
	Tokens int
	// Cost needs prices, or a provider that reports it.
	Cost float64
	// Deadline is the time from Start.
	Deadline time.Duration
	// Parallel is the number of agents at work at once. The default comes from the engine's cores and memory.
	Parallel int
}

func (o Options) withDefaults() Options {
	o.MaxTimeout = cmp.Or(o.MaxTimeout, o.Timeout, 30*time.Minute)
	o.Timeout = cmp.Or(o.Timeout, 300*time.Second)
	o.MaxOutput = cmp.Or(o.MaxOutput, 2<<30)
	o.AgentWait = cmp.Or(o.AgentWait, time.Hour)
	o.Budget.Depth = max(cmp.Or(o.Budget.Depth, 3), 0)
	o.Budget.Agents = max(cmp.Or(o.Budget.Agents, 256), 0)
	o.Budget.Steps = cmp.Or(o.Budget.Steps, 250)
	o.Budget.Tokens = cmp.Or(o.Budget.Tokens, 10_000_000)
	o.Undo.Size = cmp.Or(o.Undo.Size, 2<<30)
	o.Budget.Cost = cmp.Or(o.Budget.Cost, sandbox.Off)
	o.Budget.Deadline = cmp.Or(o.Budget.Deadline, sandbox.Off)
	return o
}

func (o Options) commandLimits(limits container.Limits) run.Limits {
	return run.Limits{
		Limits: limits, Timeout: o.Timeout, MaxTimeout: o.MaxTimeout, AgentWait: o.AgentWait, MaxOutput: o.MaxOutput,
	}
}

func (b Budget) limits() run.Budget {
	return run.Budget{
		Depth: b.Depth, Agents: b.Agents, Steps: b.Steps, Tokens: b.Tokens, Cost: b.Cost, Deadline: b.Deadline,
	}
}

// parallel allows by default several agents for each core, since they mostly wait for the model, and 1 GiB for each.
func (b Budget) parallel(engine container.Info) int {
	if b.Parallel > 0 {
		return b.Parallel
	}
	return max(2, min(4*engine.EngineCPUs, int(engine.EngineMemory>>30), 32))
}
