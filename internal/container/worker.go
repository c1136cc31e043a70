package container

import (
	"context"
	"errors"
	"net"
)

// Workers starts the workers of one run. It is safe for concurrent use.
type Workers interface {
	// Start returns a new worker once its engine answers. While that has to wait, as for a quota or a place, it keeps
	// trying, and calls waiting with each new reason, in words for the user. An error is therefore one that waiting
	// cannot mend. ctx bounds this call alone, and on an error nothing is left running.
	Start(ctx context.Context, waiting func(why string)) (Worker, error)
}

// Worker is a remote Docker engine that serves one run, and whose volumes and images end with it. It is safe for
// concurrent use.
type Worker interface {
	// Name is for the user, and unique in the run.
	Name() string
	// Size returns what the engine's containers may use together. Zero stands for all that the engine reports.
	Size() (cpus int, memory int64)
	// Files returns where the engine can mount what the worker has been sent for its link.
	Files() WorkerFiles
	// Dial connects to the engine's API, with a connection that has CloseWrite. A broken link may end all connections
	// while the worker lives on: Dial then waits until the link is back or the worker is lost.
	Dial(ctx context.Context) (net.Conn, error)
	// Lost returns a context that ends when the worker is gone for good, or on its way there. Its cause says why, in
	// words for the user. All connections then end.
	Lost() context.Context
	// Check finds out afresh whether the worker lives, and waits for a broken link as Dial does. It returns nil, or the
	// cause of Lost or of ctx.
	Check(ctx context.Context) error
	// Close ends the worker. One that is already gone is no error.
	Close(ctx context.Context) error
}

// WorkerFiles are paths on a worker. Hosts holds protocol.Hosts.
type WorkerFiles struct{ Guest, Hosts string }

// ErrWorker is the kind of error of a command whose worker is lost, or has failed it, as when its link broke. The
// command may have run in part. Unlike other failures of the sandbox, it need not end the run.
var ErrWorker = errors.New("a worker failed")
