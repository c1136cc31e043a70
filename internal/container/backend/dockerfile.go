package backend

import (
	"context"
	"errors"

	"github.com/nestbox/nestbox/internal/container/docker"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
)

// Build returns the image of a project's Dockerfile, and builds it if the engine does not have it.
func Build(ctx context.Context, job dockerfile.Job) (dockerfile.Image, error) {
	engine, err := docker.Connect(ctx, randomID())
	if err != nil {
		return dockerfile.Image{}, err
	}
	built, err := engine.BuildProject(ctx, job)
	return built, errors.Join(err, engine.Disconnect())
}
