package promptcache

import (
	"context"
	"maps"
	"sync"
	"time"
)

const (
	// lifetime is how long a provider keeps an entry that is not used.
	lifetime = 5 * time.Minute
	// maxWait bounds what a slow first reply costs the others.
	maxWait = 10 * time.Second
)

// Warmer lets the first request with a prefix go ahead of the others. A cache entry can be read only once the reply
// to the request that writes it has begun, so requests that start together would each pay to write it.
// The zero value is ready, and is safe for concurrent use.
type Warmer struct {
	mu sync.Mutex
	// used says when each cached prefix was last used.
	used map[string]time.Time
	// writing has a channel for each prefix whose first request is under way. It is closed when that is over.
	writing map[string]chan struct{}
}

// Wait returns when a request with the prefix of that Key should be sent, or when ctx ends. The caller must call done
// as soon as its reply has begun or its request has failed. Only the first call of done counts.
func (w *Warmer) Wait(ctx context.Context, key string) (done func(begun bool)) {
	if key == "" {
		return func(bool) {}
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	other, first := w.claim(key)
	for other != nil && ctx.Err() == nil {
		select {
		case <-other:
			other, first = w.claim(key)
		case <-ctx.Done():
		}
	}
	var once sync.Once
	return func(begun bool) { once.Do(func() { w.finish(key, first, begun) }) }
}

// claim returns the request to wait for, if there is one, or else whether the caller's is the first.
func (w *Warmer) claim(key string) (other <-chan struct{}, first bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.used == nil {
		w.used, w.writing = map[string]time.Time{}, map[string]chan struct{}{}
	}
	maps.DeleteFunc(w.used, func(_ string, at time.Time) bool { return time.Since(at) > lifetime })
	if _, cached := w.used[key]; cached {
		return nil, false
	}
	if other, ok := w.writing[key]; ok {
		return other, false
	}
	w.writing[key] = make(chan struct{})
	return nil, true
}

func (w *Warmer) finish(key string, first, begun bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if begun {
		w.used[key] = time.Now()
	}
	if first {
		close(w.writing[key])
		delete(w.writing, key)
	}
}
