package journal

import "cmp"

// Check is what an agent's result must pass. A field that is absent has its default.
type Check struct {
	Until string `json:"until,omitempty"`
	Tries int    `json:"tries,omitempty"`
	// TimeoutMS is negative for no limit.
	TimeoutMS int64    `json:"timeout_ms,omitempty"`
	Protect   []string `json:"protect,omitempty"`
	// Schema is the text of a JSON Schema.
	Schema   string `json:"schema,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	Pick     string `json:"pick,omitempty"`
}

// Protection names the tree whose protected paths an agent's work must keep.
type Protection struct {
	Header
	Tree string `json:"tree"`
	// Replaced is set in an event that comes before paths are put back in the user's directory. It is a tree with the
	// versions that this overwrites or removes, and nothing else.
	Replaced string `json:"replaced,omitempty"`
	// Ended is set in a last event, once the work is over and the paths are as they began.
	Ended bool `json:"ended,omitempty"`
}

// Restored says that protected paths have been put back, after the agent had changed them.
type Restored struct {
	Header
	Count int `json:"count"`
	// Paths are the first of them.
	Paths []string `json:"paths"`
	// Ignored is set if all of them are new files that git ignores, such as a test runner's cache.
	Ignored bool `json:"ignored,omitempty"`
}

// CheckResult is the result of one check of an agent's result.
type CheckResult struct {
	Header
	// Try counts the agent's answers from 1, up to Tries. Both are 0 for a check of a merged tree.
	Try    int  `json:"try"`
	Tries  int  `json:"tries"`
	Passed bool `json:"passed"`
	// Reason says in one line why the check did not pass.
	Reason string `json:"reason,omitempty"`
	// Tree is what the command ran on, and Output is the end of what it printed.
	Tree   string `json:"tree,omitempty"`
	Output string `json:"output,omitempty"`
	// Feedback is the message that the model got, if it was sent back to work.
	Feedback string `json:"feedback,omitempty"`
}

// CompareIDs orders the ids of one agent's subagents as they were handed out.
func CompareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
