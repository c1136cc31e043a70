package ignore

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// BuiltIn comes before all other patterns. Python writes its cache beside the sources, and unlike other tools it puts
// no ignore file there.
const BuiltIn = "__pycache__/\n"

// Rules say what a workspace ignored at one moment. They are safe for concurrent use. Nil Rules ignore nothing.
//
// Inside, paths start at the top of the repository around the workspace, if there is one.
type Rules struct {
	// prefix leads from there to the workspace, with a final slash, or is "".
	prefix   string
	foldCase bool
	// repos has, for the top and for each nested repository, the patterns that come before its .gitignore files.
	repos map[string]string
	// dirs has each directory that is not ignored, with the text of its .gitignore.
	dirs map[string]string
	// spared has the tracked paths that a pattern matches, the nested repositories, and the directories above both.
	spared map[string]bool

	mu     sync.Mutex
	scopes map[string]scope
}

// scope is what holds for the entries of one directory.
type scope struct {
	patterns *Patterns
	ignored  bool
}

func newRules() *Rules {
	return &Rules{
		repos: map[string]string{"": ""}, dirs: map[string]string{}, spared: map[string]bool{},
		scopes: map[string]scope{},
	}
}

// Ignored reports whether a path, given from the workspace's root, is ignored. It need not exist.
func (r *Rules) Ignored(path string, isDir bool) bool {
	if r == nil || r.spared[r.prefix+path] {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.matches(r.prefix+path, isDir)
}

// IsNew reports whether the rules know nothing of a directory's own ignore file, as it was ignored or did not exist.
func (r *Rules) IsNew(dir string) bool {
	if r == nil {
		return false
	}
	_, known := r.dirs[r.prefix+dir]
	return !known && !r.spared[r.prefix+dir]
}

// IgnoresItself reports whether a directory has no tracked file, and an ignore file of its own that ignores all of it.
func (r *Rules) IgnoresItself(dir string) bool {
	return r != nil && !r.spared[r.prefix+dir] && IgnoresAll(r.dirs[r.prefix+dir])
}

func (r *Rules) matches(path string, isDir bool) bool {
	s := r.scopeOf(safefs.Parent(path))
	return s.ignored || s.patterns.Match(path, isDir)
}

func (r *Rules) scopeOf(dir string) scope {
	s, known := r.scopes[dir]
	if known {
		return s
	}
	if outer, isRepo := r.repos[dir]; isRepo {
		s.patterns = (&Patterns{foldCase: r.foldCase}).Add(dir, BuiltIn).Add(dir, outer)
	} else {
		s = scope{r.scopeOf(safefs.Parent(dir)).patterns, r.matches(dir, true)}
	}
	s.patterns = s.patterns.Add(dir, r.dirs[dir])
	r.scopes[dir] = s
	return s
}

func (r *Rules) spare(path string) {
	for ; path != "" && !r.spared[path]; path = safefs.Parent(path) {
		r.spared[path] = true
	}
}

// header starts the stored form. Each further line is a word, a quoted path and a quoted text. Go's quoting keeps names
// that are not UTF-8, which JSON would change.
const header = "nestbox ignore rules 1\n"

// Encode returns the rules in a form that Decode reads. Equal rules give equal bytes.
func (r *Rules) Encode() []byte {
	out := []byte(header)
	add := func(word, path, text string) {
		out = strconv.AppendQuote(append(out, word+" "...), path)
		out = append(strconv.AppendQuote(append(out, ' '), text), '\n')
	}
	add("prefix", r.prefix, "")
	if r.foldCase {
		add("foldcase", "", "")
	}
	for _, dir := range slices.Sorted(maps.Keys(r.repos)) {
		add("repo", dir, r.repos[dir])
	}
	for _, dir := range slices.Sorted(maps.Keys(r.dirs)) {
		add("dir", dir, r.dirs[dir])
	}
	for _, path := range slices.Sorted(maps.Keys(r.spared)) {
		add("spared", path, "")
	}
	return out
}

var errFormat = errors.New("the stored ignore rules are damaged, or come from a newer nestbox")

// Decode reads what Encode wrote.
func Decode(data []byte) (*Rules, error) {
	lines, ok := strings.CutPrefix(string(data), header)
	if !ok {
		return nil, errFormat
	}
	r := newRules()
	for line := range strings.Lines(lines) {
		word, rest, _ := strings.Cut(line, " ")
		quoted, _ := strconv.QuotedPrefix(rest)
		path, pathErr := strconv.Unquote(quoted)
		text, textErr := strconv.Unquote(strings.TrimSpace(rest[len(quoted):]))
		switch {
		case pathErr != nil || textErr != nil:
			return nil, errFormat
		case word == "prefix":
			r.prefix = path
		case word == "foldcase":
			r.foldCase = true
		case word == "repo":
			r.repos[path] = text
		case word == "dir":
			r.dirs[path] = text
		case word == "spared":
			r.spared[path] = true
		default:
			return nil, errFormat
		}
	}
	return r, nil
}
