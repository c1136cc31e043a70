// Package shims lets the containers of a long run share containerd's shims, as those of a Kubernetes pod do. A shim is
// the process outside a container that waits for it and copies its streams, and to start one is an eighth of what a
// container costs. Containers that share one share no namespace, mount or limit.
//
// A shim exits with its last container, and would then break off the start of the next. So each shared one is held by
// an anchor: a container that gets no command and lasts as long as the run.
package shims

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
)

// Annotation is where a container names its shim.
const Annotation = "io.containerd.runc.v2.group"

const (
	// anchorCost is how many shims cost as much as one anchor. A run gets an anchor whenever it has paid for so many.
	anchorCost = 8
	// maxMembers keeps a shim within a small limit on open files.
	maxMembers = 48
)

// Anchor is a container that holds a shim.
type Anchor interface {
	// Alive reports whether the container still runs.
	Alive() bool
	Remove(ctx context.Context) error
}

// Set holds the shims of one run on one engine. Its zero value is ready, and it is safe for concurrent use.
type Set struct {
	work sync.WaitGroup

	mu    sync.Mutex
	shims []*shim
	// unshared counts the starts that have found no shim, since the last anchor.
	unshared int
	// off is set by any failure, after which every container has a shim of its own.
	off bool
}

type shim struct {
	name   string
	anchor Anchor
	// busy is set while a container starts, since a shim creates one at a time.
	busy    bool
	members int
}

// Seat is one container's place in a shim. A nil Seat stands for a shim of its own.
type Seat struct {
	set  *Set
	shim *shim
}

// Take returns a place for a container that is about to start. When there is none, and another shim would pay, it
// calls prepare, and in the background what that returns.
func (s *Set) Take(prepare func(name string) (start func() (Anchor, error))) *Seat {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.off {
		return nil
	}
	free := func(h *shim) bool { return !h.busy && h.members < maxMembers && h.anchor.Alive() }
	if i := slices.IndexFunc(s.shims, free); i >= 0 {
		s.shims[i].busy = true
		s.shims[i].members++
		return &Seat{s, s.shims[i]}
	}
	s.unshared++
	if s.unshared == anchorCost {
		s.unshared = 0
		name := "nestbox-" + rand.Text()
		start := prepare(name)
		s.work.Go(func() { s.add(name, start) })
	}
	return nil
}

func (s *Set) add(name string, start func() (Anchor, error)) {
	anchor, err := start()
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.off = true
	} else {
		s.shims = append(s.shims, &shim{name: name, anchor: anchor})
	}
}

// Close removes the anchors. No container may be starting.
func (s *Set) Close(ctx context.Context) {
	s.work.Wait()
	for _, h := range s.shims {
		// An anchor has the run's label, by which whatever is left is then removed and reported.
		s.work.Go(func() { _ = h.anchor.Remove(ctx) })
	}
	s.work.Wait()
	s.shims = nil
}

// Annotations returns what puts the container in its shim.
func (s *Seat) Annotations() map[string]string {
	if s == nil {
		return nil
	}
	return map[string]string{Annotation: s.shim.name}
}

// Started says how the container's start has ended.
func (s *Seat) Started(err error) {
	if s != nil {
		s.set.mu.Lock()
		defer s.set.mu.Unlock()
		s.shim.busy, s.set.off = false, s.set.off || err != nil
	}
}

// Leave says that the container is gone.
func (s *Seat) Leave() {
	if s != nil {
		s.set.mu.Lock()
		defer s.set.mu.Unlock()
		s.shim.members--
	}
}
