// Package journal is the record of a run: typed events in one JSON Lines file, each chained to the one before by
// a hash. docs/reference/journal.md describes the format. Fields and types may be added within a version; none may
// change.
package journal

import (
	"time"

	"github.com/nestbox/nestbox/agent"
)

// Version is the format's version, in every event's "v".
const Version = 1

// Root is the id of the agent on the host. Its subagents are "1", "2", …, and theirs "1.1", "1.2", ….
const Root = "root"

// Event is a pointer to one of the event types of this package.
type Event interface{ Head() *Header }

// Header is what every event has. The Writer fills in all but Agent.
type Header struct {
	V     int       `json:"v"`
	Seq   int       `json:"seq"`
	Type  string    `json:"type"`
	Time  time.Time `json:"time"`
	Run   string    `json:"run"`
	Agent string    `json:"agent"`
	// Prev is the hash of the event before, and empty in the first.
	Prev string `json:"prev"`
}

// Head implements Event.
func (h *Header) Head() *Header { return h }

// Status is how a run, a turn or a subagent ended.
type Status string

// The statuses.
const (
	StatusOK          Status = "ok"
	StatusFailed      Status = "failed"
	StatusConflict    Status = "conflict"
	StatusBudget      Status = "budget"
	StatusSandbox     Status = "sandbox"
	StatusInterrupted Status = "interrupted"
	// StatusUnverified is a result that never passed its check.
	StatusUnverified Status = "unverified"
	// StatusSuperseded is one of several attempts, of which another was picked.
	StatusSuperseded Status = "superseded"
)

// Outcome is part of the events that end something.
type Outcome struct {
	Status Status `json:"status"`
	Answer string `json:"answer"`
	Error  string `json:"error,omitempty"`
	// Remedy is the part of Error that names a setting to raise, if a subagent's caller is told something else.
	Remedy string `json:"remedy,omitempty"`
}

// State is an agent's working directory, and its environment variables as changes: NAME=VALUE sets one, and NAME
// removes it.
type State struct {
	Dir string   `json:"dir"`
	Env []string `json:"env,omitempty"`
}

// Mount is one of the user's own mounts.
type Mount struct {
	Source   string `json:"source"`
	Target   string `json:"target"`
	Writable bool   `json:"writable,omitempty"`
}

// Policy is what the run's commands may do.
type Policy struct {
	ReadOnly bool `json:"read_only"`
	Review   bool `json:"review,omitempty"`
	NoUndo   bool `json:"no_undo,omitempty"`
	// Approve is the highest tier that runs without approval, and MaxRisk the highest that runs at all.
	Approve       string   `json:"approve,omitempty"`
	MaxRisk       string   `json:"max_risk,omitempty"`
	Forbidden     []string `json:"forbidden_commands,omitempty"`
	Allowlist     []string `json:"allowlist,omitempty"`
	DoubleConfirm []string `json:"require_double_confirm,omitempty"`
	Profile       string   `json:"profile,omitempty"`
	FullOutput    bool     `json:"full_output,omitempty"`
	// Network is "none" or "open".
	Network    string   `json:"network"`
	AllowHosts []string `json:"allow_hosts,omitempty"`
	DenyHosts  []string `json:"deny_hosts,omitempty"`
	Publish    []string `json:"publish,omitempty"`
	Mask       []string `json:"mask,omitempty"`
	Unmask     []string `json:"unmask,omitempty"`
	Mounts     []Mount  `json:"mounts,omitempty"`
	// Env names the environment variables that the user passed in. Their values stay out of the record.
	Env []string `json:"env,omitempty"`
	// Credentials holds one NAME@HOST for each host that a credential is bound to.
	Credentials []string `json:"credentials,omitempty"`
	// Services and MCPServers name those that the user has listed.
	Services   []string `json:"services,omitempty"`
	MCPServers []string `json:"mcp_servers,omitempty"`
}

// Budget bounds the whole tree. A negative value is no limit.
type Budget struct {
	Depth      int     `json:"depth"`
	Agents     int     `json:"agents"`
	Steps      int     `json:"steps"`
	Tokens     int     `json:"tokens"`
	DeadlineMS int64   `json:"deadline_ms"`
	Cost       float64 `json:"cost"`
}

// Limits bound one command. A negative value is no limit.
type Limits struct {
	Memory    int64   `json:"memory"`
	CPUs      float64 `json:"cpus"`
	PIDs      int64   `json:"pids"`
	Disk      int64   `json:"disk"`
	TimeoutMS int64   `json:"timeout_ms"`
}

// The kinds of run.
const (
	KindAgent  = "agent"
	KindReplay = "replay"
	KindExec   = "exec"
	KindUndo   = "undo"
	KindApply  = "apply"
)

// RunStart is the first event.
type RunStart struct {
	Header
	Nestbox string `json:"nestbox"`
	Kind    string `json:"kind"`
	// From is the run that this one resumes, replays, undoes or applies.
	From string `json:"from,omitempty"`
	// To is the step of From that an undo goes back to, and 0 for its start.
	To        int    `json:"to,omitempty"`
	Workspace string `json:"workspace"`
	// Identity tells the workspace's directory from any other, also after it is renamed.
	Identity string `json:"identity,omitempty"`
	Dir      string `json:"dir"`
	Model    string `json:"model,omitempty"`
	// Engine and Workers are as the user chose them.
	Engine  string `json:"engine,omitempty"`
	Workers int    `json:"workers,omitempty"`
	Policy  Policy `json:"policy"`
	Budget  Budget `json:"budget"`
}

// SandboxReady says where the run's commands run.
type SandboxReady struct {
	Header
	Engine   string `json:"engine"`
	Image    string `json:"image"`
	Limits   Limits `json:"limits"`
	Parallel int    `json:"parallel"`
	// ImageFile is the Dockerfile or devcontainer.json that the user named as the image, if any.
	ImageFile string `json:"image_file,omitempty"`
	// User and ShareTools are as the user chose them.
	User       string `json:"user,omitempty"`
	ShareTools bool   `json:"share_tools,omitempty"`
}

// AgentStart begins an agent. Parent, Call, Task and Occurrence identify a subagent whatever the timing was.
type AgentStart struct {
	Header
	Parent string `json:"parent,omitempty"`
	Call   string `json:"call,omitempty"`
	Task   string `json:"task,omitempty"`
	// Occurrence counts, from 1, the subagents of that call with that task.
	Occurrence int `json:"occurrence,omitempty"`
	Depth      int `json:"depth"`
	// Row is set for the agent of a map's task, and is that task's place in the last MapStart, from 1.
	Row int `json:"row,omitempty"`
	// View is its kind of workspace: "plain", "read-only" or "private".
	View   string `json:"view"`
	State  State  `json:"state"`
	System string `json:"system"`
	// Check is what its result must pass. An agent whose Check has Attempts asks no model: its subagents are those.
	Check *Check `json:"check,omitempty"`
}

// AgentEnd ends a subagent. Usage is its own, without that of its subagents.
type AgentEnd struct {
	Header
	Outcome
	Usage      agent.Usage `json:"usage"`
	DurationMS int64       `json:"duration_ms"`
}

// TurnStart gives the root a task.
type TurnStart struct {
	Header
	Task string `json:"task"`
	// Images came with the task. Here and in other events, a picture has no Data: see the type Images.
	Images []agent.Image `json:"images,omitempty"`
	// Check is what the result must pass, and CheckDir is the directory in which its command starts.
	Check    *Check `json:"check,omitempty"`
	CheckDir string `json:"check_dir,omitempty"`
	Additions
	// Commit is what a review's copy had checked out.
	Commit string `json:"commit,omitempty"`
}

// TurnEnd ends the root's work on it.
type TurnEnd struct {
	Header
	Outcome
}

// ModelReply is one model call's reply, whole.
type ModelReply struct {
	Header
	agent.Reply
	Model string `json:"model,omitempty"`
	// Step counts the agent's replies from 1.
	Step int `json:"step"`
	// Summary marks a summary of old turns, which is no step and no part of the conversation.
	Summary bool `json:"summary,omitempty"`
	// Redacted says that a call held a secret, so that the record differs from what ran. The Writer sets it.
	Redacted   bool  `json:"redacted,omitempty"`
	DurationMS int64 `json:"duration_ms"`
}

// The reasons for a History.
const (
	HistoryShrunk  = "shrunk"
	HistoryResumed = "resumed"
	// These are the user's doing.
	HistoryCompacted = "compacted"
	HistoryCleared   = "cleared"
	HistoryRewound   = "rewound"
)

// History replaces an agent's conversation so far. Only the root's has Messages, which leave out the system prompt.
type History struct {
	Header
	Reason   string          `json:"reason"`
	Messages []agent.Message `json:"messages,omitempty"`
	// Notes replace those that have yet to reach the model, unless the reason is HistoryShrunk.
	Notes []string `json:"notes,omitempty"`
	// Check and CheckDir are those of a resumed run, as in TurnStart.
	Check    *Check `json:"check,omitempty"`
	CheckDir string `json:"check_dir,omitempty"`
}

// Difference is a place where a replay departs from its recording. For a subagent that only one of the two
// started, Recorded or Got is empty.
type Difference struct {
	Header
	Call     string `json:"call"`
	What     string `json:"what"`
	Recorded string `json:"recorded"`
	Got      string `json:"got"`
	// Reordered marks the same lines, from parallel subagents, in another order. That fails no replay.
	Reordered bool `json:"reordered,omitempty"`
}

// Network is a decision on a connection. A command has one for each host, port and verdict.
type Network struct {
	Header
	Call    string `json:"call,omitempty"`
	Service string `json:"service,omitempty"`
	Host    string `json:"host"`
	Port    int    `json:"port"`
	// Method and Path are set for an HTTP request that the proxy has read. Path has no query. Credential names those
	// that the request was given, separated by commas.
	Method     string `json:"method,omitempty"`
	Path       string `json:"path,omitempty"`
	Credential string `json:"credential,omitempty"`
	Allowed    bool   `json:"allowed"`
	Reason     string `json:"reason"`
	// By is "policy" or "user".
	By      string `json:"by"`
	Address string `json:"address,omitempty"`
	// Error is set when an allowed connection failed.
	Error string `json:"error,omitempty"`
}

// ToolResult is what the model read as a call's result.
type ToolResult struct {
	Header
	Call string `json:"call"`
	Text string `json:"text"`
	// Advice followed Text: a hint about a repeated failure, or about a budget that is nearly spent.
	Advice string        `json:"advice,omitempty"`
	Images []agent.Image `json:"images,omitempty"`
}

// Notice is a warning for the user.
type Notice struct {
	Header
	Text string `json:"text"`
}

// RunEnd is the last event. Usage is that of the whole tree.
type RunEnd struct {
	Header
	Outcome
	Usage      agent.Usage `json:"usage"`
	Subagents  int         `json:"subagents"`
	Commands   int         `json:"commands"`
	Refused    int         `json:"refused"`
	DurationMS int64       `json:"duration_ms"`
	// Checked says that the result was put to the command of --until. Status says whether it passed.
	Checked bool `json:"checked"`
}

// prototypes maps each "type" to an event of that type.
var prototypes = map[string]Event{
	"run.start":     (*RunStart)(nil),
	"sandbox.ready": (*SandboxReady)(nil),
	"environment":   (*Environment)(nil),
	"agent.start":   (*AgentStart)(nil),
	"agent.end":     (*AgentEnd)(nil),
	"agent.lost":    (*AgentLost)(nil),
	"worker":        (*Worker)(nil),
	"turn.start":    (*TurnStart)(nil),
	"turn.end":      (*TurnEnd)(nil),
	"message":       (*Message)(nil),
	"shell":         (*Shell)(nil),
	"note":          (*Note)(nil),
	"revert":        (*Revert)(nil),
	"setting":       (*Setting)(nil),
	"model.reply":   (*ModelReply)(nil),
	"ask.request":   (*AskRequest)(nil),
	"history":       (*History)(nil),
	"difference":    (*Difference)(nil),
	"command.start": (*CommandStart)(nil),
	"command.end":   (*CommandEnd)(nil),
	"network":       (*Network)(nil),
	"mcp.call":      (*MCPCall)(nil),
	"mcp.result":    (*MCPResult)(nil),
	"snapshot":      (*Snapshot)(nil),
	"changes":       (*Changes)(nil),
	"ignore.rules":  (*IgnoreRules)(nil),
	"aside":         (*Aside)(nil),
	"refs":          (*Refs)(nil),
	"branch":        (*Branch)(nil),
	"map.start":     (*MapStart)(nil),
	"dir.start":     (*DirStart)(nil),
	"dir.end":       (*DirEnd)(nil),
	"map.task":      (*MapTask)(nil),
	"protection":    (*Protection)(nil),
	"restored":      (*Restored)(nil),
	"check.result":  (*CheckResult)(nil),
	"tool.result":   (*ToolResult)(nil),
	"notice":        (*Notice)(nil),
	"run.end":       (*RunEnd)(nil),
}
