package verify

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/schema"
)

// Result is how the command of a Check ended.
type Result struct {
	// Failure is empty if it passed, and otherwise reads on from "the check", as in "ended with exit code 1".
	Failure string
	// Told, if set, is the Failure as the model is told it, without the flags that only the user can set.
	Told   string
	Output string
	// Final is set if no further work of the agent's can make it pass.
	Final bool
}

// Judge gives the verdicts on one agent's answers.
type Judge struct {
	check Check
	// try counts the answers so far, of which tries are allowed.
	try, tries int
}

// NewJudge returns the Judge of a valid Check.
func NewJudge(check Check) *Judge { return &Judge{check: check, tries: check.tries()} }

// Once leaves one try, for work that cannot be sent back.
func (j *Judge) Once() { j.tries = 1 }

// Recheck makes the next verdict use up no try, since its answer is an earlier run's.
func (j *Judge) Recheck() { j.try-- }

// Verdict is a Judge's word on an answer.
type Verdict struct {
	// Record has Feedback if the agent is to go on.
	Record *journal.CheckResult
	// Answer is the answer, or the JSON in it if it has passed a schema.
	Answer string
	// Err is of the kind ErrUnverified, and is set if the answer has failed for good.
	Err error
}

// Judge takes an answer, how the command ended, and the protected paths that were put back before it ran.
func (j *Judge) Judge(answer string, ran Result, restored []string) Verdict {
	j.try++
	v := Verdict{Answer: answer, Record: &journal.CheckResult{Try: j.try, Tries: j.tries, Output: ran.Output}}
	var reasons, feedback []string
	if value, err := j.extract(answer); err != nil {
		reasons = append(reasons, err.Error())
		feedback = append(feedback, "Under the JSON Schema that you were given, "+err.Error())
	} else {
		v.Answer = value
	}
	if ran.Failure != "" {
		reasons = append(reasons, "the check "+ran.Failure)
		told := cmp.Or(ran.Told, ran.Failure)
		feedback = append(feedback, fmt.Sprintf("The check `%s` %s. %s", j.check.Until, told, quote(ran.Output)))
	}
	v.Record.Reason = strings.Join(reasons, ", and ")
	switch {
	case len(reasons) == 0:
		v.Record.Passed = true
	case j.try >= j.tries || ran.Final:
		v.Err = Unverified(j.afterTries()+v.Record.Reason, ran)
	default:
		v.Record.Feedback = j.feedback(feedback, restored)
	}
	return v
}

// extract returns the JSON in an answer, or all of the answer if the Check has no schema.
func (j *Judge) extract(answer string) (string, error) {
	if j.check.Schema == "" {
		return answer, nil
	}
	compiled, err := schema.Compile([]byte(j.check.Schema))
	if err != nil {
		return "", err
	}
	value, err := compiled.Extract(answer)
	return string(value), err
}

func (j *Judge) afterTries() string {
	if j.try <= 1 {
		return ""
	}
	return fmt.Sprintf("after %d tries, ", j.try)
}

// Unverified returns an error of the kind ErrUnverified, with the last lines of a command that has failed.
func Unverified(reason string, ran Result) error {
	if last := LastLines(ran.Output, 3); ran.Failure != "" && last != "" {
		reason += ": " + last
	}
	return fmt.Errorf("%w: %s", ErrUnverified, reason)
}

// LastLines returns the last lines of a text that are not blank, each cut to a length that a message can hold.
func LastLines(text string, count int) string {
	var lines []string
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, truncate.Beginning(line))
		}
	}
	return strings.Join(lines[max(len(lines)-count, 0):], "\n")
}
