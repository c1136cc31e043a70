package container

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// attempts is how many containers one command may try before it has run.
const attempts = 3

// warmSet holds a Pool's prewarmed containers, and removes used ones in the background. It starts a container only
// for a command that was announced, since an unused container costs as much as a used one.
type warmSet struct {
	engine Engine
	// handoverDir is as in Facts.
	handoverDir string
	// size bounds the spares.
	size int
	// starting bounds the starts under way. More starts than cores only slow each other.
	starting *throttle
	work     sync.WaitGroup
	// trust is that of the last command that had one. The next is likely to have the same.
	trust atomic.Pointer[protocol.Trust]

	mu     sync.Mutex
	closed bool
	// spares are started or starting, and unclaimed. The oldest is first.
	spares  []*spare
	demands map[string]*demand
}

type spare struct {
	key    string
	mounts []Mount
	// ready is closed when container or err is set.
	ready     chan struct{}
	container *instance
	err       error
	// cancel keeps a spare that nobody will use from starting, if it still waits for its turn.
	cancel context.CancelFunc
}

// demand counts the announced commands that have the same mounts.
type demand struct {
	mounts []Mount
	count  int
}

func newWarmSet(engine Engine, cpus int, handoverDir string) *warmSet {
	return &warmSet{
		engine: engine, size: min(8*max(cpus, 1), 64), starting: newThrottle(max(cpus, 1) + 1),
		demands: map[string]*demand{}, handoverDir: handoverDir,
	}
}

func (w *warmSet) prewarm(mounts []Mount) (cancel func()) {
	key := mountsKey(mounts)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.demands[key] == nil {
		w.demands[key] = &demand{mounts: mounts}
	}
	w.demands[key].count++
	w.fill(key)
	return sync.OnceFunc(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.demands[key].count--
		if w.demands[key].count == 0 {
			delete(w.demands, key)
		}
	})
}

// fill starts spares until there is one for each announced command. w.mu is held.
func (w *warmSet) fill(key string) {
	for w.surplus(key) < 0 && !w.closed {
		if len(w.spares) >= w.size {
			i := slices.IndexFunc(w.spares, func(s *spare) bool { return w.surplus(s.key) > 0 })
			if i < 0 {
				return
			}
			w.discard(w.spares[i])
			w.spares = slices.Delete(w.spares, i, i+1)
		}
		w.spares = append(w.spares, w.start(key, w.demands[key].mounts))
	}
}

// surplus returns the spares for a key, less its announced commands.
func (w *warmSet) surplus(key string) int {
	n := 0
	for _, s := range w.spares {
		if s.key == key {
			n++
		}
	}
	if d := w.demands[key]; d != nil {
		n -= d.count
	}
	return n
}

func (w *warmSet) start(key string, mounts []Mount) *spare {
	ctx, cancel := context.WithCancel(context.Background())
	s := &spare{key: key, mounts: mounts, ready: make(chan struct{}), cancel: cancel}
	w.work.Go(func() {
		defer close(s.ready)
		leave, err := w.starting.enter(ctx)
		if err != nil {
			s.err = errClosed
			return
		}
		defer leave()
		s.container, s.err = startInstance(w.engine, mounts, w.handoverDir)
		if trust := w.trust.Load(); trust != nil && s.err == nil {
			// A pipe that has failed makes the container stale.
			_ = s.container.control.Send(trust)
		}
	})
	return s
}

// take returns a container that nobody else gets. The caller must retire it or put it back.
func (w *warmSet) take(ctx context.Context, mounts []Mount) (*instance, error) {
	for tried := 0; ; {
		s, fresh := w.claim(mounts)
		if s == nil {
			return nil, errClosed
		}
		select {
		case <-s.ready:
		case <-ctx.Done():
			w.discard(s)
			return nil, context.Cause(ctx)
		}
		if s.err == nil && !s.container.stale() {
			return s.container, nil
		}
		w.discard(s)
		// Any number of spares may have gone stale while they waited.
		if fresh || s.err != nil {
			tried++
		}
		_, unfit := errors.AsType[unfitError](s.err)
		if s.err != nil && (unfit || tried == attempts) {
			return nil, s.err
		}
		if tried == attempts {
			return nil, errors.New("a mounted file is replaced faster than a container starts; stop what replaces it")
		}
	}
}

// claim takes the oldest spare for the mounts, or starts one.
func (w *warmSet) claim(mounts []Mount) (s *spare, fresh bool) {
	key := mountsKey(mounts)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, false
	}
	defer w.fill(key)
	i := slices.IndexFunc(w.spares, func(s *spare) bool { return s.key == key })
	if i < 0 {
		// The mounts may be new because the host's files have changed.
		w.spares = slices.DeleteFunc(w.spares, w.discardIfStale)
		return w.start(key, mounts), true
	}
	s = w.spares[i]
	w.spares = slices.Delete(w.spares, i, i+1)
	select {
	case <-s.ready:
		return s, false
	default:
		return s, true
	}
}

func (w *warmSet) discardIfStale(s *spare) bool {
	select {
	case <-s.ready:
	default:
		return false
	}
	stale := s.err != nil || s.container.stale()
	if stale {
		w.discard(s)
	}
	return stale
}

// putBack returns a container that has run nothing.
func (w *warmSet) putBack(c *instance, mounts []Mount) {
	s := &spare{key: c.key, mounts: mounts, container: c, ready: make(chan struct{}), cancel: func() {}}
	close(s.ready)
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.spares) >= w.size {
		w.discard(s)
		return
	}
	w.spares = slices.Insert(w.spares, 0, s)
}

func (w *warmSet) discard(s *spare) {
	s.cancel()
	w.work.Go(func() {
		<-s.ready
		if s.container != nil {
			remove(s.container)
		}
	})
}

// release discards the spares that hold the volumes, and then removes those.
func (w *warmSet) release(volumes []Mount) {
	var gone []Mount
	for _, v := range volumes {
		gone = append(gone, Mount{Kind: v.Kind, Source: v.Source})
	}
	var discarded []*spare
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spares = slices.DeleteFunc(w.spares, func(s *spare) bool {
		holds := slices.ContainsFunc(s.mounts, func(m Mount) bool {
			return slices.Contains(gone, Mount{Kind: m.Kind, Source: m.Source})
		})
		if holds {
			w.discard(s)
			discarded = append(discarded, s)
		}
		return holds
	})
	w.work.Go(func() {
		// A start that is under way would make the volumes again.
		for _, s := range discarded {
			<-s.ready
		}
		ctx, cancel := clock.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		// Closing the engine tries again, and reports what is still there.
		_ = w.engine.Release(ctx, gone)
	})
}

// retire removes a used container, off the caller's path.
func (w *warmSet) retire(c *instance) { w.work.Go(func() { remove(c) }) }

func remove(c *instance) {
	ctx, cancel := clock.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	// Closing the engine tries again, and reports what is still there.
	_ = c.Remove(ctx)
}

func (w *warmSet) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	w.drain()
}

// drain returns when every container is gone, and none is starting.
func (w *warmSet) drain() {
	w.mu.Lock()
	for _, s := range w.spares {
		w.discard(s)
	}
	w.spares = nil
	w.mu.Unlock()
	w.work.Wait()
}
