package snapshot

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// step is what has to happen at one path.
type step struct {
	path string
	now  safefs.Stamp
	// before is what the change expects to be there.
	before, want Entry
	// remove takes away what is there, and put renames something staged into its place.
	remove, put bool
	// stageDir is the nearest directory above that is there both before and after.
	stageDir string
}

// plan compares the changes with the directory, and fails if they cannot all be made. It adds an implied step for each
// parent directory of a change and, with Force, a step for each thing in the way. A directory's step comes before those
// of its contents.
func (a *applier) plan(changes map[string]Change) ([]*step, error) {
	steps := map[string]*step{}
	for p, c := range changes {
		steps[p] = &step{path: p, before: c.Before, want: c.After}
	}
	implied := map[string]bool{}
	for p, c := range changes {
		for p = safefs.Parent(p); p != "" && c.After.Kind != Absent && steps[p] == nil; p = safefs.Parent(p) {
			steps[p], implied[p] = &step{path: p, want: Entry{Kind: Dir, Mode: 0o755}}, true
		}
	}
	var inTheWay []string
	queue := slices.Sorted(maps.Keys(steps))
	for i := 0; i < len(queue); i++ {
		s := steps[queue[i]]
		var err error
		if s.now, err = a.at.stat(s.path); err != nil {
			return nil, fmt.Errorf("cannot read %q: %w", s.path, err)
		}
		now := entryOf(s.now)
		_, asked := changes[s.path]
		s.remove = now.Kind != Absent && (s.want.Kind == Absent || (now.Kind == Dir) != (s.want.Kind == Dir))
		if now.Kind == special || s.remove && !asked && !a.at.isLeftover(s.path, s.now) {
			inTheWay = append(inTheWay, s.path)
		}
		if now.Kind == Dir && s.remove {
			names, err := a.at.names(s.path)
			if err != nil {
				return nil, fmt.Errorf("cannot read %q: %w", s.path, err)
			}
			for _, name := range names {
				if p := s.path + "/" + name; steps[p] == nil {
					steps[p], queue = &step{path: p}, append(queue, p)
				}
			}
		}
	}
	// With Check, what is in the way and holds data is left alone when its turn comes.
	if a.Check {
		inTheWay = slices.DeleteFunc(inTheWay, func(p string) bool { return entryOf(steps[p].now).Kind != special })
	}
	if len(inTheWay) > 0 && !a.Force {
		return nil, fmt.Errorf("in the way of the changes: %s; move that away or use --force", quoted(inTheWay))
	}
	sorted := slices.SortedFunc(maps.Values(steps), func(a, b *step) int { return strings.Compare(a.path, b.path) })
	a.decide(sorted, steps, implied)
	return sorted, a.check(sorted, implied)
}

// decide finds what has to be put in place, where to stage it, and the modes that directories end with.
func (a *applier) decide(sorted []*step, steps map[string]*step, implied map[string]bool) {
	// On a case-insensitive file system, a file that is renamed to another case only seems to be there already.
	removed := map[safefs.ID]bool{}
	for _, s := range sorted {
		if s.remove {
			removed[s.now.ID] = true
		}
	}
	for _, s := range sorted {
		if s.want.Kind == Absent {
			continue
		}
		now := entryOf(s.now)
		if !a.Trusted {
			s.want.Mode &^= specialBits
			if now.Kind == Dir && s.want.Kind == Dir {
				s.want.Mode |= now.Mode & specialBits
			}
		}
		s.put = removed[s.now.ID] || s.want.Kind == File && now.Mode != s.want.Mode ||
			!a.at.holds(s.path, s.now, s.want)
		s.stageDir = safefs.Parent(s.path)
		if above := steps[s.stageDir]; above != nil && above.put {
			s.stageDir = above.stageDir
		}
		if s.want.Kind == Dir && (s.put || !implied[s.path]) {
			a.modes[s.path] = s.want.Mode
		}
	}
}

// check refuses what Refused cannot know of: things in the way, and other spellings that the file system takes for
// a Protected path. It also finds missing content.
func (a *applier) check(steps []*step, implied map[string]bool) error {
	protected := map[safefs.ID]bool{}
	for _, p := range a.Protected {
		if p = path.Clean(p); validPath(p) {
			if st, err := a.at.stat(p); err == nil && st != (safefs.Stamp{}) {
				protected[st.ID] = true
			}
		}
	}
	var changes []Change
	var refused, missing []string
	below := map[string]bool{}
	for _, s := range steps {
		if !s.put && !s.remove && (s.want.Kind != Dir || implied[s.path]) {
			continue
		}
		changes = append(changes, Change{Path: s.path, After: s.want})
		for p := s.path; p != "" && len(protected) > 0 && !below[p]; p = safefs.Parent(p) {
			below[p] = true
			if st, err := a.at.stat(p); err != nil || protected[st.ID] {
				refused = append(refused, p)
			}
		}
		if s.put && s.want.Kind != Dir && !a.store.Has(s.want.Hash) {
			missing = append(missing, s.path)
		}
	}
	if refused = append(refused, Refused(changes, a.ApplyOptions)...); len(refused) > 0 {
		return refusal(refused)
	}
	if len(missing) > 0 {
		return &MissingError{missing}
	}
	return nil
}
