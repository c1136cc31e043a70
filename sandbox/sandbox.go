// Package sandbox runs commands in single-use containers: a Spec in, a Result out. A container has no network,
// no capabilities, a read-only root and resource limits, and sees only the mounts of its Spec. Containers are
// started ahead of need and removed in the background, so a command costs little more than its own time.
package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container/docker"
	"github.com/nestbox/nestbox/internal/container/engine"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Home is $HOME inside every container.
const Home = protocol.Home

// Off turns a limit off.
const Off = -1

// closeTimeout bounds the clean-up, which must not depend on a context that has already ended.
const closeTimeout = 60 * time.Second

// Options configure a Sandbox. The zero value runs commands as root, without capabilities, on the default image.
type Options struct {
	// Image is "host", "toolbox" or an image's name. The default is "host" where the engine runs on this
	// machine's kernel and sees its files, and "toolbox" elsewhere.
	Image string
	// ToolboxBase is the Debian or Ubuntu image that "toolbox" is built from.
	ToolboxBase string
	// Guest is the path of a Linux build of nestbox. The default is nestbox-linux-ARCH beside this program, or
	// nestbox on the PATH.
	Guest string
	// Runtime names one of the engine's runtimes.
	Runtime string
	// Project is the directory whose version files, such as .python-version, choose the "host" image's toolchains.
	Project string
	// Shared are the host's files and directories that Bind mounts will show, or parts of them. The default is Project.
	// Open checks that the engine sees them: see Info.Blind.
	Shared []string
	// UID and GID are who commands run as.
	UID, GID int
	Limits   Limits
	// ID is the value of the label nestbox.run. It must be new to the engine. The default is random.
	ID string
	// Progress shows pulls and builds.
	Progress io.Writer
}

// Limits bound one command. A zero field has its default, and Off sets no limit.
type Limits struct {
	// Memory is in bytes, 2 GiB by default. There is no swap.
	Memory int64
	// CPUs is all of the engine's by default.
	CPUs float64
	// PIDs counts processes and threads, about 20 of the guest's among them. It is 1024 by default.
	PIDs int64
	// Disk bounds the bytes that a command writes, as far as the guest can see them. It is 10 GiB by default.
	Disk int64
}

// Info describes the containers of a Sandbox.
type Info struct {
	Engine string
	// EngineCPUs and EngineMemory are the size of the engine's machine.
	EngineCPUs   int
	EngineMemory int64
	Image        string
	User         string
	// Blind says why the engine does not see this machine's files, and is empty if it does. A Bind then fails.
	Blind string
	// Limits has every default filled in.
	Limits Limits
	// Shell and System come from a running container, so only Probe sets them.
	Shell, System string
	Warnings      []string
}

// Sandbox is a pool of containers with the same image, user and limits. It is safe for concurrent use.
type Sandbox struct {
	engine engine.Engine
	info   Info
	// imageEnv is what the image needs besides its own variables.
	imageEnv []string
	pool     *pool
	disk     diskGuard
}

// Open finds the engine as the docker command does, and makes the image if the engine does not have it. It fails
// when the engine cannot enforce a limit. It also removes what dead programs have left on the engine.
func Open(ctx context.Context, options Options) (*Sandbox, error) {
	backend, err := docker.Connect(ctx, cmp.Or(options.ID, strings.ToLower(rand.Text()[:12])))
	if err != nil {
		return nil, err
	}
	return open(ctx, backend, options)
}

func open(ctx context.Context, backend engine.Engine, options Options) (*Sandbox, error) {
	limits := options.Limits
	limits.Memory = cmp.Or(limits.Memory, 2<<30)
	limits.PIDs = cmp.Or(limits.PIDs, 1024)
	limits.Disk = cmp.Or(limits.Disk, 10<<30)
	setup := engine.Setup{
		Image: options.Image, ToolboxBase: options.ToolboxBase, Guest: options.Guest, Runtime: options.Runtime,
		Project: options.Project, Shared: options.Shared, Progress: cmp.Or(options.Progress, io.Discard),
		User:   engine.User{UID: options.UID, GID: options.GID, Name: userName(options.UID)},
		Memory: max(limits.Memory, 0), CPUs: max(limits.CPUs, 0), PIDs: max(limits.PIDs, 0),
	}
	if limits.CPUs == 0 {
		setup.CPUs = engine.AllCPUs
	}
	if info, err := os.Stat(options.Project); len(setup.Shared) == 0 && err == nil && info.IsDir() {
		project, _ := filepath.Abs(options.Project)
		setup.Shared = []string{project}
	}
	facts, err := backend.Prepare(ctx, setup)
	if err != nil {
		// Prepare leaves nothing behind, so a failure to close adds nothing to its error.
		_ = closeEngine(backend)
		return nil, err
	}
	if facts.Blind != "" {
		backend = blindEngine{backend, facts.Blind}
	}
	limits.CPUs = cmp.Or(limits.CPUs, float64(facts.CPUs))
	return &Sandbox{
		engine: backend, imageEnv: facts.Env, pool: newPool(backend, facts.CPUs),
		info: Info{
			Engine: facts.Engine, EngineCPUs: facts.CPUs, EngineMemory: facts.Memory, Image: facts.Image,
			User: setup.User.Name, Blind: facts.Blind, Limits: limits, Warnings: facts.Warnings,
		},
	}, nil
}

func userName(uid int) string {
	if found, err := user.LookupId(strconv.Itoa(uid)); err == nil && !strings.ContainsAny(found.Username, ":\n") {
		return found.Username
	}
	return "user"
}

// Info returns what is known without starting a container.
func (s *Sandbox) Info() Info { return s.info }

// Probe starts a container with the given mounts, to see that it works and what it holds, and keeps it for the
// next command.
func (s *Sandbox) Probe(ctx context.Context, mounts []Mount) (Info, error) {
	c, err := s.pool.take(ctx, mounts)
	if err != nil {
		return s.info, err
	}
	info := s.info
	info.Shell, info.System = c.hello.Shell, c.hello.System
	s.pool.putBack(c, mounts)
	return info, nil
}

// Expect announces a command with the given mounts, so that its container starts now. Call done just before Run,
// or when it turns out that no command comes; the container then waits for the next one.
func (s *Sandbox) Expect(mounts []Mount) (done func()) { return s.pool.expect(mounts) }

// Release removes, in the background, the volumes of Scratch and Overlay mounts that no command will use again.
func (s *Sandbox) Release(volumes []Mount) { s.pool.release(volumes) }

// Close removes every container and Scratch volume. No Run may be under way.
func (s *Sandbox) Close() error {
	// Closing the engine removes whatever the pool could not, so its error is the one that matters.
	s.pool.close()
	if err := closeEngine(s.engine); err != nil {
		return fmt.Errorf("clean-up failed, and `nestbox clean` will try again: %w", err)
	}
	return nil
}

func closeEngine(backend engine.Engine) error {
	ctx, cancel := clock.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	return backend.Close(ctx)
}

var errClosed = errors.New("the sandbox is closed")
