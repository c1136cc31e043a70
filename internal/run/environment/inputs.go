package environment

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/safefs"
	"github.com/nestbox/nestbox/internal/base/sorted"
)

const (
	// absent is the digest and the kind of what is not there, or cannot be read.
	absent      = "absent"
	regularFile = "file"
	// maxScript is how much of a file is searched for the names of variables, and maxScripts how much of all.
	maxScript, maxScripts = 256 << 10, 16 << 20
)

// input is a path of the workspace that a result depends on.
type input struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
	// Stamp, unless zero, proves that a file still has that digest, so that no run reads a large one again.
	Stamp safefs.Stamp `json:"stamp,omitzero"`
}

// files reads the user's directory. It follows no link, and reads no masked file.
type files struct {
	root   string
	masked []string
}

// current returns the inputs as they are now.
func (f files) current(inputs []input) []input {
	now := make([]input, len(inputs))
	for i, before := range inputs {
		now[i] = f.read(before)
	}
	return now
}

func (f files) read(before input) input {
	now, at := input{Path: before.Path, Digest: absent}, safefs.Now()
	stamp, err := safefs.StatBelow(f.root, now.Path)
	switch {
	case slices.Contains(f.masked, now.Path):
		now.Digest = "masked"
	case err != nil:
	case stamp.IsDir():
		now.Digest = f.listing(now.Path)
	case !stamp.IsRegular():
		now.Digest = f.kind(now.Path)
	case stamp == before.Stamp:
		return before
	default:
		now.Digest = f.content(now.Path, stamp)
		if stamp.SettledAt(at) {
			now.Stamp = stamp
		}
	}
	return now
}

func (f files) content(name string, stamp safefs.Stamp) string {
	file, err := safefs.OpenBelow(f.root, name)
	if err != nil {
		return absent
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return absent
	}
	return fmt.Sprintf("%x executable=%t", sum.Sum(nil), stamp.Perm()&0o100 != 0)
}

// scripts joins the beginnings of those paths that are files.
func (f files) scripts(paths []string) string {
	var text strings.Builder
	for _, name := range paths {
		if text.Len() >= maxScripts || slices.Contains(f.masked, name) || f.kind(name) != regularFile {
			continue
		}
		if file, err := safefs.OpenBelow(f.root, name); err == nil {
			_, _ = io.CopyN(&text, file, maxScript)
			_ = file.Close()
		}
	}
	return text.String()
}

// listing leaves out what a set-up's copy does not have.
func (f files) listing(dir string) string {
	entries, _ := safefs.ListBelow(f.root, dir, -1)
	return digest(slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), notForSetup))
}

// kind says what a path is, without what it holds.
func (f files) kind(name string) string {
	stamp, err := safefs.StatBelow(f.root, name)
	switch {
	case err != nil:
		return absent
	case stamp.IsRegular():
		return regularFile
	case stamp.IsDir():
		return "directory"
	}
	target, _ := os.Readlink(filepath.Join(f.root, name))
	return "link to " + target
}

// names returns the entries of the root.
func (f files) names() (names []string) {
	entries, _ := os.ReadDir(f.root)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func inputsAt(paths []string) []input {
	var inputs []input
	for _, name := range sorted.Union(paths) {
		inputs = append(inputs, input{Path: name})
	}
	return inputs
}

// versions returns each path with its digest.
func versions(inputs []input) (list []string) {
	for _, one := range inputs {
		list = append(list, one.Path, one.Digest)
	}
	return list
}

// namedPaths returns the words of the commands that may be paths from the workspace's root.
func namedPaths(commands []string) (paths []string) {
	separates := func(c rune) bool { return strings.ContainsRune(" \t\r\n;&|()<>'\"`=", c) }
	for word := range strings.FieldsFuncSeq(strings.Join(commands, "\n"), separates) {
		name := path.Clean(word)
		if strings.ContainsAny(word, "./") && !strings.Contains(word, "://") && filepath.IsLocal(name) && name != "." {
			paths = append(paths, name)
		}
	}
	return paths
}

func digest(lists ...[]string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", lists)))
}
