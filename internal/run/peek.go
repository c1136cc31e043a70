package run

import (
	"context"
	"io"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/container"
)

// Peek is Inspect for a script that sees all that the agent's commands see, and may show pictures with `view_image`.
// It returns those, stored. The caller bounds and redacts what the script prints.
func (e *Executor) Peek(ctx context.Context, a *Agent, script string, stdout io.Writer) ([]agent.Image, error) {
	shown := &gallery{store: e.Log.Images()}
	_, err := e.RunnerOf(a).Run(ctx, container.Spec{
		Script: script, Mounts: a.layout().Confined().Mounts(), Dir: a.Workspace.Host.Location.Root,
		State: container.State{Dir: a.Shell.Dir}, Stdout: stdout, Stderr: io.Discard, Timeout: time.Minute,
		Serve: Grant{Picture: shown.answer}.server(),
	})
	if err != nil {
		return nil, e.Life.SandboxFailed(ctx, err)
	}
	return shown.images(), nil
}
