package cli

import (
	"context"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// silentPipe is how long stdin may stay silent before the user is told what nestbox waits for.
const silentPipe = time.Second

// readInput returns what is piped in.
func readInput(c *cli.Context) ([]byte, error) {
	if c.Bool("no-stdin") || tui.IsTerminal(os.Stdin) {
		return nil, nil
	}
	var input []byte
	if err := untilInterrupted(c, "waiting for stdin to end, to add it to the task; if there is no input, use --no-stdin", func() (err error) {
		input, err = prompt.ReadInput(os.Stdin)
		return asUsageError(err)
	}); err != nil {
		return nil, err
	}
	return input, nil
}

// untilInterrupted reads the user's input in a way that Ctrl-C ends, since neither the opening of a named pipe nor a
// read can be cancelled. If the input is slow it says what nestbox is waiting for, unless waiting is "".
// After an interruption read goes on, so what it sets must not be used.
func untilInterrupted(c *cli.Context, waiting string, read func() error) error {
	done := make(chan error, 1)
	go func() { done <- read() }()
	notice := time.After(silentPipe)
	for {
		select {
		case err := <-done:
			return err
		case <-notice:
			if waiting != "" {
				say(waiting)
			}
		case <-c.Done():
			return context.Cause(c.Context)
		}
	}
}

// interruptible is for an action that has nothing to clean up, and whose file may be a pipe.
func interruptible(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error { return untilInterrupted(c, "", func() error { return action(c) }) }
}
