package dockerhost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	dockercontext "github.com/docker/cli/cli/context"
	"github.com/docker/cli/cli/context/docker"
	"github.com/docker/cli/cli/context/store"
	"github.com/docker/docker/client"
)

// defaultContext is the name of the context that is made from the environment
// and never stored.
const defaultContext = "default"

// A target is the engine to dial, with what an error needs to name a remedy.
type target struct {
	docker.Endpoint
	headers map[string]string
	// dial is set for a worker, whose Host is only a name.
	dial func(context.Context) (net.Conn, error)

	source      string
	chooseAgain string // how to choose another engine
	fixTLS      string // how to supply the right certificates
}

func (t target) String() string {
	return fmt.Sprintf("the Docker engine at %s (from %s)", t.Host, t.source)
}

func (t target) socket() string {
	if path, ok := strings.CutPrefix(t.Host, "unix://"); ok {
		return path
	}
	return ""
}

func (t target) overSSH() bool { return strings.HasPrefix(t.Host, "ssh://") }

// configDir reads the environment at each call, which config.Dir does not.
func configDir() string {
	if dir := os.Getenv(config.EnvOverrideConfigDir); dir != "" {
		return dir
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".docker")
	}
	return config.Dir()
}

// resolve applies the docker CLI's order: DOCKER_HOST, DOCKER_CONTEXT, the
// configured context, the default socket. sockets starts with the default one;
// the rest are considered only when the user has chosen nothing.
func resolve(dir string, sockets []usualSocket) (target, error) {
	cfg, cfgErr := config.Load(dir)
	host := os.Getenv(client.EnvOverrideHost)
	name := os.Getenv("DOCKER_CONTEXT")
	chooseAgain := "change or unset DOCKER_CONTEXT"
	if host == "" && name == "" {
		// The CLI warns and goes on, but the file may name another engine.
		if cfgErr != nil {
			return target{}, fmt.Errorf("cannot tell which Docker engine to use: %w; "+
				"repair that file, or set DOCKER_HOST", cfgErr)
		}
		name, chooseAgain = cfg.CurrentContext, "choose another context with `docker context use`"
	}

	var t target
	var err error
	switch {
	case host != "" || name == defaultContext:
		t, err = fromEnvironment(host, dir, sockets[:1])
	case name == "":
		t, err = fromEnvironment("", dir, sockets)
	default:
		t, err = fromContext(name, dir, chooseAgain)
	}
	t.headers = cfg.HTTPHeaders
	return t, err
}

func fromEnvironment(host, dir string, sockets []usualSocket) (target, error) {
	certDir := cmp.Or(os.Getenv(client.EnvOverrideCertPath), dir)
	verify := os.Getenv(client.EnvTLSVerify) != ""
	useTLS := verify || os.Getenv("DOCKER_TLS") != ""
	t := target{fixTLS: "set DOCKER_TLS_VERIFY=1, " +
		"and DOCKER_CERT_PATH to a directory with the engine's ca.pem, cert.pem and key.pem"}
	if useTLS {
		t.fixTLS = fmt.Sprintf("check ca.pem, cert.pem and key.pem in %s, "+
			"or set DOCKER_CERT_PATH to the directory that has them", certDir)
	}

	switch {
	case strings.TrimSpace(host) != "":
		t.Host, t.source, t.chooseAgain = host, "DOCKER_HOST", "change or unset DOCKER_HOST"
		full, err := completeAddress(host, sockets[0].path)
		if err != nil {
			return target{}, t.badAddress(err)
		}
		t.Host = full
	case useTLS:
		t.Host, t.source = defaultTLSAddress, "DOCKER_TLS"
		if verify {
			t.source = client.EnvTLSVerify
		}
		t.chooseAgain = "set DOCKER_HOST or unset " + t.source
	default:
		found := firstUsable(sockets)
		t.Host, t.source = "unix://"+found.path, found.name
		t.chooseAgain = "set DOCKER_HOST to an engine elsewhere"
	}

	if useTLS && strings.HasPrefix(t.Host, "tcp://") {
		data, err := dockercontext.TLSDataFromFiles(filepath.Join(certDir, "ca.pem"),
			ifPresent(filepath.Join(certDir, "cert.pem")), ifPresent(filepath.Join(certDir, "key.pem")))
		if err != nil {
			return target{}, t.badCertificates(err)
		}
		t.TLSData, t.SkipTLSVerify = data, !verify
	}
	return t, nil
}

func fromContext(name, dir, chooseAgain string) (target, error) {
	contexts := store.New(filepath.Join(dir, "contexts"), store.NewConfig(nil,
		store.EndpointTypeGetter(docker.DockerEndpoint, func() any { return &docker.EndpointMeta{} })))
	damaged := func(err error) error {
		return fmt.Errorf("cannot read the Docker context %q: %w; create it again, or %s", name, err, chooseAgain)
	}

	stored, err := contexts.GetMetadata(name)
	if cerrdefs.IsNotFound(err) {
		return target{}, fmt.Errorf("there is no Docker context %q in %s; see `docker context ls`, then %s",
			name, dir, chooseAgain)
	}
	if err != nil {
		return target{}, damaged(err)
	}
	meta, err := docker.EndpointFromContext(stored)
	if err != nil {
		return target{}, damaged(err)
	}
	ep, err := docker.WithTLSData(contexts, name, meta)
	if err != nil {
		return target{}, damaged(err)
	}

	t := target{
		Endpoint:    ep,
		source:      fmt.Sprintf("context %q", name),
		chooseAgain: chooseAgain,
		fixTLS: fmt.Sprintf("give the context the engine's certificates with "+
			"`docker context update %s --docker host=…,ca=…,cert=…,key=…`", name),
	}
	full, err := completeAddress(t.Host, defaultSocket)
	if err != nil {
		return target{}, t.badAddress(err)
	}
	t.Host = full
	return t, nil
}

// ifPresent returns path, or "" if it is known not to exist. A path that may
// not be examined counts as present, so that its error reaches the user.
func ifPresent(path string) string {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	return path
}
