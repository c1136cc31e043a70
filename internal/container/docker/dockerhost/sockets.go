package dockerhost

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A usualSocket is a place where an engine listens unless it is told otherwise.
type usualSocket struct{ path, name string }

// usualSockets returns the sockets to try, in order. The first is the docker CLI's default.
func usualSockets() []usualSocket {
	// cron and su leave the variable unset.
	runtimeDir := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), fmt.Sprintf("/run/user/%d", os.Getuid()))
	sockets := []usualSocket{
		{defaultSocket, "the default socket"},
		{filepath.Join(runtimeDir, "docker.sock"), "rootless Docker's socket"},
	}
	if home, err := os.UserHomeDir(); err == nil {
		sockets = append(sockets,
			usualSocket{filepath.Join(home, ".docker", "run", "docker.sock"), "Docker Desktop's socket"},
			usualSocket{filepath.Join(home, ".docker", "desktop", "docker.sock"), "Docker Desktop's socket"})
	}
	return append(sockets,
		usualSocket{filepath.Join(runtimeDir, "podman", "podman.sock"), "rootless Podman's socket"},
		usualSocket{"/run/podman/podman.sock", "Podman's socket"})
}

// firstUsable returns the first socket that lets this user connect. If none does, it returns the one whose failure
// says most: the first that is there, else the first of all.
func firstUsable(sockets []usualSocket) usualSocket {
	present := slices.DeleteFunc(slices.Clone(sockets), func(s usualSocket) bool {
		_, err := os.Stat(s.path)
		return err != nil
	})
	if len(present) == 0 {
		return sockets[0]
	}
	// With nothing to choose from, no connection is spent on the choice.
	if len(present) > 1 {
		if i := slices.IndexFunc(present, usualSocket.usable); i >= 0 {
			return present[i]
		}
	}
	return present[0]
}

// usable is true of an engine that is too busy to accept, so that load never moves a user to another engine.
func (s usualSocket) usable() bool {
	conn, err := net.Dial("unix", s.path)
	if err == nil {
		_ = conn.Close()
	}
	return !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.ECONNREFUSED) &&
		!errors.Is(err, syscall.ENOTSOCK)
}
