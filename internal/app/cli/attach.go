package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/run/picture"
)

func attachFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name: "attach", Usage: "add the picture in `FILE` to the task (PNG, JPEG, GIF or WebP)", KeepSpace: true,
	}
}

func checkPictureCount(count int) error {
	if count <= picture.MaxCount {
		return nil
	}
	return usageError(fmt.Errorf("a task may have %d pictures; put the others in the workspace, "+
		"where the agent can view them", picture.MaxCount))
}

// readAttached returns the pictures of --attach.
func readAttached(c *cli.Context) ([]agent.Image, error) {
	names := c.StringSlice("attach")
	if err := checkPictureCount(len(names)); err != nil {
		return nil, err
	}
	images := make([]agent.Image, len(names))
	for i, name := range names {
		if err := untilInterrupted(c, "", func() (err error) {
			if images[i], err = readPicture(name); err != nil {
				return usageError(fmt.Errorf("--attach %s: %w", name, err))
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return images, nil
}

func readPicture(name string) (agent.Image, error) {
	file, err := os.Open(name)
	if err != nil {
		return agent.Image{}, errors.Unwrap(err)
	}
	defer file.Close()
	image, err := picture.Read(file)
	if errors.Is(err, picture.ErrFormat) {
		err = fmt.Errorf("%w. Pipe a text in, or name a file of the workspace in the task", err)
	}
	return image, err
}

// withPictures returns work for a session that first attaches the pictures to its next task.
func withPictures(images []agent.Image, work func(*session) error) func(*session) error {
	return func(s *session) error {
		if err := s.Attach(images...); err != nil {
			return err
		}
		return work(s)
	}
}
