package docker

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	containertypes "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container/docker/shims"
)

const (
	// exitTimeout is how long a container gets to disappear by itself before it is killed.
	exitTimeout = 2 * time.Second
	// That wait is repeated, up to crowdTimeout, while more than crowd containers are ending.
	crowd, crowdTimeout = 4, 40 * time.Second
	// autoRemoveTimeout is how long the engine's own removal is left alone. When a request to kill or remove meets it,
	// Docker 20.10 can list the container as "Removal In Progress" until it is restarted.
	autoRemoveTimeout = 10 * time.Second
)

// instance implements container.Container, and is the host's end of the pipe.
type instance struct {
	engine *Engine
	id     string
	attach types.HijackedResponse
	stdout *io.PipeReader
	// stderr is the container's stderr. It is complete when drained is closed.
	stderr  *truncate.Buffer
	drained chan struct{}
	// volumes belong to this container alone, and the engine does not know that.
	volumes []string
	seat    *shims.Seat
}

func (e *Engine) newInstance(id string) *instance {
	return &instance{engine: e, id: id, stderr: truncate.New(2000), drained: make(chan struct{})}
}

func (c *instance) start(ctx context.Context, warnings []string, connect func(io.ReadWriteCloser) error) error {
	for _, warning := range warnings {
		if strings.Contains(warning, "discarded") && !strings.Contains(strings.ToLower(warning), "swap") {
			return fmt.Errorf("the engine dropped a limit (%s); "+
				"turn it off with --memory, --cpus or --pids off", warning)
		}
	}
	var err error
	if c.attach, err = c.engine.attach(ctx, c.id); err != nil {
		return fmt.Errorf("cannot attach to a container: %w", err)
	}
	var stdout *io.PipeWriter
	c.stdout, stdout = io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(stdout, c.stderr, c.attach.Reader)
		close(c.drained)
		stdout.CloseWithError(err)
	}()
	if err := c.engine.confirm(); err != nil {
		return err
	}
	if err := connect(c); err != nil {
		return err
	}
	if err := c.engine.api.ContainerStart(ctx, c.id, containertypes.StartOptions{}); err != nil {
		return fmt.Errorf("cannot start a container: %w", err)
	}
	return nil
}

func (c *instance) ID() string                  { return c.id }
func (c *instance) Read(p []byte) (int, error)  { return c.stdout.Read(p) }
func (c *instance) Write(p []byte) (int, error) { return c.attach.Conn.Write(p) }

func (c *instance) Close() error {
	c.closePipe()
	return nil
}

func (c *instance) closePipe() {
	if c.stdout != nil {
		c.attach.Close()
		_ = c.stdout.Close()
		<-c.drained
	}
}

func (c *instance) Explain(err error) error {
	c.closePipe()
	if stderr := strings.TrimSpace(c.stderr.String()); stderr != "" {
		err = fmt.Errorf("%w: %s", err, stderr)
	}
	return c.engine.api.Explain(context.Background(), c.engine.info.explainConfinement(c.engine.guest.Explain(err)))
}

func (c *instance) Remove(ctx context.Context) error {
	defer c.seat.Leave()
	if err := c.end(ctx); err != nil {
		return err
	}
	for _, name := range c.volumes {
		// Close tries again, and reports what is still there.
		_, _ = c.engine.removeVolume(ctx, name)
	}
	return nil
}

func (c *instance) end(ctx context.Context) error {
	c.closePipe()
	c.engine.ending.Add(1)
	defer c.engine.ending.Add(-1)
	// Among many, a container is slow to end and not stuck, and the last of them gets one more wait.
	for waited, crowded := time.Duration(0), true; crowded && waited < crowdTimeout; waited += exitTimeout {
		crowded = c.engine.ending.Load() > crowd
		if c.engine.awaitRemoval(ctx, c.id, exitTimeout) {
			return nil
		}
		crowded = crowded || c.engine.ending.Load() > crowd
	}
	// The engine removes a container that was killed. This fails if it has ended meanwhile.
	_ = c.engine.api.ContainerKill(ctx, c.id, "KILL")
	if c.engine.awaitRemoval(ctx, c.id, autoRemoveTimeout) {
		return nil
	}
	return c.engine.removeContainer(ctx, c.id)
}

func (e *Engine) attach(ctx context.Context, id string) (types.HijackedResponse, error) {
	options := containertypes.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true}
	if e.info.Podman {
		return e.attachOnPodman(ctx, id, options)
	}
	return e.api.ContainerAttach(ctx, id, options)
}

// removeContainer kills a container and returns when it is gone.
func (e *Engine) removeContainer(ctx context.Context, id string) error {
	for {
		err := e.api.ContainerRemove(ctx, id, containertypes.RemoveOptions{Force: true, RemoveVolumes: true})
		if err == nil || cerrdefs.IsNotFound(err) {
			return nil
		}
		if !cerrdefs.IsConflict(err) {
			return fmt.Errorf("cannot remove container %.12s: %w", id, err)
		}
		// The engine is already removing it.
		if e.awaitRemoval(ctx, id, autoRemoveTimeout) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// awaitRemoval reports whether a container has gone within the time.
func (e *Engine) awaitRemoval(ctx context.Context, id string, timeout time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	removed, failed := e.api.ContainerWait(ctx, id, containertypes.WaitConditionRemoved)
	select {
	case <-removed:
		return true
	case err := <-failed:
		return cerrdefs.IsNotFound(err)
	}
}
