package volume

import (
	"context"
	"crypto/sha256"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// The stash starts afresh once it holds this much.
	stashFiles, stashBytes = 20_000, 1 << 30
	// maxSources is how many layers a write takes content from: the first, and the latest.
	maxSources = 4
	// maxKnown bounds the hashes that a read is given.
	maxKnown = 100_000
)

// held knows which content a remote engine has, so that none crosses twice. That is the files of its layers, and a
// stash of all else that has crossed in either direction. It may be wrong: a container names what it has not found.
type held struct {
	// off keeps reads from using the stash.
	off bool

	mu      sync.Mutex
	sources []*layer
	// stash has, for each hash, a channel that is closed once the content has arrived.
	stash      map[snapshot.Hash]chan struct{}
	bytes      int64
	generation int
}

func stashMount() container.Mount {
	return container.Mount{Kind: container.Scratch, Source: "stash", Target: protocol.StashDir}
}

// addLayer notes a layer that has been written.
func (h *held) addLayer(l *layer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.sources) == maxSources {
		h.sources = slices.Concat(h.sources[:1], h.sources[2:])
	}
	h.sources = append(h.sources, l)
}

// remote returns the options of a container that has the stash.
func (h *held) remote() guestcopy.Remote {
	if h.off {
		return guestcopy.Remote{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stash == nil || len(h.stash) >= stashFiles || h.bytes >= stashBytes {
		h.stash, h.bytes = map[snapshot.Hash]chan struct{}{}, 0
		h.generation++
	}
	return guestcopy.Remote{Stash: protocol.StashDir, Generation: h.generation}
}

// claim notes content as on its way to the stash, unless that is full. h.mu is held.
func (h *held) claim(e snapshot.Entry, arrived chan struct{}) bool {
	if len(h.stash) >= stashFiles {
		return false
	}
	h.stash[e.Hash], h.bytes = arrived, h.bytes+e.Size
	return true
}

// received notes what a read has put in the stash.
func (h *held) received(from guestcopy.Remote, changes []snapshot.Change) {
	arrived := make(chan struct{})
	close(arrived)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range changes {
		if !h.off && from.Generation == h.generation && worthHolding(c.After) && h.stash[c.After.Hash] == nil {
			h.claim(c.After, arrived)
		}
	}
}

func worthHolding(e snapshot.Entry) bool {
	return e.Kind == snapshot.File && e.Size >= guestcopy.MinHeld
}

// route says how the files of one write get to a remote engine. The zero value sends them all.
type route struct {
	remote guestcopy.Remote
	mounts []container.Mount
	// held has, by path, the Target of each file that is there already. keep has the files to put in the stash.
	held map[string]string
	keep map[string]bool
}

// plan returns the route of a write, once the content that other writes are bringing has arrived. Call done when the
// write is over, even after an error.
func (h *held) plan(
	ctx context.Context, store *snapshot.Store, into container.Mount, changes []snapshot.Change,
) (r route, done func()) {
	r = route{
		remote: h.remote(), mounts: []container.Mount{stashMount()}, held: map[string]string{}, keep: map[string]bool{},
	}
	isLayer := into.Target == protocol.LayerDir
	rest := h.takeFromLayers(&r, store, changes, isLayer)
	mine, others := make(chan struct{}), map[chan struct{}]bool{}
	// All claims are made at once, so a write waits only for earlier ones.
	h.mu.Lock()
	r.remote.Generation = h.generation
	for _, c := range rest {
		if arrived, found := h.stash[c.After.Hash]; found {
			r.held[c.Path], others[arrived] = guestcopy.InStash(c.After.Hash), true
		} else if !isLayer {
			r.keep[c.Path] = h.claim(c.After, mine)
		}
	}
	h.mu.Unlock()
	delete(others, mine)
	for arrived := range others {
		select {
		case <-arrived:
		case <-ctx.Done():
		}
	}
	return r, func() { close(mine) }
}

// takeFromLayers routes the files that a layer has at the same path, and returns the others that are worth holding.
func (h *held) takeFromLayers(
	r *route, store *snapshot.Store, changes []snapshot.Change, isLayer bool,
) []snapshot.Change {
	h.mu.Lock()
	sources := h.sources
	h.mu.Unlock()
	rest := slices.DeleteFunc(slices.Clone(changes), func(c snapshot.Change) bool {
		return !worthHolding(c.After) || !store.Has(c.After.Hash)
	})
	for _, l := range slices.Backward(sources) {
		finder, index, before := store.Finder(l.tree), len(r.remote.Sources), len(rest)
		rest = slices.DeleteFunc(rest, func(c snapshot.Change) bool {
			name := c.Path
			if isLayer {
				name = strings.TrimPrefix(name, "lower/")
			}
			there := finder.Find(name)
			same := there.Kind == snapshot.File && there.Hash == c.After.Hash
			if same {
				r.held[c.Path] = guestcopy.InSource(index, name)
			}
			return same
		})
		if len(rest) < before {
			source := l.mount()
			source.Target, source.ReadOnly = path.Join(protocol.SourceDir, strconv.Itoa(index)), true
			r.mounts, r.remote.Sources = append(r.mounts, source), append(r.remote.Sources, source.Target+"/lower")
		}
	}
	return rest
}

// knownContent returns what a read need not bring of a directory that was last seen to hold a tree, where it is
// compared with lower.
func knownContent(store *snapshot.Store, lower, tree snapshot.Hash) map[[sha256.Size]byte]int64 {
	// Without them, all comes back.
	changes, _ := store.Diff(lower, tree)
	known := map[[sha256.Size]byte]int64{}
	for _, c := range changes {
		if worthHolding(c.After) && len(known) < maxKnown && store.Has(c.After.Hash) {
			known[c.After.Hash] = c.After.Size
		}
	}
	return known
}
