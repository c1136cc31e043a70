// Package verify decides whether an agent's result counts. A Check says what the result must pass, a Guard puts
// protected paths back, and a Judge gives the verdict on each answer and words it for the model. The package starts no
// container: it is given a function that runs the check's command.
package verify

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/run/schema"
)

// ErrUnverified is the kind of error of a result that never passed its check.
var ErrUnverified = errors.New("the result did not pass its check")

// The values of Check.Pick.
const (
	PickFirst    = "first"
	PickSmallest = "smallest"
)

// The limits of a Check.
const (
	defaultTries = 3
	maxTries     = 100
	maxAttempts  = 32
	maxCommand   = 64 << 10
	maxGlobs     = 1000
	maxGlob      = 1024
)

// Check is what an agent's result must pass. The zero value accepts any answer. orchestrator.Check has the same
// fields, and describes them.
type Check struct {
	Until    string
	Tries    int
	Timeout  time.Duration
	Protect  []string
	Schema   string
	Attempts int
	Pick     string
}

// IsZero reports whether the Check asks nothing of a result.
func (c Check) IsZero() bool { return c.Until == "" && c.Schema == "" && len(c.Protect) == 0 }

// Validate returns an error, in the words of the flags, if the Check cannot be used.
func (c Check) Validate() error { return c.validate(schema.Compile) }

// ValidateUntrusted is Validate for a Check that does not come from the user.
func (c Check) ValidateUntrusted() error { return c.validate(schema.CompileUntrusted) }

func (c Check) validate(compile func([]byte) (*schema.Schema, error)) error {
	switch {
	case c.Until != "" && strings.TrimSpace(c.Until) == "":
		return errors.New("--until is empty; give it the command that checks the result")
	case len(c.Until) > maxCommand || strings.Contains(c.Until, "\x00"):
		return fmt.Errorf("--until takes a command of up to %d KiB with no NUL; put it in a script", maxCommand>>10)
	case c.Tries < 0 || c.Tries > maxTries:
		return fmt.Errorf("--until-tries %d: give a number from 1 to %d", c.Tries, maxTries)
	case c.Attempts < 0 || c.Attempts > maxAttempts:
		return fmt.Errorf("--attempts %d: give a number from 1 to %d", c.Attempts, maxAttempts)
	case c.Pick != "" && c.Pick != PickFirst && c.Pick != PickSmallest:
		return fmt.Errorf("--pick %q: write %s or %s", c.Pick, PickFirst, PickSmallest)
	case c.Attempts > 0 && c.Until == "":
		return errors.New("--attempts needs --until, which decides between them")
	case c.Pick != "" && c.Attempts == 0:
		return errors.New("--pick chooses among several attempts; give --attempts too")
	case c.Timeout != 0 && c.Until == "":
		return errors.New("--until-timeout bounds the command of --until; give that too")
	case c.Tries != 0 && c.Until == "" && c.Schema == "":
		return errors.New("--until-tries counts the checks of --until or --schema; give one of them too")
	case len(c.Protect) > maxGlobs:
		return fmt.Errorf("--protect takes up to %d globs; name a directory, or use **", maxGlobs)
	}
	for _, glob := range c.Protect {
		if strings.TrimSpace(glob) == "" || len(glob) > maxGlob || !validGlob(glob) {
			return fmt.Errorf("--protect %.80q is not a glob of up to %d bytes, with no slash between braces; "+
				"write one such as '**/*_test.go'", glob, maxGlob)
		}
	}
	if c.Schema == "" {
		return nil
	}
	if _, err := compile([]byte(c.Schema)); err != nil {
		return fmt.Errorf("--schema: %w", err)
	}
	return nil
}

func (c Check) tries() int { return cmp.Or(c.Tries, defaultTries) }

// String names the Check for the user, by its main flags.
func (c Check) String() string {
	var flags []string
	if c.Until != "" {
		flags = append(flags, fmt.Sprintf("--until %q", truncate.Beginning(c.Until)))
	}
	for _, glob := range c.Protect {
		flags = append(flags, fmt.Sprintf("--protect %q", glob))
	}
	if c.Attempts > 0 {
		flags = append(flags, fmt.Sprintf("--attempts %d", c.Attempts))
	}
	if c.Schema != "" {
		flags = append(flags, "--schema")
	}
	return strings.Join(flags, " ")
}
