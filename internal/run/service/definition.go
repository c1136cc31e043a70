package service

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/run/rpc"
)

// MaxDefinitions bounds the services that the user can list.
const MaxDefinitions = 16

// Definition is a service that the user has listed. It runs in an image of its own, and sees neither the workspace nor
// the network.
type Definition struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	// User, Entrypoint and Command replace the image's. An Entrypoint drops the image's command too.
	User       string   `json:"user,omitempty"`
	Entrypoint []string `json:"entrypoint,omitempty"`
	Command    []string `json:"command,omitempty"`
	// Env holds NAME=VALUE entries, which are added to the image's.
	Env []string `json:"env,omitempty"`
	// Ports are PORT or LOCALPORT:PORT. The default is the TCP ports that the image exposes.
	Ports []string `json:"ports,omitempty"`
	// Ready is a shell command that succeeds, in the service's container, once it is ready. The default is the image's
	// health check, if it has one. ReadyTimeout is two minutes by default.
	Ready        string        `json:"ready,omitempty"`
	ReadyTimeout time.Duration `json:"ready_timeout,omitempty"`
	// PerCopy gives each private copy of the workspace an instance of its own.
	PerCopy bool `json:"per_copy,omitempty"`
	// OnDemand leaves its start to `svc start`.
	OnDemand bool `json:"on_demand,omitempty"`
}

// Check says what is wrong with d, in words that follow the service's name.
func (d Definition) Check() error {
	if d.Image == "" {
		return errors.New("it needs an image, such as `image: postgres:17`")
	}
	if d.Image == "host" || d.Image == "toolbox" {
		return fmt.Errorf("%s is no image of a service; an agent can run its programs with `svc start`", d.Image)
	}
	for _, entry := range d.Env {
		if name, _, hasValue := strings.Cut(entry, "="); name == "" || !hasValue {
			return errors.New("write each of its variables as NAME=VALUE")
		}
	}
	if d.ReadyTimeout < 0 {
		return errors.New("its ready_timeout must be a time such as 30s")
	}
	ports, err := parsePorts(d.Ports)
	return cmp.Or(err, rpc.CheckServiceName(d.Name), rpc.CheckServicePorts(localPorts(ports)))
}

// port joins a port of the agents' localhost to the one on which a service listens.
type port struct{ local, target uint16 }

func parsePorts(texts []string) ([]port, error) {
	var ports []port
	for _, text := range texts {
		local, target, mapped := strings.Cut(strings.TrimSuffix(text, "/tcp"), ":")
		if !mapped {
			target = local
		}
		p := port{parsePort(local), parsePort(target)}
		if p.local == 0 || p.target == 0 {
			return nil, fmt.Errorf("cannot use the port %.40q; write PORT or LOCALPORT:PORT, "+
				"with TCP ports from 1 to 65535", text)
		}
		ports = append(ports, p)
	}
	return ports, nil
}

// parsePort returns 0 for anything but a port.
func parsePort(text string) uint16 {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(n)
}

func localPorts(ports []port) []uint16 {
	var local []uint16
	for _, p := range ports {
		local = append(local, p.local)
	}
	return local
}
