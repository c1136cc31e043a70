package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	containertypes "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Start implements container.Engine.
func (e *Engine) Start(
	ctx context.Context, mounts []container.Mount, connect func(io.ReadWriteCloser) error,
) (_ container.Container, err error) {
	defer func() { err = e.api.Explain(ctx, err) }()
	if err := e.checkAdopted(ctx, mounts); err != nil {
		return nil, err
	}
	if err := e.locateLayers(ctx, mounts); err != nil {
		return nil, err
	}
	c, err := e.start(ctx, mounts, connect)
	if err != nil && e.repairCacheLayers(ctx, mounts) {
		return e.start(ctx, mounts, connect)
	}
	return c, err
}

func (e *Engine) start(
	ctx context.Context, mounts []container.Mount, connect func(io.ReadWriteCloser) error,
) (_ container.Container, err error) {
	config, host := e.configure(mounts)
	if err := e.addCacheLayers(ctx, host, mounts); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("nestbox-%s-%d", e.run, e.started.Add(1))
	volumes := e.info.nameCoveredVolumes(host, name)
	if err := e.prepareForPodman(ctx, host); err != nil {
		return nil, err
	}
	seat := e.takeSeat(ctx)
	defer func() { seat.Started(err) }()
	host.Annotations = seat.Annotations()
	created, err := e.api.ContainerCreate(ctx, config, host, nil, nil, name)
	if err != nil {
		return nil, fmt.Errorf("cannot create a container: %w", err)
	}
	for _, m := range mounts {
		if m.Kind == container.Scratch && m.Source != "" {
			e.made.Store(e.volumeName(m.Source), true)
		}
	}
	c := e.newInstance(created.ID)
	c.volumes, c.seat = volumes, seat
	if err := c.start(ctx, created.Warnings, connect); err != nil {
		c.closePipe()
		ctx, cancel := clock.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
		defer cancel()
		return nil, errors.Join(c.Explain(err), e.removeContainer(ctx, c.id))
	}
	e.cacheLayers.mounted(mounts)
	return c, nil
}

func (e *Engine) configure(mounts []container.Mount) (*containertypes.Config, *containertypes.HostConfig) {
	setup := e.setup
	config := &containertypes.Config{
		Image: e.image, Entrypoint: []string{protocol.GuestPath, protocol.ModeGuest}, WorkingDir: "/",
		User: fmt.Sprintf("%d:%d", setup.User.UID, setup.User.GID), Hostname: protocol.Hostname, Labels: e.labels(),
		Healthcheck: &containertypes.HealthConfig{Test: []string{"NONE"}},
		// StdinOnce closes the guest's stdin when the host goes away, which ends the container.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		// This halves the start, but leaves /etc/hosts to us.
		NetworkDisabled: e.hosts != "",
	}
	host := &containertypes.HostConfig{
		AutoRemove: true, ReadonlyRootfs: true, NetworkMode: "none", IpcMode: containertypes.IPCModePrivate,
		CapDrop: []string{"ALL"}, SecurityOpt: e.securityOptions(), Init: new(false),
		LogConfig: containertypes.LogConfig{Type: "none"}, Runtime: setup.Runtime, Tmpfs: map[string]string{},
		Resources: containertypes.Resources{
			Memory: setup.Memory, MemorySwap: setup.Memory, NanoCPUs: int64(setup.CPUs * 1e9),
			// A core dump would be handled by a program on the engine's machine.
			Ulimits: []*containertypes.Ulimit{{Name: "core"}},
		},
		ShmSize: min(e.tmpfsSize(), 1<<30),
	}
	if setup.PIDs > 0 {
		host.PidsLimit = &setup.PIDs
	}
	if e.hosts == "" {
		host.ExtraHosts = []string{protocol.Hostname + ":127.0.0.1"}
	}
	for _, m := range e.common {
		if !slices.ContainsFunc(mounts, func(own container.Mount) bool { return own.Target == m.Target }) {
			e.addMount(host, m)
		}
	}
	for _, layer := range e.layered {
		if !slices.ContainsFunc(mounts, func(own container.Mount) bool { return own.Target == layer.Target }) {
			host.Mounts = append(host.Mounts, layer)
		}
	}
	for _, m := range mounts {
		e.addMount(host, m)
	}
	// SELinux keeps a labelled container from the user's files and from /usr, and their labels are not ours to change.
	hasBind := slices.ContainsFunc(host.Mounts, func(m mount.Mount) bool { return m.Type == mount.TypeBind })
	if e.info.has("selinux") && (hasBind || len(e.layered) > 0) {
		host.SecurityOpt = append(host.SecurityOpt, "label=disable")
	}
	e.applyVariant(config, host)
	e.info.adaptToPodman(host, e.local)
	return config, host
}

// addMount uses the structured form, which takes any path and never creates a missing source.
func (e *Engine) addMount(host *containertypes.HostConfig, m container.Mount) {
	out := mount.Mount{Type: mount.TypeVolume, Target: m.Target, ReadOnly: m.ReadOnly}
	switch m.Kind {
	case container.Memory:
		host.Tmpfs[m.Target] = e.memoryOptions(m.ReadOnly)
		return
	case container.Bind:
		out.Type, out.Source = mount.TypeBind, m.Source
		// The mounts below a read-only one are left out where they would stay writable. Without root that
		// fails, so the guest's check decides. For the system's directory a failure is right: it rules out that image.
		if m.ReadOnly && !e.protectsSubmounts() && (!e.info.has("rootless") || m.Source == systemDir) {
			out.BindOptions = &mount.BindOptions{NonRecursive: true}
		}
	case container.Scratch:
		if m.File != "" {
			// Only the newest engines can mount a part of a volume.
			dir, _ := e.layers.Load(e.volumeName(m.Source))
			out.Type, out.Source = mount.TypeBind, fmt.Sprint(dir, "/", m.File)
			break
		}
		if m.Source != "" {
			out.Source = e.volumeName(m.Source)
		}
		// Only a new volume needs the owner of the image's directory.
		_, made := e.made.Load(out.Source)
		out.VolumeOptions = &mount.VolumeOptions{Labels: e.volumeLabels(m), NoCopy: made}
	case container.Overlay:
		out.Source, out.VolumeOptions = e.volumeOf(m), e.overlayOptions(m)
	case container.Cache:
		out.Source, out.VolumeOptions = e.cacheVolume(m)
	case container.CacheLayer:
		// It takes calls to the engine: see addCacheLayers.
		return
	}
	host.Mounts = append(host.Mounts, out)
}

// tmpfsSize bounds /dev/shm and each other directory in memory, and is 0 without a memory limit. Their files
// count as memory and outlive the process that wrote them, so together they must leave the guest room.
func (e *Engine) tmpfsSize() int64 { return e.setup.Memory / 4 }

func (e *Engine) memoryOptions(readOnly bool) string {
	if readOnly {
		return "ro,mode=755"
	}
	// runc replaces the mode with that of the image's directory, so the user must be the owner.
	options := fmt.Sprintf("exec,mode=1777,uid=%d,gid=%d", e.setup.User.UID, e.setup.User.GID)
	if size := e.tmpfsSize(); size > 0 {
		options += fmt.Sprintf(",size=%d", size)
	}
	return options
}
