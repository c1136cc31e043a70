package dockerhost

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/docker/cli/cli/config"
	"github.com/docker/docker/client"

	"github.com/nestbox/nestbox/internal/base/stall"
)

// ConnectTo is Connect for the engine at an address, which is as DOCKER_HOST and takes its place, unless it is empty.
func ConnectTo(ctx context.Context, address string) (*Engine, error) {
	if address == "" {
		return Connect(ctx)
	}
	timeout, err := stall.Timeout()
	if err != nil {
		return nil, err
	}
	t, err := fromAddress(address, configDir())
	if err != nil {
		return nil, err
	}
	return connectTarget(ctx, t, timeout)
}

func fromAddress(address, dir string) (target, error) {
	const source, chooseAgain = "--engine", "change --engine"
	if _, err := completeAddress(address, defaultSocket); err != nil {
		t := target{source: source, chooseAgain: chooseAgain}
		t.Host = address
		return target{}, t.badAddress(err)
	}
	t, err := fromEnvironment(address, dir, []usualSocket{{path: defaultSocket}})
	t.source, t.chooseAgain = source, chooseAgain
	// A file that cannot be read has no say in the choice here.
	cfg, _ := config.Load(dir)
	t.headers = cfg.HTTPHeaders
	return t, err
}

// SocketAt returns the path of the socket that an address names, or "".
func SocketAt(address string) string {
	var t target
	t.Host, _ = completeAddress(address, defaultSocket)
	return t.socket()
}

// workerTimeout outlasts the time for which a worker's link may be down. The worker itself says when it is lost.
const workerTimeout = 2 * time.Minute

// ConnectWorker is Connect for an engine that is reached through dial, and is known to the user by name.
func ConnectWorker(ctx context.Context, name string, dial func(context.Context) (net.Conn, error)) (*Engine, error) {
	timeout, err := stall.Timeout()
	if err != nil {
		return nil, err
	}
	t := target{source: "--engine", chooseAgain: "check the worker's node and --worker-image", dial: dial}
	t.Host = name
	return connectTarget(ctx, t, max(timeout, workerTimeout))
}

// IsWorker reports whether the engine was reached with ConnectWorker.
func (e *Engine) IsWorker() bool { return e.dial != nil }

// BuildNetwork returns the network mode for a build that needs the network. A worker's engine has no bridge, so its
// builds use the pod's own network.
func (e *Engine) BuildNetwork() string {
	if e.IsWorker() {
		return "host"
	}
	return ""
}

func (t target) clientOptions() ([]client.Opt, error) {
	if t.dial == nil {
		return t.ClientOpts()
	}
	return workerOptions(t.dial), nil
}

// workerOptions give the client a transport of its own, which knows no proxy variable and asks for gzip.
func workerOptions(dial func(context.Context) (net.Conn, error)) []client.Opt {
	transport := &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}
	return []client.Opt{
		// This changes the transport that it finds, so it comes first.
		client.WithHost("unix:///worker"),
		client.WithHTTPClient(&http.Client{Transport: transport, CheckRedirect: client.CheckRedirect}),
	}
}
