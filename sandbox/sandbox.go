// Package sandbox runs commands in single-use containers: a Spec in, a Result out. A container has no network,
// no capabilities, a read-only root and resource limits, and sees only the mounts of its Spec. Containers are
// started ahead of need and removed in the background, so a command costs little more than its own time.
//
// Call Open once, Run for each command, and Close at the end. The exported API stays compatible between releases.
package sandbox

import (
	"context"
	"io"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/backend"
)

// Home is $HOME inside every container.
const Home = container.Home

// Off turns a limit off.
const Off = -1

// Options configure a Sandbox. The zero value runs commands as root, without capabilities, on the default image.
type Options struct {
	Engine Engine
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
	// Shared are the host's files and directories that Bind mounts will show, or parts of them. The default is
	// Project. Open checks that the engine sees them: see Info.Blind.
	Shared []string
	// UID and GID are who commands run as.
	UID, GID int
	// User, as NAME[:GID] or UID[:GID], takes their place. A name is one of the image's.
	User string
	// ShareTools adds to the "host" image the programs that the user has installed outside the system's directories.
	ShareTools bool
	Limits     Limits
	// ID is the value of the label nestbox.run. It must be new to the engine. The default is random.
	ID string
	// Progress shows pulls and builds.
	Progress io.Writer
}

// Engine says where containers run. The zero value is the engine that the docker command would use.
type Engine struct {
	// Address is "kubernetes", "kubernetes://CONTEXT/NAMESPACE", or a Docker engine's ssh://, tcp:// or unix:// URL.
	Address string
	// Workers is the most pods that a cluster is asked for. The default is 1.
	Workers int
	// PodPatches are parts of a pod, as JSON, that are merged into each worker's in order.
	PodPatches []string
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
type Sandbox struct{ pool *container.Pool }

// Open connects to the engine, and makes the image if the engine does not have it. It fails
// when the engine cannot enforce a limit. It also removes what dead programs have left on the engine.
func Open(ctx context.Context, options Options) (*Sandbox, error) {
	pool, err := backend.Open(ctx, options.internal())
	if err != nil {
		return nil, err
	}
	return &Sandbox{pool}, nil
}

// Info returns what is known without starting a container.
func (s *Sandbox) Info() Info { return publicInfo(s.pool.Info()) }

// Probe starts a container with the given mounts, to see that it works and what it holds, and keeps it for the
// next command.
func (s *Sandbox) Probe(ctx context.Context, mounts []Mount) (Info, error) {
	info, err := s.pool.Probe(ctx, internalMounts(mounts))
	return publicInfo(info), err
}

// Run runs one command in a container of its own, and returns when all of its processes have ended.
//
// A command that fails or hits a limit is a Result. An error means that the sandbox failed, that a write to Stdout
// or Stderr failed, or that ctx ended: then it is the cause of ctx. Whatever happens, a command runs at most once.
func (s *Sandbox) Run(ctx context.Context, spec Spec) (Result, error) {
	result, err := s.pool.Run(ctx, spec.internal())
	return publicResult(result), err
}

// Expect prewarms a container for a command with the given mounts. Call done just before Run, or when it turns out
// that no command comes; the container then waits for the next one.
func (s *Sandbox) Expect(mounts []Mount) (done func()) { return s.pool.Prewarm(internalMounts(mounts)) }

// Release removes, in the background, the volumes of Scratch mounts that no command will use again.
func (s *Sandbox) Release(volumes []Mount) { s.pool.Release(internalMounts(volumes)) }

// Close removes every container and Scratch volume. No Run may be under way.
func (s *Sandbox) Close() error { return s.pool.Close() }
