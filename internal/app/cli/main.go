// Package cli is the command line: it turns arguments into a run, and the run's end into an exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/container/guest"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/mountprobe"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/guestcmd"
	"github.com/nestbox/nestbox/internal/workspace/volume"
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

// Main runs nestbox, on the host or in one of its roles inside a container, and returns the exit code.
func Main(args []string) int {
	switch {
	case filepath.Base(args[0]) == filepath.Base(protocol.AgentPath) && inContainer():
		return guestcmd.Agent(args[1:], os.Stdin, os.Stdout, os.Stderr)
	case filepath.Base(args[0]) == filepath.Base(protocol.ServicePath) && inContainer():
		return guestcmd.Service(args[1:], os.Stdout, os.Stderr)
	case len(args) == 2 && args[1] == protocol.ModeGuest:
		return report(guest.Run())
	case len(args) == 2 && args[1] == protocol.ModeLoop:
		return report(guestcmd.Subagent(context.Background()))
	case len(args) > 2 && args[1] == protocol.ModeCopy && inContainer():
		return report(volume.Main(args[2:], os.Stdin, os.Stdout))
	case len(args) > 2 && args[1] == protocol.ModeProbe && inContainer():
		return report(mountprobe.Print(os.Stdout, args[2:]))
	}
	image.SelfIsGuest = true
	signals := watchSignals()
	defer signals.stop()
	return report(runApp(signals, args[1:]))
}

func inContainer() bool {
	_, err := os.Stat(protocol.GuestPath)
	return err == nil
}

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

// say prints a message of nestbox's own. It may quote a model, a server or a container.
func say(text string) { fmt.Fprintln(os.Stderr, "nestbox: "+tui.Safe(text)) }
