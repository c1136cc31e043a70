package docker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/versions"

	"github.com/nestbox/nestbox/internal/container/image"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// This file holds what depends on the engine's OCI runtime.

// describeRuntimes notes which runtimes are crun, and which can make a tree of mounts read-only.
func (d *description) describeRuntimes(runtimes map[string]system.RuntimeWithStatus) {
	for _, name := range d.Runtimes {
		found := runtimes[name]
		if name == "crun" || path.Base(found.Path) == "crun" {
			d.Crun = append(d.Crun, name)
		}
		var features struct{ MountOptions []string }
		// A runtime that lists no features has none.
		_ = json.Unmarshal([]byte(found.Status["org.opencontainers.runtime-spec.features"]), &features)
		if slices.Contains(features.MountOptions, "rro") {
			d.RecursiveReadOnly = append(d.RecursiveReadOnly, name)
		}
	}
}

// fasterRuntime returns the engine's name for crun, if --runtime can choose it in place of runc.
func (d description) fasterRuntime() string {
	if d.Podman || len(d.Crun) == 0 || d.DefaultRuntime != "runc" {
		return ""
	}
	return d.Crun[0]
}

func (e *Engine) runtimeName() string { return cmp.Or(e.setup.Runtime, e.info.DefaultRuntime) }

// protectsSubmounts reports whether the mounts below a read-only one become read-only too. Where the kernel or the
// runtime cannot do that, Docker silently leaves them writable, and Podman always does.
func (e *Engine) protectsSubmounts() bool {
	var major, minor int
	_, _ = fmt.Sscanf(e.info.Kernel, "%d.%d", &major, &minor)
	return !e.info.Podman && !versions.LessThan(e.api.ClientVersion(), "1.44") &&
		(major > 5 || major == 5 && minor >= 12) && slices.Contains(e.info.RecursiveReadOnly, e.runtimeName())
}

// securityOptions asks for no-new-privileges, unless that is better left to the guest, which sets it for each command
// in any case.
//
// With that flag, a runtime that has an AppArmor profile of its own cannot change to the container's. Under the snap
// nothing starts. crun stacks the two profiles, and no process of the container may then signal another. Before the
// command, only the guest runs, so the flag can wait for it unless it loads libraries that the user has not installed.
func (e *Engine) securityOptions() []string {
	conflicts := e.info.has("apparmor") && (e.info.Snap || slices.Contains(e.info.Crun, e.runtimeName()))
	if conflicts && (e.guest.Static() || e.setup.Image == image.Host && !e.hasSetUp) {
		return nil
	}
	return []string{"no-new-privileges"}
}

// explainConfinement adds a remedy to the error of a runtime that AppArmor has kept from starting the guest.
func (d description) explainConfinement(err error) error {
	if !d.has("apparmor") || !strings.Contains(err.Error(), protocol.GuestPath+": operation not permitted") {
		return err
	}
	return fmt.Errorf("%w\nAppArmor confines this engine, so it cannot start a container with no-new-privileges; "+
		"remove that setting from its daemon.json and use a static build of nestbox, "+
		"or install Docker from a package that is not a snap", err)
}
