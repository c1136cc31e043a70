package journal

import "time"

// The moments of a Snapshot. The run's changes are those between a start and the next end; between an end and the
// next start of a conversation, the files are the user's.
const (
	AtStart = "start"
	AtStep  = "step"
	AtEnd   = "end"
)

// Snapshot is the real workspace at one moment. Paths are from its root.
type Snapshot struct {
	Header
	At string `json:"at"`
	// Step is the number of the root's steps so far.
	Step int    `json:"step"`
	Tree string `json:"tree"`
	// Before is the previous snapshot's tree with what the user has changed since, while the run could not write. The
	// run's changes are those from it to Tree. It is empty if the user has changed nothing.
	Before string `json:"before,omitempty"`
	// BeforeUnsure, if set, is Before with the files that the user has changed after the run could have.
	BeforeUnsure string `json:"before_unsure,omitempty"`
	// Inventory lists the files of LeftOut. Only the first snapshot has it.
	Inventory string `json:"inventory,omitempty"`
	// Intended is, at the start of an undo or an apply, the tree that it is about to write.
	Intended string `json:"intended,omitempty"`
	// Limit is the run's --snapshot-size in bytes, or negative for none. Only the first snapshot has it.
	Limit int64 `json:"limit,omitempty"`
	// Began is when the reading of the files began.
	Began time.Time `json:"began"`
	// Skipped is what no snapshot of the run covers. Only the first has it.
	Skipped []string `json:"skipped,omitempty"`
	// LeftOut is the part of Skipped that commands could change.
	LeftOut []string `json:"left_out,omitempty"`
	// Beside are the other runs that were active in the workspace when this one began. Only the first has it.
	Beside []string `json:"beside,omitempty"`
	Masked []string `json:"masked,omitempty"`
}

// The values of Changes.Fate, which says where the changes are.
const (
	// FateMade changes are in the real workspace.
	FateMade = "made"
	// FateMerged changes are in the caller's workspace.
	FateMerged = "merged"
	// FateBranched changes are committed to a branch.
	FateBranched = "branched"
	// FateKept changes come from a review or a failed subagent, and FateConflict changes could not be merged. Both are
	// only in the snapshot store.
	FateKept     = "kept"
	FateConflict = "conflict"
)

// Changes is a change set: what a turn changed in the real workspace, or all that changed in a private workspace.
type Changes struct {
	Header
	Fate    string `json:"fate"`
	Base    string `json:"base"`
	Tree    string `json:"tree"`
	Added   int    `json:"added"`
	Changed int    `json:"changed"`
	Deleted int    `json:"deleted"`
	// Executed are new or changed files that a tool on the host would run.
	Executed  []string `json:"executed,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
	// Protected are the paths that applying kept changes must not write.
	Protected []string `json:"protected,omitempty"`
	// Branch names the branch of FateBranched.
	Branch string `json:"branch,omitempty"`
	// Interim marks the changes of a review so far, in case its worker is lost with the run.
	Interim bool `json:"interim,omitempty"`
}

// IgnoreRules names the ignore rules of the run's start, by which its changes are merged, applied and shown.
type IgnoreRules struct {
	Header
	Tree string `json:"tree"`
}

// Aside says that a merge of the agent's changes has left out versions of ignored files, since they were in conflict.
type Aside struct {
	Header
	// Tree holds those versions, and nothing else.
	Tree  string `json:"tree"`
	Count int    `json:"count"`
	// Paths are the first of them.
	Paths []string `json:"paths"`
	// Protected is as in Changes.
	Protected []string `json:"protected,omitempty"`
}

// Refs is written before the real repository's refs, HEAD or index move.
type Refs struct {
	Header
	Moves []Move `json:"moves"`
}

// Move is one change to a ref, to HEAD, to the index or to the stash. It has the fields of gitsync.Move, which
// describes their values, so either type converts to the other.
type Move struct {
	Ref string `json:"ref"`
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
}

// MapStart begins a map. A run may have several.
type MapStart struct {
	Header
	Tasks []string `json:"tasks"`
	// Redacted holds the indexes of the tasks that held a secret, so that the record differs from them. The Writer adds
	// to it. It is nil only in the journal of a nestbox that did not note this.
	Redacted []int `json:"redacted"`
	// Exec says that the tasks are shell commands.
	Exec bool `json:"exec,omitempty"`
	// ModelGateway says that those commands can call the model.
	ModelGateway bool `json:"model_gateway,omitempty"`
	// View is "private", "plain" or "read-only".
	View     string `json:"view"`
	FailFast bool   `json:"fail_fast,omitempty"`
	// Base is the tree that private tasks start from.
	Base string `json:"base,omitempty"`
	// Check is what each task's result must pass, but for what Rows replace.
	Check *Check `json:"check,omitempty"`
	// Rows is empty, or has an entry for each of Tasks.
	Rows []MapRow `json:"rows,omitempty"`
	// Commit is what Base is a checkout of, if the tasks have branches.
	Commit string `json:"commit,omitempty"`
	Retry  bool   `json:"retry,omitempty"`
	// Whole is set if the tasks are one directory's part of a map, and counts that map's tasks.
	Whole int `json:"whole,omitempty"`
}

// MapRow is what one task has of its own.
type MapRow struct {
	Until   string   `json:"until,omitempty"`
	Protect []string `json:"protect,omitempty"`
	Branch  string   `json:"branch,omitempty"`
	// Dir is the task's directory, in a run of KindDirs.
	Dir string `json:"dir,omitempty"`
	// Number is the task's place in the whole map, from 1, in the run of its directory.
	Number int `json:"number,omitempty"`
}

// Row returns the row of a task, which is zero if it has none.
func (m *MapStart) Row(index int) MapRow {
	if index < len(m.Rows) {
		return m.Rows[index]
	}
	return MapRow{}
}

// MapTask says that a task's work is over. One whose changes wait for their turn to be merged gets a second, with
// Final set. A retry or a later check can add more. The last one counts.
type MapTask struct {
	Header
	Outcome
	// Index is the task's place in the last MapStart, from 0. The id of its agent is the header's Agent.
	Index      int      `json:"index"`
	Final      bool     `json:"final"`
	Tree       string   `json:"tree,omitempty"`
	Files      []string `json:"files,omitempty"`
	Tokens     int      `json:"tokens"`
	DurationMS int64    `json:"duration_ms"`
	// Base is the tree that the task started from, unless that is the map's. Retried marks the work of a retry.
	Base    string `json:"base,omitempty"`
	Retried bool   `json:"retried,omitempty"`
	// Commit is where the commits of a task with a branch have led. Branch is set once that is made.
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
}
