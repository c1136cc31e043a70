package gitsync

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/base/sorted"
)

// operation is what git keeps about an unfinished merge, rebase, cherry-pick, revert or `git am`. It maps names in the
// git directory to their content. A directory's name ends with a slash, and a ref holds an object's name and a line
// break, however the repository stores it.
type operation map[string]string

const (
	// maxOperation bounds an encoded operation, and also a list of conflicts, so that a move fits in the journal.
	maxOperation = 8 << 20

	origHead  = "ORIG_HEAD"
	rewritten = "refs/rewritten/"
	todoFile  = "rebase-merge/git-rebase-todo"
)

var (
	operationFiles = []string{"MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "SQUASH_MSG"}
	operationDirs  = []string{"rebase-merge", "rebase-apply", "sequencer"}
	operationRefs  = []string{"CHERRY_PICK_HEAD", "REVERT_HEAD", "MERGE_AUTOSTASH"}
	// companionRefs belong to an operation while there is one, but git leaves them behind afterwards.
	companionRefs  = []string{origHead, "REBASE_HEAD", "AUTO_MERGE"}
	autostashFiles = []string{"MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"}
	// disposableFiles go when an operation changes. Git never reads the patch and the index again, and with an outdated
	// MERGE_RR it would learn wrong resolutions.
	disposableFiles = []string{"rebase-merge/patch", "rebase-apply/patch-merge-index", "MERGE_RR"}

	errOperationSize = fmt.Errorf("git's record of the unfinished merge, rebase or `git am` takes more than %d MiB",
		maxOperation>>20)
)

func isCompanion(name string) bool {
	return slices.Contains(companionRefs, name) || strings.HasPrefix(name, rewritten) && validRef(name)
}

func isOperationRef(name string) bool {
	return slices.Contains(operationRefs, name) || isCompanion(name)
}

// inOperation reports whether an operation may hold a name.
func inOperation(name string) bool {
	dir, file, inDir := strings.Cut(name, "/")
	if inDir && slices.Contains(operationDirs, dir) {
		return file == "" || plainName(file) && !slices.Contains(disposableFiles, name)
	}
	return slices.Contains(operationFiles, name) || isOperationRef(name)
}

// plainName excludes git's locks and an editor's backups.
func plainName(file string) bool {
	file = strings.TrimSuffix(file, ".backup")
	return file != "" && strings.Trim(file, "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
}

// encode returns the value of a Move: a line for each name, with its content as a Go string literal.
func (op operation) encode() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(op)) {
		text.WriteString(name + " " + strconv.Quote(op[name]) + "\n")
	}
	return text.String()
}

// decodeOperation leaves out what is malformed, so a value is valid if encoding the result gives it back.
func decodeOperation(value string) operation {
	op := operation{}
	for line := range strings.Lines(value) {
		name, quoted, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if text, err := strconv.Unquote(quoted); err == nil && inOperation(name) {
			op[name] = text
		}
	}
	return op
}

func (r *Repo) validOperation(value string) bool {
	op := decodeOperation(value)
	for name, text := range op {
		if isOperationRef(name) && !r.validID(strings.TrimSuffix(text, "\n")) {
			return false
		}
	}
	return op.encode() == value
}

func (op operation) has(name string) bool {
	_, found := op[name]
	return found
}

// agrees reports whether two operations hold the same under a name, or both lack it.
func (op operation) agrees(other operation, name string) bool {
	return op.has(name) == other.has(name) && op[name] == other[name]
}

// command returns the git command that continues or aborts the operation, or "" if only a message is prepared.
func (op operation) command() string {
	switch {
	case op.has("rebase-apply/applying"):
		return "am"
	case op.has("rebase-merge/"), op.has("rebase-apply/"):
		return "rebase"
	case op.has("MERGE_HEAD"):
		return "merge"
	case op.has("REVERT_HEAD"), strings.HasPrefix(op[sequencerTodo], "revert"):
		return "revert"
	case op.has("CHERRY_PICK_HEAD"), op.has("sequencer/"):
		return "cherry-pick"
	}
	return ""
}

// branch returns the branch that is being rebased, or "".
func (op operation) branch() string {
	for _, name := range []string{"rebase-merge/head-name", "rebase-apply/head-name"} {
		if ref := strings.TrimSpace(op[name]); isBranch(ref) {
			return ref
		}
	}
	return ""
}

// autostashes returns the commits that hold uncommitted work until the operation ends.
func (op operation) autostashes() []string {
	var ids []string
	for _, name := range autostashFiles {
		ids = append(ids, strings.Fields(op[name])...)
	}
	return ids
}

// needed returns the objects without which git can neither continue nor abort.
func (op operation) needed() []string {
	var ids []string
	for _, name := range slices.Sorted(maps.Keys(op)) {
		if formatOf(name) == objectNames {
			ids = append(ids, strings.Fields(op[name])...)
		}
	}
	return slices.DeleteFunc(ids, func(id string) bool { return !isObjectName(id) })
}

// commits is needed without what git only shows or compares, and so never checks out.
func (op operation) commits() []string {
	op = maps.Clone(op)
	for _, name := range []string{"AUTO_MERGE", "REBASE_HEAD", "rebase-merge/amend"} {
		delete(op, name)
	}
	return op.needed()
}

// planned returns the commits that the operation has yet to use. Their names may be abbreviated.
func (op operation) planned() []string {
	ids := slices.Concat(op.stepNames(), op.mailedCommits(), strings.Fields(op[updateRefsFile]))
	return slices.DeleteFunc(ids, func(id string) bool { return !isObjectName(id) })
}

// readOperation reads a git directory, which may be hostile.
func (r *Repo) readOperation(gitDir string) (operation, error) {
	op, left := operation{}, int64(maxOperation)
	read := func(name string, st safefs.Stamp) error {
		switch {
		case !inOperation(name) && st.IsDir():
			return fs.SkipDir
		case !inOperation(name), !st.IsRegular():
			return nil
		case st.Size > left:
			return errOperationSize
		}
		data, err := readFile(gitDir, name, left)
		if err == nil {
			op[name], left = string(data), left-int64(len(data))
		}
		return ignoreMissing(err)
	}
	for _, name := range slices.Concat(operationFiles, operationDirs) {
		st, err := safefs.StatBelow(gitDir, name)
		if err == nil && st.IsDir() && slices.Contains(operationDirs, name) {
			op[name+"/"], err = "", walk(gitDir, name, read)
		} else if err == nil {
			err = read(name, st)
		}
		if ignoreMissing(err) != nil {
			return nil, err
		}
	}
	refs, err := r.readOperationRefs(gitDir)
	if err != nil {
		return nil, err
	}
	if len(op) == 0 && !slices.ContainsFunc(operationRefs, func(name string) bool { return r.validID(refs[name]) }) {
		return op, nil
	}
	for name, id := range refs {
		if isOperationRef(name) && r.validID(id) {
			op[name] = id + "\n"
		}
	}
	if len(op.encode()) > maxOperation {
		return nil, errOperationSize
	}
	return op, nil
}

// readOperationRefs returns values by name, among them those of the refs that an operation can hold.
func (r *Repo) readOperationRefs(gitDir string) (map[string]string, error) {
	if r.inReftable(gitDir) {
		return r.listReftable()
	}
	refs := map[string]string{}
	read := func(name string, _ safefs.Stamp) error {
		data, _ := readFile(gitDir, name, maxRefName)
		refs[name] = strings.TrimSpace(string(data))
		return nil
	}
	for _, name := range slices.Concat(operationRefs, companionRefs) {
		_ = read(name, safefs.Stamp{})
	}
	return refs, walk(gitDir, path.Clean(rewritten), read)
}

// write puts the operation into an exported directory.
func (op operation) write(w *writer) {
	for name, text := range op {
		if strings.HasSuffix(name, "/") {
			w.mkdir(path.Clean(name))
		} else {
			w.text(name, text)
		}
	}
}

// moveOperation changes the real repository's operation. Each file is at all times as in one of the two values.
func (g *session) moveOperation(m Move) error {
	from, to := decodeOperation(m.Old), decodeOperation(m.New)
	// The refs go first, since the companions cannot be seen once the rest is gone.
	if err := g.moveOperationRefs(from, to); err != nil {
		return err
	}
	staged, err := os.MkdirTemp(g.scratch, "operation-")
	if err != nil {
		return err
	}
	w := newWriter(staged, g.owner)
	to.write(w)
	if err := w.close(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(to)) {
		// A directory that is new comes whole, in one step.
		dir, _, inDir := strings.Cut(name, "/")
		if isOperationRef(name) || to.agrees(from, name) || !exists(staged, path.Clean(name)) ||
			inDir && name == dir+"/" && isDir(g.gitDir, dir) {
			continue
		}
		if err := os.Rename(filepath.Join(staged, name), filepath.Join(g.gitDir, name)); err != nil {
			return err
		}
	}
	for i, name := range slices.Concat(slices.Sorted(maps.Keys(from)), disposableFiles) {
		if isOperationRef(name) || to.has(name) {
			continue
		}
		err := os.Rename(filepath.Join(g.gitDir, name), filepath.Join(staged, fmt.Sprint("gone-", i)))
		if ignoreMissing(err) != nil {
			return err
		}
	}
	return nil
}

func (g *session) moveOperationRefs(from, to operation) error {
	var deletions, updates strings.Builder
	names := slices.Concat(companionRefs, slices.Collect(maps.Keys(from)), slices.Collect(maps.Keys(to)))
	for _, name := range sorted.Union(names) {
		switch {
		case !isOperationRef(name), to.has(name) && to.agrees(from, name):
		case to.has(name):
			fmt.Fprintf(&updates, "update %s\x00%s\x00\x00", name, strings.TrimSpace(to[name]))
		case name != origHead || len(to) > 0:
			fmt.Fprintf(&deletions, "delete %s\x00\x00", name)
		}
	}
	for _, commands := range []string{deletions.String(), updates.String()} {
		if commands == "" {
			continue
		}
		if _, err := g.run(commands, "update-ref", "--no-deref", "-z", "--stdin"); err != nil {
			return err
		}
	}
	return nil
}

// operationMidway reports whether each part of an operation is as in one of a move's two values.
func operationMidway(value string, m Move) bool {
	now, from, to := decodeOperation(value), decodeOperation(m.Old), decodeOperation(m.New)
	for _, op := range []operation{now, from} {
		for name := range op {
			if !isCompanion(name) && !now.agrees(from, name) && !now.agrees(to, name) {
				return false
			}
		}
	}
	return true
}
