package sandbox

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/nestbox/nestbox/internal/base/clock"
	"github.com/nestbox/nestbox/internal/container/engine"
)

// attempts is how many containers one command may try before it has run.
const attempts = 3

// pool starts containers ahead of the commands that were announced, and removes used ones in the background.
// It starts none on speculation: an unused container costs as much as a used one.
type pool struct {
	engine engine.Engine
	// size bounds the spares.
	size int
	// starting has a token for each start under way. More starts than cores only slow each other.
	starting chan struct{}
	closed   chan struct{}
	work     sync.WaitGroup

	mu sync.Mutex
	// spares are started or starting, and unclaimed. The oldest is first.
	spares   []*spare
	expected map[string]*demand
}

type spare struct {
	key    string
	mounts []Mount
	// ready is closed when container or err is set.
	ready     chan struct{}
	container *container
	err       error
	// unwanted is closed when nobody will use the spare, so that it need not start.
	unwanted chan struct{}
}

type demand struct {
	mounts []Mount
	count  int
}

func newPool(backend engine.Engine, cpus int) *pool {
	return &pool{
		engine: backend, size: min(8*max(cpus, 1), 64), starting: make(chan struct{}, max(cpus, 1)+1),
		closed: make(chan struct{}), expected: map[string]*demand{},
	}
}

func (p *pool) expect(mounts []Mount) (done func()) {
	key := mountsKey(mounts)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expected[key] == nil {
		p.expected[key] = &demand{mounts: mounts}
	}
	p.expected[key].count++
	p.fill(key)
	return sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.expected[key].count--; p.expected[key].count == 0 {
			delete(p.expected, key)
		}
	})
}

// fill starts spares until there is one for each expected command. p.mu is held.
func (p *pool) fill(key string) {
	for p.surplus(key) < 0 && !p.isClosed() {
		if len(p.spares) >= p.size {
			i := slices.IndexFunc(p.spares, func(s *spare) bool { return p.surplus(s.key) > 0 })
			if i < 0 {
				return
			}
			p.discard(p.spares[i])
			p.spares = slices.Delete(p.spares, i, i+1)
		}
		p.spares = append(p.spares, p.start(key, p.expected[key].mounts))
	}
}

func (p *pool) surplus(key string) int {
	n := 0
	for _, s := range p.spares {
		if s.key == key {
			n++
		}
	}
	if d := p.expected[key]; d != nil {
		n -= d.count
	}
	return n
}

func (p *pool) start(key string, mounts []Mount) *spare {
	s := &spare{key: key, mounts: mounts, ready: make(chan struct{}), unwanted: make(chan struct{})}
	p.work.Go(func() {
		defer close(s.ready)
		select {
		case p.starting <- struct{}{}:
			defer func() { <-p.starting }()
			s.container, s.err = startContainer(p.engine, mounts)
		case <-s.unwanted:
			s.err = errClosed
		}
	})
	return s
}

// take returns a container that nobody else gets. The caller must retire it or put it back.
func (p *pool) take(ctx context.Context, mounts []Mount) (*container, error) {
	for tried := 0; ; {
		s, fresh := p.claim(mounts)
		if s == nil {
			return nil, errClosed
		}
		select {
		case <-s.ready:
		case <-ctx.Done():
			p.discard(s)
			return nil, context.Cause(ctx)
		}
		if s.err == nil && !s.container.stale() {
			return s.container, nil
		}
		p.discard(s)
		// Any number of spares may have gone stale while they waited.
		if fresh || s.err != nil {
			tried++
		}
		if _, unfit := errors.AsType[unfitError](s.err); s.err != nil && (unfit || tried == attempts) {
			return nil, s.err
		} else if tried == attempts {
			return nil, errors.New("a mounted file is replaced faster than a container starts; stop what replaces it")
		}
	}
}

// claim takes the oldest spare for the mounts, or starts one.
func (p *pool) claim(mounts []Mount) (s *spare, fresh bool) {
	key := mountsKey(mounts)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isClosed() {
		return nil, false
	}
	defer p.fill(key)
	i := slices.IndexFunc(p.spares, func(s *spare) bool { return s.key == key })
	if i < 0 {
		// The mounts may be new because the host's files have changed.
		p.spares = slices.DeleteFunc(p.spares, p.discardIfStale)
		return p.start(key, mounts), true
	}
	s = p.spares[i]
	p.spares = slices.Delete(p.spares, i, i+1)
	select {
	case <-s.ready:
		return s, false
	default:
		return s, true
	}
}

func (p *pool) discardIfStale(s *spare) bool {
	select {
	case <-s.ready:
	default:
		return false
	}
	stale := s.err != nil || s.container.stale()
	if stale {
		p.discard(s)
	}
	return stale
}

// putBack returns a container that has run nothing.
func (p *pool) putBack(c *container, mounts []Mount) {
	s := &spare{key: c.key, mounts: mounts, container: c, ready: make(chan struct{}), unwanted: make(chan struct{})}
	close(s.ready)
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spares) >= p.size {
		p.discard(s)
		return
	}
	p.spares = slices.Insert(p.spares, 0, s)
}

func (p *pool) discard(s *spare) {
	close(s.unwanted)
	p.work.Go(func() {
		if <-s.ready; s.container != nil {
			remove(s.container)
		}
	})
}

// release discards the spares that hold the volumes, and then removes those.
func (p *pool) release(volumes []Mount) {
	var gone []engine.Mount
	for _, v := range volumes {
		gone = append(gone, engine.Mount{Kind: engine.MountKind(v.Kind), Source: v.Source})
	}
	var discarded []*spare
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spares = slices.DeleteFunc(p.spares, func(s *spare) bool {
		holds := slices.ContainsFunc(s.mounts, func(m Mount) bool {
			return slices.Contains(gone, engine.Mount{Kind: engine.MountKind(m.Kind), Source: m.Source})
		})
		if holds {
			p.discard(s)
			discarded = append(discarded, s)
		}
		return holds
	})
	p.work.Go(func() {
		// A start that is under way would make the volumes again.
		for _, s := range discarded {
			<-s.ready
		}
		ctx, cancel := clock.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		// Closing the engine tries again, and reports what is still there.
		_ = p.engine.Release(ctx, gone)
	})
}

// retire removes a used container, off the caller's path.
func (p *pool) retire(c *container) { p.work.Go(func() { remove(c) }) }

func remove(c *container) {
	ctx, cancel := clock.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	// Closing the engine tries again, and reports what is still there.
	_ = c.Remove(ctx)
}

func (p *pool) isClosed() bool {
	select {
	case <-p.closed:
		return true
	default:
		return false
	}
}

func (p *pool) close() {
	p.mu.Lock()
	if !p.isClosed() {
		close(p.closed)
	}
	for _, s := range p.spares {
		p.discard(s)
	}
	p.spares = nil
	p.mu.Unlock()
	p.work.Wait()
}
