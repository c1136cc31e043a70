package gitsync

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

const (
	headRef      = "HEAD"
	indexRef     = "index"
	conflictsRef = "conflicts"
	operationRef = "operation"
	unbornRef    = "unborn"
	stashRef     = "refs/stash"
	branches     = "refs/heads/"
	tags         = "refs/tags/"
	keptRefs     = "refs/nestbox/"
	symbolic     = "ref: "
	stashLog     = "logs/refs/stash"
)

// Move is one change to the real repository. An empty Old or New means that the ref does not exist. A move whose
// values are equal changes nothing, and tells undo what the other moves rest on.
type Move struct {
	// Ref is a branch's or tag's full name, and the values are object names. Or it is
	//   - "HEAD", with a commit or "ref: refs/heads/NAME";
	//   - "index", with the tree that is staged, which lacks the paths that have conflicts;
	//   - "conflicts", with the index's entries for those paths, as `git ls-files --unmerged` prints them;
	//   - "operation", with the files of an unfinished merge, rebase, cherry-pick, revert or `git am`: a line
	//     "NAME CONTENT" for each, the content as a Go string literal;
	//   - "unborn", with HEAD's branch while that has no commit, so that undo may go back to such a branch;
	//   - "refs/stash", with a line "COMMIT MESSAGE" for each entry, oldest first.
	Ref string `json:"ref"`
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
}

// state holds values by ref, both as in a Move. It has the index and its conflicts only once git has
// made a tree of it.
type state map[string]string

// branch returns the branch that HEAD names, or "".
func (s state) branch() string {
	if ref, ok := strings.CutPrefix(s[headRef], symbolic); ok {
		return ref
	}
	return ""
}

// commit returns HEAD's commit, or "" on an unborn branch.
func (s state) commit() string {
	value := s[headRef]
	for range 5 {
		ref, ok := strings.CutPrefix(value, symbolic)
		if !ok {
			return value
		}
		value = s[ref]
	}
	return ""
}

// noteUnborn brings the value of "unborn" in line with HEAD.
func (s state) noteUnborn() {
	s[unbornRef] = ""
	if s.commit() == "" {
		s[unbornRef] = s.branch()
	}
}

// emptyTrees holds the name of the empty tree in SHA-1 and in SHA-256.
var emptyTrees = []string{
	"4b825dc642cb6eb9a060e54bf8d69288fbee4904", "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
}

// isRef reports whether a name in a state is one of git's refs.
func isRef(name string) bool { return name == headRef || strings.HasPrefix(name, "refs/") }

// rebased returns the branch that is being rebased, or "".
func (s state) rebased() string { return decodeOperation(s[operationRef]).branch() }

// objects returns the objects that a ref's value names directly.
func objects(value string) []string {
	var ids []string
	for line := range strings.Lines(value) {
		if !strings.HasPrefix(line, symbolic) {
			id, _, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			ids = append(ids, id)
		}
	}
	return ids
}

// readState reads HEAD, the refs and the stash from files that may be hostile. It also returns the stash's log.
func (r *Repo) readState(gitDir, common string) (state, []byte, error) {
	if r.inReftable(gitDir) {
		return r.readReftable()
	}
	head, err := readFile(gitDir, headRef, maxRefName)
	if err != nil {
		return nil, nil, err
	}
	s := state{headRef: strings.TrimSpace(string(head))}
	if !r.validValue(s[headRef]) {
		return nil, nil, fmt.Errorf("%s/HEAD is damaged", gitDir)
	}
	// Loose refs come first, so that a ref which git packs meanwhile is not missed.
	err = walk(common, "refs", func(name string, st safefs.Stamp) error {
		if st.IsDir() {
			return nil
		}
		data, err := readFile(common, name, maxRefName)
		r.addRef(s, name, strings.TrimSpace(string(data)))
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	packed, err := readFile(common, "packed-refs", maxLargeFile)
	if ignoreMissing(err) != nil {
		return nil, nil, err
	}
	for line := range strings.Lines(string(packed)) {
		if id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); s[name] == "" {
			r.addRef(s, name, id)
		}
	}
	if s[stashRef] == "" {
		return s, nil, nil
	}
	log, err := readFile(common, stashLog, 16*maxSmallFile)
	s[stashRef] = r.stashOf(string(log))
	return s, log, ignoreMissing(err)
}

// readWithOperation is readState with the unfinished operation.
func (r *Repo) readWithOperation(gitDir, common string) (state, []byte, error) {
	s, log, err := r.readState(gitDir, common)
	if err != nil {
		return nil, nil, err
	}
	op, err := r.readOperation(gitDir)
	s[operationRef] = op.encode()
	return s, log, err
}

// stashOf returns the stash's value, given its log.
func (r *Repo) stashOf(log string) string {
	var entries strings.Builder
	for line := range strings.Lines(log) {
		ids, message, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(ids); len(fields) > 1 && r.validID(fields[1]) {
			entries.WriteString(stashEntry(fields[1], message))
		}
	}
	return entries.String()
}

func (r *Repo) addRef(s state, name, value string) {
	for _, perWorktree := range []string{"refs/bisect/", "refs/worktree/", rewritten} {
		if strings.HasPrefix(name, perWorktree) {
			return
		}
	}
	if validRef(name) && r.validValue(value) {
		s[name] = value
	}
}

// stashEntry puts the message in a form that survives both git's reflog and JSON.
func stashEntry(id, message string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(message, "?"), func(c rune) bool {
		return unicode.IsSpace(c) || unicode.IsControl(c)
	})
	if len(words) == 0 {
		words = []string{"stash"}
	}
	return id + " " + strings.Join(words, " ") + "\n"
}

func (r *Repo) validID(id string) bool {
	return len(id) == r.config.idLength && strings.Trim(id, "0123456789abcdef") == "" && strings.Trim(id, "0") != ""
}

func (r *Repo) validValue(value string) bool {
	ref, isSymbolic := strings.CutPrefix(value, symbolic)
	return isSymbolic && validRef(ref) || r.validID(value)
}

const maxRefName = 1024

// validRef is git check-ref-format for a name below refs/, which must also be fit to print.
func validRef(name string) bool {
	if !strings.HasPrefix(name, "refs/") || len(name) > maxRefName || !utf8.ValidString(name) ||
		strings.ContainsAny(name, ` ~^:?*[\`) || strings.ContainsFunc(name, unicode.IsControl) ||
		strings.HasSuffix(name, ".") || strings.Contains(name, "..") || strings.Contains(name, "@{") {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return true
}

// importable reports whether a ref is a branch or tag that may be imported.
func importable(ref string) bool {
	name, ok := strings.CutPrefix(ref, branches)
	if !ok {
		name, ok = strings.CutPrefix(ref, tags)
	}
	return ok && validRef(ref) && name != headRef && name[0] != '-' && strings.Count(name, "/") < maxDepth/2
}

func isBranch(ref string) bool { return strings.HasPrefix(ref, branches) && importable(ref) }

// names tells which new refs would collide with those that exist: as a file with a directory, or by case alone.
type names struct{ refs, dirs map[string]bool }

func namesOf(s state) names {
	n := names{map[string]bool{}, map[string]bool{}}
	for ref, value := range s {
		if value != "" {
			n.add(ref)
		}
	}
	return n
}

func (n names) add(ref string) {
	ref = strings.ToLower(ref)
	n.refs[ref] = true
	for i := range len(ref) {
		if ref[i] == '/' {
			n.dirs[ref[:i]] = true
		}
	}
}

func (n names) collides(ref string) bool {
	ref = strings.ToLower(ref)
	for i := range len(ref) {
		if ref[i] == '/' && n.refs[ref[:i]] {
			return true
		}
	}
	return n.refs[ref] || n.dirs[ref]
}
