package mtime

import (
	"cmp"
	"path"
	"strings"

	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

const (
	maxMakefile = 1 << 20
	// maxExpanded bounds the text of all makefiles of a tree, with their variables expanded.
	maxExpanded = 8 << 20
	// builtInRules are those of make's own that leave a file between the source and the program.
	builtInRules = "%.o: %.c\n%.o: %.cc\n%.o: %.cpp\n%.o: %.s\n"
)

// makefiles knows the outputs that nobody has told git to ignore. It only reads the text of a tree's makefiles, since
// running make would run the workspace's commands. It understands rules, patterns and plain variables.
type makefiles struct {
	tree  *snapshot.Finder
	rules map[string]*rules // by directory
	// room is what is left of maxExpanded.
	room int
}

type rules struct {
	targets map[string]bool
	// patterns has the first prerequisites of each target with a "%".
	patterns map[string][]string
}

func newMakefiles(tree *snapshot.Finder) *makefiles {
	return &makefiles{tree: tree, rules: map[string]*rules{}, room: maxExpanded}
}

// make reports whether a makefile in a directory above a file makes it from another.
func (m *makefiles) make(file string) bool {
	for dir := file; dir != "."; {
		dir = path.Dir(dir)
		r, name := m.rulesIn(dir), strings.TrimPrefix(file, dir+"/")
		if r.targets[name] {
			return true
		}
		for pattern, prerequisites := range r.patterns {
			start, end, _ := strings.Cut(pattern, "%")
			stem, starts := strings.CutPrefix(name, start)
			stem, ends := strings.CutSuffix(stem, end)
			if !starts || !ends {
				continue
			}
			for _, from := range prerequisites {
				source := path.Join(dir, strings.Replace(from, "%", stem, 1))
				if m.tree.Find(source).Kind != snapshot.Absent {
					return true
				}
			}
		}
	}
	return false
}

func (m *makefiles) rulesIn(dir string) *rules {
	if m.rules[dir] == nil {
		m.rules[dir] = &rules{}
		for _, name := range []string{"GNUmakefile", "makefile", "Makefile"} {
			if text := m.tree.Text(path.Join(dir, name), maxMakefile); text != "" {
				m.rules[dir] = m.parse(builtInRules + text)
				break
			}
		}
	}
	return m.rules[dir]
}

func (m *makefiles) parse(text string) *rules {
	r, variables := &rules{targets: map[string]bool{}, patterns: map[string][]string{}}, map[string]string{}
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(text)) {
		if line[0] == '\t' || m.room <= 0 {
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		line, _, _ = strings.Cut(line, ";")
		if left, value, assigns := strings.Cut(line, "="); assigns {
			name := strings.Trim(left, " \t:?+")
			if strings.HasSuffix(left, "+") {
				value = variables[name] + " " + value
			}
			if !strings.Contains(name, ":") {
				variables[name] = strings.TrimSpace(m.expand(value, variables))
				continue
			}
		}
		targets, prerequisites, _ := strings.Cut(m.expand(line, variables), ":")
		r.add(strings.Fields(targets), strings.Fields(strings.TrimPrefix(prerequisites, ":")))
	}
	return r
}

func (r *rules) add(targets, prerequisites []string) {
	// What is made from nothing is never stale.
	if len(prerequisites) == 0 {
		return
	}
	for _, target := range targets {
		if !strings.Contains(target, "%") {
			r.targets[path.Clean(target)] = true
		} else if strings.Contains(prerequisites[0], "%") {
			r.patterns[path.Clean(target)] = append(r.patterns[path.Clean(target)], prerequisites[0])
		}
	}
}

// expand replaces $(NAME) and ${NAME}. What it cannot work out becomes "$", which names no file.
func (m *makefiles) expand(text string, variables map[string]string) string {
	var out strings.Builder
	for out.Len() < m.room {
		before, rest, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			break
		}
		value, end := "$", strings.IndexAny(rest, ")}")
		if end > 0 && strings.ContainsAny(rest[:1], "({") {
			value, rest = cmp.Or(variables[rest[1:end]], "$"), rest[end+1:]
		}
		out.WriteString(value)
		text = rest
	}
	m.room -= out.Len()
	return out.String()
}
