package volume

import (
	"context"
	"fmt"
	"io"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
)

// Export writes all files of a volume to w, compressed, for Import on another engine. The host does not look into
// them. It fails rather than write more than maxBytes. The Maker must be Remote.
func (m *Maker) Export(ctx context.Context, from container.Mount, w io.Writer, maxBytes int64) error {
	from.Target = protocol.CopyDir
	spec := container.Spec{Mounts: []container.Mount{from}, Stdout: &boundedWriter{
		to: w, room: maxBytes, full: fmt.Errorf("it is over %s, compressed", units.BytesSize(float64(maxBytes))),
	}}
	args := guestcopy.Remote{}.Args(guestcopy.ReadArgs(from.Target, ""))
	return m.feed(ctx, spec, args, func(io.Writer) error { return nil })
}

// Import adds to a volume the files that Export has written.
func (m *Maker) Import(ctx context.Context, into container.Mount, exported io.Reader) error {
	into.Target = protocol.CopyDir
	spec := container.Spec{Mounts: []container.Mount{into}, Stdin: exported}
	return m.run(ctx, spec, guestcopy.Remote{}.Args(guestcopy.WriteArgs(into.Target)))
}
