package docker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	containertypes "github.com/docker/docker/api/types/container"

	"github.com/nestbox/nestbox/internal/base/clock"
)

// startError is the engine's refusal to create or start a helper.
type startError struct{ error }

// runHelper runs a container whose program is the guest's binary in one of its other modes, and no command. It decodes
// the JSON that the program prints into report, and returns when the container is gone.
func (e *Engine) runHelper(
	ctx context.Context, config *containertypes.Config, host *containertypes.HostConfig, timeout time.Duration,
	report any,
) error {
	if err := e.prepareForPodman(ctx, host); err != nil {
		return err
	}
	// A start is never cancelled: the engine would finish it anyway.
	steady := context.WithoutCancel(ctx)
	created, err := e.api.ContainerCreate(steady, config, host, nil, nil, "")
	if err != nil {
		return startError{err}
	}
	c := e.newInstance(created.ID)
	defer func() {
		c.closePipe()
		ctx, cancel := clock.WithTimeout(steady, removeTimeout)
		defer cancel()
		// Close tries again, and reports what is still there.
		_ = e.removeContainer(ctx, c.id)
	}()
	if err := c.start(steady, created.Warnings, func(io.ReadWriteCloser) error { return nil }); err != nil {
		return startError{c.Explain(err)}
	}
	ctx, cancel := clock.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(ctx, c.closePipe)()
	if err := json.NewDecoder(io.LimitReader(c, 1<<20)).Decode(report); err != nil {
		return c.Explain(fmt.Errorf("a container's guest did not start (%w)", err))
	}
	return nil
}
