package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
)

// bareEngine calls the engine's API with no client program.
type bareEngine struct {
	ctx    context.Context
	client *http.Client
	image  string
}

func (b *bench) bareEngine() (bareEngine, error) {
	engine, err := dockerhost.Connect(b.ctx)
	if err != nil {
		return bareEngine{}, err
	}
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", engine.Socket)
	}}
	return bareEngine{b.ctx, &http.Client{Transport: transport}, b.image}, engine.Close()
}

// runTrue times the life of a container with no network, mount, limit, log or stream. No program that waits for its
// container to be gone can take less.
func (e bareEngine) runTrue() (time.Duration, error) {
	began := time.Now()
	answer, err := e.post("create", fmt.Sprintf(`{"Image": %q, "Cmd": ["true"], "NetworkDisabled": true,
		"HostConfig": {"AutoRemove": true, "NetworkMode": "none", "LogConfig": {"Type": "none"}}}`, e.image))
	if err != nil {
		return 0, err
	}
	defer answer.Close()
	var created struct{ ID string }
	if err := json.NewDecoder(answer).Decode(&created); err != nil {
		return 0, err
	}
	// The engine answers at once, and ends the body when the container is gone.
	removed, err := e.post(created.ID+"/wait?condition=removed", "")
	if err != nil {
		return 0, err
	}
	defer removed.Close()
	started, err := e.post(created.ID+"/start", "")
	if err != nil {
		return 0, err
	}
	defer started.Close()
	_, err = io.Copy(io.Discard, removed)
	return time.Since(began), err
}

func (e bareEngine) post(path, body string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(e.ctx, http.MethodPost, "http://docker/containers/"+path,
		strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := e.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body) // The status alone says enough.
		return nil, fmt.Errorf("the engine answers %s to %s: %s", response.Status, path, text)
	}
	return response.Body, nil
}
