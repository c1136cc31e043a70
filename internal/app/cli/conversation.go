package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/slash"
	"github.com/nestbox/nestbox/internal/base/suggest"
)

// historyFile, in the state directory, keeps what was entered in conversations.
const historyFile = "history"

// conversationAction is `nestbox` without a command.
func conversationAction(c *cli.Context, signals *signals) error {
	if c.Bool("no-stdin") {
		return usageError(errors.New("a conversation reads stdin; give a task, or leave out --no-stdin"))
	}
	cfg, options, err := agentOptions(c, "")
	if err != nil {
		return err
	}
	pictures, err := readAttached(c)
	if err != nil {
		return err
	}
	if canChat(c) {
		return holdChat(c, signals, cfg, options, pictures, false)
	}
	options.KeepServices = true
	return withSession(c.Context, options, progress(c, cfg), withPictures(pictures, func(s *session) error {
		return s.converse(c.Context, signals)
	}))
}

// converse takes a turn for each line of stdin, where a program is at either end.
func (s *session) converse(ctx context.Context, signals *signals) error {
	// New notes go with the next task, since a change to the system prompt would invalidate the provider's cache.
	newNotes := ""
	return s.eachLine(ctx, signals, lineLoop{
		greeting:          "Type a task, or /remember TEXT. Ctrl-C stops a turn; q, exit or Ctrl-D leaves.",
		historyFile:       historyFile,
		survivesInterrupt: true,
		handle: func(ctx context.Context, line string) error {
			word := strings.Fields(line)[0]
			if word == "/remember" {
				note, err := addNote(strings.TrimSpace(strings.TrimPrefix(line, word)))
				newNotes += note
				return err
			}
			if word[0] == '/' && suggest.Closest(word, []string{"/remember"}) != "" {
				return usageError(fmt.Errorf("there is no %s; did you mean /remember?", word))
			}
			task := line + newNotes
			newNotes = ""
			return s.turn(ctx, task)
		},
	})
}

// addNote saves a note, and returns the text that tells the model of it.
func addNote(text string) (string, error) {
	path, forModel, err := slash.Remember(text)
	if errors.Is(err, slash.ErrUsage) {
		return "", usageError(err)
	} else if err != nil {
		return "", err
	}
	say("remembered in " + path)
	return forModel, nil
}
