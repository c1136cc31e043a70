package diff

import (
	"path"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

// Summary counts the files, links and empty directories of a change set. A directory whose mode changed counts too.
type Summary struct {
	Added, Changed, Deleted int
	// Executed holds the new or changed paths that a tool on the host would execute by itself. A nested .git
	// stands for all that is in it.
	Executed []string
}

// Summarise returns the summary of changes as Store.Diff gives them.
func Summarise(changes []snapshot.Change) Summary {
	var sum Summary
	listed := map[string]bool{}
	for _, c := range counted(changes) {
		switch {
		case c.After.Kind == snapshot.Absent:
			sum.Deleted++
			continue
		case c.Before.Kind == snapshot.Absent:
			sum.Added++
		default:
			sum.Changed++
		}
		if name := executed(c); name != "" && !listed[name] {
			sum.Executed, listed[name] = append(sum.Executed, name), true
		}
	}
	return sum
}

// Files returns the paths that Summarise counts, in the order of the changes.
func Files(changes []snapshot.Change) []string {
	var paths []string
	for _, c := range counted(changes) {
		paths = append(paths, c.Path)
	}
	return paths
}

// counted leaves out a directory that is added or removed with contents, since those are counted instead.
func counted(changes []snapshot.Change) []snapshot.Change {
	filled := map[string]bool{}
	for _, c := range changes {
		filled[path.Dir(c.Path)] = true
	}
	var kept []snapshot.Change
	for _, c := range changes {
		if filled[c.Path] && c.Before.Kind != c.After.Kind {
			c.Before, c.After = withoutDir(c.Before), withoutDir(c.After)
		}
		if c.Before != c.After {
			kept = append(kept, c)
		}
	}
	return kept
}

func withoutDir(e snapshot.Entry) snapshot.Entry {
	if e.Kind == snapshot.Dir {
		return snapshot.Entry{}
	}
	return e
}

// above reports whether test holds for a directory that name is in.
func above(name string, test func(dir string) bool) bool {
	for i := range len(name) {
		if name[i] == '/' && test(name[:i]) {
			return true
		}
	}
	return false
}

// inGit returns the start of name up to a component that git takes for .git on some file system, or "".
func inGit(name string) string {
	start := 0
	for i := range len(name) + 1 {
		if i < len(name) && name[i] != '/' && name[i] != '\\' {
			continue
		}
		part, _, _ := strings.Cut(name[start:i], ":")
		if part = strings.TrimRight(part, ". "); strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1") {
			rest, _, _ := strings.Cut(name[i:], "/")
			return name[:i] + rest
		}
		start = i + 1
	}
	return ""
}

// Executed reports whether a tool on the host would run a file or a link at a path.
func Executed(path string, link bool) bool {
	c := snapshot.Change{Path: path, After: snapshot.Entry{Kind: snapshot.File}}
	if link {
		c.After.Kind = snapshot.Link
	}
	return executed(c) != ""
}

// executed returns the path to warn of for a change, or "".
func executed(c snapshot.Change) string {
	if git := inGit(c.Path); git != "" {
		return git
	}
	if c.After.Kind == snapshot.Dir {
		return ""
	}
	// Case is folded because the file systems of macOS and Windows do so.
	parts := strings.Split(strings.ToLower(c.Path), "/")
	for i, part := range parts {
		if slices.ContainsFunc(executedPaths[:], func(pattern string) bool {
			first, second, nested := strings.Cut(pattern, "/")
			switch {
			case !matches(first, part):
				return false
			case !nested:
				return true
			case i+1 < len(parts):
				return matches(second, parts[i+1])
			}
			// A link in the directory's place can lead to any content.
			return c.After.Kind == snapshot.Link
		}) {
			return c.Path
		}
	}
	return ""
}

func matches(pattern, name string) bool {
	start, end, wild := strings.Cut(pattern, "*")
	if !wild {
		return name == pattern
	}
	return strings.HasPrefix(name, start) && strings.HasSuffix(name[len(start):], end)
}
