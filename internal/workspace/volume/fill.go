package volume

import (
	"context"
	"errors"
	"io"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
)

// Fill writes what produce adds into the volume of a mount. No container may have used that volume yet, since the first
// decides its owner.
func Fill(
	ctx context.Context, runner container.Runner, into container.Mount, produce func(*guestcopy.Writer) error,
) error {
	into.Target, into.ReadOnly = protocol.CopyDir, false
	return (&Maker{Runner: runner}).stream(ctx, into, func(w io.Writer) error {
		stream := guestcopy.NewWriter(w)
		return errors.Join(produce(stream), stream.Close())
	})
}
