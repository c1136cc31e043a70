package patch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// Result is what became of one Edit.
type Result struct {
	Action       Action
	Path, MoveTo string
	// Notes name the hunks that were applied with some doubt.
	Notes []string
}

// Apply makes all of the edits or none. Relative paths start in dir. An error describes every file that failed.
func Apply(dir string, edits []Edit) ([]Result, error) {
	p := &plan{dir: dir, files: map[string]*file{}}
	var results []Result
	var failures []error
	for _, edit := range edits {
		edit.Path = p.choosePath(edit)
		result := Result{Action: edit.Action, Path: edit.Path, MoveTo: edit.MoveTo}
		if err := p.add(edit, &result); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", edit.Path, err))
		}
		results = append(results, result)
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	return results, write(p.order)
}

// plan holds the files as the edits so far leave them. Nothing is written until it is complete.
type plan struct {
	dir string
	// files are by their real path, so that two names of one file meet.
	files map[string]*file
	order []*file
}

// file is one path, before and after the patch.
type file struct {
	// name is the path as the patch has it.
	name, path    string
	before, after version
	// unread is set for a link or a file that is too large, whose old content is not in before.
	unread bool
}

// version is a file's state. The zero value is that of one which does not exist.
type version struct {
	exists  bool
	content []byte
	// info gives the mode and the owner. It is nil for a new file.
	info fs.FileInfo
	// executable, if not nil, changes the mode.
	executable *bool
}

func (p *plan) choosePath(edit Edit) string {
	for _, name := range append([]string{edit.Path}, edit.otherPaths...) {
		if _, err := os.Lstat(p.absolute(name)); err == nil && name != "" {
			return name
		}
	}
	return edit.Path
}

func (p *plan) absolute(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	// filepath.Join would take ".." for the parent of a link, where the system takes that of its target.
	return p.dir + "/" + name
}

func (p *plan) add(edit Edit, result *Result) error {
	f, err := p.open(edit.Path, edit.Action != Delete && edit.MoveTo == "")
	if err != nil {
		return err
	}
	isLink := f.after.info != nil && f.after.info.Mode()&fs.ModeSymlink != 0
	switch {
	case !f.after.exists && edit.Action != Add && !startsFromNothing(edit):
		return fmt.Errorf("there is no such file; paths start at the current directory, %s", p.dir)
	case edit.Action == Delete && (isLink || len(edit.hunks) == 0):
		f.after = version{}
		return nil
	case isLink:
		return errors.New("it is a symbolic link; move it with mv")
	case f.after.info != nil && f.after.info.Size() > MaxSize:
		return fmt.Errorf("it is over the limit of %d MiB; use sed or mv", MaxSize>>20)
	case !f.after.exists:
		// A file that is deleted and added again keeps its mode and its line ends.
		result.Action = Add
		if edit.Action == Add && !f.unread {
			f.after = f.before
		}
	case edit.Action == Add:
		result.Action, result.Notes = Update, []string{"it existed, and was replaced"}
	}
	next := f.after
	next.exists = true
	if edit.mode != 0 {
		next.executable = new(edit.mode&0o100 != 0)
	}
	if len(edit.hunks) > 0 || edit.Action == Add {
		var notes []string
		if next.content, notes, err = newContent(edit, next.content); err != nil {
			return err
		}
		result.Notes = append(result.Notes, notes...)
	}
	if edit.Action == Delete {
		next = version{}
	}
	return p.put(f, next, edit.MoveTo)
}

// startsFromNothing recognises a new file in the output of diff -N, which names it as if it existed.
func startsFromNothing(edit Edit) bool {
	return edit.Action == Update && len(edit.hunks) == 1 && edit.hunks[0].numbered && edit.hunks[0].start == 0 &&
		len(edit.hunks[0].without(added)) == 0
}

func newContent(edit Edit, old []byte) (content []byte, notes []string, err error) {
	t, err := decode(old)
	if edit.Action != Add {
		if err != nil {
			return nil, nil, err
		}
		return applyHunks(t, edit.hunks)
	}
	// A file that is replaced keeps its encoding and its line ends.
	if err != nil {
		t, _ = decode(nil)
	}
	t.lines, t.defaultEnd = nil, t.endNear(0)
	return applyHunks(t, edit.hunks)
}

// put makes next the state of f, or of the file that f is moved to.
func (p *plan) put(f *file, next version, moveTo string) error {
	target := f
	if moveTo != "" {
		var err error
		if target, err = p.open(moveTo, false); err != nil {
			return fmt.Errorf("cannot move it to %s: %w", moveTo, err)
		}
	}
	if target != f && target.after.exists {
		return fmt.Errorf("cannot move it to %s, which exists; delete that first", moveTo)
	}
	f.after, target.after = version{}, next
	return nil
}

// open returns the file of that name, or with follow the one that it links to.
func (p *plan) open(name string, follow bool) (*file, error) {
	dir, base := filepath.Split(p.absolute(name))
	path := filepath.Join(realPath(dir), base)
	if follow && p.files[path] == nil {
		path = realPath(path)
	}
	if f := p.files[path]; f != nil {
		return f, nil
	}
	info, err := os.Lstat(path)
	f := &file{name: name, path: path, before: version{exists: err == nil, info: info}}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		err = nil
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0 && follow:
		err = errors.New("it is a symbolic link that leads nowhere")
	case info.IsDir():
		err = errors.New("it is a directory; name each file")
	case !slices.Contains([]fs.FileMode{0, fs.ModeSymlink}, info.Mode().Type()):
		err = errors.New("it is not a regular file")
	case info.Mode().IsRegular() && info.Size() <= MaxSize:
		f.before.content, err = os.ReadFile(path)
	default:
		f.unread = true
	}
	if err != nil {
		return nil, causeOf(err)
	}
	f.after = f.before
	p.files[path], p.order = f, append(p.order, f)
	return f, nil
}

// realPath resolves the links in as much of an absolute path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

// causeOf leaves out the path of a system error, which may be that of a temporary file.
func causeOf(err error) error { return cmp.Or(errors.Unwrap(err), err) }
