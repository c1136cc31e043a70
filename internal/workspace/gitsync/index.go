package gitsync

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// scratchIndex is a scratch copy of a real index.
type scratchIndex struct {
	git  *session
	name string
	// modified is the original's time.
	modified time.Time
	// tree and conflicts are as in a Move.
	tree, conflicts string
}

// newIndex writes an index to the scratch directory, without reading it.
func (g *session) newIndex(index content) (*scratchIndex, error) {
	s := &scratchIndex{name: "index-" + rand.Text(), modified: index.modified}
	s.git = g.with("GIT_INDEX_FILE=" + filepath.Join(g.scratch, s.name))
	if index.data == nil {
		return s, nil
	}
	w := newWriter(g.scratch, g.owner)
	w.file(s.name, index)
	return s, w.close()
}

func (g *session) copyIndex(index content) (*scratchIndex, error) {
	s, err := g.newIndex(index)
	if err != nil {
		return nil, err
	}
	if s.tree, err = s.writeTree(); err == nil {
		return s, nil
	}
	unmerged, listErr := s.git.run("", "ls-files", "--unmerged")
	if listErr != nil || unmerged == "" {
		return nil, err
	}
	s.conflicts = unmerged + "\n"
	var removed strings.Builder
	for _, entry := range conflictsOf(s.conflicts) {
		removed.WriteString(g.removal(entry.path))
	}
	if _, err := s.git.run(removed.String(), "update-index", "-z", "--index-info"); err != nil {
		return nil, err
	}
	s.tree, err = s.writeTree()
	return s, err
}

func (s *scratchIndex) writeTree() (string, error) {
	if s.git.config.partial {
		return s.git.run("", "write-tree", "--missing-ok")
	}
	return s.git.run("", "write-tree")
}

// conflictsOf parses a list of conflicts. A malformed line gives an entry without a path.
func conflictsOf(value string) []difference {
	var entries []difference
	for line := range strings.Lines(value) {
		info, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if strings.HasPrefix(path, `"`) {
			path, _ = strconv.Unquote(path)
		}
		var entry difference
		if fields := strings.Split(info, " "); len(fields) == 3 && slices.Contains([]string{"1", "2", "3"}, fields[2]) {
			entry = difference{path, fields[0], fields[1]}
		}
		entries = append(entries, entry)
	}
	return entries
}

const submoduleMode = "160000"

func (r *Repo) validConflicts(value string) bool {
	return !slices.ContainsFunc(conflictsOf(value), func(entry difference) bool {
		return !slices.Contains([]string{"100644", "100755", "120000", submoduleMode}, entry.mode) ||
			!r.validID(entry.id) || !validPath(entry.path)
	})
}

func (g *session) noID() string { return strings.Repeat("0", g.config.idLength) }

func (g *session) removal(path string) string { return "0 " + g.noID() + "\t" + path + "\x00" }

// difference is an entry of a new tree that the old one lacks. An entry that is gone has no mode.
type difference struct{ path, mode, id string }

// diff compares two trees or commits. An empty from stands for the empty tree.
func (g *session) diff(from, to string) ([]difference, error) {
	var err error
	if from == "" {
		if from, err = g.run("", "hash-object", "-t", "tree", "--stdin"); err != nil {
			return nil, err
		}
	}
	// With -t, trees that hold only trees count against the bound on output.
	output, err := g.run("", "diff-tree", "-r", "-t", "-z", "--raw", "--no-abbrev", "--no-renames",
		"--ignore-submodules=none", from, to, "--")
	var differences []difference
	for all := records(output); len(all) >= 2; all = all[2:] {
		switch fields := strings.Fields(all[0]); {
		case len(fields) != 5:
			return nil, fmt.Errorf("git diff-tree printed %.80q", all[0])
		case fields[0] == ":040000" || fields[1] == "040000":
		case fields[4] == "D":
			differences = append(differences, difference{path: all[1]})
		default:
			differences = append(differences, difference{all[1], fields[1], fields[3]})
		}
	}
	return differences, err
}

// with returns the index with tree staged, and with these conflicts. Entries that stay keep their flags and what git
// knows of their files.
func (s *scratchIndex) with(tree, conflicts string) (content, error) {
	data, err := readFile(s.git.scratch, s.name, maxLargeFile)
	if ignoreMissing(err) != nil {
		return content{}, err
	}
	work, err := s.git.newIndex(content{data: data, modified: s.modified})
	if err != nil {
		return content{}, err
	}
	g := work.git
	differences, err := g.diff(s.tree, tree)
	if err != nil {
		return content{}, err
	}
	var removed, added, absent strings.Builder
	for _, d := range differences {
		if d.mode == "" {
			removed.WriteString(g.removal(d.path))
			continue
		}
		if !validPath(d.path) {
			return content{}, fmt.Errorf("the path %.200q cannot be staged", d.path)
		}
		added.WriteString(d.mode + " " + d.id + "\t" + d.path + "\x00")
		if g.config.sparse && !exists(g.root, d.path) {
			absent.WriteString(d.path + "\x00")
		}
	}
	if _, err := g.run(removed.String()+added.String(), "update-index", "-z", "--index-info"); err != nil {
		return content{}, err
	}
	if absent.Len() > 0 {
		if _, err := g.run(absent.String(), "update-index", "-z", "--skip-worktree", "--stdin"); err != nil {
			return content{}, err
		}
	}
	if conflicts != "" {
		if _, err := g.run(conflicts, "update-index", "--index-info"); err != nil {
			return content{}, err
		}
	}
	data, err = readFile(g.scratch, work.name, maxLargeFile)
	if err != nil {
		return content{}, err
	}
	// With the old time, git still distrusts the entries that it could not check against the empty work tree.
	index := content{data: data, modified: s.modified}
	// Git skips a path that it refuses, and goes on.
	if got, err := g.copyIndex(index); err != nil || got.tree != tree || got.conflicts != conflicts {
		return content{}, errors.Join(err, fmt.Errorf("git cannot stage all of the tree %s", tree))
	}
	return index, nil
}

func validPath(path string) bool {
	for part := range strings.SplitSeq(path, "/") {
		if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") {
			return false
		}
	}
	return true
}

// indexLock is git's own lock on the real index. It also keeps the user from committing or switching branches.
type indexLock struct {
	file  *os.File
	index string
}

func (g *session) lockIndex() (*indexLock, error) {
	index := filepath.Join(g.gitDir, "index")
	// Editors take the lock for moments, to refresh the index.
	for tries := 20; ; tries-- {
		file, err := g.createLock(index + ".lock")
		if errors.Is(err, fs.ErrExist) && tries > 0 && g.ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if errors.Is(err, fs.ErrExist) {
			return nil, lockedError(index + ".lock")
		}
		if err != nil {
			return nil, fmt.Errorf("cannot lock the index: %w", err)
		}
		lock := &indexLock{file, index}
		if g.owner.other() {
			if err := file.Chown(g.owner.uid, g.owner.gid); err != nil {
				lock.release()
				return nil, err
			}
		}
		return lock, nil
	}
}

// commit replaces the index, which releases the lock.
func (l *indexLock) commit(c content) error {
	_, err := l.file.Write(c.data)
	if info, statErr := os.Lstat(l.index); statErr == nil {
		err = errors.Join(err, l.file.Chmod(info.Mode().Perm()))
	}
	if err := errors.Join(err, l.file.Sync(), os.Chtimes(l.index+".lock", c.modified, c.modified)); err != nil {
		return err
	}
	if err := os.Rename(l.index+".lock", l.index); err != nil {
		return err
	}
	_ = l.file.Close()
	l.file = nil
	return nil
}

func (l *indexLock) release() {
	if l != nil && l.file != nil {
		_ = l.file.Close()
		_ = os.Remove(l.index + ".lock")
		l.file = nil
	}
}
