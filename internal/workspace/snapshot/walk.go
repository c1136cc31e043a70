package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/dirwatch"
)

// maxDepth bounds the descriptors that a walk holds. A deeper directory counts as unreadable.
const maxDepth = 512

// node is a file, link or directory as one walk found it.
type node struct {
	Named
	parent   *node
	children []*node // sorted by name
	key      cacheKey
	times    Times // of what is in a directory
	// pending marks content that is yet to be read, and the directories above it.
	pending bool
	// settled says that the Hash holds for as long as the key does.
	settled bool
	// cached says that the stat cache had the Hash.
	cached     bool
	unreadable bool
	// covered says that the file counts against the limit, and linked that it has other names.
	covered, linked bool
	watch           dirwatch.ID
}

// describe gives a node what a stat of it has found.
func (n *node) describe(st safefs.Stamp, linked bool) {
	n.Entry, n.key, n.linked = entryOf(st), cacheKey{st, pathSum(n.parent.key.path, n.Name)}, linked
	if n.Kind == special || n.Kind != Dir && isTemp(n.Name) {
		n.Kind = Absent
	}
}

func (n *node) path() string {
	if n.parent == nil || n.parent.parent == nil {
		return n.Name
	}
	return n.parent.path() + "/" + n.Name
}

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	if i, ok := slices.BinarySearchFunc(n.children, name, (*node).compareName); ok {
		return n.children[i]
	}
	return nil
}

// files calls visit for every file and link at or below n.
func (n *node) files(visit func(*node)) {
	switch n.Kind {
	case File, Link:
		visit(n)
	case Dir:
		for _, c := range n.children {
			c.files(visit)
		}
	}
}

// failed records that n has vanished or is unreadable. It returns any other error, which ends the scan.
func (n *node) failed(err error) error {
	switch {
	case err == nil:
	case safefs.Vanished(err):
		n.Kind = Absent
	case safefs.Denied(err):
		n.unreadable = true
	default:
		return fmt.Errorf("cannot read %q: %w", n.path(), err)
	}
	return nil
}

// workers spreads nested loops over the cores.
type workers struct {
	ctx   context.Context
	spare *semaphore.Weighted // one unit for each goroutine that may be started
}

func newWorkers(ctx context.Context) workers {
	return workers{ctx, semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0)))}
}

// each calls do for every node until one call fails. The calling goroutine works too, and starts another whenever a
// core is free, so nested calls cannot deadlock.
func (w workers) each(nodes []*node, do func(*node) error) error {
	var (
		next    atomic.Int64
		failure atomic.Pointer[error]
		helpers sync.WaitGroup
		work    func()
	)
	work = func() {
		for i := int(next.Add(1)) - 1; i < len(nodes) && failure.Load() == nil; i = int(next.Add(1)) - 1 {
			left := len(nodes) - i - 1
			// A node without a Kind needs only a stat, and a few of those do not pay for a goroutine.
			worthwhile := left > 16 || left > 0 && nodes[i].Kind != Absent
			if worthwhile && w.spare.TryAcquire(1) {
				helpers.Go(func() {
					defer w.spare.Release(1)
					work()
				})
			}
			err := w.ctx.Err()
			if err == nil {
				err = do(nodes[i])
			}
			if err != nil {
				first := err
				failure.CompareAndSwap(nil, &first)
			}
		}
	}
	work()
	helpers.Wait()
	if err := failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (sc *Scanner) openRoot() (*os.File, error) {
	return os.OpenFile(sc.root, os.O_RDONLY|unix.O_DIRECTORY, 0)
}

// walk finds what is in the directory, and reads no content.
func (sc *Scanner) walk(ctx context.Context) (*node, error) {
	root, err := sc.openRoot()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	// The walk sees all that the watcher has seen so far.
	sc.watched = nil
	sc.watcher.Files()
	top := &node{Named: Named{Entry: Entry{Kind: Dir}}}
	if err := sc.list(newWorkers(ctx), int(root.Fd()), ".", top, ""); err != nil {
		return nil, err
	}
	if top.key.Stamp, err = safefs.Fstat(int(root.Fd())); err != nil {
		return nil, err
	}
	if top.unreadable || top.Kind != Dir {
		return nil, fmt.Errorf("cannot read %s: check that it exists, and its permissions", sc.root)
	}
	return top, nil
}

func (sc *Scanner) list(w workers, parent int, name string, dir *node, prefix string) error {
	if strings.Count(prefix, "/") > maxDepth {
		return dir.failed(unix.EACCES)
	}
	fd, err := safefs.OpenDirAt(parent, name)
	if err != nil {
		return dir.failed(err)
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if sc.watcher != nil {
		// The watch comes before the listing, so that no change slips in between.
		dir.watch = sc.watcher.Add("/proc/self/fd/" + strconv.Itoa(fd) + "/.")
	}
	names, err := sc.namesIn(file, prefix)
	if err != nil {
		return dir.failed(err)
	}
	nodes := make([]node, len(names))
	dir.children = make([]*node, len(names))
	for i, name := range names {
		nodes[i].Name, nodes[i].parent = name, dir
		dir.children[i] = &nodes[i]
	}
	err = w.each(dir.children, func(n *node) error {
		st, linked, err := safefs.StatLinkedAt(fd, n.Name)
		if safefs.Denied(err) {
			return errNoSearch
		} else if err != nil {
			return n.failed(err)
		}
		n.describe(st, linked)
		return nil
	})
	if errors.Is(err, errNoSearch) {
		dir.children = nil
		return dir.failed(unix.EACCES)
	} else if err != nil {
		return err
	}
	var dirs []*node
	for _, n := range dir.children {
		if n.Kind == Dir {
			dirs = append(dirs, n)
		}
	}
	return w.each(dirs, func(n *node) error {
		err := sc.list(w, fd, n.Name, n, prefix+n.Name+"/")
		if len(n.children) == 0 && isTemp(n.Name) {
			n.Kind = Absent
		}
		return err
	})
}

// namesIn returns the sorted names in a directory, without those that are skipped.
func (sc *Scanner) namesIn(dir *os.File, prefix string) ([]string, error) {
	names, err := dir.Readdirnames(-1)
	if skip := sc.skip[prefix]; skip != nil {
		names = slices.DeleteFunc(names, func(name string) bool { return skip[name] })
	}
	// A name that is renamed meanwhile can be listed twice.
	slices.Sort(names)
	return slices.Compact(names), err
}

var errNoSearch = errors.New("the directory can be listed but not searched")
