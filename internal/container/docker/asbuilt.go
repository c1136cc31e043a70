package docker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/go-connections/nat"
	imagespec "github.com/moby/docker-image-spec/specs-go/v1"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// prepareAsBuilt puts only the guest on the image of an AsBuilt variant, and takes the user from the image.
func (e *Engine) prepareAsBuilt(ctx context.Context) (facts container.Facts, err error) {
	v := e.variant
	e.setup.Image = v.Image
	// The others are the host image's directories.
	e.common = slices.DeleteFunc(e.common, func(m container.Mount) bool {
		return m.Target != "/etc/hosts" && m.Target != protocol.GuestPath
	})
	base, err := e.ensureBase(ctx, v.Image)
	if err != nil {
		return facts, err
	}
	found, err := e.api.ImageInspect(ctx, base)
	if err != nil {
		return facts, fmt.Errorf("cannot inspect the image %s: %w", v.Image, err)
	}
	config := cmp.Or(found.Config, new(imagespec.DockerOCIImageConfig))
	v.RunAs, v.WritableSystem = cmp.Or(v.RunAs, config.User, "0"), true
	user, _, _ := strings.Cut(v.RunAs, ":")
	v.Root = user == "root" || user == "0"
	e.image, err = e.ensureBuilt(ctx, image.GuestRecipe(base, e.guestForImages()))
	return container.Facts{Image: v.Image, Config: imageConfig(config, v.RunAs)}, err
}

func imageConfig(from *imagespec.DockerOCIImageConfig, user string) container.ImageConfig {
	config := container.ImageConfig{Entrypoint: from.Entrypoint, Command: from.Cmd, Dir: from.WorkingDir, User: user}
	for exposed := range from.ExposedPorts {
		if port := nat.Port(exposed); port.Proto() == "tcp" && port.Int() > 0 {
			config.Ports = append(config.Ports, uint16(port.Int()))
		}
	}
	slices.Sort(config.Ports)
	if check := from.Healthcheck; check != nil && len(check.Test) > 1 {
		switch check.Test[0] {
		case "CMD":
			config.Healthcheck = check.Test[1:]
		case "CMD-SHELL":
			config.Healthcheck = []string{"/bin/sh", "-c", check.Test[1]}
		}
	}
	return config
}
