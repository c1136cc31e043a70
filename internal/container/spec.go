package container

import (
	"context"
	"io"
	"io/fs"
	"time"
)

// Spec is one command.
//
// Run makes one write at a time to Stdout and Stderr, and starts none after it has returned. It waits for a slow
// write, unless a limit or the context has stopped the command: then it gives up after a few seconds, drops the rest
// of the output and sets Result.OutputCut. Only in that case can a write still be under way when Run returns.
type Spec struct {
	// Script is run by bash, or by sh where the image has no bash. It is ignored when Argv is set.
	Script string
	// Argv is a program and its arguments.
	Argv []string
	// Mounts are all that the command sees besides its image. /tmp and Home are in memory unless named here.
	Mounts []Mount
	// Dir is where the command starts, unless State names a directory that exists. The default is Home.
	Dir string
	// Env adds NAME=VALUE entries to the image's environment. This program's own is not passed on.
	Env []string
	// CAs are certificates in PEM that the command's TLS clients are to trust, besides those that they would anyway.
	CAs string
	// KeptHome adds to Home, as links, what it lacks of protocol.KeptHome.
	KeptHome bool
	// Watch, if set, is the directory of Result.Reads.
	Watch string
	// Monitor, if set, is the small directory of Result.Untouched.
	Monitor string
	// Umask is the engine's if it is nil.
	Umask *fs.FileMode
	// State is the Result.State of the command before.
	State State

	// Stdin may be nil. A read of it may still be under way when Run returns.
	Stdin io.Reader
	// Stdout gets the output, and may be nil. When a write fails, the command is stopped and Run returns that error.
	Stdout io.Writer
	// Stderr may be nil, and then the command's stderr goes to Stdout too, in the order written.
	Stderr io.Writer
	// Terminal, if set, gives the command a terminal. Each call waits for the terminal's next size, and returns false
	// when ctx has ended or no more will come. Run waits for the first size; later ones resize the terminal.
	Terminal func(ctx context.Context) (WindowSize, bool)

	// Timeout sets no limit when zero.
	Timeout time.Duration
	// MaxOutput, unless zero, stops a command that has printed more bytes.
	MaxOutput int64
	// NoDiskLimit lifts Limits.Disk for this command.
	NoDiskLimit bool
	// MaxPause is how long in all Request.Pause may pause the Timeout.
	MaxPause time.Duration

	// Serve answers the requests that processes in the container make, each in a goroutine of its own, and is
	// all that they can reach. It must return when ctx ends, as it does with the command. Nil refuses them all.
	Serve func(ctx context.Context, request *Request)
	// Ports are listened on at the container's localhost. Each connection comes to Serve, after a frame that names
	// its port.
	Ports []uint16
	// Started is called in a goroutine of its own once the command runs. It must return when ctx ends.
	Started func(ctx context.Context, link Link)
}

// WindowSize is the size of a terminal.
type WindowSize struct{ Rows, Cols uint16 }

// Sizes returns a Spec.Terminal that receives from a channel. It returns nil for a nil channel.
func Sizes[T ~struct{ Rows, Cols uint16 }](sizes <-chan T) func(ctx context.Context) (WindowSize, bool) {
	if sizes == nil {
		return nil
	}
	return func(ctx context.Context) (WindowSize, bool) {
		select {
		case size, open := <-sizes:
			return WindowSize(size), open
		case <-ctx.Done():
			return WindowSize{}, false
		}
	}
}

// State is what a script leaves to the next: its directory and its exported environment variables.
type State struct {
	Dir string
	// Env is the change from a fresh command's environment: NAME=VALUE sets one, and NAME alone removes it.
	Env []string
}
