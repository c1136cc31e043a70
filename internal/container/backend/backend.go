// Package backend chooses the container engine, so that no other package needs to know which engines there are.
// That is always one with Docker's API: on one machine, or in each worker pod of a cluster.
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
	if err := container.CheckAddress(options.Engine.Address); err != nil {
		return nil, container.SetupError{Err: fmt.Errorf("cannot use the engine %q: %w", options.Engine.Address, err)}
	}
	options.ID = cmp.Or(options.ID, randomID())
	if options.Engine.IsCluster() {
		return openOnOneWorker(ctx, options)
	}
	engine, err := docker.ConnectTo(ctx, options.ID, options.Engine.DockerAddress())
	if err != nil {
		return nil, err
	}
	return container.NewPool(ctx, engine, options)
}

// Sockets returns the paths at which an engine's socket may be, with that of the chosen address. None of them may enter
// a container.
func Sockets(address string) []string {
	if socket := dockerhost.SocketAt(address); socket != "" {
		return append(dockerhost.Sockets(), socket)
	}
	return dockerhost.Sockets()
}

// Describe connects to the engine, and says where it is and how it was found.
func Describe(ctx context.Context, choice container.EngineChoice) (string, error) {
	found, err := dockerhost.ConnectTo(ctx, choice.DockerAddress())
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
func Clean(ctx context.Context, choice container.EngineChoice, cacheOf string, warn func(string)) (Removed, error) {
	engine, err := docker.ConnectTo(ctx, randomID(), choice.DockerAddress())
	if err != nil {
		return Removed{}, err
	}
	removed, err := engine.Clean(ctx, cacheOf, warn)
	return removed, errors.Join(err, engine.Close(ctx))
}

// RemoveCache removes the cache of one workspace, and nothing else.
func RemoveCache(ctx context.Context, choice container.EngineChoice, workspace string) error {
	if choice.IsCluster() {
		// A worker's caches end with it.
		return nil
	}
	engine, err := docker.ConnectTo(ctx, randomID(), choice.DockerAddress())
	if err != nil {
		return err
	}
	_, err = engine.RemoveCaches(ctx, func(other string) bool { return other == workspace })
	return errors.Join(err, engine.Close(ctx))
}

func randomID() string { return strings.ToLower(rand.Text()[:12]) }
