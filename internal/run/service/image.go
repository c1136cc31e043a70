package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// defaultReadyTimeout leaves a database the time to create its files on a busy machine.
const defaultReadyTimeout = 2 * time.Minute

// Image is a Definition, completed by what its image says.
type Image struct {
	Definition
	// Runner runs commands in the image.
	Runner container.Runner
	// Argv, Dir and StartsAs are the service's program, and where and as whom it starts.
	Argv          []string
	Dir, StartsAs string

	ports []port
	// exposed are the image's own ports. Unless the user has chosen some, they are all forwarded.
	exposed []uint16
	// probe succeeds once the service is ready. It may be empty.
	probe []string
}

// Variant describes the service's containers.
func (d Definition) Variant() container.Variant {
	return container.Variant{Image: d.Image, AsBuilt: true, RunAs: d.User}
}

// OpenImage prepares a definition's image, and returns what runs commands in it.
type OpenImage func(ctx context.Context, d Definition) (container.Runner, container.ImageConfig, error)

// CheckDefinitions refuses a list that could not be started, whatever the images hold.
func CheckDefinitions(definitions []Definition) error {
	if len(definitions) > MaxDefinitions {
		return fmt.Errorf("there are %d services, and the limit is %d; remove some", len(definitions), MaxDefinitions)
	}
	for i, d := range definitions {
		if err := d.Check(); err != nil {
			return fmt.Errorf("the service %.40q: %w", d.Name, err)
		}
		if slices.ContainsFunc(definitions[:i], func(other Definition) bool { return other.Name == d.Name }) {
			return fmt.Errorf("two services have the name %s; rename one", d.Name)
		}
	}
	return nil
}

// Prepare opens the images of definitions that CheckDefinitions has accepted. Where a definition does not fit its
// image, the error is a container.SetupError.
func Prepare(ctx context.Context, definitions []Definition, open OpenImage) ([]*Image, error) {
	var images []*Image
	for _, d := range definitions {
		runner, config, err := open(ctx, d)
		if err != nil {
			return nil, fmt.Errorf("the service %s: %w", d.Name, err)
		}
		image, err := newImage(d, runner, config)
		if err == nil {
			err = checkFree(images, "", image.LocalPorts())
		}
		if err != nil {
			return nil, container.SetupError{Err: fmt.Errorf("the service %s: %w", d.Name, err)}
		}
		images = append(images, image)
	}
	return images, nil
}

func newImage(d Definition, runner container.Runner, config container.ImageConfig) (*Image, error) {
	image := &Image{
		Definition: d, Runner: runner, Dir: cmp.Or(config.Dir, "/"), StartsAs: config.User,
		exposed: config.Ports, probe: config.Healthcheck,
	}
	switch {
	case len(d.Entrypoint) > 0:
		image.Argv = slices.Concat(d.Entrypoint, d.Command)
	case len(d.Command) > 0:
		image.Argv = slices.Concat(config.Entrypoint, d.Command)
	default:
		image.Argv = slices.Concat(config.Entrypoint, config.Command)
	}
	if len(image.Argv) == 0 {
		return nil, fmt.Errorf("the image %s has no command of its own; give the service one", d.Image)
	}
	if d.Ready != "" {
		image.probe = []string{"sh", "-c", d.Ready}
	}
	image.ReadyTimeout = cmp.Or(d.ReadyTimeout, defaultReadyTimeout)
	image.ports, _ = parsePorts(d.Ports)
	if len(d.Ports) == 0 {
		for _, exposed := range config.Ports {
			image.ports = append(image.ports, port{exposed, exposed})
		}
	}
	if len(image.ports) == 0 {
		return nil, fmt.Errorf("the image %s exposes no TCP port, so nothing could reach it; give the service its "+
			"ports, as in `ports: [5432]`", d.Image)
	}
	if err := rpc.CheckServicePorts(image.LocalPorts()); err != nil {
		return nil, errors.Join(err, errors.New("those are the image's ports; give the service its own `ports`"))
	}
	return image, nil
}

// checkFree refuses a name or a port that one of the images has.
func checkFree(images []*Image, name string, ports []uint16) error {
	for _, image := range images {
		if image.Name == name {
			return fmt.Errorf("%s is a service of the user's settings, and has its own command; choose another name",
				name)
		}
		for _, p := range image.ports {
			if slices.Contains(ports, p.local) {
				return fmt.Errorf("the service %s has port %d; choose another", image.Name, p.local)
			}
		}
	}
	return nil
}

// LocalPorts are those at which agents reach the service.
func (i *Image) LocalPorts() []uint16 { return localPorts(i.ports) }

// ContainerArgv is what the container runs: Argv, below a program that tries the probe if there is one.
func (i *Image) ContainerArgv() []string {
	if len(i.probe) == 0 {
		return i.Argv
	}
	// A list of strings always encodes.
	probe, _ := json.Marshal(i.probe)
	return slices.Concat([]string{protocol.GuestPath, protocol.ModeService, string(probe)}, i.Argv)
}

// Address lists where agents reach the service.
func (i *Image) Address() string { return address(i.LocalPorts()) }

func address(ports []uint16) (text string) {
	for i, port := range ports {
		if i > 0 {
			text += ", "
		}
		text += "localhost:" + strconv.Itoa(int(port))
	}
	return text
}
