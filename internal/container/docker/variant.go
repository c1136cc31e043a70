package docker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	containertypes "github.com/docker/docker/api/types/container"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image"
)

// Variant implements container.Engine.
func (e *Engine) Variant(ctx context.Context, v container.Variant) (_ container.Engine, _ container.Facts, err error) {
	defer func() { err = e.api.Explain(ctx, err) }()
	if v.Image == "" || v.Image == image.Host {
		return nil, container.Facts{}, container.SetupError{Err: errors.New(
			"only the run's own commands can have the host image; name another")}
	}
	variant := e.derive(v)
	if v.AsBuilt {
		facts, err := variant.prepareAsBuilt(ctx)
		return variant, facts, err
	}
	setup := e.setup
	setup.Image = v.Image
	if v.User != nil {
		setup.User = *v.User
	}
	facts, err := variant.chooseImage(ctx, e.info, setup, bindSupport{system: e.local}, e.host)
	return variant, facts, err
}

// derive returns an Engine that shares e's connection and volumes, and starts from the same image.
func (e *Engine) derive(v container.Variant) *Engine {
	derived := *e
	derived.variant, derived.common = &v, slices.Clone(e.common)
	return &derived
}

// applyVariant loosens a container's configuration as far as the variant, if there is one, asks.
func (e *Engine) applyVariant(config *containertypes.Config, host *containertypes.HostConfig) {
	if e.variant == nil {
		return
	}
	host.ReadonlyRootfs = !e.variant.WritableSystem
	if e.variant.Root {
		// The guest needs KILL to end what has become another user's. None of these reaches beyond the container.
		host.CapAdd = []string{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"}
		config.User = "0:0"
	}
	if e.draftLabels != nil {
		// rpm and pacman enter the root that they install to, and some packages give a program a capability.
		host.CapAdd = append(host.CapAdd, "SETFCAP", "SYS_CHROOT")
		maps.Copy(config.Labels, e.draftLabels)
	}
	config.User = cmp.Or(e.variant.RunAs, config.User)
}
