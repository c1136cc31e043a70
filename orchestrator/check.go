package orchestrator

import "time"

// Check is what a result must pass before it counts. The zero value accepts any answer. docs/reference/checks.md
// describes what a check sees, and what it cannot prove.
type Check struct {
	// Until is a shell command that must exit with 0. When the model answers, it runs in a fresh container on a copy of
	// the agent's files. If it fails, the model gets the end of its output and goes on.
	Until string
	// Tries bounds the answers that are checked. It is 3 by default.
	Tries int
	// Timeout bounds one run of Until. The default is Options.MaxTimeout.
	Timeout time.Duration
	// Protect holds globs of paths that are put back as they were at the start, before each check and at the end.
	Protect []string
	// Schema is the text of a JSON Schema. The answer is then the JSON alone.
	Schema string
	// Attempts is the number of private copies that work on the task. It needs Until.
	Attempts int
	// Pick chooses among the attempts that pass: "first", the default, or "smallest".
	Pick string
}
