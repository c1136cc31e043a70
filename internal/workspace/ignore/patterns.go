// Package ignore says which files git ignores. Patterns matches paths as gitignore(5) describes, and Rules holds all
// that decides it for one workspace at one moment, in a form that can be stored.
//
// The matcher is the package's own. That of go-git differs from git on negated directories, `[!a]` and `dir/**`.
package ignore

import (
	"slices"
	"strings"
)

// MaxFile is the size of the largest ignore file that is read. A larger one ignores nothing.
const MaxFile = 4 << 20

// Patterns is a stack of ignore files, of which the last added has the last word. The nil stack matches nothing. A
// stack never changes.
type Patterns struct {
	below *Patterns
	// prefix is the file's directory with a final slash, or "".
	prefix   string
	list     []pattern
	foldCase bool
}

type pattern struct {
	// globs has one element for each name of a path. A pattern that is not anchored has one, for the last name.
	globs                      []string
	anchored, negated, dirOnly bool
}

// Add returns the stack with the text of an ignore file in dir on top. The top directory is "".
func (p *Patterns) Add(dir, text string) *Patterns {
	list := parse(text)
	if len(list) == 0 {
		return p
	}
	return &Patterns{below: p, prefix: prefixOf(dir), list: list, foldCase: p != nil && p.foldCase}
}

func prefixOf(dir string) string {
	if dir == "" {
		return ""
	}
	return dir + "/"
}

// Match reports whether the patterns ignore a path. It does not look at the directories above it, although git
// ignores all that is in an ignored directory. The path lies below the directory of every file in the stack.
func (p *Patterns) Match(path string, isDir bool) bool {
	name := path[strings.LastIndexByte(path, '/')+1:]
	for ; p != nil; p = p.below {
		var names []string
		for _, pat := range slices.Backward(p.list) {
			if pat.dirOnly && !isDir || !matchName(pat.globs[len(pat.globs)-1], name, p.foldCase) {
				continue
			}
			if pat.anchored && names == nil {
				names = strings.Split(path[len(p.prefix):], "/")
			}
			if !pat.anchored || matchPath(pat.globs, names, p.foldCase) {
				return !pat.negated
			}
		}
	}
	return false
}

// IgnoresAll reports whether an ignore file ignores all of its directory, as those in the caches of tools do.
func IgnoresAll(text string) bool {
	all := false
	for _, pat := range parse(text) {
		if pat.negated {
			return false
		}
		all = all || !pat.dirOnly && len(pat.globs) == 1 && strings.Trim(pat.globs[0], "*") == ""
	}
	return all
}

func parse(text string) []pattern {
	var list []pattern
	for line := range strings.SplitSeq(strings.TrimPrefix(text, "\ufeff"), "\n") {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var pat pattern
		line, pat.negated = strings.CutPrefix(trimSpaces(strings.TrimSuffix(line, "\r")), "!")
		line, pat.dirOnly = strings.CutSuffix(line, "/")
		pat.anchored = strings.Contains(line, "/")
		line = strings.TrimPrefix(line, "/")
		if line == "" {
			continue
		}
		pat.globs = splitGlobs(line)
		// A final "**" matches what is in a directory, and not the directory.
		if last := len(pat.globs) - 1; pat.anchored && isGlobstar(pat.globs[last]) {
			pat.globs = append(pat.globs, "*")
		}
		list = append(list, pat)
	}
	return list
}

// trimSpaces drops the spaces at the end of a line, except one that a backslash escapes.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}
