package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
)

// LeftOut is a file or directory that snapshots do not cover because of its size.
type LeftOut struct {
	Path string
	Size int64
	// Files are those at or below Path.
	Files []Uncovered
}

const (
	// fewFiles is how many files may be left out one by one before a directory is left out in their place.
	fewFiles = 32
	// maxCounted keeps the sum of sparse files' sizes from overflowing.
	maxCounted = 1 << 44
)

// Fit sets the limit on the bytes that snapshots cover, and from then on skips enough for the directory to fit: first
// the largest of what git ignores, and only then the largest of the rest. Call it once, just before the first Take.
func (sc *Scanner) Fit(ctx context.Context, limit int64) ([]LeftOut, error) {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	top, err := sc.walkAndLoad(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot take a snapshot: %w", err)
	}
	sc.limit = min(max(limit, 0), noLimit)
	f := fitter{top: top, limit: sc.limit, dirs: map[*node]int64{}}
	if f.measure(top) > f.limit {
		root, err := sc.openRoot()
		if err != nil {
			return nil, err
		}
		defer root.Close()
		fd := int(root.Fd())
		excluded := new(ignore.Patterns).Add("", ignoreFileAt(fd, ".git", "info", "exclude"))
		f.dropLargest(f.largestFirst(ignored(fd, top, excluded)))
		f.dropOthers()
	}
	for _, left := range f.leftOut {
		sc.addSkip(left.Path)
	}
	sc.fitted, sc.fittedAt = top, time.Now()
	return f.leftOut, nil
}

type fitter struct {
	top     *node
	limit   int64
	dirs    map[*node]int64 // the size of what each still holds
	leftOut []LeftOut
}

func (f *fitter) measure(dir *node) int64 {
	var size int64
	for _, n := range dir.children {
		if n.Kind == Dir {
			f.measure(n)
		}
		size += f.size(n)
	}
	f.dirs[dir] = size
	return size
}

func (f *fitter) size(n *node) int64 {
	switch n.Kind {
	case Absent:
		return 0
	case Dir:
		return f.dirs[n]
	}
	return min(n.Size, maxCounted)
}

func (f *fitter) excess() int64 { return f.size(f.top) - f.limit }

func (f *fitter) compare(a, b *node) int { return cmp.Compare(f.size(a), f.size(b)) }

func (f *fitter) largestFirst(nodes []*node) []*node {
	slices.SortStableFunc(nodes, func(a, b *node) int { return f.compare(b, a) })
	return nodes
}

func (f *fitter) dropLargest(sorted []*node) {
	for _, n := range sorted {
		if f.excess() > 0 && f.size(n) > 0 {
			f.drop(n)
		}
	}
}

func (f *fitter) drop(n *node) {
	size := f.size(n)
	left := LeftOut{Path: n.path(), Size: size}
	for above := n.parent; above != nil; above = above.parent {
		f.dirs[above] -= size
	}
	n.files(func(file *node) {
		left.Files = append(left.Files, Uncovered{file.path(), file.key.Inode, file.Size})
		file.Kind = Absent
	})
	f.leftOut = append(f.leftOut, left)
	n.Kind = Absent
}

// dropOthers prefers single files, which spares the sources beside them, unless the list would be too long to read.
func (f *fitter) dropOthers() {
	if f.excess() <= 0 {
		return
	}
	var files []*node
	f.top.files(func(n *node) { files = append(files, n) })
	f.largestFirst(files)
	for f.excess() > 0 {
		files = slices.DeleteFunc(files, func(n *node) bool { return n.Kind == Absent })
		var few int64
		for _, n := range files[:min(len(files), fewFiles)] {
			few += f.size(n)
		}
		// The directory to leave out is the deepest that holds the excess, or most of the directory above.
		heavy := slices.MaxFunc(f.top.children, f.compare)
		for heavy.Kind == Dir {
			inner := slices.MaxFunc(heavy.children, f.compare)
			if f.size(inner) < min(f.excess(), f.size(heavy)/2+1) {
				break
			}
			heavy = inner
		}
		// Where even that is a sliver of the excess, as in a flat directory, no short list exists.
		if few >= f.excess() || f.size(heavy) < f.excess()/1024 {
			f.dropLargest(files)
		} else {
			f.drop(heavy)
		}
	}
}

// ignored returns the topmost files and directories below dir that git ignores.
func ignored(fd int, dir *node, patterns *ignore.Patterns) []*node {
	if dir.child(".gitignore") != nil {
		patterns = patterns.Add(dir.path(), ignoreFileAt(fd, ".gitignore"))
	}
	var found []*node
	for _, n := range dir.children {
		if patterns.Match(n.path(), n.Kind == Dir) {
			found = append(found, n)
		} else if n.Kind == Dir {
			if inner, err := safefs.OpenDirAt(fd, n.Name); err == nil {
				found = append(found, ignored(inner, n, patterns)...)
				_ = unix.Close(inner)
			}
		}
	}
	return found
}

// ignoreFileAt reads the ignore file at a path below fd. One that cannot be read is empty, which changes only the order
// in which things are left out.
func ignoreFileAt(fd int, path ...string) string {
	if len(path) > 1 {
		inner, err := safefs.OpenDirAt(fd, path[0])
		if err != nil {
			return ""
		}
		defer unix.Close(inner)
		return ignoreFileAt(inner, path[1:]...)
	}
	file, st, err := safefs.OpenFileAt(fd, path[0])
	if err != nil {
		return ""
	}
	defer unix.Close(file)
	data, _ := safefs.ReadUpTo(file, min(st.Size, ignore.MaxFile))
	return string(data)
}
