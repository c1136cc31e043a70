package verify

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// globs matches a path name by name, so that a walk knows where nothing can match, and can go on through a link.
type globs struct {
	// names holds the parts of all globs, with "" after the last of each.
	names []string
	start state
}

// state holds the places in names that a path has reached, in order.
type state []int

// compile takes globs that start at the root.
func compile(patterns []string) *globs {
	g := &globs{}
	var starts state
	for _, pattern := range patterns {
		starts = append(starts, len(g.names))
		g.names = append(append(g.names, strings.Split(pattern, "/")...), "")
	}
	g.start = g.skipStars(starts)
	return g
}

// skipStars adds the places after each **, which may match no name at all.
func (g *globs) skipStars(s state) state {
	for i := 0; i < len(s); i++ {
		if g.names[s[i]] == "**" {
			s = append(s, s[i]+1)
		}
	}
	slices.Sort(s)
	return slices.Compact(s)
}

// next returns the state of a directory's entry. All that is below a match matches too.
func (g *globs) next(dir state, name string) state {
	var s state
	for _, at := range dir {
		switch part := g.names[at]; {
		case part == "" || part == "**":
			s = append(s, at)
		// A name such as [id] is matched as it is too.
		case part == name || doublestar.MatchUnvalidated(part, name):
			s = append(s, at+1)
		}
	}
	return g.skipStars(s)
}

func (g *globs) matches(s state) bool {
	return slices.ContainsFunc(s, func(at int) bool { return g.names[at] == "" })
}

// anchor returns the globs from the workspace's root that a user's glob stands for, when it is given in dir. As with
// --mask, one without a slash matches at any depth, and one that could start at either directory is taken both ways.
func anchor(glob, root, dir string) []string {
	here := strings.TrimPrefix(strings.TrimPrefix(dir, root), "/")
	var found []string
	switch trimmed := strings.TrimSuffix(glob, "/"); {
	case trimmed == root || strings.HasPrefix(glob, root+"/"):
		found = []string{path.Join(".", glob[len(root):])}
	case path.IsAbs(glob):
		found = []string{path.Join(".", glob)}
	case trimmed == "." || trimmed == ".." || strings.HasPrefix(glob, "./") || strings.HasPrefix(glob, "../"):
		found = []string{path.Join(here, glob)}
	case !strings.Contains(trimmed, "/"):
		found = []string{path.Join("**", glob)}
	default:
		found = []string{path.Clean(glob), path.Join(here, glob)}
	}
	if found[0] == "." {
		return []string{"**"}
	}
	return slices.Compact(found)
}

// validGlob reports whether each name of a glob can be matched alone, which rules out a slash between braces.
func validGlob(glob string) bool {
	return !slices.ContainsFunc(strings.Split(glob, "/"), func(part string) bool {
		return !doublestar.ValidatePattern(part)
	})
}

// at returns the state of a path from the root.
func (g *globs) at(path string) state {
	s := g.start
	for name := range strings.SplitSeq(path, "/") {
		s = g.next(s, name)
	}
	return s
}
