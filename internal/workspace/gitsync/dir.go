package gitsync

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// marker is an empty directory that git ignores and `git init` does not create. If it is gone, a command has destroyed
// the git directory, and a missing branch does not mean that it should be deleted.
const marker = "refs/nestbox-lent"

// Dir is an exported git directory, which containers may write. Its methods are safe for concurrent use.
type Dir struct {
	repo   *Repo
	path   string
	forked bool

	mu sync.Mutex
	// base is what this directory and the real one last agreed on. For a fork, it is what the fork began with.
	base state
	// index is the real index that base stands for.
	index content
	// boundary lists commits of the real repository at which the pack script can stop walking.
	boundary []string
	// seen holds the stamps of the refs and the index as of the last fill or Import.
	seen map[string]safefs.Stamp
	// backedUp holds them as of the last BackUp.
	backedUp map[string]safefs.Stamp
	// excluded holds the lines that Exclude adds to info/exclude.
	excluded string
}

// Mount is a bind mount of a host directory.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Export makes dir a git directory that looks like the real one. dir must not exist, and no container may be able to
// write the directory above it.
func (r *Repo) Export(dir string) (*Dir, error) {
	r.Recover()
	d := &Dir{repo: r, path: dir}
	if err := d.create(d.fill); err != nil {
		return nil, fmt.Errorf("cannot make a git directory for the sandbox: %w", err)
	}
	return d, nil
}

func (d *Dir) create(fill func() error) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(d.path), 0o700), os.Mkdir(d.path, 0o755)); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return errors.Join(err, Remove(d.path))
	}
	return nil
}

// fill copies the real repository's state. What it writes is what it records as base, even if the user is running git.
func (d *Dir) fill() error {
	r := d.repo
	base, log, err := r.readWithOperation(r.gitDir, r.common)
	if err != nil {
		return err
	}
	index, err := r.readIndex()
	if err != nil {
		return err
	}
	w := newWriter(d.path, r.sandboxUser)
	for _, name := range []string{"refs/heads", "refs/tags", marker} {
		w.mkdir(name)
	}
	if r.hasModules {
		w.mkdir("modules")
	}
	w.text("config", r.user.config()+r.config.exported)
	r.writeUserFiles(w, index)
	w.text("objects/info/alternates", r.alternate+"\n")
	w.text("info/exclude", d.excludeFile())
	writeRefs(w, base, log)
	decodeOperation(base[operationRef]).unsigned().write(w)
	if index.data != nil {
		w.file("index", index)
	}
	copies := map[string]string{"shallow": r.common, "info/attributes": r.common, "info/sparse-checkout": r.gitDir}
	entries, err := os.ReadDir(r.gitDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			copies[entry.Name()] = r.gitDir
		}
	}
	for name, from := range copies {
		c, readErr := readContent(from, name, maxLargeFile)
		err = errors.Join(err, ignoreMissing(readErr))
		if readErr == nil {
			w.file(name, c)
		}
	}
	if err := errors.Join(err, w.close()); err != nil {
		return err
	}
	d.base, d.index, d.boundary, d.seen = base, index, boundaryCommits(base), d.stamps()
	return nil
}

func writeRefs(w *writer, s state, log []byte) {
	var packed strings.Builder
	for _, ref := range slices.Sorted(maps.Keys(s)) {
		switch ids := objects(s[ref]); {
		case s[ref] == "", !isRef(ref):
		case ref == headRef || len(ids) == 0:
			w.text(ref, s[ref]+"\n")
		case ref == stashRef:
			w.text(ref, ids[len(ids)-1]+"\n")
			w.file(stashLog, content{data: log})
		default:
			packed.WriteString(s[ref] + " " + ref + "\n")
		}
	}
	w.text("packed-refs", packed.String())
}

func (r *Repo) readIndex() (content, error) {
	index, err := readContent(r.gitDir, "index", maxLargeFile)
	return index, ignoreMissing(err)
}

// Exclude makes git ignore these paths from the workspace's root, in place of those of an earlier call. No
// command may be running.
func (d *Dir) Exclude(paths []string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	// A pattern cannot hold a line break, but ? matches one.
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	var lines strings.Builder
	for _, path := range paths {
		lines.WriteString("/" + escape.Replace(path) + "\n")
	}
	if lines.String() == d.excluded {
		return nil
	}
	d.excluded = lines.String()
	if !isDir(d.path, "info") {
		return fmt.Errorf("the sandbox's git directory %s is damaged", d.path)
	}
	w := newWriter(d.path, d.repo.sandboxUser)
	if w.err == nil {
		w.err = ignoreMissing(w.root.Remove("info/exclude"))
	}
	w.text("info/exclude", d.excludeFile())
	return w.close()
}

func (d *Dir) excludeFile() string {
	// A link here could name any file of the host, so it counts as empty.
	own, _ := readFile(d.repo.common, "info/exclude", maxSmallFile)
	return string(own) + "\n" + d.excluded
}

// Mounts returns what a container needs, each mount after the one that it lies in.
func (d *Dir) Mounts() []Mount {
	r := d.repo
	mounts := []Mount{
		{Source: d.path, Target: r.gitDir},
		{Source: filepath.Join(r.common, "objects"), Target: r.alternate, ReadOnly: true},
	}
	if lfs, found := r.LFSMount(); found {
		mounts = append(mounts, lfs)
	}
	if r.hasModules {
		// Submodules and their git directories name each other by relative paths, so these keep their place.
		modules := filepath.Join(r.gitDir, "modules")
		mounts = append(mounts, Mount{Source: modules, Target: modules, ReadOnly: true})
	}
	return mounts
}

// stamps returns the stamps of the refs, the index and the operation, or nil if the directory cannot be read.
func (d *Dir) stamps() map[string]safefs.Stamp {
	stamps := map[string]safefs.Stamp{}
	add := func(name string, st safefs.Stamp) error {
		if !st.IsDir() {
			stamps[name] = st.Content()
		}
		return nil
	}
	files := []string{headRef, "index", "packed-refs", stashLog}
	for _, name := range slices.Concat(files, operationFiles, operationRefs) {
		if st, err := safefs.StatBelow(d.path, name); err == nil {
			_ = add(name, st)
		}
	}
	for _, dir := range append([]string{"refs"}, operationDirs...) {
		if walk(d.path, dir, add) != nil {
			return nil
		}
	}
	return stamps
}

// Changed reports whether commands may have changed refs or the index since the last Export, Refresh or Import.
func (d *Dir) Changed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.changed()
}

func (d *Dir) changed() bool {
	now := d.stamps()
	return now == nil || !maps.Equal(now, d.seen)
}

func (d *Dir) intact() bool {
	return isDir(d.path, marker) && exists(d.path, headRef) && exists(d.path, "objects/info/alternates")
}

// Remove removes an exported directory, even where a command has made parts of it unwritable. No command may be using
// it.
func Remove(dir string) error { return safefs.RemoveAll(dir) }
