package gitsettings

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/gitconfig"
)

// commandKeys are the settings, in any section, whose value is a command.
var commandKeys = []string{
	"fsmonitor", "editor", "pager", "askpass", "sshcommand", "helper", "program", "defaultkeycommand", "command", "cmd",
	"driver", "clean", "smudge", "process", "textconv", "external",
}

// Programs are the paths of a workspace that decide what the host's git runs: hooks, configuration files, programs
// that a setting names, and the links that lead to those. They need not exist.
type Programs struct {
	// files and dirs are in lower case, and start at the workspace's root.
	files, dirs []string
	// drivers is set if an attribute can choose a program other than Git LFS.
	drivers bool
}

// Has reports whether a file or link at a path from the workspace's root is one of them, or takes the place of a
// directory above one.
func (p *Programs) Has(name string) bool {
	name = strings.ToLower(path.Clean(name))
	return p.drivers && path.Base(name) == ".gitattributes" ||
		slices.ContainsFunc(p.files, func(file string) bool { return strings.HasPrefix(file+"/", name+"/") }) ||
		slices.ContainsFunc(p.dirs, func(dir string) bool { return strings.HasPrefix(name, dir+"/") })
}

type programFinder struct {
	*loader
	Programs
	included map[string]bool
}

// FindPrograms starts one process, `git config`. It shows no file's content, so it ignores options.Secret.
func FindPrograms(ctx context.Context, options Options) (*Programs, error) {
	options.Secret = func(string) bool { return false }
	f := &programFinder{loader: &loader{Options: options}, included: map[string]bool{}}
	output, err := f.runGitConfig(ctx)
	if err != nil {
		return nil, err
	}
	f.addHooks(filepath.Join(f.Common, "hooks"))
	xdg := f.getenv("XDG_CONFIG_HOME") + "/git/config"
	for _, file := range []string{"~/.gitconfig", "~/.config/git/config", xdg, f.getenv("GIT_CONFIG_GLOBAL")} {
		f.add(f.absolute(file))
	}
	for fields := strings.Split(output, "\x00"); len(fields) >= 2; fields = fields[2:] {
		origin := f.absolute(strings.TrimPrefix(fields[0], "file:"))
		f.add(origin)
		f.addSetting(parseEntry(fields[1]), origin)
	}
	return &f.Programs, nil
}

func (f *programFinder) addSetting(e entry, origin string) {
	switch {
	case e.value == "":
	case e.section == "core" && e.key == "hookspath":
		f.addHooks(f.absolute(e.value))
	case strings.HasPrefix(e.section, "include") && e.key == "path":
		if strings.ContainsAny(e.value[:1], "/~%") {
			f.addInclude(f.absolute(e.value))
		} else {
			f.addInclude(origin[:strings.LastIndexByte(origin, '/')+1] + e.value)
		}
	case slices.Contains(commandKeys, e.key):
		f.drivers = f.drivers || e.section == "merge" || e.section == "filter" && e.subsection != "lfs"
		for _, word := range strings.FieldsFunc(e.value, func(c rune) bool {
			return strings.ContainsRune(" \t\n\"'`;&|<>(){}=!", c)
		}) {
			f.add(f.absolute(word))
			// What comes before the slash may be a variable or a command that gives the root.
			if first, rest, _ := strings.Cut(word, "/"); first == "" || first[0] == '$' {
				f.add(f.Root + "/" + rest)
			}
		}
		f.add(f.absolute(e.value))
	}
}

// addInclude reads the file itself, since a condition that is false may be true on another branch.
func (f *programFinder) addInclude(file string) {
	resolved := f.add(file)
	if f.included[resolved] {
		return
	}
	f.included[resolved] = true
	// What cannot be read adds no setting.
	data, _, _ := f.read(resolved, maxFileBytes)
	sections, _ := gitconfig.Parse(string(data))
	for _, section := range sections {
		for _, s := range section.Settings {
			f.addSetting(entry{
				section: strings.ToLower(section.Name), subsection: section.Subsection,
				key: strings.ToLower(s.Key), value: s.Value,
			}, file)
		}
	}
}

func (f *programFinder) addHooks(dir string) {
	dir = f.add(dir)
	for _, name := range hookNames {
		f.add(dir + "/" + name)
	}
	// Husky's hooks run the files of the same names in the directory above.
	if filepath.Base(dir) == "_" {
		f.addHooks(filepath.Dir(dir))
	}
	if name, inside := strings.CutPrefix(dir, f.Root+"/"); inside {
		f.dirs = append(f.dirs, strings.ToLower(name))
	}
}

// add records where an absolute path leads, and each link on the way. It returns the former.
func (f *programFinder) add(file string) string {
	record := func(at string) {
		name, inside := strings.CutPrefix(at, f.Root+"/")
		if name = strings.ToLower(name); inside && !slices.Contains(f.files, name) {
			f.files = append(f.files, name)
		}
	}
	at, links := "/", 0
	for names := strings.Split(file, "/"); len(names) > 0; {
		next := filepath.Join(at, names[0])
		names = names[1:]
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			at = next
			continue
		}
		record(next)
		if filepath.IsAbs(target) {
			at = "/"
		}
		names, links = append(strings.Split(target, "/"), names...), links+1
	}
	record(at)
	return at
}
