package dockerhost

import (
	"context"
	"fmt"
	"io"

	"github.com/distribution/reference"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/credentials"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
)

const (
	hubDomain = "docker.io"
	// hubLoginKey is the name under which `docker login` files Docker Hub.
	hubLoginKey = "https://index.docker.io/v1/"
)

// Pull has the engine download ref, with the credentials that the user has
// stored for its registry. If progress is a terminal it gets a bar for each
// layer; any other writer gets a few plain lines. It may be nil.
func (e *Engine) Pull(ctx context.Context, ref string, progress io.Writer) error {
	named, err := reference.ParseNormalizedNamed(ref)
	if err != nil {
		return fmt.Errorf("%q is not an image reference: %w; write it as [REGISTRY/]NAME[:TAG]", ref, err)
	}
	domain := reference.Domain(named)

	// A locked key ring must not stop the pull of a public image.
	auth, authErr := e.registryAuth(domain)
	err = e.pull(ctx, ref, auth, progress)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("pulling %s: %w", ref, ctx.Err())
	case authErr != nil:
		err = fmt.Errorf("%w (your stored login could not be read: %w)", err, authErr)
	}
	return fmt.Errorf("cannot pull %s: %w; %s", ref, err, pullRemedy(err, domain))
}

func (e *Engine) pull(ctx context.Context, ref, auth string, progress io.Writer) error {
	stream, err := e.ImagePull(ctx, ref, image.PullOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	return showProgress(stream, progress, ref)
}

// registryAuth returns the encoded login for domain, or "" if there is none.
func (e *Engine) registryAuth(domain string) (string, error) {
	cfg, err := config.Load(e.configDir)
	if err != nil {
		return "", err
	}
	if !cfg.ContainsAuth() {
		cfg.CredentialsStore = credentials.DetectDefaultStore(cfg.CredentialsStore)
	}
	key := domain
	if domain == hubDomain {
		key = hubLoginKey
	}
	login, err := cfg.GetAuthConfig(key)
	if err != nil {
		return "", err
	}
	auth := registry.AuthConfig{
		Username:      login.Username,
		Password:      login.Password,
		Auth:          login.Auth,
		IdentityToken: login.IdentityToken,
		RegistryToken: login.RegistryToken,
	}
	if auth == (registry.AuthConfig{}) {
		return "", nil
	}
	auth.ServerAddress = key
	return registry.EncodeAuthConfig(auth)
}

// pullRemedy goes by the error's text, which is all that an error inside the
// stream has.
func pullRemedy(err error, domain string) string {
	login := "`docker login " + domain + "`"
	if domain == hubDomain {
		login = "`docker login`"
	}
	switch {
	case client.IsErrConnectionFailed(err):
		return "check that the Docker engine is still running"
	case mentions(err, "toomanyrequests", "too many requests", "rate limit"):
		return "wait, or raise the registry's limit with " + login
	case mentions(err, "no space left"):
		return "free some of the engine's disk (see `docker system df`)"
	case mentions(err, "no matching manifest", "no match for platform"):
		return "choose an image that is built for the engine's architecture"
	case mentions(err, "denied", "unauthorized", "authentication required", "no basic auth"):
		return "check the image's name, and if it is private run " + login
	case mentions(err, "manifest unknown", "not found"):
		return "check the image's name and tag"
	default:
		return "check that the engine can reach " + domain + ", or bring the image in with `docker load`"
	}
}
