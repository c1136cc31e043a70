package workspace

import (
	"context"
	"errors"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/workspace/volume"
)

// transferTries bounds how often a transfer is begun while its worker fails and yet lives.
const transferTries = 3

// transfers has a place for each transfer to or from a worker that is under way. Each takes some megabytes of buffers,
// and a run may have thousands of tasks at work.
var transfers = make(chan struct{}, 96)

// Site is all that a run's workspaces have on one engine. A run has one, or one for each of its workers. It is safe for
// concurrent use.
type Site struct {
	volumes *volume.Maker
	// lost is nil unless the engine is a worker.
	lost context.Context

	furnished furnished

	// sending guards the rest.
	sending sync.Mutex
	// objects is a remote engine's copy of the real git objects, as of the repository's refresh with that number.
	objects   *volume.Archive
	refreshes int64
	lfs       remoteLFS
}

// NewSite returns the Site of an engine, and gives its volumes the host's ignore rules. lost is nil, or else the engine
// is a worker, whose volumes are gone when that context ends.
func NewSite(host *Host, volumes *volume.Maker, lost context.Context) *Site {
	volumes.Rules = host.Rules
	return &Site{volumes: volumes, lost: lost}
}

// OnWorker reports whether the volumes end with the run at the latest, so that no later process can recover them.
func (s *Site) OnWorker() bool { return s.lost != nil }

// Lost reports whether the volumes are gone.
func (s *Site) Lost() bool { return s.Loss() != nil }

// Loss returns why the volumes are gone, or nil.
func (s *Site) Loss() error {
	if s.lost == nil {
		return nil
	}
	return context.Cause(s.lost)
}

// retry does a transfer, and again if the link to the worker broke meanwhile. It must not be nested.
func (s *Site) retry(transfer func() error) error {
	if s.OnWorker() {
		transfers <- struct{}{}
		defer func() { <-transfers }()
	}
	for try := 1; ; try++ {
		if err := transfer(); !errors.Is(err, container.ErrWorker) || s.Lost() || try == transferTries {
			return err
		}
	}
}
