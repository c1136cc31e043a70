package docker

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/nestbox/nestbox/images"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/image/hostroot"
)

const (
	imageHost          = "host"
	imageToolbox       = "toolbox"
	defaultToolboxBase = "debian:stable-slim"
)

// ensureImage returns the image that containers start from: the base with the guest on top.
func (e *Engine) ensureImage(ctx context.Context, hostFingerprint func() string, gitconfig string) (string, error) {
	base, fingerprint := "scratch", ""
	var err error
	switch e.setup.Image {
	case imageHost:
		fingerprint = hostFingerprint()
	case imageToolbox:
		base, err = e.ensureToolbox(ctx)
	default:
		base, err = e.ensureBase(ctx, e.setup.Image)
	}
	if err != nil {
		return "", err
	}
	key := fmt.Sprintf("%q %q %q %v %q %q", base, fingerprint, e.guest.ID, e.setup.User, gitconfig, images.Agent)
	owner := fmt.Sprintf("%d:%d", e.setup.User.UID, e.setup.User.GID)
	return e.ensureBuilt(ctx, recipe{
		name: "agent", key: key, dockerfile: images.Agent, network: "none",
		args:  map[string]*string{"BASE": &base, "OWNER": &owner},
		files: func() ([]hostroot.File, error) { return e.agentFiles(ctx, base, gitconfig) },
	})
}

// ensureBase pulls an image if it is missing, and returns its id.
func (e *Engine) ensureBase(ctx context.Context, ref string) (string, error) {
	if _, err := reference.ParseAnyReference(ref); err != nil {
		return "", container.SetupError{Err: fmt.Errorf("cannot use the image %q: %w; --image takes host, toolbox or an image's name", ref, err)}
	}
	found, err := e.api.ImageInspect(ctx, ref)
	if cerrdefs.IsNotFound(err) {
		if err := e.api.Pull(ctx, ref, e.setup.Progress); err != nil {
			return "", err
		}
		found, err = e.api.ImageInspect(ctx, ref)
	}
	if err != nil {
		return "", fmt.Errorf("cannot inspect the image %s: %w", ref, err)
	}
	if found.Config != nil && len(found.Config.OnBuild) > 0 {
		return "", fmt.Errorf("the image %s has ONBUILD steps, which would run outside the sandbox; choose one without", ref)
	}
	return found.ID, nil
}

func (e *Engine) ensureToolbox(ctx context.Context) (string, error) {
	ref := e.setup.ToolboxBase
	if ref == "" {
		ref = defaultToolboxBase
	}
	base, err := e.ensureBase(ctx, ref)
	if err != nil {
		return "", err
	}
	return e.ensureBuilt(ctx, recipe{
		name: imageToolbox, key: base + string(images.Toolbox), dockerfile: images.Toolbox,
		args: map[string]*string{"BASE": &base}, slow: true,
		files: func() ([]hostroot.File, error) { return nil, nil },
	})
}

// recipe is an image that nestbox builds. Its tag comes from key, which holds all that the image depends on.
type recipe struct {
	name, key  string
	dockerfile []byte
	args       map[string]*string
	network    string
	files      func() ([]hostroot.File, error)
	// slow builds show their steps.
	slow bool
}

// ensureBuilt returns the id of the recipe's image, and builds it first if the engine does not have it.
func (e *Engine) ensureBuilt(ctx context.Context, r recipe) (string, error) {
	tag := fmt.Sprintf("nestbox/%s:%.12x", r.name, sha256.Sum256([]byte(r.key)))
	found, err := e.api.ImageInspect(ctx, tag)
	if !cerrdefs.IsNotFound(err) {
		return found.ID, err
	}
	unlock, err := lockBuild(ctx, r.name)
	if err != nil {
		return "", err
	}
	defer unlock()
	if found, err = e.api.ImageInspect(ctx, tag); cerrdefs.IsNotFound(err) {
		if err := e.build(ctx, r, tag); err != nil {
			return "", fmt.Errorf("cannot build the %s image: %w", r.name, err)
		}
		found, err = e.api.ImageInspect(ctx, tag)
	}
	return found.ID, err
}

func (e *Engine) build(ctx context.Context, r recipe, tag string) error {
	log := truncate.New(2000)
	var output io.Writer = log
	if r.slow {
		_, _ = fmt.Fprintf(e.setup.Progress, "Building the %s image, once.\n", r.name)
		output = io.MultiWriter(log, e.setup.Progress)
	}
	files, err := r.files()
	if err != nil {
		return err
	}
	archive, w := io.Pipe()
	defer archive.Close()
	go func() {
		_ = w.CloseWithError(writeTar(w, append(files, hostroot.File{Name: "Dockerfile", Mode: 0o644, Data: r.dockerfile})))
	}()
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"} {
		// The builder keeps these arguments out of the image.
		if value := os.Getenv(name); value != "" && r.network != "none" {
			r.args[name] = &value
		}
	}
	response, err := e.api.ImageBuild(ctx, archive, build.ImageBuildOptions{
		Tags: []string{tag}, BuildArgs: r.args, NetworkMode: r.network, Remove: true, ForceRemove: true,
		Labels: map[string]string{labelImage: e.setup.Image}, Version: build.BuilderV1,
	})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := jsonmessage.DisplayJSONMessagesStream(response.Body, output, 0, false, nil); err != nil {
		return fmt.Errorf("%w\n%s", err, strings.TrimSpace(log.String()))
	}
	return nil
}

func writeTar(out io.Writer, files []hostroot.File) error {
	w := tar.NewWriter(out)
	for _, file := range files {
		header := &tar.Header{
			Typeflag: tar.TypeReg, Name: file.Name, Mode: int64(file.Mode.Perm()), Size: int64(len(file.Data)),
			Linkname: file.Link, ModTime: time.Now(),
		}
		if file.Mode&fs.ModeSticky != 0 {
			header.Mode |= 0o1000
		}
		switch file.Mode.Type() {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := w.Write(file.Data); err != nil {
			return err
		}
	}
	return w.Close()
}
