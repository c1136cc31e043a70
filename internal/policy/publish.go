package policy

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/docker/go-connections/nat"
)

// maxPorts bounds a range, since each port is a listener.
const maxPorts = 100

// PortMapping forwards an address of the host to a port in the sandbox.
type PortMapping struct {
	Address string
	Port    uint16
}

// ParsePublish reads a port as `docker run --publish` does, but for two defaults: the address is 127.0.0.1, and
// the host's port is the sandbox's.
func ParsePublish(spec string) ([]PortMapping, error) {
	const remedy = "write PORT, HOSTPORT:PORT or IP:HOSTPORT:PORT"
	parsed, err := nat.ParsePortSpec(strings.TrimSpace(spec))
	if err != nil {
		return nil, fmt.Errorf("%w; %s", err, remedy)
	} else if len(parsed) > maxPorts {
		return nil, fmt.Errorf("a range may have %d ports", maxPorts)
	}
	var mappings []PortMapping
	for _, p := range parsed {
		switch {
		case p.Port.Proto() != "tcp":
			return nil, errors.New("only TCP ports can be published")
		case p.Port.Int() == 0, strings.Contains(p.Binding.HostPort, "-"):
			return nil, errors.New(remedy)
		}
		address := net.JoinHostPort(cmp.Or(p.Binding.HostIP, "127.0.0.1"), cmp.Or(p.Binding.HostPort, p.Port.Port()))
		mappings = append(mappings, PortMapping{Address: address, Port: uint16(p.Port.Int())})
	}
	return mappings, nil
}
