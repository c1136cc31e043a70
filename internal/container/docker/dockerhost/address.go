package dockerhost

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/base/urlerror"
)

const (
	defaultSocket     = "/var/run/docker.sock"
	defaultTLSAddress = "tcp://localhost:2376"
	defaultTCPPort    = "2375"
)

// completeAddress turns the short forms that the docker CLI accepts, such as
// "host", ":2375" and "unix://", into a URL. socket is what "unix://" means.
func completeAddress(address, socket string) (string, error) {
	address = strings.TrimSpace(address)
	scheme, rest, ok := strings.Cut(address, "://")
	switch {
	case address == "":
		return "", errors.New("it is empty")
	case !ok && strings.HasPrefix(address, "/"):
		return "", errors.New("a socket's path needs unix:// before it")
	case !ok:
		return completeTCP(address)
	case strings.Contains(rest, "://"):
		return "", errors.New("it has two schemes")
	}
	switch scheme {
	case "unix":
		return "unix://" + cmp.Or(rest, socket), nil
	case "tcp":
		return completeTCP(rest)
	case "ssh":
		return address, nil
	default:
		return "", fmt.Errorf("the scheme %q is not supported", scheme)
	}
}

func completeTCP(address string) (string, error) {
	u, err := url.Parse("tcp://" + address)
	if err != nil {
		return "", urlerror.Cause(err)
	}
	port := cmp.Or(u.Port(), defaultTCPPort)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return "", fmt.Errorf("%s is not a port", port)
	}
	return "tcp://" + net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), port) + u.Path, nil
}
