package container

import (
	"context"
	"fmt"
	"io"
)

// remoteEngine is an engine that cannot see this machine's files. It refuses every Bind, since the engine might mount
// a directory of its own that has the same path.
type remoteEngine struct {
	Engine
	why string
}

func (e remoteEngine) Start(
	ctx context.Context, mounts []Mount, connect func(io.ReadWriteCloser) error,
) (Container, error) {
	for _, m := range mounts {
		if m.Kind == Bind {
			return nil, unfitError{fmt.Errorf("cannot mount %s, since the engine does not see this machine's files "+
				"(%s); copy them into a Scratch volume, or use a local engine", m.Source, e.why)}
		}
	}
	return e.Engine.Start(ctx, mounts, connect)
}
