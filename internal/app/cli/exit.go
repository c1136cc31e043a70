package cli

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/nestbox/nestbox/orchestrator"
	"github.com/nestbox/nestbox/sandbox"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitBudget      = 3
	exitConflict    = 4
	exitUnverified  = 5
	exitTimeout     = 124
	exitSandbox     = 125
	exitInterrupted = 130
	exitBrokenPipe  = 141
)

// exitError sets the exit code. If err is nil, no message is printed.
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

// asUsageError is like usageError, but returns nil for nil.
func asUsageError(err error) error {
	if err == nil {
		return nil
	}
	return usageError(err)
}

// exitCode prints an error and returns the exit code for it.
func exitCode(err error) int {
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
	case errors.Is(err, orchestrator.ErrUnverified):
		return exitUnverified
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case errors.Is(err, orchestrator.ErrSandbox):
		return exitSandbox
	}
	return exitFailed
}

// commandExit passes on how the command of `exec` or `ask` ended: as a silent exit code, or nil for success.
func commandExit(result sandbox.Result, err error) error {
	switch {
	case errors.Is(err, syscall.EPIPE) && !errors.Is(err, orchestrator.ErrSandbox):
		return exitError{code: exitBrokenPipe}
	case err != nil:
		return err
	case slices.Contains(result.Hit, sandbox.LimitTime):
		return exitError{code: exitTimeout}
	case result.ExitCode != 0:
		return exitError{code: result.ExitCode}
	}
	return nil
}
