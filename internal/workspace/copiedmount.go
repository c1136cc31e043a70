package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// copiedMount is one of the user's mounts with what it holds.
type copiedMount struct {
	mounts.Copied
	tree  snapshot.Hash
	times snapshot.Times
}

func errMountTooLarge(maxBytes int64) error {
	return fmt.Errorf("it has to be copied to the engine, and is over %s; "+
		"mount less of it, or raise --snapshot-size", units.BytesSize(float64(maxBytes)))
}

// readMount stores a mount's files as commands would see them through a bind mount. Links stay links.
func (h *Host) readMount(ctx context.Context, m mounts.Copied, maxBytes int64) (copiedMount, error) {
	if m.File != "" {
		return h.readMountedFile(m, maxBytes)
	}
	standIns := map[string]snapshot.Entry{}
	if err := h.addStandIns(standIns, m); err != nil {
		return copiedMount{}, err
	}
	scanner := h.Store.NewScanner(m.Source, snapshot.ScanOptions{Skip: slices.Collect(maps.Keys(standIns))})
	if leftOut, err := scanner.Fit(ctx, maxBytes); err != nil {
		return copiedMount{}, err
	} else if len(leftOut) > 0 {
		return copiedMount{}, errMountTooLarge(maxBytes)
	}
	tree, _, err := scanner.Take(ctx)
	// A secret may have appeared meanwhile.
	if err := errors.Join(err, scanner.Close(), h.addStandIns(standIns, m)); err != nil {
		return copiedMount{}, err
	}
	var changes []snapshot.Change
	finder := h.Store.Finder(tree)
	for _, name := range slices.Sorted(maps.Keys(standIns)) {
		// What is below another stand-in is not there at all.
		dir := path.Dir(name)
		covered := slices.ContainsFunc(changes, func(c snapshot.Change) bool { return locate.Within(name, c.Path) })
		if !covered && (dir == "." || finder.Find(dir).Kind == snapshot.Dir) {
			changes = append(changes, snapshot.Change{Path: name}, snapshot.Change{Path: name, After: standIns[name]})
		}
	}
	read := copiedMount{Copied: m, times: h.Store.TimesOf(tree)}
	read.tree, err = h.Store.Edit(tree, changes)
	return read, errors.Join(err, finder.Err())
}

// addStandIns adds what a copy has in the place of each masked or covered path, by its path from the mount's source.
func (h *Host) addStandIns(standIns map[string]snapshot.Entry, m mounts.Copied) error {
	add := func(absolute, content string, isDir bool) (err error) {
		name, inside := strings.CutPrefix(absolute, strings.TrimSuffix(m.Source, "/")+"/")
		switch {
		case !inside || name == "":
		case isDir:
			standIns[name] = snapshot.Entry{Kind: snapshot.Dir, Mode: 0o755}
		default:
			file := snapshot.Entry{Kind: snapshot.File, Mode: 0o444, Size: int64(len(content))}
			file.Hash, err = h.Store.PutBytes([]byte(content))
			standIns[name] = file
		}
		return err
	}
	masks, err := h.Masks.tracker.Masks()
	for _, one := range masks {
		err = errors.Join(err, add(one.Path, one.Content, one.IsDir))
	}
	for _, covered := range m.Covered {
		if info, missing := os.Lstat(covered); missing == nil {
			err = errors.Join(err, add(covered, "", info.IsDir()))
		}
	}
	return err
}

func (h *Host) readMountedFile(m mounts.Copied, maxBytes int64) (copiedMount, error) {
	file, err := os.Open(m.Source)
	if err != nil {
		return copiedMount{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return copiedMount{}, err
	} else if info.Size() > maxBytes {
		return copiedMount{}, errMountTooLarge(maxBytes)
	}
	entry, read := snapshot.Entry{Kind: snapshot.File, Mode: info.Mode().Perm()}, copiedMount{Copied: m}
	if entry.Hash, entry.Size, err = h.Store.Put(io.LimitReader(file, maxBytes)); err != nil {
		return read, err
	}
	if read.tree, err = h.Store.Edit(snapshot.Empty(), []snapshot.Change{{Path: m.File, After: entry}}); err != nil {
		return read, err
	}
	read.times, err = h.Store.EditTimes(snapshot.Times{}, map[string]time.Time{m.File: info.ModTime()})
	return read, err
}
