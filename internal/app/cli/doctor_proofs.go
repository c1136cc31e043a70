package cli

import (
	"context"
	"fmt"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/proof"
)

// prove tests the sandbox's promises on a pool that was opened with options.
func (d *doctor) prove(ctx context.Context, pool *container.Pool, options container.Options, mounts []container.Mount) {
	subject := proof.Subject{
		Runner: pool, Limits: pool.Info().Limits, Mounts: mounts, NoOverlays: options.NoOverlays,
		Small: func(ctx context.Context, limits container.Limits) (container.Runner, func(), error) {
			small := options
			small.Limits = limits
			other, err := backend.Open(ctx, small)
			return other, func() { d.close(other) }, err
		},
	}
	subject.Limits.CPUs = options.Limits.CPUs
	if options.Engine.IsCluster() {
		// Another pool would wait for another worker.
		subject.Small = nil
	}
	verdicts := map[proof.Verdict]string{proof.Kept: "ok", proof.Doubtful: "warn", proof.Broken: "FAIL"}
	for _, finding := range proof.All(ctx, subject) {
		d.failed = d.failed || finding.Verdict == proof.Broken
		d.print(verdicts[finding.Verdict], finding.Name, finding.Text)
	}
}

// suggestRuntime names a faster runtime of the engine, if the user has chosen none and that one works.
func (d *doctor) suggestRuntime(ctx context.Context, info container.Info, options container.Options) {
	if info.FasterRuntime == "" || options.Runtime != "" || options.Engine.IsCluster() || d.failed {
		return
	}
	options.Runtime = info.FasterRuntime
	pool, err := backend.Open(ctx, options)
	if err != nil {
		return
	}
	defer d.close(pool)
	if proof.Isolated(ctx, pool) {
		d.print("note", "speed", fmt.Sprintf("crun works on this engine, and starts containers faster than runc; "+
			"choose it with --runtime %s, or with the setting sandbox.runtime", options.Runtime))
	}
}

func (d *doctor) close(pool *container.Pool) {
	if err := pool.Close(); err != nil {
		d.warn("engine", []string{err.Error()})
	}
}
