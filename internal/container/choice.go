package container

import (
	"errors"
	"strings"
)

// Kubernetes is the address of the current context's cluster, and the scheme of any other's.
const Kubernetes = "kubernetes"

// MaxWorkers bounds EngineChoice.Workers.
const MaxWorkers = 1000

// EngineChoice says where containers run. The zero value is the engine that the docker command would use.
type EngineChoice struct {
	// Address is as for CheckAddress.
	Address string
	// Workers is the most pods that a cluster is asked for, or zero for the default.
	Workers int
	// PodPatches are JSON objects that are merged into a worker's pod, in order.
	PodPatches []string
}

// IsCluster reports whether the address is that of a Kubernetes cluster.
func (c EngineChoice) IsCluster() bool {
	return c.Address == Kubernetes || strings.HasPrefix(c.Address, Kubernetes+"://")
}

// DockerAddress returns the address of the one Docker engine that was named, or "" if none was.
func (c EngineChoice) DockerAddress() string {
	if c.Address == "docker" || c.IsCluster() {
		return ""
	}
	return c.Address
}

// CheckAddress accepts the forms of an engine's address. Unlike DOCKER_HOST it needs a scheme, so that a misspelt word
// is never dialled as a host.
func CheckAddress(address string) error {
	switch scheme, _, ok := strings.Cut(address, "://"); {
	case !ok && (address == "" || address == "docker" || address == Kubernetes):
		return nil
	case ok && (scheme == Kubernetes || scheme == "unix" || scheme == "tcp" || scheme == "ssh"):
		return nil
	}
	return errors.New("write docker, kubernetes, kubernetes://CONTEXT/NAMESPACE, " +
		"ssh://USER@HOST, tcp://HOST:PORT or unix:///PATH")
}
