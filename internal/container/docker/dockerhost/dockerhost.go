// Package dockerhost finds the Docker engine as the docker CLI does, connects to
// it, and pulls images with the user's registry credentials.
package dockerhost

import (
	"context"
	"encoding/csv"
	"fmt"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/stall"
)

const (
	// minAPIVersion is the API of Docker 20.10.
	minAPIVersion = "1.41"

	// idleConns is sized for a fan-out. With net/http's default of two, most
	// calls would pay for a new TLS handshake or ssh process.
	idleConns   = 16
	idleTimeout = 90 * time.Second
)

// Engine is a client of an engine that has answered a ping. It is safe for
// concurrent use, and its calls fail when the engine hangs. The caller must
// Close it.
type Engine struct {
	*client.Client

	// Host is the engine's URL. Unlike DaemonHost, it is the real one for ssh.
	Host string
	// Source names what chose the engine: "DOCKER_HOST", `context "x"` or
	// "the default socket", for example.
	Source string
	// Socket is the path of the engine's unix socket, or "" if it has none.
	Socket string

	configDir     string
	watchdog      *watchdog
	stopHeartbeat func()
	// dial is nil unless the engine is a worker's.
	dial func(context.Context) (net.Conn, error)
}

// Close stops watching the engine, and drops idle connections.
func (e *Engine) Close() error {
	e.stopHeartbeat()
	return e.Client.Close()
}

// Connect finds the engine, pings it and agrees on an API version. An engine
// that the user chose is the only one tried. ctx bounds this call alone.
//
// An error says what failed, then what to do about it.
func Connect(ctx context.Context) (*Engine, error) {
	timeout, err := stall.Timeout()
	if err != nil {
		return nil, err
	}
	return connect(ctx, usualSockets(), timeout)
}

// Sockets returns the paths where engines listen on this machine: the chosen one's, and the usual ones.
func Sockets() []string {
	usual := usualSockets()
	var sockets []string
	for _, s := range usual {
		sockets = append(sockets, s.path)
	}
	// Connect reports a choice that cannot be resolved.
	if t, err := resolve(configDir(), usual[:1]); err == nil && t.socket() != "" {
		sockets = append(sockets, t.socket())
	}
	return sockets
}

func connect(ctx context.Context, sockets []usualSocket, timeout time.Duration) (*Engine, error) {
	t, err := resolve(configDir(), sockets)
	if err != nil {
		return nil, err
	}
	return connectTarget(ctx, t, timeout)
}

func connectTarget(ctx context.Context, t target, timeout time.Duration) (*Engine, error) {
	watch := newWatchdog(t.String(), timeout)
	c, err := newClient(t, watch)
	if err != nil {
		return nil, err
	}
	if err := handshake(ctx, c, t, timeout); err != nil {
		_ = c.Close() // It only drops idle connections.
		return nil, err
	}
	open, stop := context.WithCancel(context.Background())
	e := &Engine{
		Client: c, Host: t.Host, Source: t.source, Socket: t.socket(),
		configDir: configDir(), watchdog: watch, stopHeartbeat: stop, dial: t.dial,
	}
	go e.heartbeat(open)
	return e, nil
}

func newClient(t target, watch *watchdog) (*client.Client, error) {
	opts, err := t.clientOptions()
	if err != nil {
		if t.overSSH() {
			return nil, t.badAddress(err)
		}
		return nil, t.badCertificates(err)
	}
	headers, err := requestHeaders(t.headers)
	if err != nil {
		return nil, err
	}
	if t.overSSH() {
		opts = append(opts, paceLogIns)
	}
	// The client must find a plain transport while it is made, so that is wrapped afterwards.
	var web *http.Client
	share := func(c *client.Client) error {
		web = c.HTTPClient()
		return client.WithHTTPClient(web)(c)
	}
	c, err := client.NewClientWithOpts(append(opts, client.WithHTTPHeaders(headers), keepIdleConns, share)...)
	if err != nil {
		return nil, t.badAddress(err)
	}
	web.Transport = watchedTransport{web.Transport, watch}
	return c, nil
}

// keepIdleConns must follow the options that replace the transport.
// It changes the transport in place because the client dials hijacked
// connections with the dialer and TLS settings that it finds there.
func keepIdleConns(c *client.Client) error {
	if t, ok := c.HTTPClient().Transport.(*http.Transport); ok {
		t.MaxIdleConns = idleConns
		t.MaxIdleConnsPerHost = idleConns
		t.IdleConnTimeout = idleTimeout
	}
	return nil
}

// requestHeaders returns the headers that a proxy in front of the engine may
// need. As in the docker CLI, the environment variable replaces the configured ones.
func requestHeaders(configured map[string]string) (map[string]string, error) {
	value := os.Getenv("DOCKER_CUSTOM_HEADERS")
	if value == "" {
		return configured, nil
	}
	// The value may hold a token, so errors do not quote it.
	const remedy = "set it to NAME=VALUE pairs separated by commas, or unset it"
	pairs, err := csv.NewReader(strings.NewReader(value)).Read()
	if err != nil {
		return nil, fmt.Errorf("DOCKER_CUSTOM_HEADERS is malformed: %w; %s", err, remedy)
	}
	headers := make(map[string]string, len(pairs))
	for i, pair := range pairs {
		name, content, ok := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if !ok || name == "" {
			return nil, fmt.Errorf("DOCKER_CUSTOM_HEADERS is malformed at item %d; %s", i+1, remedy)
		}
		headers[name] = content
	}
	return headers, nil
}

func handshake(ctx context.Context, c *client.Client, t target, timeout time.Duration) error {
	pingCtx, cancel := clock.WithTimeout(ctx, timeout)
	defer cancel()
	ping, err := c.Ping(pingCtx)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return fmt.Errorf("connecting to %s: %w", t, ctx.Err())
	case pingCtx.Err() != nil:
		return fmt.Errorf("%s did not answer within %s; check that it is running and reachable", t, timeout)
	default:
		return t.unreachable(err)
	}
	if err := checkEngine(t, ping); err != nil {
		return err
	}
	c.NegotiateAPIVersionPing(ping)
	return nil
}

func checkEngine(t target, ping types.Ping) error {
	switch {
	case ping.APIVersion == "":
		return fmt.Errorf("the server at %s (from %s) is not a Docker engine; %s", t.Host, t.source, t.chooseAgain)
	case versions.LessThan(ping.APIVersion, minAPIVersion):
		return fmt.Errorf("%s speaks API %s and nestbox needs %s; upgrade it to Docker 20.10 or later",
			t, ping.APIVersion, minAPIVersion)
	case ping.OSType == "windows":
		return fmt.Errorf("%s runs Windows containers; switch it to Linux containers", t)
	}
	pinned := strings.TrimPrefix(os.Getenv(client.EnvOverrideAPIVersion), "v")
	if pinned == "" {
		return nil
	}
	if !isAPIVersion(pinned) || versions.LessThan(pinned, minAPIVersion) ||
		versions.GreaterThan(pinned, ping.APIVersion) {
		return fmt.Errorf("DOCKER_API_VERSION=%s cannot be used with %s; unset it, or choose a version from %s to %s",
			pinned, t, minAPIVersion, ping.APIVersion)
	}
	return nil
}

func isAPIVersion(s string) bool {
	major, minor, _ := strings.Cut(s, ".")
	_, majorErr := strconv.ParseUint(major, 10, 16)
	_, minorErr := strconv.ParseUint(minor, 10, 16)
	return majorErr == nil && minorErr == nil
}
