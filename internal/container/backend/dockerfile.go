package backend

import (
	"context"
	"errors"

	"github.com/nestbox/nestbox/internal/container/docker"
	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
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

// HasImage reports whether the engine has an image.
func HasImage(ctx context.Context, name string) (bool, error) {
	engine, err := dockerhost.Connect(ctx)
	if err != nil {
		return false, err
	}
	_, missing := engine.ImageInspect(ctx, name)
	return missing == nil, engine.Close()
}
