package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/build"
	containertypes "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// ensureImage returns the image that containers start from: the base with the guest on top.
func (e *Engine) ensureImage(ctx context.Context, host hostFacts) (string, error) {
	var base string
	var err error
	switch e.setup.Image {
	case image.Host:
	case image.Toolbox:
		base, err = e.ensureToolbox(ctx)
	default:
		base, err = e.ensureBase(ctx, e.setup.Image)
	}
	if err != nil {
		return "", err
	}
	if err := e.chooseUser(ctx, base); err != nil {
		return "", err
	}
	e.base = base
	if base == "" {
		e.base = host.fingerprint()
	}
	return e.ensureAgent(ctx, base)
}

// ensureAgent puts the guest and the user on an image or, if base is empty, on the host image's skeleton.
func (e *Engine) ensureAgent(ctx context.Context, base string) (string, error) {
	agent := image.Agent{
		Base: base, Guest: e.guestForImages(), User: e.setup.User, GitConfig: e.host.identity(),
		Inherited: e.inherited, ReadEtc: func(etc map[string]string) error { return e.readEtc(ctx, base, etc) },
	}
	if base == "" {
		agent.HostFingerprint = e.host.fingerprint()
	}
	return e.ensureBuilt(ctx, agent.Recipe())
}

// ensureBase pulls an image if it is missing, and returns its id.
func (e *Engine) ensureBase(ctx context.Context, ref string) (string, error) {
	if _, err := reference.ParseAnyReference(ref); err != nil {
		return "", container.SetupError{Err: fmt.Errorf(
			"cannot use the image %q: %w; --image takes host, toolbox or an image's name", ref, err)}
	}
	if strings.HasPrefix(ref, dockerfile.Repository) {
		// After --rebuild, the local engine's image of that name is an older one.
		if err := e.restore(ctx, ref, time.Time{}); err != nil {
			return "", err
		}
	}
	found, err := e.api.ImageInspect(ctx, ref)
	if cerrdefs.IsNotFound(err) {
		name, fetchErr := e.fetch(ctx, ref, func() (string, error) {
			return e.shared(ctx, ref, func() error { return e.pullBase(ctx, ref) })
		})
		if fetchErr != nil {
			return "", fetchErr
		}
		found, err = e.api.ImageInspect(ctx, name)
	}
	if err != nil {
		return "", fmt.Errorf("cannot inspect the image %s: %w", ref, err)
	}
	if found.Config != nil && len(found.Config.OnBuild) > 0 {
		return "", fmt.Errorf("the image %s has ONBUILD steps, which would run outside the sandbox; "+
			"choose one without", ref)
	}
	return found.ID, nil
}

func (e *Engine) pullBase(ctx context.Context, ref string) error {
	if strings.HasPrefix(ref, dockerfile.Repository) {
		return container.SetupError{Err: fmt.Errorf("the engine no longer has %s, which was built from a "+
			"Dockerfile; to build it again, name that file or the devcontainer with --image, and trust it", ref)}
	}
	err := e.api.Pull(ctx, ref, e.setup.Progress)
	if err != nil && ctx.Err() == nil && e.isBehindLink() {
		return fmt.Errorf("%w\nIf the Docker engine on this machine has the image, nestbox sends it from there", err)
	}
	return err
}

func (e *Engine) ensureToolbox(ctx context.Context) (string, error) {
	base, err := e.ensureBase(ctx, cmp.Or(e.setup.ToolboxBase, image.DefaultToolboxBase))
	if err != nil {
		return "", err
	}
	toolbox, err := e.ensureBuilt(ctx, image.ToolboxRecipe(base))
	if err != nil && ctx.Err() == nil && e.isBehindLink() {
		err = fmt.Errorf("%w\nThe build downloads Debian's packages. If the engine cannot reach them, pull or build "+
			"an image with your tools on this machine, and name it with --image: nestbox sends it from here", err)
	}
	return toolbox, err
}

// ensureBuilt returns the id of the recipe's image, and builds it first if the engine does not have it.
func (e *Engine) ensureBuilt(ctx context.Context, r image.Recipe) (string, error) {
	name := r.Tag()
	found, err := e.api.ImageInspect(ctx, name)
	if !cerrdefs.IsNotFound(err) {
		return found.ID, err
	}
	// An offline build is quicker than to fetch its result.
	if r.Offline || !e.keepsImages() {
		err = e.buildOnce(ctx, r)
	} else {
		name, err = e.fetch(ctx, name, func() (string, error) {
			return e.shared(ctx, r.Tag(), func() error { return e.buildOnce(ctx, r) })
		})
	}
	if err != nil {
		return "", err
	}
	found, err = e.api.ImageInspect(ctx, name)
	return found.ID, err
}

func (e *Engine) buildOnce(ctx context.Context, r image.Recipe) error {
	// No other run has a worker, and workers must not wait for each other.
	if !e.api.IsWorker() {
		unlock, err := lockBuild(ctx, r.Name)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if _, err := e.api.ImageInspect(ctx, r.Tag()); !cerrdefs.IsNotFound(err) {
		return err
	}
	if err := e.build(ctx, r, r.Tag()); err != nil {
		return fmt.Errorf("cannot build the %s image: %w", r.Name, err)
	}
	return nil
}

func (e *Engine) build(ctx context.Context, r image.Recipe, tag string) error {
	platform, err := e.foreignPlatform(ctx, r.Base())
	if err != nil {
		return err
	}
	options := build.ImageBuildOptions{
		Tags: []string{tag}, BuildArgs: map[string]*string{}, Remove: true, ForceRemove: true, Platform: platform,
		Labels: map[string]string{labelImage: e.setup.Image}, Version: build.BuilderV1,
	}
	for name, value := range r.Args {
		options.BuildArgs[name] = &value
	}
	log := truncate.New(2000)
	var output io.Writer = log
	if r.Offline {
		options.NetworkMode = "none"
	} else {
		options.NetworkMode = e.api.BuildNetwork()
		for _, name := range []string{
			"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
		} {
			// The builder keeps these arguments out of the image.
			if value := os.Getenv(name); value != "" {
				options.BuildArgs[name] = &value
			}
		}
		_, _ = fmt.Fprintf(e.setup.Progress, "Building the %s image, once.\n", r.Name)
		output = io.MultiWriter(log, e.setup.Progress)
	}
	write, err := e.recipeContext(ctx, r, platform == "")
	if err != nil {
		return err
	}
	err = e.upload(ctx, options, write, func(messages io.Reader) error {
		if err := jsonmessage.DisplayJSONMessagesStream(messages, output, 0, false, nil); err != nil {
			return fmt.Errorf("%w\n%s", err, strings.TrimSpace(log.String()))
		}
		return nil
	})
	if err == nil && r.Guest.Path != "" && platform == "" {
		e.supply.guest.CompareAndSwap(nil, &tag)
	}
	return err
}

// foreignPlatform returns the platform of a base image that is for another processor than the engine's, and "" for
// any other. Unless it is told, the builder looks in the containerd store only for the engine's own.
func (e *Engine) foreignPlatform(ctx context.Context, base string) (string, error) {
	if base == "" {
		return "", nil
	}
	found, err := e.api.ImageInspect(ctx, base)
	if err != nil || found.Architecture == "" || found.Architecture == image.GoArch(e.info.Architecture) {
		return "", err
	}
	return path.Join("linux", found.Architecture, found.Variant), nil
}

// readEtc replaces each named file of etc with the base image's own, from a container that is never started.
func (e *Engine) readEtc(ctx context.Context, base string, etc map[string]string) (err error) {
	config := &containertypes.Config{Image: base, Entrypoint: []string{protocol.GuestPath}, Labels: e.labels()}
	created, err := e.api.ContainerCreate(ctx, config, &containertypes.HostConfig{NetworkMode: "none"}, nil, nil, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, e.removeContainer(ctx, created.ID)) }()
	for name := range etc {
		archive, _, err := e.api.CopyFromContainer(ctx, created.ID, "/etc/"+name)
		if cerrdefs.IsNotFound(err) {
			continue
		} else if err != nil {
			return err
		}
		r := tar.NewReader(archive)
		header, err := r.Next()
		if err == nil && header.Typeflag == tar.TypeReg {
			var data []byte
			data, err = io.ReadAll(io.LimitReader(r, 1<<20))
			etc[name] = string(data)
		}
		if err = errors.Join(err, archive.Close()); err != nil {
			return err
		}
	}
	return nil
}
