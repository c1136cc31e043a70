package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/docker"
	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
)

// maxBuilds bounds the workers that one build may lose.
const maxBuilds = 3

// Build returns the image of a project's Dockerfile, and builds it if the engine of the options does not have it.
func Build(ctx context.Context, options container.Options, job dockerfile.Job) (dockerfile.Image, error) {
	if options.Engine.IsCluster() {
		return buildOnWorker(ctx, options, job)
	}
	engine, err := docker.ConnectTo(ctx, randomID(), options.Engine.DockerAddress())
	if err != nil {
		return dockerfile.Image{}, err
	}
	built, err := engine.BuildProject(ctx, job)
	return built, errors.Join(err, engine.Disconnect())
}

// buildOnWorker starts a worker for the build alone. This machine keeps the image for those that do the work.
func buildOnWorker(ctx context.Context, options container.Options, job dockerfile.Job) (dockerfile.Image, error) {
	name, _ := job.Names()
	if kept, err := HasImage(ctx, options, name); err != nil || kept && !job.Rebuild {
		return dockerfile.Image{Name: name}, err
	}
	for try := 1; ; try++ {
		built, lost, err := buildOnNewWorker(ctx, options, job)
		if lost == nil || try == maxBuilds {
			return built, cmp.Or(lost, err)
		}
		_, _ = fmt.Fprintf(job.Progress, "The build starts again, because %v.\n", lost)
	}
}

// buildOnNewWorker sets lost if the build has failed with its worker.
func buildOnNewWorker(
	ctx context.Context, options container.Options, job dockerfile.Job,
) (built dockerfile.Image, lost, err error) {
	workers, w, err := startOne(ctx, options)
	if err != nil {
		return built, nil, err
	}
	engine, err := workers.connect(ctx, w, randomID())
	if err == nil {
		built, err = engine.BuildProject(ctx, job)
		err = errors.Join(err, engine.Disconnect())
	}
	if err != nil {
		if why := w.Check(ctx); why != nil && ctx.Err() == nil {
			lost = fmt.Errorf("the worker %s was lost: %w", w.Name(), why)
		}
	}
	return built, lost, errors.Join(err, workers.Close(context.WithoutCancel(ctx)))
}

// HasImage reports whether the engine of the options has an image or, for a cluster, this machine has kept it.
func HasImage(ctx context.Context, options container.Options, name string) (bool, error) {
	if options.Engine.IsCluster() {
		workers, err := OpenWorkers(ctx, options)
		if err != nil {
			return false, err
		}
		kept, err := docker.IsKept(ctx, workers.Scope(), name)
		return kept, errors.Join(err, workers.Close(ctx))
	}
	engine, err := dockerhost.ConnectTo(ctx, options.Engine.DockerAddress())
	if err != nil {
		return false, err
	}
	_, missing := engine.ImageInspect(ctx, name)
	return missing == nil, engine.Close()
}
