package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/run/picture"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

// silentPipe is how long stdin may stay silent before the user is told what nestbox waits for.
const silentPipe = time.Second

// readInput returns the text that is piped in, and the pictures of stdin and --attach.
func readInput(c *cli.Context) ([]byte, []agent.Image, error) {
	attached, err := readAttached(c)
	if err != nil || c.Bool("no-stdin") || tui.IsTerminal(os.Stdin) {
		return nil, attached, err
	}
	const waiting = "waiting for stdin to end, to add it to the task; if there is no input, use --no-stdin"
	var input []byte
	var piped []agent.Image
	err = untilInterrupted(c, waiting, func() (err error) {
		input, piped, err = readPiped(bufio.NewReader(os.Stdin))
		return asUsageError(err)
	})
	if err != nil {
		return nil, nil, err
	}
	return input, append(attached, piped...), checkPictureCount(len(attached) + len(piped))
}

func readPiped(stdin *bufio.Reader) (text []byte, _ []agent.Image, err error) {
	// Peek fails for a short input too. Any other error comes again with the next read.
	if head, _ := stdin.Peek(picture.HeadSize); !picture.Is(head) {
		text, err = prompt.ReadInput(stdin)
		return text, nil, err
	}
	image, err := picture.Read(stdin)
	if err != nil {
		return nil, nil, fmt.Errorf("the picture on stdin: %w", err)
	}
	return nil, []agent.Image{image}, nil
}

// untilInterrupted calls read and returns early on Ctrl-C, since neither opening a named pipe nor reading can be
// cancelled. If read is slow it prints waiting, unless that is "". After an interruption read is still running, so the
// caller must not use what it sets.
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

// interruptible lets Ctrl-C abandon an action whose file may be a pipe. The action must have nothing to clean up.
func interruptible(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error { return untilInterrupted(c, "", func() error { return action(c) }) }
}

// confirm asks a question at the terminal. Only yes counts, and Ctrl-D means no.
func confirm(ctx context.Context, question string) (bool, error) {
	answer, err := tui.Ask(ctx, question+" [y/N]")
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}
