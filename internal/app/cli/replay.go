package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/transcript"
	"github.com/nestbox/nestbox/orchestrator"
)

func replayFlag() cli.Flag {
	return &cli.StringFlag{
		Name:  "replay",
		Usage: "run the commands recorded in `RUN|FILE` again, without a model, and report results that differ",
	}
}

// replay is --replay, of `nestbox run` and of `nestbox map`.
func replay(c *cli.Context) error {
	if c.Args().Present() {
		return usageError(fmt.Errorf("a replay takes its task from the recording; leave %s out", c.Command.ArgsUsage))
	}
	if hasCheckFlags(c) {
		return usageError(errors.New("a replay takes its check from the recording; leave out --until and the like"))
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
		if recorded, err := transcript.Load(path); err == nil {
			if err := repeatImageFile(c, recorded); err != nil {
				return err
			}
		}
	}
	cfg, options, err := loadOptions(c)
	if err != nil {
		return err
	}
	options.Replay = path
	recorded, err := transcript.Load(path)
	switch isMap := err == nil && recorded.Map != nil; {
	case isMap && c.IsSet("branch"):
		return usageError(errors.New("a replayed map takes its branches from the recording; leave --branch out"))
	case isMap:
		return runMap(c, cfg, options, orchestrator.Fanout{}, mapperOf(recorded))
	}
	if options.Branch, err = readBranch(c); err != nil {
		return err
	}
	return withSession(c.Context, options, progress(c, cfg), func(s *session) error {
		return s.finish(s.Replay(c.Context))
	})
}
