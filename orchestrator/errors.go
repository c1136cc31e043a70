package orchestrator

import (
	"errors"

	"github.com/nestbox/nestbox/internal/run"
)

// The kinds of error, for errors.Is. An interruption is context.Canceled.
var (
	// ErrOptions means that the Options or a task cannot be used as they are.
	ErrOptions = run.ErrOptions
	// ErrBudget means that a part of the Budget ran out.
	ErrBudget = run.ErrBudget
	// ErrConflict means that changes could not be merged.
	ErrConflict = run.ErrConflict
	// ErrUnverified means that a result never passed its Check.
	ErrUnverified = run.ErrUnverified
	// ErrSandbox means that the engine, an image or a container failed.
	ErrSandbox = run.ErrSandbox
)

var errNoModel = optionsError(errors.New("the run has no model"))

func optionsError(err error) error { return run.WithKind(ErrOptions, err) }
