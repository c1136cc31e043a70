package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/journal"
)

// replay is `nestbox run --replay`.
func replay(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(errors.New("a replay takes its task from the recording; leave TASK out"))
	}
	path := c.String("replay")
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		if !journal.LooksLikeID(path) {
			return usageError(fmt.Errorf(
				"--replay %q is neither a file nor a run's id; give a run's id, or its events.jsonl", path))
		}
		if path, err = findJournal(c, path, nil); err != nil {
			return err
		}
	}
	cfg, options, err := loadOptions(c)
	if err != nil {
		return err
	}
	options.Replay = path
	return withSession(c.Context, options, progress(c, cfg), func(s *session) error {
		return s.finish(s.Replay(c.Context))
	})
}
