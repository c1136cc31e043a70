package volume

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// maxMeasured bounds the paths of a copy that is measured.
const maxMeasured = 5 * maxChanges

// rebuildable has the names of what a build or an install makes. Any other ignored path may hold the only copy of some
// work, such as the results of an experiment.
var rebuildable = []string{
	"target", "build", "build-*", "builddir", "_build", ".build", "cmake-build-*", "dist", "dist-newstyle", "obj",
	"node_modules", ".pnpm-store", ".next", ".nuxt", ".turbo", "venv", ".venv", ".tox", ".nox", "__pycache__", "vendor",
	"Pods", ".gradle", ".stack-work", ".dart_tool", ".zig-cache", ".cache", "*.o", "*.a", "*.so", "*.pyc", "*.class",
}

func isRebuildable(place string) bool {
	return slices.ContainsFunc(rebuildable, func(pattern string) bool {
		matches, _ := path.Match(pattern, path.Base(place))
		return matches
	})
}

// LeftOut returns the build outputs that Read has passed over for their size. Its tree says nothing about them.
func (c *Copy) LeftOut() []string { return c.state().leftOut }

// Salvage is Read for a copy whose changes are too large, and which is about to be lost. It passes over whatever is
// largest, and returns those paths. Later reads are not affected.
func (c *Copy) Salvage(ctx context.Context) (_ snapshot.Hash, leftOut []string, err error) {
	mounts, discard := c.planRead(false)
	more, err := c.maker.chooseLeftOut(ctx, c.layer, mounts, c.LeftOut(), true)
	if err != nil || len(more) == 0 {
		return snapshot.Hash{}, nil, cmp.Or(err, errors.New("no choice of large paths makes the changes fit"))
	}
	lower := state{tree: c.layer.tree, times: c.layer.times, leftOut: slices.Concat(more, c.LeftOut())}
	args := guestcopy.ReadArgs(protocol.CopyDir, c.layer.lowerDir(), discard...)
	now, err := c.maker.read(ctx, lower, c.likelyTree(), mounts, args)
	return now.tree, lower.leftOut, err
}

// IsTooLarge reports whether a Read has failed for the size of the changes.
func IsTooLarge(err error) bool { return errors.Is(err, errTooManyChanges) }

// weight is what some changes count for against the bounds.
type weight struct{ paths, bytes int64 }

func (w weight) plus(other weight) weight {
	return weight{w.paths + other.paths, w.bytes + other.bytes}
}

// chooseLeftOut returns the build outputs, or with evenWork any paths, without which a copy's changes fit, the largest
// first, or nil if there are none. A directory goes whole, since a part of a build's output could pass for all of it.
func (m *Maker) chooseLeftOut(
	ctx context.Context, l *layer, mounts []container.Mount, skip []string, evenWork bool,
) ([]string, error) {
	var s scales
	request, args := guestcopy.Request{Skip: skip}, guestcopy.MeasureArgs(protocol.CopyDir, l.lowerDir())
	err := m.consume(ctx, guestcopy.Remote{}, request, mounts, args, func(stream io.Reader) error {
		s = scales{rules: m.Rules(), ignored: map[string]weight{}, dirs: map[string]weight{}}
		s.large = map[string]weight{}
		return s.weigh(guestcopy.NewReader(stream), m.MaxBytes)
	})
	if err != nil {
		return nil, err
	}
	share := func(w weight) float64 { return max(float64(w.paths)/maxChanges, float64(w.bytes)/float64(m.MaxBytes)) }
	places, rest := s.places(evenWork), s.dirs[""]
	largestFirst := slices.SortedFunc(maps.Keys(places), func(a, b string) int {
		return cmp.Or(cmp.Compare(share(places[b]), share(places[a])), cmp.Compare(a, b))
	})
	for i, place := range largestFirst {
		if rest = rest.plus(weight{-places[place].paths, -places[place].bytes}); share(rest) < 1 {
			return largestFirst[:i+1], nil
		}
	}
	return nil, nil
}

// scales add up the changes in a stream of measurements.
type scales struct {
	rules *ignore.Rules
	// ignored has the topmost paths that the rules ignore, and dirs the directories that they do not, with "" for all.
	ignored, dirs map[string]weight
	// large has the other files that take over a thousandth of the bound.
	large map[string]weight
	// caches are the new directories that ignore themselves.
	caches []string
}

func (s *scales) weigh(stream *guestcopy.Reader, maxBytes int64) error {
	for s.dirs[""].paths < maxMeasured && len(s.ignored)+len(s.dirs)+len(s.large) < maxChanges {
		c, err := stream.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case c.Path == guestcopy.Clock:
			continue
		}
		if err := checkPath(c.Path); err != nil {
			return err
		}
		w := weight{1, min(c.Size, maxBytes) + int64(len(c.Path)+len(c.Target))}
		if ignored := s.add(c.Path, c.Kind == guestcopy.Dir, w); !ignored && c.Size > maxBytes/1000 {
			s.large[c.Path] = w
		}
		if dir := safefs.Parent(c.Path); path.Base(c.Path) == ".gitignore" && dir != "" && s.rules.IsNew(dir) {
			// A failure shows at the next entry.
			text, _ := io.ReadAll(io.LimitReader(stream, ignore.MaxFile))
			if ignore.IgnoresAll(string(text)) && !s.rules.Ignored(dir, true) {
				s.caches = append(s.caches, dir)
			}
		}
	}
	return errTooManyChanges
}

func (s *scales) add(name string, isDir bool, w weight) (ignored bool) {
	top := ""
	if s.rules.Ignored(name, isDir) {
		top = name
	}
	for dir := safefs.Parent(name); dir != ""; dir = safefs.Parent(dir) {
		if s.rules.Ignored(dir, true) {
			top = dir
		} else {
			s.dirs[dir] = s.dirs[dir].plus(w)
		}
	}
	s.dirs[""] = s.dirs[""].plus(w)
	if top != "" {
		s.ignored[top] = s.ignored[top].plus(w)
	}
	return top != ""
}

// places returns all that may be left out. None of it lies in another part.
func (s *scales) places(evenWork bool) map[string]weight {
	places := maps.Clone(s.ignored)
	for _, cache := range s.caches {
		places[cache] = s.dirs[cache]
	}
	if evenWork {
		maps.Copy(places, s.large)
	} else {
		maps.DeleteFunc(places, func(place string, _ weight) bool { return !isRebuildable(place) })
	}
	maps.DeleteFunc(places, func(place string, _ weight) bool {
		for dir := safefs.Parent(place); dir != ""; dir = safefs.Parent(dir) {
			if _, inside := places[dir]; inside {
				return true
			}
		}
		return false
	})
	return places
}
