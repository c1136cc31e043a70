package backend

import (
	"context"
	"errors"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/docker"
	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
)

// Build returns the image of a project's Dockerfile, and builds it if the engine does not have it.
func Build(ctx context.Context, choice container.EngineChoice, job dockerfile.Job) (dockerfile.Image, error) {
	engine, err := docker.ConnectTo(ctx, randomID(), choice.DockerAddress())
	if err != nil {
		return dockerfile.Image{}, err
	}
	built, err := engine.BuildProject(ctx, job)
	return built, errors.Join(err, engine.Disconnect())
}

// HasImage reports whether the engine has an image.
func HasImage(ctx context.Context, choice container.EngineChoice, name string) (bool, error) {
	engine, err := dockerhost.ConnectTo(ctx, choice.DockerAddress())
	if err != nil {
		return false, err
	}
	_, missing := engine.ImageInspect(ctx, name)
	return missing == nil, engine.Close()
}
