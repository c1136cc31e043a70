package container

import (
	"context"
	"io"
)

// Engine runs the containers of one run.
type Engine interface {
	// Prepare makes the image and checks that the limits can be enforced. It is called once, before Start.
	Prepare(ctx context.Context, setup Setup) (Facts, error)
	// Start starts a container with the guest as PID 1, without network, capabilities or a writable root,
	// under the limits. It calls connect with the guest's stdin and stdout before the guest runs, and
	// again if it has to replace that container. The container must end and disappear by itself when that pipe closes.
	// On an error nothing is left running.
	Start(ctx context.Context, mounts []Mount, connect func(pipe io.ReadWriteCloser) error) (Container, error)
	// Variant makes the variant's image, and returns a prepared Engine that shares this one's run and volumes. Closing
	// it does nothing. Of the Facts, only Image, Config and Env are its own.
	Variant(ctx context.Context, v Variant) (Engine, Facts, error)
	// Builder returns what makes and finds the images of set-ups.
	Builder() Builder
	// Release removes the volumes of Scratch, Overlay and CacheLayer mounts, once their containers are gone.
	Release(ctx context.Context, mounts []Mount) error
	// Close removes all that is left of the run but its caches and claimed volumes.
	// What is already gone is no error.
	Close(ctx context.Context) error
}

// Container is a started container.
type Container interface {
	ID() string
	// Explain adds to err what the guest or the runtime wrote to stderr.
	Explain(err error) error
	// Remove closes the pipe and returns when the container is gone.
	Remove(ctx context.Context) error
}

// Setup is what all containers of a run have in common.
type Setup struct {
	// Image is "host", "toolbox", a reference, or empty for the engine's default.
	Image       string
	ToolboxBase string
	// Guest is the path of the binary for containers, or empty to find one.
	Guest   string
	Runtime string
	// Project is the directory whose version files choose the host image's toolchains.
	Project string
	// Shared are the host's paths that Bind mounts will show.
	Shared []string
	// Claim and Adopt are as in Options.
	Claim string
	Adopt bool
	// User owns the files of Shared. Commands run as that user, unless RunAs is set, which is as Options.User.
	User  User
	RunAs string
	// ShareTools is as in Options.
	ShareTools bool
	// A limit of zero is off.
	Memory int64
	CPUs   float64
	PIDs   int64
	// NoOverlays and Handover are as in Options.
	NoOverlays, Handover bool
	// Progress shows pulls and builds.
	Progress io.Writer
	// Warn may be nil.
	Warn func(string)
}

// SetupError is a Setup that this engine cannot give, where the user's own choice is at fault.
type SetupError struct{ Err error }

func (e SetupError) Error() string { return e.Err.Error() }
func (e SetupError) Unwrap() error { return e.Err }

// LimitError says that the engine cannot enforce a limit or a protection.
type LimitError struct{ Err error }

func (e LimitError) Error() string { return e.Err.Error() }

// AllCPUs as Setup.CPUs stands for the engine's count.
const AllCPUs = -1

// Facts is what Prepare found.
type Facts struct {
	Image string
	// Config is set for an AsBuilt Variant.
	Config ImageConfig
	// Engine names the engine and its version.
	Engine string
	CPUs   int
	Memory int64
	// FasterRuntime names one of the engine's runtimes that starts containers faster than its default, if there is one.
	FasterRuntime string
	// Remote is empty if the engine is proven to see Setup.Shared. Otherwise it says why not, and Start must get
	// no Bind.
	Remote string
	// HandoverDir is set for a Setup with Handover, if containers share this machine's kernel. It is a private
	// directory that the engine can mount from.
	HandoverDir string
	// User is who commands run as, with the ids that they see. NotOwner is as in Info.
	User     User
	NotOwner bool
	// Env holds environment variables that the image needs besides its own.
	Env      []string
	Warnings []string
}
