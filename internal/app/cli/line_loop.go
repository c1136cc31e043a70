package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/nestbox/nestbox/internal/app/editor"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/textfile"
)

// lineLoop describes a conversation, in which each line of stdin is one request.
type lineLoop struct {
	// greeting is shown to a person at a terminal.
	greeting string
	// historyFile is a name in the state directory.
	historyFile string
	// extraQuitWords end the conversation, as q and exit do.
	extraQuitWords []string
	// survivesInterrupt goes on to the next line after Ctrl-C even if stdin is not a terminal.
	survivesInterrupt bool
	// handle gets each line that is not blank, with a context that Ctrl-C ends.
	handle func(ctx context.Context, line string) error
}

// eachLine holds a conversation until stdin ends or the user leaves. At a terminal it prints the error of a request
// and goes on. Otherwise it returns the first one, since a script that feeds the conversation must learn of it.
func (s *session) eachLine(ctx context.Context, signals *signals, loop lineLoop) error {
	state, err := appdir.State()
	if err != nil {
		return usageError(err)
	}
	interactive := tui.IsTerminal(os.Stdin)
	s.display.Flush()
	if interactive {
		fmt.Fprintln(os.Stderr, loop.greeting)
	}
	read, remember := tui.NewLines().Read, func(string) {}
	if interactive && tui.IsTerminal(os.Stdout) && tui.CanDraw(os.Stderr) {
		history := editor.OpenHistory(filepath.Join(state, loop.historyFile))
		read, remember = history.Read, history.Add
	}
	quitWords := append([]string{"q", "exit", "quit", "/exit", "/quit"}, loop.extraQuitWords...)
	for {
		line, err := read(ctx)
		switch {
		case errors.Is(err, io.EOF) && interactive:
			fmt.Fprintln(os.Stderr)
			return nil
		case errors.Is(err, io.EOF), slices.Contains(quitWords, line):
			return nil
		case err != nil:
			return promptError(err)
		case line == "":
			continue
		}
		remember(line)
		turn, done := signals.forTurn()
		err = loop.handle(turn, line)
		done()
		if err == nil {
			continue
		}
		goOn := interactive || loop.survivesInterrupt && errors.Is(err, errInterrupted)
		if !goOn || s.Err() != nil || ctx.Err() != nil {
			return err
		}
		say(err.Error())
	}
}

// promptError gives a line that is too long for a task the exit code of such a task.
func promptError(err error) error {
	if errors.Is(err, textfile.ErrLongLine) {
		return usageError(fmt.Errorf("%w; put the text in a file of the workspace and name that file", err))
	}
	return err
}
