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

	"golang.org/x/sys/unix"
)

// marker is an empty directory that git ignores and `git init` does not make. Without it, a missing branch is no
// request to delete one.
const marker = "refs/nestbox-lent"

// Dir is a git directory that containers may write. Its methods are safe for concurrent use.
type Dir struct {
	repo   *Repo
	dir    string
	forked bool

	mu sync.Mutex
	// base is what this directory and the real one last agreed on. For a fork, it is what the fork began with.
	base state
	// index is the real index that base stands for.
	index content
	// borrowed lists commits of the real repository, at which an export can stop.
	borrowed []string
	seen     map[string]stamp
	excluded string
}

// Mount is a bind mount of a host directory.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Export makes dir a git directory that looks like the real one. dir must not exist, and no container may be able to
// write the directory above it. Export starts no process.
func (r *Repo) Export(dir string) (*Dir, error) {
	r.Recover()
	f := &Dir{repo: r, dir: dir}
	if err := f.create(f.fill); err != nil {
		return nil, fmt.Errorf("cannot make a git directory for the sandbox: %w", err)
	}
	return f, nil
}

func (f *Dir) create(fill func() error) error {
	if err := errors.Join(os.MkdirAll(filepath.Dir(f.dir), 0o700), os.Mkdir(f.dir, 0o755)); err != nil {
		return err
	}
	if err := fill(); err != nil {
		return errors.Join(err, Remove(f.dir))
	}
	return nil
}

// fill writes the very values that become the baseline, so the two agree even if the user is running git.
func (f *Dir) fill() error {
	r := f.repo
	base, log, err := r.readState(r.gitDir, r.common)
	if err != nil {
		return err
	}
	index, err := r.readIndex()
	if err != nil {
		return err
	}
	w := newWriter(f.dir, r.guest)
	for _, name := range []string{"refs/heads", "refs/tags", marker} {
		w.folder(name)
	}
	if r.hasModules {
		w.folder("modules")
	}
	w.text("config", r.config.lent)
	w.text("objects/info/alternates", r.borrowed+"\n")
	w.text("info/exclude", f.excludeFile())
	writeRefs(w, base, log)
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
		if err = errors.Join(err, ifThere(readErr)); readErr == nil {
			w.file(name, c)
		}
	}
	if err := errors.Join(err, w.close()); err != nil {
		return err
	}
	f.base, f.index, f.borrowed, f.seen = base, index, landmarks(base), f.stamps()
	return nil
}

func writeRefs(w *writer, s state, log []byte) {
	var packed strings.Builder
	for _, ref := range slices.Sorted(maps.Keys(s)) {
		switch ids := objects(s[ref]); {
		case s[ref] == "":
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
	return index, ifThere(err)
}

// Exclude makes git ignore these paths from the workspace's root, in place of those of an earlier call. No
// command may be running.
func (f *Dir) Exclude(paths []string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	// A pattern cannot hold a line break, but ? matches one.
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?", "\r", "?")
	var lines strings.Builder
	for _, path := range paths {
		lines.WriteString("/" + escape.Replace(path) + "\n")
	}
	if lines.String() == f.excluded {
		return nil
	}
	f.excluded = lines.String()
	if !isFolder(f.dir, "info") {
		return fmt.Errorf("the sandbox's git directory %s is damaged", f.dir)
	}
	w := newWriter(f.dir, f.repo.guest)
	if w.err == nil {
		w.err = ifThere(w.root.Remove("info/exclude"))
	}
	w.text("info/exclude", f.excludeFile())
	return w.close()
}

func (f *Dir) excludeFile() string {
	// A link here could name any file of the host, so it counts as empty.
	own, _ := readFile(f.repo.common, "info/exclude", maxSmallFile)
	return string(own) + "\n" + f.excluded
}

// Mounts returns what a container needs, each mount after the one that it lies in.
func (f *Dir) Mounts() []Mount {
	r := f.repo
	mounts := []Mount{
		{Source: f.dir, Target: r.gitDir},
		{Source: filepath.Join(r.common, "objects"), Target: r.borrowed, ReadOnly: true},
	}
	if r.hasModules {
		// Submodules and their git directories name each other by relative paths, so these keep their place.
		modules := filepath.Join(r.gitDir, "modules")
		mounts = append(mounts, Mount{Source: modules, Target: modules, ReadOnly: true})
	}
	return mounts
}

type stamp struct {
	inode    uint64
	size     int64
	modified unix.Timespec
}

// stamps returns nil if the directory cannot be read.
func (f *Dir) stamps() map[string]stamp {
	stamps := map[string]stamp{}
	add := func(name string, stat *unix.Stat_t) error {
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
			stamps[name] = stamp{stat.Ino, stat.Size, stat.Mtim}
		}
		return nil
	}
	for _, name := range []string{headRef, "index", "packed-refs", stashLog} {
		if stat, err := statBelow(f.dir, name); err == nil {
			_ = add(name, &stat)
		}
	}
	if walk(f.dir, "refs", add) != nil {
		return nil
	}
	return stamps
}

// Changed reports whether commands may have changed refs or the index since the directory was filled or received.
func (f *Dir) Changed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.changed()
}

func (f *Dir) changed() bool {
	now := f.stamps()
	return now == nil || !maps.Equal(now, f.seen)
}

func (f *Dir) intact() bool {
	return isFolder(f.dir, marker) && exists(f.dir, headRef) && exists(f.dir, "objects/info/alternates")
}
