package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/distribution/reference"
	"github.com/google/renameio/v2"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// anyTag is served for each tag that its repository lacks.
const anyTag = "any"

// publishOwnImages gives the registry busybox, the pods' pause image, and the worker's as each tag of docker.
func (c *Cluster) publishOwnImages() error {
	type config struct{ Env, Entrypoint, Cmd []string }
	env := []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	for _, image := range []struct {
		name, root string
		config     config
	}{
		{"busybox:latest", "busybox.tar", config{Env: env, Cmd: []string{"sh"}}},
		{"pause:latest", "busybox.tar", config{Env: env, Entrypoint: []string{"sleep", "365d"}}},
		{"docker:" + anyTag, "worker.tar", config{Env: env, Entrypoint: []string{"dockerd-entrypoint.sh"}}},
	} {
		layer, err := c.addBlob(c.path("roots", image.root), "layer.v1.tar")
		if err != nil {
			return err
		}
		settings, _ := json.Marshal(image.config)
		text := fmt.Appendf(nil, `{"architecture": %q, "os": "linux", "config": %s, "history": [{}],
			"rootfs": {"type": "layers", "diff_ids": [%q]}}`, runtime.GOARCH, settings, layer.Digest)
		path := c.path(url.PathEscape(image.name) + ".json")
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return err
		}
		if err := c.addImage(image.name, path, layer); err != nil {
			return err
		}
	}
	return nil
}

// Publish lets the cluster pull an image of this machine's engine, under a name on Docker Hub.
func (c *Cluster) Publish(ctx context.Context, image, name string) error {
	dir, err := os.MkdirTemp(c.Dir, "saved-")
	if err != nil {
		return err
	}
	manifest, err := output(exec.CommandContext(ctx, "bash", "-eo", "pipefail", "-c",
		`docker save "$0" | tar -xC "$1"; cat "$1/manifest.json"`, image, dir))
	if err != nil {
		return err
	}
	var saved [1]struct {
		Config string
		Layers []string
	}
	if err := json.Unmarshal([]byte(manifest), &saved); err != nil {
		return err
	}
	layers := make([]descriptor, len(saved[0].Layers))
	for i, path := range saved[0].Layers {
		if layers[i], err = c.addBlob(filepath.Join(dir, path), "layer.v1.tar"); err != nil {
			return err
		}
	}
	return c.addImage(name, filepath.Join(dir, saved[0].Config), layers...)
}

type descriptor struct {
	MediaType string `json:"mediaType"`
	Digest    string `json:"digest"`
	Size      int64  `json:"size"`
}

// addBlob links a file, which must stay, into the registry.
func (c *Cluster) addBlob(path, kind string) (descriptor, error) {
	file, err := os.Open(path)
	if err != nil {
		return descriptor{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	blob := descriptor{"application/vnd.oci.image." + kind, fmt.Sprintf("sha256:%x", hash.Sum(nil)), size}
	if err = errors.Join(err, os.MkdirAll(c.path("registry"), 0o700)); err != nil {
		return blob, err
	}
	return blob, renameio.Symlink(path, c.path("registry", blob.Digest))
}

func (c *Cluster) addImage(name, configPath string, layers ...descriptor) error {
	named, err := reference.ParseDockerRef(name)
	if err != nil {
		return err
	}
	config, err := c.addBlob(configPath, "config.v1+json")
	if err != nil {
		return err
	}
	manifest, _ := json.Marshal(struct {
		Version   int          `json:"schemaVersion"`
		MediaType string       `json:"mediaType"`
		Config    descriptor   `json:"config"`
		Layers    []descriptor `json:"layers"`
	}{2, manifestType, config, layers})
	path := c.path("registry", url.PathEscape(strings.TrimPrefix(named.String(), "docker.io/")))
	if err := renameio.WriteFile(path, manifest, 0o600); err != nil {
		return err
	}
	return renameio.WriteFile(c.path("registry", fmt.Sprintf("sha256:%x", sha256.Sum256(manifest))), manifest, 0o600)
}

// serveRegistry answers pulls, on the cluster's network alone.
func (c *Cluster) serveRegistry() error {
	listener, err := inNetwork(c.namespace("net"), func() (net.Listener, error) {
		return net.Listen("tcp", "10.99.0.1:5000")
	})
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(c.pull), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	c.closers = append(c.closers, server.Close)
	return nil
}

func (c *Cluster) pull(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-API-Version", "registry/2.0")
	path := strings.TrimPrefix(r.URL.Path, "/v2/")
	if _, digest, isBlob := strings.Cut(path, "/blobs/"); isBlob {
		http.ServeFile(w, r, c.path("registry", url.PathEscape(digest)))
		return
	}
	repository, version, isManifest := strings.Cut(path, "/manifests/")
	if !isManifest {
		return
	}
	for _, name := range []string{version, repository + ":" + version, repository + ":" + anyTag} {
		if manifest, err := os.ReadFile(c.path("registry", url.PathEscape(name))); err == nil {
			w.Header().Set("Content-Type", manifestType)
			w.Header().Set("Content-Length", fmt.Sprint(len(manifest)))
			w.Header().Set("Docker-Content-Digest", fmt.Sprintf("sha256:%x", sha256.Sum256(manifest)))
			_, _ = w.Write(manifest)
			return
		}
	}
	http.Error(w, `{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}`, http.StatusNotFound)
}
