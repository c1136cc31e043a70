package run

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/nestbox/nestbox/internal/base/remedy"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/verify"
)

// The kinds of error, which package orchestrator exports and explains.
var (
	ErrOptions  = errors.New("wrong usage or configuration")
	ErrBudget   = errors.New("a budget ran out")
	ErrConflict = errors.New("a conflict")
	ErrSandbox  = errors.New("the sandbox failed")

	ErrUnverified = verify.ErrUnverified
)

// errSuperseded is the kind of error of an attempt that has lost to another.
var errSuperseded = errors.New("another attempt was picked")

// WithKind returns an error with the text of err, for which errors.Is finds kind too.
func WithKind(kind, err error) error { return kindError{err, kind} }

type kindError struct{ err, kind error }

func (e kindError) Error() string   { return e.err.Error() }
func (e kindError) Unwrap() []error { return []error{e.err, e.kind} }

// SandboxError gives a failure of the engine its kind, which is ErrOptions if the user's own choice is at fault.
func SandboxError(err error) error {
	if _, usersChoice := errors.AsType[container.SetupError](err); usersChoice {
		return WithKind(ErrOptions, err)
	}
	return fmt.Errorf("%w: %w", ErrSandbox, err)
}

func diskIsFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// diskOrSandbox is SandboxError for work that also writes the state directory, whose being full is no fault of the
// sandbox.
func diskOrSandbox(err error) error {
	if diskIsFull(err) {
		return fmt.Errorf("%w; free some space", err)
	}
	return SandboxError(err)
}

// OutcomeOf returns how the journal records work that ended with this answer and error.
func OutcomeOf(answer string, err error) journal.Outcome {
	if err == nil {
		return journal.Outcome{Status: journal.StatusOK, Answer: answer}
	}
	outcome := journal.Outcome{Status: journal.StatusFailed, Answer: answer, Error: err.Error(), Remedy: remedy.Of(err)}
	switch {
	case errors.Is(err, ErrBudget):
		outcome.Status = journal.StatusBudget
	case errors.Is(err, ErrConflict):
		outcome.Status = journal.StatusConflict
	case errors.Is(err, errSuperseded):
		outcome.Status = journal.StatusSuperseded
	case errors.Is(err, ErrUnverified):
		outcome.Status = journal.StatusUnverified
	case errors.Is(err, ErrLost):
		outcome.Status = journal.StatusLost
	case errors.Is(err, ErrSandbox):
		outcome.Status = journal.StatusSandbox
	case errors.Is(err, context.Canceled):
		outcome.Status = journal.StatusInterrupted
	}
	return outcome
}
