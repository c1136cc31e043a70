// Package instructions finds what a project has written for agents: the AGENTS.md, or else the CLAUDE.md, of each
// directory, with the files that it imports.
package instructions

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/workspace"
)

const (
	// maxBytes bounds the instructions in one prompt or one result.
	maxBytes = 64 << 10
	// maxFiles bounds the files of one directory, with those that they import.
	maxFiles = 20
)

// file holds the instructions for dir and all below it. Both paths are from the workspace's root.
type file struct {
	dir, name string
	// path holds no links, and so tells when two names are one file.
	path, text string
	more       bool
}

// Project holds a workspace's instructions. It reads each directory once, so that all agents of a run are told the
// same, and it is safe for concurrent use.
type Project struct {
	Host     *workspace.Host
	Redactor *redact.Redactor
	Warn     func(string)

	mu     sync.Mutex
	dirs   map[string][]file
	warned map[string]bool
}

// in returns the instructions of one directory.
func (p *Project) in(dir string) []file {
	p.mu.Lock()
	defer p.mu.Unlock()
	files, known := p.dirs[dir]
	if !known {
		if p.dirs == nil {
			p.dirs, p.warned = map[string][]file{}, map[string]bool{}
		}
		files = p.read(dir)
		p.dirs[dir] = files
	}
	return files
}

func (p *Project) read(dir string) []file {
	for _, name := range []string{"AGENTS.md", "CLAUDE.md"} {
		name = path.Join(dir, name)
		f, err := p.readFile(dir, name)
		if err == nil && f.text != "" {
			return p.withImports(f)
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			p.Warn(fmt.Sprintf("%s is left out: %v", name, err))
		}
	}
	return nil
}

func (p *Project) readFile(dir, name string) (file, error) {
	visible, err := p.Host.ReadVisible(name, maxBytes)
	if err != nil {
		return file{}, err
	}
	if _, err := textfile.DecodeLossy(visible.Data); err != nil {
		p.Warn(fmt.Sprintf("the model may not be able to read %s: %v", name, err))
	}
	text := p.Redactor.String(strings.TrimSpace(textfile.Lenient(visible.Data)))
	return file{dir: dir, name: name, path: visible.Path, text: text, more: visible.More}, nil
}

// importPattern matches a piece of code, or else captures the path of an import, which is written @path. It is compiled
// when needed, so that the guest does not pay for it.
var importPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?s)```.*?```|`[^`\n]*`|(?:^|\\s)@([\\pL\\pN_./-]*[\\pL\\pN_])")
})

// withImports returns a file and all that it imports. An @word that names no file which can be shown stays only text.
func (p *Project) withImports(first file) []file {
	files := []file{first}
	for i := 0; i < len(files); i++ {
		for _, match := range importPattern().FindAllStringSubmatch(files[i].text, -1) {
			if match[1] == "" || path.IsAbs(match[1]) || len(files) == maxFiles {
				continue
			}
			f, err := p.readFile(first.dir, path.Join(path.Dir(files[i].path), match[1]))
			if err == nil && !slices.ContainsFunc(files, func(other file) bool { return other.path == f.path }) {
				files = append(files, f)
			}
		}
	}
	return files
}

// write joins files under their headings, up to maxBytes in all.
func (p *Project) write(files []file) string {
	var sections []string
	room := maxBytes
	for _, f := range files {
		text := f.text
		if f.more || len(text) > room {
			text = strings.ToValidUTF8(text[:min(len(text), room)], "") +
				"\n[The file goes on. Read the rest if you need it.]"
			p.warnOfCut(f.name)
		}
		room -= min(len(f.text), room)
		scope := "the whole workspace"
		if f.dir != "." {
			scope = f.dir + "/"
		}
		sections = append(sections, fmt.Sprintf("# Instructions for %s, from %s\n%s", scope, f.name, text))
	}
	return strings.Join(sections, "\n\n")
}

func (p *Project) warnOfCut(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.warned[name] {
		p.warned[name] = true
		p.Warn(fmt.Sprintf("the model gets only %d KiB of instructions at once, and not the end of %s; shorten it",
			maxBytes>>10, name))
	}
}
