package docker

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/container"
)

// has reports one of the engine's security options, such as "rootless".
func (d description) has(name string) bool {
	return slices.ContainsFunc(d.Security, func(option string) bool {
		return slices.Contains(strings.Split(option, ","), "name="+name)
	})
}

// rootIsUser reports an engine that maps a container's root to its own user, and every other id to one that owns
// nothing: a rootless one, and the file sharing of Docker Desktop for Linux up to 4.34.
func (d description) rootIsUser() bool { return d.has("rootless") || d.LinuxDesktop }

// inside returns who a container must run as for its files to belong to user.
func (d description) inside(user container.User) container.User {
	if d.rootIsUser() {
		user.UID, user.GID = 0, 0
	}
	return user
}

// checkMapping refuses an engine on which no id of a container is the user, when nestbox runs as the uid caller.
func (d description) checkMapping(user container.User, caller int) error {
	if d.has("userns") {
		return errors.New("the engine remaps users (userns-remap), " +
			"so the files that commands write would not be yours; use a rootless engine, " +
			"or one without that setting")
	}
	// Root stands for no user in particular, so the caller's own engine will do.
	if !d.has("rootless") || d.Owner == nil || *d.Owner == user.UID || user.UID == 0 && *d.Owner == caller {
		return nil
	}
	return fmt.Errorf("the rootless engine can write files only as uid %d, "+
		"and commands must run as uid %d, the workspace's owner; "+
		"use a workspace of the engine's user, or another engine", *d.Owner, user.UID)
}

// fileOwner returns nil for a file that cannot be seen.
func fileOwner(path string) *int {
	if info, err := os.Stat(path); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return new(int(stat.Uid))
		}
	}
	return nil
}
