package docker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	containertypes "github.com/docker/docker/api/types/container"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// draft implements container.Draft.
type draft struct {
	*Engine
	id    string
	saved bool

	// These are set for the host image.
	hostLayers []hostLayer
	prelude    *container.Spec
	omitted    []string
}

func (b builder) NewDraft(ctx context.Context, options container.BuildOptions) (_ container.Draft, err error) {
	defer func() { err = b.api.Explain(ctx, err) }()
	d := &draft{
		Engine: b.derive(container.Variant{Root: true, WritableSystem: true}), id: strings.ToLower(rand.Text()[:12]),
	}
	d.draftLabels = map[string]string{labelBuild: d.id, labelBuildOwner: options.Owner, labelOwner: d.owner}
	if err := d.holdBuild(ctx, d.id); err != nil {
		return nil, err
	}
	if d.setup.Image == image.Host {
		if err := d.layOverHost(ctx, options); err != nil {
			return nil, errors.Join(err, d.Close(context.WithoutCancel(ctx)))
		}
	}
	return d, nil
}

func (d *draft) Facts() container.DraftFacts {
	return container.DraftFacts{User: d.setup.User, Prelude: d.prelude, Omitted: d.omitted}
}

func (d *draft) Commit(ctx context.Context, id string) error { return d.commit(ctx, id, "") }

func (d *draft) commit(ctx context.Context, id, tag string) error {
	// A commit is never cancelled: the engine would finish it anyway, after the draft has been removed.
	made, err := d.api.ContainerCommit(context.WithoutCancel(ctx), id, containertypes.CommitOptions{Reference: tag})
	if err != nil {
		return d.api.Explain(ctx, fmt.Errorf("cannot save what the set-up has left: %w", err))
	}
	d.image = made.ID
	return nil
}

func (d *draft) Save(ctx context.Context, key string, env []string) (err error) {
	defer func() { err = d.api.Explain(ctx, err) }()
	record := built{V: builtVersion, ID: d.id, Saved: time.Now(), Env: env}
	if record.Layers, err = d.finishLayers(ctx); err != nil {
		return err
	}
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	labels := d.labels()
	maps.Copy(labels, d.draftLabels)
	labels[labelBuilt] = string(data)
	// Only a commit gives an image labels. This container never starts.
	config := &containertypes.Config{Image: d.image, Entrypoint: []string{protocol.GuestPath}, Labels: labels}
	holder, err := d.api.ContainerCreate(ctx, config, &containertypes.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return err
	}
	err = d.commit(ctx, holder.ID, builtTag(key))
	d.saved = err == nil
	if d.saved {
		d.keep(ctx, builtTag(key))
	}
	return errors.Join(err, d.removeContainer(ctx, holder.ID))
}

func (d *draft) Close(ctx context.Context) error {
	if d.saved {
		return nil
	}
	_, err := d.removeBuild(ctx, d.id)
	return err
}
