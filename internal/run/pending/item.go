package pending

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace"
)

// The directories of records.
const onHost, onEngine = "host", "engine"

// Kind says what an Item is.
type Kind string

// The kinds of item.
const (
	// Commits are all that commands did in a git directory.
	Commits Kind = "commits"
	// Changes are the files of a copy.
	Changes Kind = "changes"
)

// Item is one agent's work of one kind.
type Item struct {
	Agent string
	Kind  Kind
}

// CommitsOf returns the item of an agent's git directory.
func CommitsOf(agent string) Item { return Item{agent, Commits} }

// ChangesOf returns the item of an agent's copy.
func ChangesOf(agent string) Item { return Item{agent, Changes} }

func (i Item) fileName() string { return i.Agent + "." + string(i.Kind) }

func placeOf(r *workspace.Held) string {
	if r.Git != nil && r.Git.Volume == "" {
		return onHost
	}
	return onEngine
}

// Hold stores an item's record, in place of an earlier one. It does nothing for a nil record.
func (d *Dir) Hold(item Item, record *workspace.Held) error {
	if record == nil {
		return nil
	}
	if err := d.write(item, record); err != nil {
		return fmt.Errorf("cannot record where the sandbox's work is: %w; "+
			"free some space, or set NESTBOX_STATE_DIR", err)
	}
	return nil
}

func (d *Dir) write(item Item, record *workspace.Held) error {
	data, err := json.Marshal(record)
	if err = errors.Join(err, d.make()); err != nil {
		return err
	}
	dir, temporary := filepath.Join(d.path, placeOf(record)), filepath.Join(d.path, item.fileName()+".tmp")
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(temporary, data, 0o600)); err != nil {
		return err
	}
	return os.Rename(temporary, filepath.Join(dir, item.fileName()))
}

// Drop forgets an item whose work is safe elsewhere. That works on a full disk too. If it fails, the work is only
// recovered a second time.
func (d *Dir) Drop(item Item) {
	for _, place := range []string{onHost, onEngine} {
		_ = os.Remove(filepath.Join(d.path, place, item.fileName()))
	}
}

// DropIfUnchanged drops an item if it is a git directory on this machine with nothing new. It takes a container to tell
// that of anything else.
func (d *Dir) DropIfUnchanged(item Item) {
	if d.unchanged(item) {
		d.Drop(item)
	}
}

func (d *Dir) unchanged(item Item) bool {
	var record workspace.Held
	if d.unreadable != nil || readJSON(filepath.Join(d.path, onHost, item.fileName()), &record) != nil {
		return false
	}
	return record.Git != nil && !record.Git.Base.Changed(filepath.Join(d.path, "git", record.Git.Name))
}

// Holds reports whether an item is held.
func (d *Dir) Holds(item Item) bool {
	items, _ := d.Items()
	return slices.Contains(items, item)
}

// Items returns what is held.
func (d *Dir) Items() ([]Item, error) {
	var items []Item
	for _, place := range []string{onEngine, onHost} {
		entries, err := os.ReadDir(filepath.Join(d.path, place))
		if ignoreMissing(err) != nil {
			return items, err
		}
		for _, entry := range entries {
			kind := filepath.Ext(entry.Name())
			items = append(items, Item{strings.TrimSuffix(entry.Name(), kind), Kind(strings.TrimPrefix(kind, "."))})
		}
	}
	return items, nil
}

// Read returns an item's record.
func (d *Dir) Read(item Item) (record workspace.Held, err error) {
	if d.unreadable != nil {
		return record, d.unreadable
	}
	err = readJSON(filepath.Join(d.path, onHost, item.fileName()), &record)
	if errors.Is(err, os.ErrNotExist) {
		err = readJSON(filepath.Join(d.path, onEngine, item.fileName()), &record)
	}
	if err == nil && (item.Kind == Commits && record.Git == nil || item.Kind != Commits && record.Copy == nil) {
		err = fmt.Errorf("the record %s in %s is damaged", item.fileName(), d.path)
	}
	return record, err
}

// Trees returns the snapshots without which a run's copies could not be read.
func Trees(state, run string) (trees []string) {
	d := New(state, run, Origin{})
	items, _ := d.Items()
	for _, item := range items {
		if record, err := d.Read(item); err == nil && record.Copy != nil {
			trees = append(trees, record.Copy.Base, record.Copy.Address.Tree)
		}
	}
	return trees
}
