package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	containertypes "github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

const hostname = "nestbox"

const (
	// exitPatience is how long a container gets to disappear by itself before it is killed.
	exitPatience = 2 * time.Second
	// That wait is repeated, up to crowdPatience, while more than crowd containers are ending.
	crowd, crowdPatience = 4, 40 * time.Second
	// removalPatience is how long the engine's own removal is left alone. When a request to kill or remove meets it,
	// Docker 20.10 can list the container as "Removal In Progress" until it is restarted.
	removalPatience = 10 * time.Second
)

// Start implements container.Engine.
func (e *Engine) Start(ctx context.Context, mounts []container.Mount, connect func(io.ReadWriteCloser) error) (_ container.Container, err error) {
	defer func() { err = e.api.Explain(ctx, err) }()
	if err := e.locateLayers(ctx, mounts); err != nil {
		return nil, err
	}
	config, host := e.configure(mounts)
	if e.info.Podman {
		if err := checkPodmanPaths(host); err != nil {
			return nil, err
		}
		if err := e.createVolumes(ctx, host.Mounts); err != nil {
			return nil, err
		}
	}
	name := fmt.Sprintf("nestbox-%s-%d", e.run, e.started.Add(1))
	created, err := e.api.ContainerCreate(ctx, config, host, nil, nil, name)
	if err != nil {
		return nil, fmt.Errorf("cannot create a container: %w", err)
	}
	for _, m := range mounts {
		if m.Kind == container.Scratch && m.Source != "" {
			e.made.Store(e.volumeName(m.Source), true)
		}
	}
	c := &instance{engine: e, id: created.ID, said: truncate.New(2000), drained: make(chan struct{})}
	if err := c.start(ctx, created.Warnings, connect); err != nil {
		c.closePipe()
		ctx, cancel := clock.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
		defer cancel()
		return nil, errors.Join(c.Explain(err), e.removeContainer(ctx, c.id))
	}
	return c, nil
}

func (e *Engine) configure(mounts []container.Mount) (*containertypes.Config, *containertypes.HostConfig) {
	setup := e.setup
	config := &containertypes.Config{
		Image: e.image, Entrypoint: []string{protocol.GuestPath, protocol.ModeGuest}, WorkingDir: "/",
		User: fmt.Sprintf("%d:%d", setup.User.UID, setup.User.GID), Hostname: hostname, Labels: e.labels(),
		Healthcheck: &containertypes.HealthConfig{Test: []string{"NONE"}},
		// StdinOnce closes the guest's stdin when the host goes away, which ends the container.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		// This halves the start, but leaves /etc/hosts to us, and only a local engine can mount our file.
		NetworkDisabled: e.local,
	}
	host := &containertypes.HostConfig{
		AutoRemove: true, ReadonlyRootfs: true, NetworkMode: "none", IpcMode: containertypes.IPCModePrivate,
		CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"}, Init: new(false),
		LogConfig: containertypes.LogConfig{Type: "none"}, Runtime: setup.Runtime, Tmpfs: map[string]string{},
		Resources: containertypes.Resources{
			Memory: setup.Memory, MemorySwap: setup.Memory, NanoCPUs: int64(setup.CPUs * 1e9),
			// A core dump would be handled by a program on the engine's machine.
			Ulimits: []*containertypes.Ulimit{{Name: "core"}},
		},
		ShmSize: min(e.memoryFolderSize(), 1<<30),
	}
	if setup.PIDs > 0 {
		host.PidsLimit = &setup.PIDs
	}
	// tar would take itself for root, and fail to give files away.
	if e.info.rootIsUser() {
		config.Env = []string{"TAR_OPTIONS=--no-same-owner"}
	}
	if !e.local {
		host.ExtraHosts = []string{hostname + ":127.0.0.1"}
	}
	for _, m := range e.common {
		if !slices.ContainsFunc(mounts, func(own container.Mount) bool { return own.Target == m.Target }) {
			e.addMount(host, m)
		}
	}
	for _, m := range mounts {
		e.addMount(host, m)
	}
	// SELinux keeps a labelled container from the user's files and from /usr, and their labels are not ours to change.
	if e.info.has("selinux") && slices.ContainsFunc(host.Mounts, func(m mount.Mount) bool { return m.Type == mount.TypeBind }) {
		host.SecurityOpt = append(host.SecurityOpt, "label=disable")
	}
	if e.info.Podman {
		e.info.adaptToPodman(host, e.local)
	}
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
		// An older engine would leave the mounts below a read-only one writable.
		if m.ReadOnly && versions.LessThan(e.api.ClientVersion(), "1.44") {
			out.BindOptions = &mount.BindOptions{NonRecursive: true}
		}
	case container.Scratch:
		if m.Source != "" {
			out.Source = e.volumeName(m.Source)
		}
		// Only a new volume needs the owner of the image's directory.
		_, made := e.made.Load(out.Source)
		out.VolumeOptions = &mount.VolumeOptions{Labels: e.labels(), NoCopy: made}
	case container.Overlay:
		out.Source, out.VolumeOptions = e.volumeName(m.Source), e.overlayOptions(m.Source)
	case container.Cache:
		key := fmt.Sprintf("%s\x00%d\x00%s", thisProcess().machine, e.setup.User.UID, m.Source)
		out.Source = fmt.Sprintf("nestbox-cache-%.12x", sha256.Sum256([]byte(key)))
		out.VolumeOptions = &mount.VolumeOptions{Labels: map[string]string{labelCache: m.Source, labelOwner: e.owner}}
	}
	host.Mounts = append(host.Mounts, out)
}

// memoryFolderSize bounds /dev/shm and each other directory in memory, and is 0 without a memory limit. Their files
// count as memory and outlive the process that wrote them, so together they must leave the guest room.
func (e *Engine) memoryFolderSize() int64 { return e.setup.Memory / 4 }

func (e *Engine) memoryOptions(readOnly bool) string {
	if readOnly {
		return "ro,mode=755"
	}
	// runc replaces the mode with that of the image's directory, so the user must be the owner.
	options := fmt.Sprintf("exec,mode=1777,uid=%d,gid=%d", e.setup.User.UID, e.setup.User.GID)
	if size := e.memoryFolderSize(); size > 0 {
		options += fmt.Sprintf(",size=%d", size)
	}
	return options
}

// instance implements container.Container, and is the host's end of the pipe.
type instance struct {
	engine *Engine
	id     string
	attach types.HijackedResponse
	stdout *io.PipeReader
	// said is the container's stderr. It is complete when drained is closed.
	said    *truncate.Buffer
	drained chan struct{}
}

func (c *instance) start(ctx context.Context, warnings []string, connect func(io.ReadWriteCloser) error) error {
	for _, warning := range warnings {
		if strings.Contains(warning, "discarded") && !strings.Contains(strings.ToLower(warning), "swap") {
			return fmt.Errorf("the engine dropped a limit (%s); turn it off with --memory, --cpus or --pids off", warning)
		}
	}
	var err error
	options := containertypes.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true}
	if c.engine.info.Podman {
		options.DetachKeys = podmanDetachKeys
	}
	if c.attach, err = c.engine.api.ContainerAttach(ctx, c.id, options); err != nil {
		// Podman sets a container up as it is attached, and the client drops its reason. A start gives it again.
		if c.engine.info.Podman {
			err = cmp.Or(c.engine.api.ContainerStart(ctx, c.id, containertypes.StartOptions{}), err)
		}
		return fmt.Errorf("cannot attach to a container: %w", err)
	}
	var stdout *io.PipeWriter
	c.stdout, stdout = io.Pipe()
	go func() {
		_, err := stdcopy.StdCopy(stdout, c.said, c.attach.Reader)
		close(c.drained)
		stdout.CloseWithError(err)
	}()
	if err := c.engine.confirm(); err != nil {
		return err
	}
	if err := connect(c); err != nil {
		return err
	}
	if err := c.engine.api.ContainerStart(ctx, c.id, containertypes.StartOptions{}); err != nil {
		return fmt.Errorf("cannot start a container: %w", err)
	}
	return nil
}

func (c *instance) ID() string                  { return c.id }
func (c *instance) Read(p []byte) (int, error)  { return c.stdout.Read(p) }
func (c *instance) Write(p []byte) (int, error) { return c.attach.Conn.Write(p) }

func (c *instance) Close() error {
	c.closePipe()
	return nil
}

func (c *instance) closePipe() {
	if c.stdout != nil {
		c.attach.Close()
		_ = c.stdout.Close()
		<-c.drained
	}
}

func (c *instance) Explain(err error) error {
	c.closePipe()
	if said := strings.TrimSpace(c.said.String()); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return c.engine.api.Explain(context.Background(), c.engine.guest.Explain(err))
}

func (c *instance) Remove(ctx context.Context) error {
	c.closePipe()
	c.engine.ending.Add(1)
	defer c.engine.ending.Add(-1)
	// Among many, a container is slow to end and not stuck, and the last of them gets one more wait.
	for waited, crowded := time.Duration(0), true; crowded && waited < crowdPatience; waited += exitPatience {
		crowded = c.engine.ending.Load() > crowd
		if c.engine.awaitRemoval(ctx, c.id, exitPatience) {
			return nil
		}
		crowded = crowded || c.engine.ending.Load() > crowd
	}
	// The engine removes a container that was killed. This fails if it has ended meanwhile.
	_ = c.engine.api.ContainerKill(ctx, c.id, "KILL")
	if c.engine.awaitRemoval(ctx, c.id, removalPatience) {
		return nil
	}
	return c.engine.removeContainer(ctx, c.id)
}

// removeContainer kills a container and returns when it is gone.
func (e *Engine) removeContainer(ctx context.Context, id string) error {
	for {
		err := e.api.ContainerRemove(ctx, id, containertypes.RemoveOptions{Force: true, RemoveVolumes: true})
		if err == nil || cerrdefs.IsNotFound(err) {
			return nil
		}
		if !cerrdefs.IsConflict(err) {
			return fmt.Errorf("cannot remove container %.12s: %w", id, err)
		}
		// The engine is already removing it.
		if e.awaitRemoval(ctx, id, removalPatience) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// awaitRemoval reports whether a container has gone within the time.
func (e *Engine) awaitRemoval(ctx context.Context, id string, patience time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	removed, failed := e.api.ContainerWait(ctx, id, containertypes.WaitConditionRemoved)
	select {
	case <-removed:
		return true
	case err := <-failed:
		return cerrdefs.IsNotFound(err)
	}
}
