package snapshot

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
)

// Refused returns the paths that Apply would refuse whatever the directory holds: those that are not below the root,
// are at or below a Protected path, replace or remove a parent of one, or are untrusted and lead into a .git.
func Refused(changes []Change, options ApplyOptions) []string {
	fold := func(name string) string { return name }
	if !options.Trusted || runtime.GOOS == "darwin" {
		fold = foldName
	}
	protected, above := map[string]bool{}, map[string]bool{}
	for _, p := range options.Protected {
		p = fold(path.Clean(p))
		protected[p] = true
		for p = safefs.Parent(p); p != ""; p = safefs.Parent(p) {
			above[p] = true
		}
	}
	var refused []string
	for _, c := range changes {
		p := fold(c.Path)
		bad := !validPath(c.Path) || protected["."] || above[p] && c.After.Kind != Dir ||
			!options.Trusted && slices.ContainsFunc(strings.Split(c.Path, "/"), isDotGit)
		for ; p != "" && !bad; p = safefs.Parent(p) {
			bad = protected[p]
		}
		if bad {
			refused = append(refused, c.Path)
		}
	}
	return refused
}

func validPath(p string) bool {
	return !slices.ContainsFunc(strings.Split(p, "/"), func(name string) bool { return !ValidName(name) })
}

// foldName lowers the case, and drops the code points that HFS+ ignores.
func foldName(name string) string {
	return strings.ToLower(strings.Map(func(r rune) rune {
		if r >= 0x200c && r <= 0x200f || r >= 0x202a && r <= 0x202e || r >= 0x206a && r <= 0x206f || r == 0xfeff {
			return -1
		}
		return r
	}, name))
}

// isDotGit reports whether some file system takes a name for .git. NTFS has short names and streams, splits at a
// backslash, and drops dots and spaces at the end.
func isDotGit(name string) bool {
	for part := range strings.SplitSeq(foldName(name), `\`) {
		part, _, _ = strings.Cut(part, ":")
		if part = strings.TrimRight(part, ". "); part == ".git" || part == "git~1" {
			return true
		}
	}
	return false
}

// byPath returns each change by its path, and fails unless the changes describe a tree.
func byPath(changes []Change) (map[string]Change, error) {
	all := make(map[string]Change, len(changes))
	for _, c := range changes {
		_, twice := all[c.Path]
		switch e := c.After; {
		case !validPath(c.Path):
			return nil, fmt.Errorf("%q is no path inside the workspace", c.Path)
		case twice:
			return nil, fmt.Errorf("%q is changed twice", c.Path)
		case !slices.Contains([]Kind{Absent, File, Dir, Link}, e.Kind), e.Mode > 0o7777, e.Size < 0,
			e.Kind == Link && e.Size >= safefs.MaxLinkTarget:
			return nil, fmt.Errorf("%q would be no file, directory or link", c.Path)
		}
		all[c.Path] = c
	}
	for _, c := range changes {
		for p := safefs.Parent(c.Path); p != "" && c.After.Kind != Absent; p = safefs.Parent(p) {
			if above, ok := all[p]; ok && above.After.Kind != Dir {
				return nil, fmt.Errorf("%q is no directory, and cannot hold %q", p, c.Path)
			}
		}
	}
	return all, nil
}

// quoted lists the first few paths for a message.
func quoted(paths []string) string {
	const most = 5
	text := strings.Trim(fmt.Sprintf("%q", paths[:min(len(paths), most)]), "[]")
	if len(paths) > most {
		text += fmt.Sprintf(" and %d more", len(paths)-most)
	}
	return text
}
