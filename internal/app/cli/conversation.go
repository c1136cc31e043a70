package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/base/suggest"
	"github.com/nestbox/nestbox/internal/base/textfile"
)

// converse is `nestbox` without a command.
func converse(c *cli.Context, signals *signals) error {
	if c.Bool("no-stdin") {
		return usageError(errors.New("a conversation reads stdin; give a task, or leave out --no-stdin"))
	}
	cfg, options, err := agentOptions(c, "")
	if err != nil {
		return err
	}
	options.KeepServices = true
	return withSession(c.Context, options, progress(c, cfg), func(s *session) error { return s.converse(c, signals) })
}

// converse takes a turn for each line.
func (s *session) converse(c *cli.Context, signals *signals) error {
	state, err := appdir.State()
	if err != nil {
		return usageError(err)
	}
	attended := tui.IsTerminal(os.Stdin)
	s.display.Flush()
	if attended {
		fmt.Fprintln(os.Stderr, "Type a task, or /remember TEXT. Ctrl-C stops a turn; q, exit or Ctrl-D leaves.")
	}
	prompt := tui.NewPrompt(filepath.Join(state, "history"))
	defer prompt.Close()
	// New notes go with the next task. A change to the system prompt would spoil the provider's cache.
	newNotes := ""
	for {
		line, err := prompt.Read(c.Context)
		switch {
		case errors.Is(err, io.EOF) && attended:
			fmt.Fprintln(os.Stderr)
			return nil
		case errors.Is(err, io.EOF), slices.Contains([]string{"q", "exit", "quit", "/exit", "/quit"}, line):
			return nil
		case err != nil:
			return promptError(err)
		case line == "":
			continue
		}
		prompt.Remember(line)
		if word := strings.Fields(line)[0]; word != "/remember" && suggest.Closest(word, []string{"/remember"}) != "" && word[0] == '/' {
			err = usageError(fmt.Errorf("there is no %s; did you mean /remember?", word))
		} else if word == "/remember" {
			var note string
			note, err = addNote(strings.TrimSpace(strings.TrimPrefix(line, "/remember")))
			newNotes += note
		} else {
			ctx, done := signals.forTurn()
			err, newNotes = s.turn(ctx, line+newNotes), ""
			done()
		}
		// A script that feeds the conversation must learn of a failed turn.
		goOn := attended || errors.Is(err, errInterrupted)
		if err != nil && (!goOn || s.Err() != nil || c.Err() != nil) {
			return err
		} else if err != nil {
			say(err.Error())
		}
	}
}

// addNote returns what to tell the model.
func addNote(text string) (string, error) {
	if text == "" {
		return "", usageError(errors.New("write /remember TEXT"))
	}
	path, err := config.AddNote(text)
	if err != nil {
		return "", err
	}
	say("remembered in " + path)
	return "\n\nA new standing note of the user's: " + text, nil
}

// promptError gives a line that is too long for a task the exit code of such a task.
func promptError(err error) error {
	if errors.Is(err, textfile.ErrLongLine) {
		return usageError(fmt.Errorf("%w; put the text in a file of the workspace and name that file", err))
	}
	return err
}
