package volume

import (
	"context"
	"errors"
	"io"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
)

// Fill writes what produce adds into the volume of a mount, whose Target the image gives to the user.
func Fill(
	ctx context.Context, runner container.Runner, into container.Mount, produce func(*guestcopy.Writer) error,
) error {
	into.ReadOnly = false
	// What suits a remote engine costs a local one little, at this size.
	return (&Maker{Runner: runner, Remote: true}).stream(ctx, into, func(w io.Writer) error {
		stream := guestcopy.NewWriter(w)
		return errors.Join(produce(stream), stream.Close())
	})
}
