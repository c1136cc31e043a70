// Package shellscan finds the scripts of a project that a shell command names. It runs nothing, and reads no file
// outside the project. Where it cannot tell which of several files a word means, it takes them all.
package shellscan

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/workspace/locate"
)

const (
	maxScripts, maxDirs = 200, 200
	maxScriptSize       = 4 << 20
	// headSize is how much of a file tells whether it is a script.
	headSize = 512

	shellExtensions = ".sh .bash .zsh .ksh"
	otherExtensions = ".py .js .mjs .cjs .ts .rb .pl .php .ps1 .mk"
	// notScripts are what an install itself makes: dependencies, and the file of secrets, which is masked.
	notScripts = "node_modules .venv venv vendor .env"
)

// Script is a text file of the project that is a program.
type Script struct {
	// Name is the path from the project's root, without links.
	Name, Text string
	// RunsInShell is set for a shell script that is run, and not only named.
	RunsInShell bool
}

// Find returns the scripts that the commands name, and those that the shell scripts among them name in turn. The
// commands start in root.
func Find(root string, commands ...string) ([]Script, error) {
	f := finder{root: root, dirs: []string{"."}}
	for _, command := range commands {
		f.scan(command, ".", true)
	}
	return f.scripts, f.err
}

type finder struct {
	root string
	// dirs are those that a relative path may start from.
	dirs    []string
	scripts []Script
	err     error
}

// scan reads the text of a shell script that lies in dir.
func (f *finder) scan(text, dir string, runs bool) {
	parsed, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		// Another shell may be able to read it.
		for line := range strings.Lines(strings.NewReplacer(`"`, "", "'", "").Replace(text)) {
			f.command(strings.Fields(line), dir, runs)
		}
		return
	}
	for node := range syntax.Preorder(parsed) {
		switch node := node.(type) {
		case *syntax.Stmt:
			f.command(Words(node), dir, runs)
		case *syntax.Assign:
			if node.Value != nil {
				f.addDir(Literal(node.Value), dir)
			}
		case *syntax.Word:
			f.named(Literal(node), dir)
		}
	}
}

func (f *finder) command(words []string, dir string, runs bool) {
	for i, word := range words {
		if i > 0 && IsOneOf(words[i-1], "cd pushd -C") {
			f.addDir(word, dir)
		}
		if _, inline := Program(words[i:min(i+3, len(words))]); inline != "" {
			f.scan(inline, dir, runs)
		}
	}
	program, _ := Program(words)
	isGiven := slices.ContainsFunc(words[:max(slices.Index(words, program), 0)], func(word string) bool {
		return IsOneOf(path.Base(word), interpreters)
	})
	switch {
	case program == "make":
		for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
			f.take(name, dir, true, false)
		}
	case isGiven || strings.Contains(program, "/"):
		f.take(program, dir, true, runs)
	}
	for _, word := range words {
		f.named(word, dir)
	}
}

// named takes a word that may be the path of a script.
func (f *finder) named(word, dir string) {
	if strings.ContainsAny(word, "./") {
		f.take(word[strings.IndexByte(word, '=')+1:], dir, false, false)
	}
}

func (f *finder) addDir(word, dir string) {
	for _, name := range f.resolve(word, dir, fs.ModeDir) {
		if len(f.dirs) == maxDirs {
			f.err = fmt.Errorf("the commands enter more than %d directories, which is the limit", maxDirs)
		} else if !slices.Contains(f.dirs, name) {
			f.dirs = append(f.dirs, name)
		}
	}
}

// take adds the files that a word may mean. Unless it stands where a program does, they must look like scripts.
func (f *finder) take(word, dir string, isProgram, runs bool) {
	for _, name := range f.resolve(word, dir, 0) {
		head, _, err := locate.ReadFile(f.root, name, headSize)
		isScript, isShell := kind(name, string(head))
		if err != nil || !isScript && !isProgram || bytes.HasPrefix(head, []byte("\x7fELF")) {
			continue
		}
		if f.add(name, runs && isShell) && isShell {
			f.scan(f.scripts[len(f.scripts)-1].Text, path.Dir(name), runs)
		}
	}
}

// add makes a file the last of the scripts, and reports false if that tells nothing new.
func (f *finder) add(name string, runsInShell bool) bool {
	known := slices.IndexFunc(f.scripts, func(s Script) bool { return s.Name == name })
	if known >= 0 && (f.scripts[known].RunsInShell || !runsInShell) {
		return false
	} else if known >= 0 {
		f.scripts = slices.Delete(f.scripts, known, known+1)
	}
	data, more, err := locate.ReadFile(f.root, name, maxScriptSize)
	switch {
	case more:
		err = fmt.Errorf("the script %q is larger than %d MiB, which is the limit", name, maxScriptSize>>20)
	case len(f.scripts) == maxScripts:
		err = fmt.Errorf("the commands name more than %d scripts, which is the limit", maxScripts)
	}
	f.err = cmp.Or(f.err, err)
	if f.err == nil {
		f.scripts = append(f.scripts, Script{Name: name, Text: string(data), RunsInShell: runsInShell})
	}
	return f.err == nil
}

// kind reports whether a file looks like a script, and whether it is for a shell if it is run.
func kind(name, head string) (isScript, isShell bool) {
	first, _, _ := strings.Cut(head, "\n")
	if interpreter, ok := strings.CutPrefix(first, "#!"); ok {
		return true, slices.ContainsFunc(strings.Fields(interpreter), func(word string) bool {
			return IsOneOf(path.Base(word), shells)
		})
	}
	isOther := IsOneOf(path.Ext(name), otherExtensions) || strings.HasSuffix(strings.ToLower(name), "makefile")
	return isOther || IsOneOf(path.Ext(name), shellExtensions), !isOther
}

// resolve returns the names, without links, of the project's files of one type that a word may mean.
func (f *finder) resolve(word, dir string, fileType fs.FileMode) (names []string) {
	for _, relative := range relativeForms(word) {
		for _, base := range slices.Compact(append([]string{dir}, f.dirs...)) {
			matches := []string{path.Join(base, relative)}
			if IsOneOf(path.Ext(relative), shellExtensions) {
				more, _ := fs.Glob(os.DirFS(f.root), strings.ReplaceAll(matches[0], "$", "*"))
				matches = append(matches, more...)
			}
			for _, match := range matches {
				if name, ok := f.inProject(match, fileType); ok && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
	}
	return names
}

// relativeForms returns each tail of a path that starts at an unknown place, as "$(dirname "$0")/a" does. So does an
// absolute one, since a devcontainer has the project at a second path.
func relativeForms(word string) (forms []string) {
	const most = 16
	if word == "" || strings.Contains(word, "://") || strings.Contains(word, "\n") {
		return nil
	}
	elements := strings.Split(word, "/")
	if len(elements) == 1 || elements[0] != "" && !strings.Contains(elements[0], "$") {
		return []string{word}
	}
	for i := max(1, len(elements)-most); i < len(elements); i++ {
		forms = append(forms, path.Join(elements[i:]...))
	}
	return forms
}

func (f *finder) inProject(name string, fileType fs.FileMode) (string, bool) {
	isMade := func(element string) bool { return IsOneOf(element, notScripts) }
	if f.err != nil || !filepath.IsLocal(name) || slices.ContainsFunc(strings.Split(name, "/"), isMade) {
		return "", false
	}
	name = filepath.Join(f.root, name)
	if info, err := os.Stat(name); err != nil || info.Mode().Type() != fileType {
		return "", false
	}
	resolved, _ := locate.Resolve(name)
	return strings.CutPrefix(resolved, f.root+"/")
}
