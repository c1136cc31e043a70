package orchestrator

import (
	"cmp"
	"errors"
	"time"

	"github.com/nestbox/nestbox/internal/run/verify"
)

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

// firstCheck returns the run's check, and the directory in which the root's starts. For a resumed map it returns only
// what is new.
func (p *plan) firstCheck(given Check, warn func(string)) (check verify.Check, dir string, err error) {
	check, dir = verify.Check(given), p.location.Dir
	switch resumed := p.from.resumed; {
	case resumed != nil && resumed.Map != nil:
		return check, dir, nil
	case resumed != nil:
		recorded, recordedDir := resumed.LastCheck()
		dir = cmp.Or(recordedDir, resumed.Start.Dir)
		if check, err = check.Resuming(recorded); err != nil {
			return check, dir, err
		}
		if recorded != nil {
			warn("the resumed run's check still holds: " + check.String())
		}
	}
	return check, dir, check.Validate()
}

// noteCheck remembers whether the result of the last piece of work, which ended with err, was put to a command.
func (r *Run) noteCheck(err error) {
	r.checked = r.chat.Check.Until != "" && (err == nil || errors.Is(err, ErrUnverified))
}
