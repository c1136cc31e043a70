package orchestrator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run"
	"github.com/nestbox/nestbox/internal/run/service"
)

// Service is a server, such as a database, that runs in an image of its own and that commands reach on localhost. It
// sees neither the workspace nor the network, and its files go when it ends.
type Service struct {
	Name, Image string
	// User, Entrypoint and Command replace the image's. An Entrypoint drops the image's command too.
	User                string
	Entrypoint, Command []string
	// Env holds NAME=VALUE entries, which are added to the image's.
	Env []string
	// Ports are PORT or LOCALPORT:PORT. The default is the TCP ports that the image exposes.
	Ports []string
	// Ready is a shell command that succeeds, in the service's container, once it is ready. The default is the image's
	// health check, if it has one. ReadyTimeout is two minutes by default.
	Ready        string
	ReadyTimeout time.Duration
	// PerCopy gives each private copy of the workspace an instance of its own.
	PerCopy bool
	// OnDemand leaves its start to `svc start NAME`.
	OnDemand bool
}

// variantOpener is the part of a *container.Pool that runs other images.
type variantOpener interface {
	Variant(ctx context.Context, v container.Variant) (*container.Pool, error)
}

func (o Options) services() ([]service.Definition, error) {
	var definitions []service.Definition
	for _, one := range o.Services {
		definitions = append(definitions, service.Definition(one))
	}
	return definitions, service.CheckDefinitions(definitions)
}

// startServices returns when the listed services are ready for the root's first command.
func (r *Run) startServices(ctx context.Context, definitions []service.Definition, containers pool) error {
	open := func(ctx context.Context, d service.Definition) (container.Runner, container.ImageConfig, error) {
		// A pull shows its progress after the events so far.
		flush(r.log)
		if r.workers != nil {
			return r.workers.first.Variant(ctx, d.Variant())
		}
		opener, ok := containers.(variantOpener)
		if !ok {
			return nil, container.ImageConfig{}, errors.New("this sandbox cannot run other images")
		}
		variant, err := opener.Variant(ctx, d.Variant())
		if err != nil {
			return nil, container.ImageConfig{}, err
		}
		r.closers = slices.Insert(r.closers, 0, variant.Close)
		return variant, variant.Info().Config, nil
	}
	images, err := service.Prepare(ctx, definitions, open)
	if err != nil {
		return r.life.SandboxFailed(ctx, err)
	}
	r.stopListed, err = r.supervisor.Executor.StartListed(ctx, r.root.Agent, images)
	if err != nil && ctx.Err() == nil {
		return run.SandboxError(err)
	}
	return err
}
