package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
)

// ScanOptions says what a Scanner covers.
type ScanOptions struct {
	// Skip holds slash-separated paths from the root that are not looked at.
	Skip []string
	// Limit, unless zero, bounds the bytes that snapshots cover as Fit does, but skips nothing.
	Limit int64
	// Only, if set, says which files matter. Any other gets a placeholder hash, unless its hash is known already.
	Only func(path string) bool
	// Watcher, if set, makes Update quick. No other Scanner may have it.
	Watcher *dirwatch.Watcher
}

// Scanner takes snapshots of one directory, which may be changing meanwhile. Its methods run one at a time.
type Scanner struct {
	store   *Store
	root    string
	only    func(path string) bool
	watcher *dirwatch.Watcher

	mu    sync.Mutex
	skip  map[string]map[string]bool // names, by their directory's path with its final slash
	limit int64
	cache statCache
	// fitted is the walk of Fit, which the first Take reuses.
	fitted   *node
	fittedAt time.Time
	// previous is the walk of the last Take, and older that of the one before.
	previous, older *node
	// unstored holds the files that have a placeholder hash, which they keep until they change.
	unstored map[cacheKey]bool
	// watched is nil if the next Update has to walk.
	watched *watched
	// covered adds up the sizes of the files that count against the limit.
	covered int64
	// spare is how many bytes files may still grow by between the walk and being read.
	spare atomic.Int64
}

const (
	noLimit = math.MaxInt64 / 4
	// fitLifetime is how long Take may reuse the walk of Fit.
	fitLifetime = time.Second
)

// NewScanner returns a Scanner of root.
func (s *Store) NewScanner(root string, options ScanOptions) *Scanner {
	sc := &Scanner{
		store: s, root: root, only: options.Only, limit: min(cmp.Or(options.Limit, noLimit), noLimit),
		watcher: options.Watcher, skip: map[string]map[string]bool{}, unstored: map[cacheKey]bool{},
		cache: statCache{store: s, file: s.rootFile(statsDir, root)},
	}
	for _, skipped := range options.Skip {
		sc.addSkip(skipped)
	}
	return sc
}

func (sc *Scanner) addSkip(skipped string) {
	prefix, name := path.Split(path.Clean(skipped))
	if sc.skip[prefix] == nil {
		sc.skip[prefix] = map[string]bool{}
	}
	sc.skip[prefix][name] = true
}

// Take stores the directory as it is and returns its tree. Store.Sync makes that durable. If Take is called within a
// second of Fit, it has the files that Fit saw.
//
// It also returns the paths that it could not read. Each keeps the entry that the previous Take gave it. A new file
// gets a placeholder hash, and a new directory is empty. What the first Take cannot read stays out of every tree, since
// it would look new if it became readable.
//
// A changed file that does not fit the limit gets a placeholder too: a hash of its stat data, for which Has is false.
func (sc *Scanner) Take(ctx context.Context) (tree Hash, unreadable []string, err error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	return sc.take(ctx)
}

func (sc *Scanner) take(ctx context.Context) (tree Hash, unreadable []string, err error) {
	top := sc.fitted
	sc.fitted = nil
	if top == nil || time.Since(sc.fittedAt) > fitLifetime {
		if top, err = sc.walkAndLoad(ctx); err != nil {
			return Hash{}, nil, fmt.Errorf("cannot take a snapshot: %w", err)
		}
	}
	sc.cache.refresh()
	files := make([]*node, 0, len(sc.cache.hashes))
	top.files(func(n *node) { files = append(files, n) })
	sc.covered = 0
	isFirst := sc.previous == nil
	if unreadable, err = sc.record(ctx, top, files); err != nil {
		return Hash{}, nil, err
	}
	sc.cache.learn(files)
	// What is unreadable has to be tried again each time, unless it is skipped from now on.
	if isFirst || len(unreadable) == 0 {
		sc.watched = sc.watchedIn(top, files)
	}
	return top.Hash, unreadable, nil
}

// record stores a snapshot. files are those of its nodes that the previous one does not have.
func (sc *Scanner) record(ctx context.Context, top *node, files []*node) (unreadable []string, err error) {
	sc.admit(files)
	err = sc.readAll(ctx, top)
	if err == nil {
		err = sc.storeListings(top, sc.previous, &unreadable)
	}
	if err == nil {
		err = sc.storeTimes(top, sc.previous)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot take a snapshot: %w", err)
	}
	for _, n := range files {
		if n.covered {
			sc.covered += n.Size
		}
		for ; n != nil && n.pending; n = n.parent {
			n.pending = false
		}
	}
	sc.store.SetTimes(top.Hash, top.times)
	sc.previous, sc.older = top, sc.previous
	return unreadable, nil
}

// walkAndLoad walks while the cache and the store's index load.
func (sc *Scanner) walkAndLoad(ctx context.Context) (*node, error) {
	var loading sync.WaitGroup
	defer loading.Wait()
	loading.Go(sc.cache.refresh)
	return sc.walk(ctx)
}

// admit gives each file the hash that is known for it, or marks it to be read, smallest first while they fit. Small
// files may fill twice the limit, so that a directory that only just fitted can still be worked in.
func (sc *Scanner) admit(files []*node) {
	var changed []*node
	total, wanted := sc.covered, int64(0)
	for _, n := range files {
		if hash, ok := sc.cache.hashes[n.key]; ok {
			n.Hash, n.settled, n.covered, n.cached = hash, true, true, true
			total += n.Size
		} else if sc.unstored[n.key] || sc.only != nil && !sc.only(n.path()) {
			n.Hash = placeholder(n.key.Stamp)
		} else {
			changed = append(changed, n)
			wanted = addSizes(wanted, n.Size)
		}
	}
	if total+wanted > sc.limit {
		slices.SortStableFunc(changed, func(a, b *node) int { return cmp.Compare(a.Size, b.Size) })
	}
	for _, n := range changed {
		room := sc.limit - total
		if n.Size < largeObject {
			room += sc.limit
		}
		if n.Kind == File && n.Size > max(room, 0) {
			n.Hash, sc.unstored[n.key] = placeholder(n.key.Stamp), true
			continue
		}
		total += n.Size
		n.covered = true
		for ; n != nil && !n.pending; n = n.parent {
			n.pending = true
		}
	}
	sc.spare.Store(max(sc.limit-total, largeObject))
}

// addSizes does not overflow, which the sizes of sparse files could.
func addSizes(a, b int64) int64 { return min(a+min(b, noLimit), noLimit) }

// storeListings stores the listings of dir and its subdirectories. before is the same directory in the previous Take,
// or nil.
func (sc *Scanner) storeListings(dir, before *node, unreadable *[]string) error {
	if dir == before {
		return nil
	}
	same := before != nil && before.Kind == Dir && len(before.children) == len(dir.children)
	for i, n := range dir.children {
		switch {
		case n.Kind == Absent:
		case n.unreadable:
			*unreadable = append(*unreadable, n.path())
			sc.fillUnreadable(n, before.child(n.Name))
		case n.Kind == Dir:
			if err := sc.storeListings(n, before.child(n.Name), unreadable); err != nil {
				return err
			}
		}
		same = same && before.children[i].Named == n.Named
	}
	if same && sc.store.Has(before.Hash) {
		dir.Hash = before.Hash
		return nil
	}
	entries := make([]Named, 0, len(dir.children))
	for _, n := range dir.children {
		if n.Kind != Absent {
			entries = append(entries, n.Named)
		}
	}
	var err error
	dir.Hash, err = sc.store.PutTree(entries)
	return err
}

// fillUnreadable sets the entry of a node that could not be read, as Take describes.
func (sc *Scanner) fillUnreadable(n, before *node) {
	n.children, n.settled = nil, false
	switch {
	case sc.previous == nil:
		sc.addSkip(n.path())
		n.Kind = Absent
	case before != nil && before.Kind == n.Kind:
		n.Entry, n.children = before.Entry, before.children
	case n.Kind == Dir:
		n.Hash = Empty()
	default:
		n.Hash = placeholder(n.key.Stamp)
	}
}

// Stamps returns what the last two Takes found at a path, which is "" for the root.
func (sc *Scanner) Stamps(p string) (before, last safefs.Stamp) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	stampIn := func(n *node) safefs.Stamp {
		for name := range strings.FieldsFuncSeq(p, func(r rune) bool { return r == '/' }) {
			n = n.child(name)
		}
		if n == nil || n.Kind == Absent {
			return safefs.Stamp{}
		}
		return n.key.Stamp
	}
	return stampIn(sc.older), stampIn(sc.previous)
}

// Close saves the stat cache for the next run, if it changed. Call it before the Store's Close.
func (sc *Scanner) Close() error {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	return sc.cache.save()
}
