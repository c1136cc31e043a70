package container

import (
	"context"
	"fmt"
	"io"
)

// Variant says how the containers of a second Pool differ from the run's own. They have no network either, and the
// same limits.
type Variant struct {
	// Image is "toolbox" or an image's name.
	Image string
	// User, if set, is who the image is made for, in place of the run's user.
	User *User
	// Root runs commands as uid 0, with the capabilities to own and change every file and to become another user.
	// Such a container can have no Bind.
	Root bool
	// WritableSystem lets a command write the image's files. What it writes goes with its container.
	WritableSystem bool
	// AsBuilt is for a service's image, which runs as its maker meant it to: with its own user, accounts, variables and
	// volumes, and a WritableSystem. It is Root if that user is. RunAs, as USER[:GROUP], replaces the image's user.
	AsBuilt bool
	RunAs   string
}

// ImageConfig is what an image says of how to run it.
type ImageConfig struct {
	Entrypoint, Command []string
	// User is who it starts as here, as USER[:GROUP].
	Dir, User string
	// Ports are the TCP ports that it exposes, in order.
	Ports []uint16
	// Healthcheck is a program and its arguments, or empty.
	Healthcheck []string
}

// Variant returns a Pool that shares p's engine, labels and volumes. The caller closes it before p.
func (p *Pool) Variant(ctx context.Context, v Variant) (*Pool, error) {
	engine, facts, err := p.engine.Variant(ctx, v)
	if err != nil {
		return nil, err
	}
	variant := p.sibling(engine, v.Root || v.AsBuilt)
	variant.info.Image, variant.imageEnv = facts.Image, facts.Env
	variant.info.Config, variant.asBuilt = facts.Config, v.AsBuilt
	if v.User != nil && !v.Root {
		variant.info.User, variant.info.UID = v.User.Name, v.User.UID
	}
	return variant, nil
}

// sibling returns a Pool like p on an engine that was derived from p's.
func (p *Pool) sibling(engine Engine, root bool) *Pool {
	info := p.info
	if root {
		info.User, engine = "root", bindlessEngine{engine, func(source string) error {
			return fmt.Errorf("cannot mount %s, since a container with root's rights gets none of this machine's files",
				source)
		}}
	} else if info.Remote != "" {
		engine = remoteEngine(engine, info.Remote)
	}
	return &Pool{engine: engine, info: info, imageEnv: p.imageEnv, warm: newWarmSet(engine, info.EngineCPUs, "")}
}

// remoteEngine returns an engine that cannot see this machine's files as one that refuses every Bind, since it might
// mount a directory of its own that has the same path.
func remoteEngine(engine Engine, why string) Engine {
	return bindlessEngine{engine, func(source string) error {
		return fmt.Errorf("cannot mount %s, since the engine does not see this machine's files "+
			"(%s); copy them into a Scratch volume, or use a local engine", source, why)
	}}
}

// bindlessEngine refuses every Bind.
type bindlessEngine struct {
	Engine
	refusal func(source string) error
}

func (e bindlessEngine) Start(
	ctx context.Context, mounts []Mount, connect func(io.ReadWriteCloser) error,
) (Container, error) {
	for _, m := range mounts {
		if m.Kind == Bind {
			return nil, unfitError{e.refusal(m.Source)}
		}
	}
	return e.Engine.Start(ctx, mounts, connect)
}
