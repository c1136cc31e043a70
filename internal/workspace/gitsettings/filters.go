package gitsettings

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// LFS is how the user has set up Git LFS.
type LFS struct {
	// Store is the directory that holds "objects". It need not exist, and no command can replace it.
	Store string
	// SkipSmudge is set if a checkout leaves pointers, and AllowMissing if it may for objects that are not at hand.
	SkipSmudge, AllowMissing bool
}

// Filter is a filter driver that changes files on their way into git (Cleans), out of it (Smudges), or both.
type Filter struct {
	Name            string
	Cleans, Smudges bool
}

// driver holds the settings of one filter, by key.
type driver map[string]entry

// changes reports whether a direction, "clean" or "smudge", does anything but pass the bytes on.
func (d driver) changes(direction string) bool {
	command := strings.TrimSpace(d[direction].value)
	return d["process"].value != "" || command != "cat" && (command != "" || d["required"].isTrue())
}

func (l *loader) loadFilters() {
	drivers := map[string]driver{}
	for _, e := range l.entries {
		if e.section == "filter" && e.subsection != "" {
			if drivers[e.subsection] == nil {
				drivers[e.subsection] = driver{}
			}
			drivers[e.subsection][e.key] = e
		}
	}
	// A repository with LFS objects needs the filter, even if nestbox runs without the settings of `git lfs install`.
	_, err := os.Stat(filepath.Join(l.Common, "lfs/objects"))
	if err == nil && drivers["lfs"] == nil {
		drivers["lfs"] = driver{"required": {value: "true"}}
	}
	for _, name := range slices.Sorted(maps.Keys(drivers)) {
		filter := Filter{name, drivers[name].changes("clean"), drivers[name].changes("smudge")}
		if !filter.Cleans && !filter.Smudges {
			continue
		}
		if name == "lfs" {
			if l.settings.LFS, err = l.lfs(drivers[name]); err == nil {
				continue
			}
			l.warn("git in the sandbox refuses to change LFS files: %v", err)
		}
		l.settings.Filters = append(l.settings.Filters, filter)
	}
}

func (l *loader) lfs(d driver) (*LFS, error) {
	if slices.ContainsFunc(l.entries, func(e entry) bool {
		return e.section == "lfs" && strings.HasPrefix(e.subsection, "extension.")
	}) {
		return nil, errors.New("they pass through an LFS extension, which is a program of the host")
	}
	store, err := l.lfsStore()
	if err != nil {
		return nil, err
	}
	lfs := &LFS{Store: store}
	lfs.SkipSmudge = strings.Contains(d["process"].value+d["smudge"].value, "--skip")
	lfs.AllowMissing = lfs.SkipSmudge || l.get("lfs.skipDownloadErrors").isTrue() ||
		l.get("lfs.fetchInclude").value+l.get("lfs.fetchExclude").value != ""
	return lfs, nil
}

// lfsStore finds a directory that the engine will mount and nestbox will write, so no command may have a say in it.
func (l *loader) lfsStore() (string, error) {
	e := l.get("lfs.storage")
	path := e.value
	if path == "" {
		path = "lfs"
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.Common, path)
	}
	at, err := l.resolve(path)
	if isMissing(err) {
		at, err = l.resolve(filepath.Dir(path))
		at.path = filepath.Join(at.path, filepath.Base(path))
	}
	inGit := l.inGit(at.path) && at.path != l.Common
	if err == nil && !inGit && (e.untrusted || at.untrusted || l.Secret(at.path)) {
		err = errors.New("their store is outside the git directory, in a place that a command could have chosen; " +
			"name it with `git config --global lfs.storage`")
	}
	return at.path, err
}
