package orchestrator

import (
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
)

// The kinds of error, for errors.Is. An interruption is context.Canceled.
var (
	// ErrOptions means that the Options or a task cannot be used as they are.
	ErrOptions = errors.New("wrong usage or configuration")
	// ErrBudget means that a part of the Budget ran out.
	ErrBudget = errors.New("a budget ran out")
	// ErrConflict means that changes could not be merged.
	ErrConflict = errors.New("a conflict")
	// ErrSandbox means that the engine, an image or a container failed.
	ErrSandbox = errors.New("the sandbox failed")
)

// kindError gives an error one of those kinds without changing its text.
type kindError struct{ err, kind error }

func (e kindError) Error() string   { return e.err.Error() }
func (e kindError) Unwrap() []error { return []error{e.err, e.kind} }

func optionsError(err error) error { return kindError{err, ErrOptions} }
func budgetError(err error) error  { return kindError{err, ErrBudget} }

func sandboxError(err error) error {
	if _, usersChoice := errors.AsType[container.SetupError](err); usersChoice {
		return optionsError(err)
	}
	return fmt.Errorf("%w: %w", ErrSandbox, err)
}

func outcome(answer string, err error) journal.Outcome {
	out := journal.Outcome{Status: journal.StatusFailed, Answer: answer}
	switch {
	case err == nil:
		out.Status = journal.StatusOK
		return out
	case errors.Is(err, ErrBudget):
		out.Status = journal.StatusBudget
	case errors.Is(err, ErrConflict):
		out.Status = journal.StatusConflict
	case errors.Is(err, ErrSandbox):
		out.Status = journal.StatusSandbox
	case errors.Is(err, context.Canceled):
		out.Status = journal.StatusInterrupted
	}
	out.Error = err.Error()
	return out
}
