// Package backend chooses the container engine, so that no other package needs to know which engines there are.
// That is always one with Docker's API, found as the docker command finds it.
package backend

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/docker"
	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
)

// Open returns a Pool on the engine, and builds the image if the engine does not have it. It fails when the engine
// cannot enforce a limit. It also removes what dead runs have left on the engine.
func Open(ctx context.Context, options container.Options) (*container.Pool, error) {
	engine, err := docker.Connect(ctx, cmp.Or(options.ID, randomID()))
	if err != nil {
		return nil, err
	}
	return container.NewPool(ctx, engine, options)
}

// Sockets returns the paths at which an engine's socket may be. None of them may enter a container.
func Sockets() []string { return dockerhost.Sockets() }

// Describe connects to the engine, and says where it is and how it was found.
func Describe(ctx context.Context) (string, error) {
	found, err := dockerhost.Connect(ctx)
	if err != nil {
		return "", err
	}
	defer found.Close()
	return fmt.Sprintf("%s, from %s, API %s", found.Host, found.Source, found.ClientVersion()), nil
}

// Removed counts what Clean has removed.
type Removed = docker.Removed

// Clean removes what dead runs have left, old images, and the caches of workspaces that are gone. It also removes
// the cache of the workspace cacheOf, unless that is empty. It warns of volumes that may hold work.
func Clean(ctx context.Context, cacheOf string, warn func(string)) (Removed, error) {
	engine, err := docker.Connect(ctx, randomID())
	if err != nil {
		return Removed{}, err
	}
	removed, err := engine.Clean(ctx, cacheOf, warn)
	return removed, errors.Join(err, engine.Close(ctx))
}

// RemoveCache removes the cache of one workspace, and nothing else.
func RemoveCache(ctx context.Context, workspace string) error {
	engine, err := docker.Connect(ctx, randomID())
	if err != nil {
		return err
	}
	_, err = engine.RemoveCaches(ctx, func(other string) bool { return other == workspace })
	return errors.Join(err, engine.Close(ctx))
}

func randomID() string { return strings.ToLower(rand.Text()[:12]) }
