package cli

import (
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/orchestrator"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitBudget      = 3
	exitConflict    = 4
	exitTimeout     = 124
	exitSandbox     = 125
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

// exitError sets the exit code. Without an err there is nothing more to say.
type exitError struct {
	err  error
	code int
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

func usageError(err error) error { return exitError{err, exitUsage} }

// asUsageError is usageError for what may be no error.
func asUsageError(err error) error {
	if err == nil {
		return nil
	}
	return usageError(err)
}

// report prints an error and returns its exit code.
func report(err error) int {
	if err == nil {
		return 0
	}
	exit, hasCode := errors.AsType[exitError](err)
	if !hasCode || exit.err != nil {
		say(err.Error())
	}
	switch {
	case hasCode:
		return exit.code
	case errors.Is(err, orchestrator.ErrOptions):
		return exitUsage
	case errors.Is(err, orchestrator.ErrBudget):
		return exitBudget
	case errors.Is(err, orchestrator.ErrConflict):
		return exitConflict
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case errors.Is(err, orchestrator.ErrSandbox):
		return exitSandbox
	}
	return exitFailed
}

func commandExit(code int) error { return exitError{code: code} }
