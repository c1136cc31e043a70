package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
	"github.com/nestbox/nestbox/internal/workspace"
)

// Dockerfile is built to give a run its image. The build is the engine's own, with the engine's network and none of
// the run's limits, so give only one that you trust. Masked files stay out of its context.
type Dockerfile struct {
	// Path is where Text was read, and Context is the directory that it copies from. Both are absolute, without links.
	Path, Text, Context string
	// Target names a stage, and is the last by default.
	Target string
	Args   map[string]string
	// Trusted is for nestbox's own record of trust. Leave it empty to build with the files as they are.
	Trusted string
}

// chooseImage returns the image that the plan names, or else that of the options' Dockerfile.
func (r *Run) chooseImage(ctx context.Context, p *plan, options Options, masks *workspace.Masks) (string, error) {
	recorded := p.project.Image
	if options.Dockerfile == nil {
		return recorded, nil
	}
	if strings.HasPrefix(recorded, dockerfile.Repository) {
		// The build reports an engine that does not answer.
		if found, _ := backend.HasImage(ctx, r.buildOptions(p, options), recorded); found {
			return recorded, nil
		}
	} else if recorded != "" {
		return recorded, nil
	}
	built, err := r.buildDockerfile(ctx, p, options, masks)
	if err == nil && recorded != "" && built != recorded {
		r.warn("the earlier run's image is gone, so this one is built from the files as they are now")
	}
	return built, err
}

// preferRecorded returns the options without what the run that this one starts from has its own of.
func (p *plan) preferRecorded(options Options) Options {
	from := cmp.Or(p.from.resumed, p.from.replayed)
	if !options.PreferRecorded || from == nil || from.Sandbox == nil ||
		options.Replay != "" && !p.isOwnRun(options.Replay, from.Start.Run) {
		return options
	}
	// The default image may be another on this engine.
	isDefault := from.Sandbox.Image == image.Host || from.Sandbox.Image == image.Toolbox
	if !isDefault || options.Sandbox.Image != "" || options.Dockerfile != nil {
		options.Sandbox.Image = from.Sandbox.Image
	}
	options.Environment = Environment{Allow: options.Environment.Allow}
	return options
}

// buildOptions say where a Dockerfile is built.
func (r *Run) buildOptions(p *plan, options Options) container.Options {
	setup := containerOptions(options.Sandbox)
	setup.Project, setup.Shared, setup.Warn = p.location.Root, p.layout.Sources(), r.warn
	return setup
}

func (r *Run) buildDockerfile(ctx context.Context, p *plan, options Options, masks *workspace.Masks) (string, error) {
	isSecret, err := masks.SecretsNow()
	if err != nil {
		return "", err
	}
	job := dockerfile.Job{
		Build: dockerfile.Build(*options.Dockerfile), Masks: fmt.Sprintf("%q %q", p.rights.Mask, p.rights.Unmask),
		Rebuild: options.Environment.Rebuild, Progress: cmp.Or(options.Sandbox.Progress, io.Discard),
	}
	if job.Files, err = job.List(ctx, isSecret); err != nil {
		return "", cmp.Or(context.Cause(ctx), optionsError(err))
	}
	flush(r.log)
	built, err := backend.Build(ctx, r.buildOptions(p, options), job)
	if err != nil {
		return "", r.life.SandboxFailed(ctx, err)
	}
	if built.Stale {
		r.warn("the earlier image is used, since " + job.Untrusted())
	}
	return built.Name, nil
}
