package volume

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
	"github.com/nestbox/nestbox/internal/workspace/ignore"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// maxMeasured bounds the paths of a copy that is measured.
	maxMeasured = 5 * maxChanges
	// deepestLeftOut is how far down a directory of small files is looked for.
	deepestLeftOut = 4
)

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

// Salvage is Read for a copy whose changes are too large, and which is about to be lost. It takes up to maxBytes. If
// that is not enough either, it passes over whatever is largest, and returns those paths. Later reads are not affected.
func (c *Copy) Salvage(ctx context.Context, maxBytes int64) (_ snapshot.Hash, leftOut []string, err error) {
	m := c.maker.within(maxBytes)
	mounts, discard := c.planRead(false)
	if leftOut, err = m.chooseLeftOut(ctx, c.layer, mounts, c.LeftOut(), true); err != nil {
		return snapshot.Hash{}, nil, err
	}
	lower := state{tree: c.layer.tree, times: c.layer.times, leftOut: slices.Concat(leftOut, c.LeftOut())}
	args := guestcopy.ReadArgs(protocol.CopyDir, c.layer.lowerDir(), discard...)
	now, err := m.read(ctx, lower, c.likelyTree(), mounts, args)
	return now.tree, lower.leftOut, err
}

// within returns a Maker that only reads, and has another bound. It stashes nothing, since the engine may have no room
// for a second copy of so much.
func (m *Maker) within(maxBytes int64) *Maker {
	return &Maker{
		Runner: m.Runner, Store: m.Store, Rules: m.Rules, Remote: m.Remote, MaxBytes: maxBytes, held: held{off: true},
	}
}

// IsTooLarge reports whether a Read has failed for the size of the changes.
func IsTooLarge(err error) bool { return errors.Is(err, errTooManyChanges) }

// weight is what some changes count for against the bounds.
type weight struct{ paths, bytes int64 }

func (w weight) plus(other weight) weight {
	return weight{w.paths + other.paths, w.bytes + other.bytes}
}

// chooseLeftOut returns the build outputs, or with evenWork any paths, without which a copy's changes fit, the largest
// first. A directory goes whole, since a part of a build's output could pass for all of it.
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
	if !evenWork {
		places := s.disposable()
		maps.DeleteFunc(places, func(place string, _ weight) bool { return !isRebuildable(place) })
		return s.choose(places, m.MaxBytes)
	}
	files := s.disposable()
	maps.Copy(files, s.large)
	leftOut, err := s.choose(files, m.MaxBytes)
	// Many small files go by their directories, which are as deep as they can be.
	for depth := deepestLeftOut; err != nil && depth > 0; depth-- {
		places := maps.Clone(files)
		for dir, w := range s.dirs {
			if dir != "" && strings.Count(dir, "/") == depth-1 {
				places[dir] = w
			}
		}
		leftOut, err = s.choose(places, m.MaxBytes)
	}
	return leftOut, err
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
	return tooManyChanges(maxBytes)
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

// disposable returns the ignored paths, and the directories that ignore themselves.
func (s *scales) disposable() map[string]weight {
	places := maps.Clone(s.ignored)
	for _, cache := range s.caches {
		places[cache] = s.dirs[cache]
	}
	return places
}

// choose returns the largest of the places, as many as must go for the rest to fit. None of them lies in another.
func (s *scales) choose(places map[string]weight, maxBytes int64) (chosen []string, err error) {
	share := func(w weight) float64 { return max(float64(w.paths)/maxChanges, float64(w.bytes)/float64(maxBytes)) }
	topmost := slices.DeleteFunc(slices.Collect(maps.Keys(places)), func(place string) bool {
		for dir := safefs.Parent(place); dir != ""; dir = safefs.Parent(dir) {
			if _, inside := places[dir]; inside {
				return true
			}
		}
		return false
	})
	slices.SortFunc(topmost, func(a, b string) int {
		return cmp.Or(cmp.Compare(share(places[b]), share(places[a])), cmp.Compare(a, b))
	})
	for rest := s.dirs[""]; share(rest) >= 1; {
		if len(chosen) == len(topmost) {
			return nil, tooManyChanges(maxBytes)
		}
		place := topmost[len(chosen)]
		chosen, rest = append(chosen, place), rest.plus(weight{-places[place].paths, -places[place].bytes})
	}
	return chosen, nil
}
