package orchestrator

import (
	"fmt"
	"io"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/run/picture"
)

// ReadImage reads a PNG, JPEG, GIF or WebP picture of up to 32 MiB and 64 million pixels. It returns it upright, scaled
// down for a model, and without its metadata.
func ReadImage(file io.Reader) (agent.Image, error) { return picture.Read(file) }

// Attach adds pictures from ReadImage to the task of the next Turn, which may have eight.
func (r *Run) Attach(images ...agent.Image) error {
	if len(r.chat.Attached)+len(images) > picture.MaxCount {
		return optionsError(fmt.Errorf("a task may have %d pictures", picture.MaxCount))
	}
	if err := picture.Check(images); err != nil {
		return optionsError(err)
	}
	for _, image := range images {
		name, err := r.log.Images().Save(image)
		if err != nil {
			return err
		}
		r.chat.Attached = append(r.chat.Attached, name)
	}
	return nil
}
