package instructions

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// maxWords bounds how many words of a command are tried as paths.
const maxWords = 200

// Reader gives one agent each of a Project's files once. A nil Reader gives nothing.
type Reader struct {
	project *Project
	// inPrompt and told hold the paths of the files in the system prompt, and of all that the agent has.
	inPrompt, told map[string]bool
}

// Start returns the instructions from the workspace's root down to a directory, for the system prompt of an agent that
// starts there, and the Reader of the rest.
func (p *Project) Start(dir string) (string, *Reader) {
	r := &Reader{project: p, told: map[string]bool{}}
	files := r.untold(p.in("."))
	for _, dir := range p.dirsDownTo(dir) {
		files = append(files, r.untold(p.in(dir))...)
	}
	r.inPrompt = maps.Clone(r.told)
	return p.write(files), r
}

// Reach returns the instructions that are new to the agent, of the directories that a script has gone to or has named.
// The script began in the directory from, and ended in to. Directories that git ignores hold other people's packages,
// whose instructions are not the project's.
func (r *Reader) Reach(script, from, to string) string {
	if r == nil {
		return ""
	}
	p := r.project
	places := []string{to}
	for _, word := range words(script) {
		if path.IsAbs(word) {
			places = append(places, word)
		} else {
			places = append(places, slices.Compact([]string{path.Join(from, word), path.Join(to, word)})...)
		}
	}
	var files []file
	for _, place := range places {
		for _, dir := range p.dirsDownTo(place) {
			if found := p.in(dir); len(found) > 0 && !p.Host.Rules().Ignored(dir, true) {
				files = append(files, r.untold(found)...)
			}
		}
	}
	return p.write(files)
}

// Forget is for an agent whose history has been shrunk, and which has kept only its system prompt whole.
func (r *Reader) Forget() {
	if r != nil {
		r.told = maps.Clone(r.inPrompt)
	}
}

func (r *Reader) untold(files []file) (untold []file) {
	for _, f := range files {
		if !r.told[f.path] {
			r.told[f.path], untold = true, append(untold, f)
		}
	}
	return untold
}

// dirsDownTo returns the directories that exist on the way from the root to an absolute path, as paths from the root.
func (p *Project) dirsDownTo(place string) []string {
	root := p.Host.Location.Root
	rel, err := filepath.Rel(root, place)
	if err != nil || rel == "." || !locate.Within(path.Clean(place), root) {
		return nil
	}
	var dirs []string
	dir := "."
	for name := range strings.SplitSeq(rel, "/") {
		dir = path.Join(dir, name)
		if info, err := os.Lstat(path.Join(root, dir)); err != nil || !info.IsDir() || name == ".git" {
			break
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

// words returns the first words of a script that could be paths. It looks into here-documents too, where a patch names
// its files. Words with a slash come first.
func words(script string) []string {
	var paths, names []string
	for word := range strings.FieldsFuncSeq(script, func(r rune) bool {
		return r <= ' ' || strings.ContainsRune("\"'`;|&<>()=,:", r)
	}) {
		list := &names
		if strings.Contains(word, "/") {
			list = &paths
		}
		if len(*list) < maxWords && !slices.Contains(*list, word) {
			*list = append(*list, word)
		}
	}
	return append(paths, names...)[:min(len(paths)+len(names), maxWords)]
}
