package sandbox

import (
	"context"
	"fmt"
	"io"

	"github.com/nestbox/nestbox/internal/container/engine"
)

// blindEngine cannot see this machine's files, and is sent no Bind: it might mount a directory of its own with that path.
type blindEngine struct {
	engine.Engine
	why string
}

func (e blindEngine) Start(ctx context.Context, mounts []engine.Mount, connect func(io.ReadWriteCloser) error) (engine.Container, error) {
	for _, m := range mounts {
		if m.Kind == engine.Bind {
			return nil, unfitError{fmt.Errorf("cannot mount %s, since the engine does not see this machine's files (%s); "+
				"copy them into a Scratch volume, or use a local engine", m.Source, e.why)}
		}
	}
	return e.Engine.Start(ctx, mounts, connect)
}
