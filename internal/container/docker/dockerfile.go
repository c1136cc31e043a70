package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/nestbox/nestbox/internal/base/plaintext"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
)

// heredocAPI is the API of Docker 23, the first whose BuildKit reads here-documents.
const heredocAPI = "1.42"

// BuildProject returns the name of the image of a project's Dockerfile, and builds it if the engine does not have it.
// If the files that it copies are no longer those that were trusted, it builds nothing, and returns the last image.
func (e *Engine) BuildProject(ctx context.Context, job dockerfile.Job) (_ dockerfile.Image, err error) {
	defer func() { err = e.api.Explain(ctx, err) }()
	exact, latest := job.Names()
	found := func(name string) bool {
		_, err := e.api.ImageInspect(ctx, name)
		return err == nil
	}
	e.setup.Progress = job.Progress
	if !job.Rebuild {
		if err := e.restore(ctx, exact, time.Time{}); err != nil {
			return dockerfile.Image{}, err
		}
	}
	switch {
	case !job.Rebuild && found(exact):
		// It may have been built in another directory, or before the last one.
		return dockerfile.Image{Name: exact}, e.api.ImageTag(ctx, exact, latest)
	case !job.MayBuild():
		return e.lastBuilt(ctx, job, latest)
	}
	unlock, err := lockBuild(ctx, strings.NewReplacer("/", "-", ":", "-").Replace(latest))
	if err != nil {
		return dockerfile.Image{}, err
	}
	defer unlock()
	if job.Rebuild || !found(exact) {
		if err = e.buildProject(ctx, job, []string{exact, latest}); err == nil {
			// On a cluster, only other workers will run it.
			err = e.tryKeep(ctx, exact, latest)
		}
	}
	if err != nil {
		return dockerfile.Image{}, fmt.Errorf("cannot build %s: %w", job.Path, err)
	}
	return dockerfile.Image{Name: exact}, nil
}

// lastBuilt returns the image under its own name, since latest moves on with the next build.
func (e *Engine) lastBuilt(ctx context.Context, job dockerfile.Job, latest string) (dockerfile.Image, error) {
	if err := e.restore(ctx, latest, time.Time{}); err != nil {
		return dockerfile.Image{}, err
	}
	last, err := e.api.ImageInspect(ctx, latest)
	if err != nil && !cerrdefs.IsNotFound(err) {
		return dockerfile.Image{}, err
	} else if err != nil || job.Rebuild || last.Config == nil {
		return dockerfile.Image{}, container.SetupError{Err: errors.New(job.Untrusted())}
	}
	return dockerfile.Image{Name: last.Config.Labels[labelProject], Stale: true}, nil
}

// labelProject holds the name of an image that is built from a project's Dockerfile.
const labelProject = "nestbox.project"

// buildProject leaves a Dockerfile that asks for Docker's own syntax to the engine's built-in version of that, so
// that a build needs no registry for it. Only what that version cannot read goes to the one that was asked for.
func (e *Engine) buildProject(ctx context.Context, job dockerfile.Job, tags []string) error {
	_, _ = fmt.Fprintf(job.Progress, "Building %q, once.\n", job.Path)
	info, err := e.api.Info(ctx)
	var engine description
	if err == nil {
		err = e.detectPodman(ctx, info, &engine)
	}
	if err == nil {
		err = e.pullMissing(ctx, job.Progress, job.Images()...)
	}
	if err != nil {
		return err
	}
	options := build.ImageBuildOptions{
		Tags: tags, Dockerfile: job.Name(), Target: job.Target, BuildArgs: e.api.BuildProxies(), NoCache: job.Rebuild,
		Labels: map[string]string{labelImage: "Dockerfile", labelProject: tags[0]},
		Remove: true, ForceRemove: true, Version: build.BuilderBuildKit, NetworkMode: e.api.BuildNetwork(),
	}
	for name, value := range job.Args {
		options.BuildArgs[name] = &value
	}
	if engine.Podman {
		// Its one builder reads BuildKit's syntax.
		options.Version = build.BuilderV1
		return e.submit(ctx, job, nil, options)
	}
	syntax, isDockers := job.Syntax()
	if syntax == "" || isDockers {
		if err = e.submitToBuiltIn(ctx, job, options); lostContext(err) {
			return e.submitToClassic(ctx, job, options)
		}
		if err == nil || syntax == "" || !isSyntaxError(err) {
			return err
		}
	}
	if pullErr := e.pullMissing(ctx, job.Progress, syntax); pullErr != nil {
		return errors.Join(err, pullErr)
	}
	if err = e.submit(ctx, job, nil, options); lostContext(err) {
		return fmt.Errorf("%w\n%s", err, noBuildKit)
	}
	return err
}

const noBuildKit = "before Docker 27.5, BuildKit takes no files from nestbox if the containerd image store is on; " +
	"for a Dockerfile that needs BuildKit, upgrade Docker, or run docker build and give its image to --image"

// lostContext reports a BuildKit that looks on the network for the files that it was sent, as noBuildKit says.
func lostContext(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "failed to read downloaded context")
}

// submitToClassic builds without BuildKit. That builder refuses what it cannot do, apart from here-documents.
func (e *Engine) submitToClassic(ctx context.Context, job dockerfile.Job, options build.ImageBuildOptions) error {
	job.Build, options.Version = job.WithoutSyntax(), build.BuilderV1
	if err := e.submitWithoutHeredocs(ctx, job, options); err != nil {
		return fmt.Errorf("%w\nDocker's classic builder was used, because %s", err, noBuildKit)
	}
	return nil
}

func isSyntaxError(err error) bool {
	reason, _, _ := strings.Cut(err.Error(), "\n")
	return slices.ContainsFunc([]string{"parse error", "unsupported", "unexpected key", "here-document"},
		func(sign string) bool { return strings.Contains(reason, sign) })
}

func (e *Engine) submitToBuiltIn(ctx context.Context, job dockerfile.Job, options build.ImageBuildOptions) error {
	job.Build = job.WithoutSyntax()
	if !versions.LessThan(e.api.ClientVersion(), heredocAPI) {
		return e.submit(ctx, job, nil, options)
	}
	return e.submitWithoutHeredocs(ctx, job, options)
}

func (e *Engine) submitWithoutHeredocs(ctx context.Context, job dockerfile.Job, options build.ImageBuildOptions) error {
	older, holder, heredocs, err := job.WithoutHeredocs()
	if err == nil && len(heredocs) > 0 {
		err = e.submit(ctx, job.Holder(), heredocs, build.ImageBuildOptions{
			Tags: []string{holder}, Labels: map[string]string{labelImage: "Dockerfile"}, Version: options.Version,
		})
	}
	if err != nil {
		return err
	}
	job.Build = older
	return e.submit(ctx, job, nil, options)
}

func (e *Engine) pullMissing(ctx context.Context, progress io.Writer, refs ...string) error {
	for _, ref := range refs {
		if _, err := e.api.ImageInspect(ctx, ref); !cerrdefs.IsNotFound(err) {
			// The builder reports a name that is none.
			continue
		}
		_, err := e.fetch(ctx, ref, func() (string, error) { return ref, e.api.Pull(ctx, ref, progress) })
		if err != nil {
			return err
		}
	}
	return nil
}

// submit sends one build to the engine, and shows its steps.
func (e *Engine) submit(
	ctx context.Context, job dockerfile.Job, further map[string]string, options build.ImageBuildOptions,
) error {
	write := e.compressed(func(w io.Writer) error { return job.Files.WriteTar(w, job.Build, further) })
	return e.upload(ctx, options, write, func(messages io.Reader) error { return followBuild(job, messages) })
}

func followBuild(job dockerfile.Job, messages io.Reader) error {
	log := truncate.New(2000)
	// What a stranger's build prints must not control the terminal.
	output := plaintext.NewWriter(io.MultiWriter(log, job.Progress))
	steps := buildKitSteps{out: output, shown: map[string]bool{}}
	err := jsonmessage.DisplayJSONMessagesStream(messages, output, 0, false, func(m jsonmessage.JSONMessage) {
		var status []byte
		if m.ID == "moby.buildkit.trace" && json.Unmarshal(*m.Aux, &status) == nil {
			steps.show(status)
		}
	})
	// A display that cannot be written to is no reason to give up an image.
	_ = output.Flush()
	if err == nil {
		return nil
	}
	if secrets := job.Files.Secrets(); len(secrets) > 0 {
		err = fmt.Errorf("%w\nthese secret files were left out; --unmask lets one in: %s", err, truncate.List(secrets))
	}
	if job.Progress == io.Discard {
		err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(log.String()))
	}
	return container.SetupError{Err: err}
}

// Disconnect is Close for an Engine that has made no container or volume.
func (e *Engine) Disconnect() error {
	e.supply.close()
	return e.api.Close()
}
