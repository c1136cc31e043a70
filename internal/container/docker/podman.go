package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"
	containertypes "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/volume"
	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container"
)

// This file holds all the ways in which Podman's imitation of the Docker API differs from Docker.

// podmanDetachKeys replaces ctrl-p,ctrl-q, which Podman looks for even without a terminal. It holds back a write
// that is only the first key, so that is one which nobody types.
const podmanDetachKeys = "ctrl-^,ctrl-@,ctrl-^,ctrl-_,ctrl-^,ctrl-@,ctrl-_,ctrl-^"

// detectPodman corrects the description if the engine is Podman's imitation of the Docker API.
func (e *Engine) detectPodman(ctx context.Context, info system.Info, d *description) error {
	// Docker always names its init, which spares it a slow call.
	if info.InitBinary != "" {
		return nil
	}
	version, err := e.api.ServerVersion(ctx)
	isPodman := func(c types.ComponentVersion) bool { return strings.HasPrefix(c.Name, "Podman") }
	if !slices.ContainsFunc(version.Components, isPodman) {
		return err
	}
	host, err := e.queryPodman(ctx)
	if err == nil {
		host.correct(d)
	}
	return err
}

// checkPodmanRuntime refuses a --runtime that Podman would ignore.
func (d description) checkPodmanRuntime(setup container.Setup) error {
	if d.Podman && setup.Runtime != "" && setup.Runtime != d.DefaultRuntime {
		return container.SetupError{Err: fmt.Errorf("--runtime is %s, but Podman's API runs every container with %s; "+
			"set runtime in its containers.conf", setup.Runtime, d.DefaultRuntime)}
	}
	return nil
}

// mountsVarTmp reports an engine that mounts a tmpfs of its own on /var/tmp. Through a link, that would hide /tmp.
func (d description) mountsVarTmp() bool { return d.Podman }

// prepareForPodman does what Podman needs before a container is created. On another engine it does nothing.
func (e *Engine) prepareForPodman(ctx context.Context, host *containertypes.HostConfig) error {
	if !e.info.Podman {
		return nil
	}
	if err := e.createVolumes(ctx, host.Mounts); err != nil {
		return err
	}
	if err := e.bindCoveredVolumes(ctx, host); err != nil {
		return err
	}
	return checkPodmanPaths(host)
}

// wouldBeCovered reports a plain volume at one of the paths where Podman mounts a tmpfs of its own. It omits that for
// a bind mount. For a volume it makes both mounts, in any order.
func wouldBeCovered(m mount.Mount) bool {
	return m.Type == mount.TypeVolume && m.VolumeOptions.DriverConfig == nil &&
		slices.Contains([]string{"/tmp", "/var/tmp", "/run"}, m.Target)
}

// nameCoveredVolumes gives a name to each such volume that has none, since it must exist before its container. It
// returns the names, for the caller to remove with the container.
func (d description) nameCoveredVolumes(host *containertypes.HostConfig, containerName string) (names []string) {
	for i, m := range host.Mounts {
		if d.Podman && m.Source == "" && wouldBeCovered(m) {
			host.Mounts[i].Source = containerName + strings.ReplaceAll(m.Target, "/", "-")
			names = append(names, host.Mounts[i].Source)
		}
	}
	return names
}

// bindCoveredVolumes mounts such volumes by their paths on the engine's machine.
func (e *Engine) bindCoveredVolumes(ctx context.Context, host *containertypes.HostConfig) error {
	for i, m := range host.Mounts {
		if !wouldBeCovered(m) {
			continue
		}
		found, err := e.api.VolumeInspect(ctx, m.Source)
		if err != nil {
			// The next start makes it again, if `podman volume prune` has taken it.
			e.made.Delete(m.Source)
			return fmt.Errorf("cannot find volume %s: %w", m.Source, err)
		}
		m.Type, m.Source, m.VolumeOptions = mount.TypeBind, found.Mountpoint, nil
		host.Mounts[i] = m
	}
	return nil
}

// ownedOnPodman returns the options of a new volume that belongs to the user of commands.
func (e *Engine) ownedOnPodman() map[string]string {
	return map[string]string{"o": fmt.Sprintf("uid=%d,gid=%d", e.setup.User.UID, e.setup.User.GID)}
}

func (e *Engine) attachOnPodman(
	ctx context.Context, id string, options containertypes.AttachOptions,
) (types.HijackedResponse, error) {
	options.DetachKeys = podmanDetachKeys
	stream, err := e.api.ContainerAttach(ctx, id, options)
	if err != nil {
		// Podman sets a container up as it is attached, and the client drops its reason. A start gives it again.
		err = cmp.Or(e.api.ContainerStart(ctx, id, containertypes.StartOptions{}), err)
	}
	return stream, err
}

// adaptToPodman makes a configuration mean to Podman what it means to Docker.
func (d description) adaptToPodman(host *containertypes.HostConfig, local bool) {
	if !d.Podman {
		return
	}
	// containers.conf can set other defaults for these, and share the machine's.
	host.UsernsMode, host.PidMode, host.UTSMode = "host", "private", "private"
	// Given one ulimit, Podman sets these two to a million, and fails where root may not raise them.
	if local && !d.has("rootless") {
		for name, resource := range map[string]int{"nofile": unix.RLIMIT_NOFILE, "nproc": unix.RLIMIT_NPROC} {
			var own unix.Rlimit
			if unix.Getrlimit(resource, &own) == nil && own.Max < 1<<20 {
				limit := &containertypes.Ulimit{Name: name, Soft: int64(own.Max), Hard: int64(own.Max)}
				host.Ulimits = append(host.Ulimits, limit)
			}
		}
	}
	for target, options := range host.Tmpfs {
		var kept []string
		for option := range strings.SplitSeq(options, ",") {
			switch name, _, _ := strings.Cut(option, "="); name {
			case "uid":
				// This gives the directory to the container's user.
				kept = append(kept, "U")
			case "gid":
			default:
				kept = append(kept, option)
			}
		}
		// Podman would fill the directory with the files that it is there to hide.
		host.Tmpfs[target] = strings.Join(append(kept, "notmpcopyup"), ",")
	}
}

// checkPodmanPaths refuses a file's name that would add a field to its mount: Podman joins the fields into one
// string, and parses that again.
func checkPodmanPaths(host *containertypes.HostConfig) error {
	for target := range host.Tmpfs {
		if strings.Contains(target, ":") {
			return fmt.Errorf("cannot mount at %q: Podman takes no colon in that path; rename it", target)
		}
	}
	for _, m := range host.Mounts {
		for _, path := range []string{m.Source, m.Target} {
			if strings.ContainsAny(path, ",\"\r\n") {
				return fmt.Errorf("cannot mount %q: Podman takes no comma, double quote or line break in a path; "+
					"rename it", path)
			}
		}
	}
	return nil
}

// createVolumes makes the named volumes of the mounts. Podman would make them too, but without their labels, by
// which they are removed, and without their options, which would leave an overlay an empty directory.
func (e *Engine) createVolumes(ctx context.Context, mounts []mount.Mount) error {
	for _, m := range mounts {
		if _, made := e.made.Load(m.Source); m.Type != mount.TypeVolume || m.Source == "" || made {
			continue
		}
		options := volume.CreateOptions{Name: m.Source, Labels: m.VolumeOptions.Labels}
		if driver := m.VolumeOptions.DriverConfig; driver != nil {
			options.Driver, options.DriverOpts = driver.Name, driver.Options
		} else if wouldBeCovered(m) {
			options.DriverOpts = e.ownedOnPodman()
		}
		if _, err := e.api.VolumeCreate(ctx, options); err != nil {
			// Of two calls at once for one name, the later can fail.
			if _, missing := e.api.VolumeInspect(ctx, m.Source); missing != nil {
				return fmt.Errorf("cannot create volume %s: %w", m.Source, err)
			}
		}
	}
	return nil
}

// podmanHost is the part of Podman's own description that its imitation of Docker's leaves out or gets wrong.
type podmanHost struct {
	CgroupVersion     string
	CgroupControllers []string
	Security          struct{ Rootless, SeccompEnabled, SELinuxEnabled, AppArmorEnabled bool }
}

func (e *Engine) queryPodman(ctx context.Context) (podmanHost, error) {
	dial := e.api.Dialer()
	web := http.Client{Timeout: removeTimeout, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://podman/v4.0.0/libpod/info", http.NoBody)
	if err != nil {
		return podmanHost{}, err
	}
	response, err := web.Do(request)
	if err != nil {
		return podmanHost{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return podmanHost{}, fmt.Errorf("libpod/info: %s", response.Status)
	}
	var info struct{ Host podmanHost }
	err = json.NewDecoder(response.Body).Decode(&info)
	return info.Host, err
}

// correct replaces what Podman says of its limits in Docker's terms. On cgroup v2 it looks for the files of v1, and
// denies limits that it has. Without root it claims some, and drops those that it has no controller for.
func (h podmanHost) correct(d *description) {
	d.Podman = true
	d.Security = slices.DeleteFunc(d.Security, func(option string) bool {
		return strings.Contains(option, "name=seccomp") && !h.Security.SeccompEnabled ||
			option == "name=apparmor" && !h.Security.AppArmorEnabled
	})
	if h.Security.SELinuxEnabled && !d.has("selinux") {
		d.Security = append(d.Security, "name=selinux")
	}
	if h.Security.Rootless && !d.has("rootless") {
		d.Security = append(d.Security, "name=rootless")
	}
	if h.CgroupVersion != "v2" && !h.Security.Rootless {
		return
	}
	has := func(controller string) bool {
		return h.CgroupVersion == "v2" && slices.Contains(h.CgroupControllers, controller)
	}
	d.LimitsMemory, d.LimitsCPU, d.LimitsPIDs = has("memory"), has("cpu"), has("pids")
	d.LimitsSwap = d.LimitsMemory
}
