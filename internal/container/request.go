package container

import (
	"net"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Request is a connection that a process in the container has made to the abstract Unix socket "@nestbox".
// Nothing that it sends is to be trusted. Close ends only the sending half.
type Request struct {
	net.Conn
	// ID is unique among the container's requests. A protocol.Forward names a request by it.
	ID uint32
	// Proxy marks a connection to the proxy's port that the guest has handed over. It has no ID, no frame comes before
	// its bytes, and a write fails once its client has gone.
	Proxy bool
	// Link leads back into the same container.
	Link Link
	// Timer is the command's Timeout, and is nil if there is none.
	Timer *clock.Timer
	// Base holds the environment variables of a fresh command.
	Base protocol.Variables
}

// Pause stops the command's Timeout until resume is called, for Spec.MaxPause in all. Pauses may overlap.
func (r *Request) Pause() (resume func()) { return r.Timer.Pause() }

// Hold is a Pause that MaxPause does not bound. It is for the time that a person takes to answer.
func (r *Request) Hold() (resume func()) { return r.Timer.Hold() }

// Changes returns how the whole environment of a process in this container differs from Base.
func (r *Request) Changes(environ []protocol.Raw) []string {
	env := protocol.Variables{}
	env.Apply(environ)
	changes, _ := env.Since(r.Base)
	return protocol.Convert[string](changes)
}
