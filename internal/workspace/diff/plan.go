package diff

import (
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// section is the part of a patch for one file or link. Its paths differ for a rename.
type section struct {
	from, to      string
	before, after snapshot.Entry
}

// secrets returns a function that reports whether a change must not show its content: its path or a parent directory is
// hidden, or it has the content of such a path, as after a rename.
func secrets(changes []snapshot.Change, hide func(path string) bool) func(snapshot.Change) bool {
	paths, contents := map[string]bool{}, map[snapshot.Hash]bool{}
	for _, c := range changes {
		if hide != nil && (hide(c.Path) || above(c.Path, hide)) {
			paths[c.Path], contents[c.Before.Hash], contents[c.After.Hash] = true, true, true
		}
	}
	delete(contents, snapshot.Hash{})
	delete(contents, snapshot.Empty())
	return func(c snapshot.Change) bool {
		return paths[c.Path] || contents[c.Before.Hash] || contents[c.After.Hash]
	}
}

// plan returns the sections of a patch, and the paths whose change they hold only in part or not at all.
func plan(s *snapshot.Store, changes []snapshot.Change, hide func(string) bool) (sections []section, omitted []string) {
	secret := secrets(changes, hide)
	// What the patch fails to delete stays in the way of what replaces it, and git would refuse the whole patch.
	stays, holds := map[string]bool{}, map[string]bool{}
	var shown []snapshot.Change
	for _, c := range counted(changes) {
		wasDir, isDir := c.Before.Kind == snapshot.Dir, c.After.Kind == snapshot.Dir
		c.Before, c.After = withoutDir(c.Before), withoutDir(c.After)
		left := c.Before == c.After || secret(c) || gitRefuses(c) || !stored(s, c)
		if left || wasDir || isDir || !modeFits(c) {
			omitted = append(omitted, c.Path)
		}
		if !left {
			shown = append(shown, c)
			continue
		}
		stays[c.Path] = c.Before.Kind != snapshot.Absent
		if stays[c.Path] || wasDir {
			above(c.Path, func(dir string) bool { holds[dir] = true; return false })
		}
	}
	shown = slices.DeleteFunc(shown, func(c snapshot.Change) bool {
		blocked := holds[c.Path] || above(c.Path, func(dir string) bool { return stays[dir] })
		if blocked {
			omitted = append(omitted, c.Path)
		}
		return blocked
	})
	for _, c := range changes {
		if c.After.Kind == snapshot.Dir && c.After.Mode != 0o755 {
			omitted = append(omitted, c.Path)
		}
	}
	for _, sec := range pairRenames(shown) {
		// Git writes a change of type as a deletion and an addition.
		before, after := sec.before.Kind, sec.after.Kind
		if before != snapshot.Absent && after != snapshot.Absent && before != after {
			sections = append(sections, section{from: sec.from, to: sec.to, before: sec.before})
			sec.before = snapshot.Entry{}
		}
		sections = append(sections, sec)
	}
	slices.Sort(omitted)
	return sections, slices.Compact(omitted)
}

// pairRenames makes one section of a deleted file and an added one that is just like it.
func pairRenames(changes []snapshot.Change) []section {
	deleted := map[snapshot.Entry][]string{}
	for _, c := range changes {
		if c.After.Kind == snapshot.Absent && c.Before.Kind == snapshot.File && c.Before.Size > 0 {
			deleted[c.Before] = append(deleted[c.Before], c.Path)
		}
	}
	var sections []section
	moved := map[string]bool{}
	for _, c := range changes {
		sec := section{c.Path, c.Path, c.Before, c.After}
		if from := deleted[c.After]; c.Before.Kind == snapshot.Absent && len(from) > 0 {
			sec.from, sec.before, moved[from[0]], deleted[c.After] = from[0], c.After, true, from[1:]
		}
		sections = append(sections, sec)
	}
	return slices.DeleteFunc(sections, func(sec section) bool { return moved[sec.to] })
}

func gitRefuses(c snapshot.Change) bool {
	link := c.Before.Kind == snapshot.Link || c.After.Kind == snapshot.Link
	return inGit(c.Path) != "" || link && strings.EqualFold(path.Base(c.Path), ".gitmodules")
}

// stored reports whether the store has the content that a patch needs for a change.
func stored(s *snapshot.Store, c snapshot.Change) bool {
	has := func(e snapshot.Entry) bool { return e.Kind == snapshot.Absent || s.Has(e.Hash) }
	return c.Before.Kind == c.After.Kind && c.Before.Hash == c.After.Hash || has(c.Before) && has(c.After)
}

// modeFits reports whether git's two modes for a file can say what happened to its mode.
func modeFits(c snapshot.Change) bool {
	if c.After.Kind != snapshot.File {
		return true
	}
	if c.Before.Kind != snapshot.File {
		return c.After.Mode == 0o644 || c.After.Mode == 0o755
	}
	flipped := c.Before.Mode ^ c.After.Mode
	return flipped == 0 || flipped&0o100 != 0 && flipped&^0o111 == 0
}
