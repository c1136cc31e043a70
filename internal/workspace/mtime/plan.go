// Package mtime chooses the modification times of the files that a merge, an apply or an undo writes, so that no build
// tool takes a stale output for fresh afterwards.
//
// A source gets the present time, which is later than every output that stays, wherever that is. An output keeps the
// time that it had where it comes from, but is older than every file whose content it has not seen. Both keep their
// order. An output is a file that is ignored, or that a makefile names as a target.
package mtime

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	// tick parts two files whose order matters.
	tick = time.Microsecond
	// margin keeps an output older than a source for a tool that counts in milliseconds.
	margin = 2 * time.Millisecond
)

// Version is a tree with its times, which need not be known.
type Version struct {
	Tree  snapshot.Hash
	Times snapshot.Times
}

// VersionOf returns a tree with the times that the store has for it.
func VersionOf(s *snapshot.Store, tree snapshot.Hash) Version { return Version{tree, s.TimesOf(tree)} }

// Write describes changes that are about to be written.
type Write struct {
	Changes []snapshot.Change
	// Target is what they are written to. Origin is what they come from: a copy, or the checkpoint of an undo.
	Target, Origin Version
	Ignored        func(path string, isDir bool) bool
	// Skew is how far the clock of the target's file system is ahead of this machine's.
	Skew time.Duration
}

// Plan holds the times that go with a Write. The zero Plan gives every file the present time.
type Plan struct {
	// Written has a time for each file that the changes write.
	Written map[string]time.Time
	// Touched has one for the files whose content stays, and whose time would mislead.
	Touched map[string]time.Time
}

// Of returns the time of a written file, as snapshot.ApplyOptions.ModTime does.
func (p Plan) Of(path string) time.Time { return p.Written[path] }

// Touch sets the times of the files below root that only get a time. Call it before the changes are written: by itself
// it can only make outputs look stale. It passes over a file that is gone, or is someone else's.
func (p Plan) Touch(root string) {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return
	}
	defer dir.Close()
	for path, t := range p.Touched {
		_ = dir.Chtimes(path, time.Time{}, t)
	}
}

type planner struct {
	Write
	store                  *snapshot.Store
	target, origin         *snapshot.Finder
	targetTime, originTime func(path string) time.Time
	makefiles              *makefiles
	// sources and outputs hold the files to date, each with its time in the origin.
	sources, outputs map[string]time.Time
	// unseen is the time of the oldest file in the target whose content the origin does not have.
	unseen time.Time
}

// Choose returns the plan of a write. It can take a second, as awaitNewSecond explains.
func Choose(s *snapshot.Store, w Write) (Plan, error) {
	p := &planner{
		Write: w, store: s, target: s.Finder(w.Target.Tree), origin: s.Finder(w.Origin.Tree),
		targetTime: s.TimeFinder(w.Target.Times), originTime: s.TimeFinder(w.Origin.Times),
		sources: map[string]time.Time{}, outputs: map[string]time.Time{},
	}
	p.makefiles = newMakefiles(p.origin)
	changed := map[string]bool{}
	for _, c := range w.Changes {
		changed[c.Path] = true
		if c.After.Kind == snapshot.File {
			p.addWritten(c)
		}
	}
	if len(p.sources)+len(p.outputs) == 0 {
		return Plan{}, nil
	}
	if err := cmp.Or(p.addStaying(changed), p.dateUnknownOutputs()); err != nil {
		return Plan{}, err
	}
	p.awaitNewSecond()
	plan := Plan{Written: map[string]time.Time{}, Touched: map[string]time.Time{}}
	for path, t := range p.times() {
		if changed[path] {
			plan.Written[path] = t
		} else {
			plan.Touched[path] = t
		}
	}
	return plan, nil
}

func (p *planner) now() time.Time { return time.Now().Add(max(p.Skew, 0)).Round(0) }

func (p *planner) isOutput(path string) bool { return p.Ignored(path, false) || p.makefiles.make(path) }

func (p *planner) addWritten(c snapshot.Change) {
	switch {
	case p.isOutput(c.Path):
		p.outputs[c.Path] = p.originTime(c.Path)
	case p.origin.Find(c.Path).Hash == c.After.Hash:
		p.sources[c.Path] = p.originTime(c.Path)
	default:
		// Nothing has been built from the lines of two versions, so this comes after all others.
		p.sources[c.Path] = time.Unix(1<<40, 0)
	}
}

// addStaying looks at the files that are not written, and whose times differ between the target and the origin.
func (p *planner) addStaying(changed map[string]bool) error {
	if p.Origin.Times == (snapshot.Times{}) {
		return nil
	}
	differing, err := p.store.DiffTimes(p.Target.Times, p.Origin.Times)
	writesOutput := len(p.outputs) > 0
	first := slices.MinFunc(slices.AppendSeq(slices.Collect(maps.Values(p.sources)), maps.Values(p.outputs)),
		time.Time.Compare)
	for _, c := range differing {
		staying := p.target.Find(c.Path)
		switch {
		case changed[c.Path] || staying.Kind == snapshot.Absent || staying.Kind == snapshot.Dir || c.Before.IsZero():
		case !sameContent(staying, p.origin.Find(c.Path)):
			if p.unseen.IsZero() || c.Before.Before(p.unseen) {
				p.unseen = c.Before
			}
		case staying.Kind != snapshot.File || c.After.IsZero():
		case p.isOutput(c.Path):
			// A tool may judge by the time of a stamp file, whose content is the same after every build.
			if writesOutput && c.After.Before(c.Before) {
				p.outputs[c.Path] = c.After
			}
		case c.After.After(c.Before) && c.After.After(first):
			// It may have had other content while something that is written was built.
			p.sources[c.Path] = c.After
		}
	}
	return err
}

// sameContent allows for an empty file that a snapshot has not read.
func sameContent(a, b snapshot.Entry) bool {
	return a.Kind == b.Kind && (a.Hash == b.Hash || a.Size == 0 && b.Size == 0)
}

// dateUnknownOutputs makes the outputs whose time is not on record older than every source.
func (p *planner) dateUnknownOutputs() error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(p.outputs)), time.Time.IsZero) {
		return nil
	}
	all, err := p.store.DiffTimes(snapshot.Times{}, p.Target.Times)
	oldest := p.now()
	for _, c := range all {
		// An earlier time is a package manager's placeholder, and zip files cannot hold it.
		if c.After.Before(oldest) && c.After.Year() > 1980 && !p.isOutput(c.Path) {
			oldest = c.After
		}
	}
	for path, t := range p.outputs {
		if t.IsZero() {
			p.outputs[path] = oldest.Add(-time.Second)
		}
	}
	return err
}

// awaitNewSecond waits while a Python source would get the second that another version of it has had. Python trusts
// its cache if a source's size and time in whole seconds match. A time in the future would confuse make.
func (p *planner) awaitNewSecond() {
	now := p.now()
	for path := range p.sources {
		if strings.HasSuffix(path, ".py") &&
			(p.targetTime(path).Unix() == now.Unix() || p.originTime(path).Unix() == now.Unix()) {
			time.Sleep(time.Second - time.Duration(now.Nanosecond()))
			return
		}
	}
}

func (p *planner) times() map[string]time.Time {
	now, times := p.now(), map[string]time.Time{}
	order := inOrder(p.sources)
	for path, t := range p.sources {
		rank, _ := slices.BinarySearchFunc(order, t, time.Time.Compare)
		times[path] = now.Add(time.Duration(rank) * tick)
	}
	limit := now
	if !p.unseen.IsZero() && p.unseen.Before(now) {
		limit = p.unseen
	}
	order = inOrder(p.outputs)
	for path, t := range p.outputs {
		rank, _ := slices.BinarySearchFunc(order, t, time.Time.Compare)
		times[path] = t
		if latest := limit.Add(-margin - time.Duration(len(order)-rank)*tick); t.After(latest) {
			times[path] = latest
		}
	}
	return times
}

// inOrder returns the distinct times of files, oldest first.
func inOrder(files map[string]time.Time) []time.Time {
	return slices.CompactFunc(slices.SortedFunc(maps.Values(files), time.Time.Compare), time.Time.Equal)
}
