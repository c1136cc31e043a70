// Package wiring is the part of the sandbox's interface that only nestbox itself needs: requests from a container, its
// ports, and masks. It is internal, so that it can change with the protocol.
package wiring

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/nestbox/nestbox/internal/container/engine"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Spec is the rest of a sandbox.Spec.
type Spec struct {
	// NoDiskLimit lifts Limits.Disk for this command.
	NoDiskLimit bool
	// MaxPause is how long in all Request.Pause may hold the Timeout's clock.
	MaxPause time.Duration
	// Serve answers the requests that processes in the container make, each in a goroutine of its own, and is
	// all that they can reach. It must return when ctx ends, as it does with the command. Nil refuses them all.
	Serve func(ctx context.Context, request *Request)
	// Ports are listened on at the container's localhost. Each connection comes to Serve, behind a frame with its port.
	Ports []uint16
	// Started is called in a goroutine of its own once the command runs. It must return when ctx ends.
	Started func(ctx context.Context, link *Link)
}

// Overlay is a kind of sandbox.Mount: a writable layer on a frozen tree. Its Source is "NAME/DIR", where the Scratch
// volume NAME holds the tree in lower, and the empty directories DIR/upper and DIR/work. Not every engine can mount one.
const Overlay = engine.Overlay

// Inodes identify a file of the host: its inode's number, and its directory's. As a sandbox.Mount's Covers they are for a
// mount that hides a file or directory of a Bind, where commands can rename the directories above it. The command runs only if
// the mount lies on that very file.
type Inodes struct{ File, Folder uint64 }

// ErrMoved says that a file was not where Covers expects it. Nothing has run: find the file, and try again.
var ErrMoved = errors.New("a masked file has moved")

// Request is a connection that a process in the container has made to the abstract Unix socket "@nestbox".
// Nothing that it sends is to be trusted. Close ends only the sending half.
type Request struct {
	net.Conn
	// Link leads back into the same container.
	Link  *Link
	Clock *Clock
	// Base holds the variables of a fresh command.
	Base protocol.Variables
}

// Pause holds the clock of the command's Timeout until resume is called. Pauses may overlap.
func (r *Request) Pause() (resume func()) { return r.Clock.pause() }

// Hold is a Pause that MaxPause does not bound, for the wait for a person.
func (r *Request) Hold() (resume func()) { return r.Clock.hold() }

// Changes returns how the whole environment of a process in this container differs from Base.
func (r *Request) Changes(environ []protocol.Raw) []string {
	env := protocol.Variables{}
	env.Apply(environ)
	changes, _ := env.Since(r.Base)
	return protocol.Convert[string](changes)
}
