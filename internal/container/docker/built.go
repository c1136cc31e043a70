package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/mount"

	"github.com/nestbox/nestbox/internal/container"
)

// Labels of a set-up's image, of the images on top of it, and of its volumes.
const (
	labelBuild      = "nestbox.build"       // the id of the draft
	labelBuildOwner = "nestbox.build.owner" // the state directory of the run that made it
	labelBuilt      = "nestbox.built"       // a saved image: its record, as JSON
)

// builtVersion is that of the record, and a part of every tag.
const builtVersion = 1

// built is what a saved image says of itself.
type built struct {
	V     int       `json:"v"`
	ID    string    `json:"id"`
	Saved time.Time `json:"saved"`
	Env   []string  `json:"env,omitempty"`
	// Layers hold what the set-up has changed in the directories that the host image takes from this machine.
	Layers []hostLayer `json:"layers,omitempty"`
}

func builtTag(key string) string {
	return fmt.Sprintf("nestbox/setup:%.16x", sha256.Sum256(fmt.Appendln(nil, builtVersion, key)))
}

// builder implements container.Builder.
type builder struct{ *Engine }

// Builder implements container.Engine.
func (e *Engine) Builder() container.Builder { return builder{e} }

func (b builder) Base() string {
	user := b.setup.User
	return fmt.Sprintf("%s %s %d:%d %v", b.base, b.info.Architecture, user.UID, user.GID, b.hostMounts()) +
		b.supply.scope
}

func (b builder) CacheID(ctx context.Context, workspace string) (string, error) {
	cache, err := b.api.VolumeInspect(ctx, b.cacheName(workspace))
	if cerrdefs.IsNotFound(err) {
		return "", nil
	}
	// The label names the process that made the volume. CreatedAt changes with the volume's files on some engines.
	return cache.Labels[labelOwner], b.api.Explain(ctx, err)
}

func (b builder) Use(ctx context.Context, key string, since time.Time) (env []string, found bool, err error) {
	defer func() { err = b.api.Explain(ctx, err) }()
	if err := b.restore(ctx, builtTag(key), since); err != nil {
		return nil, false, err
	}
	saved, err := b.api.ImageInspect(ctx, builtTag(key))
	if err != nil {
		return nil, false, unlessNotFound(err)
	}
	var record built
	if saved.Config == nil || json.Unmarshal([]byte(saved.Config.Labels[labelBuilt]), &record) != nil ||
		record.V != builtVersion || record.Saved.Before(since) {
		return nil, false, nil
	}
	if err := b.holdBuild(ctx, record.ID); err != nil {
		return nil, false, err
	}
	var layered []mount.Mount
	for _, layer := range record.Layers {
		m, err := b.readOnlyLayer(ctx, layer)
		if err != nil {
			return nil, false, unlessNotFound(err)
		}
		layered = append(layered, m)
	}
	// The guest and the user go on top again, so a new nestbox needs no new set-up, and no set-up can replace them.
	agent, err := b.ensureAgent(ctx, saved.ID)
	if err != nil {
		return nil, false, err
	}
	b.image, b.hasSetUp = agent, true
	b.layOver(layered)
	return record.Env, true, nil
}

// layOver puts layers in the place of the common mounts at and below their targets.
func (e *Engine) layOver(layers []mount.Mount) {
	e.layered = layers
	e.common = slices.DeleteFunc(slices.Clone(e.common), func(m container.Mount) bool {
		return slices.ContainsFunc(layers, func(layer mount.Mount) bool { return isWithin(m.Target, layer.Target) })
	})
}

func unlessNotFound(err error) error {
	if cerrdefs.IsNotFound(err) {
		return nil
	}
	return err
}
