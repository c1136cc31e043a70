// Package skills finds the skills of a project and of its user. A skill is a directory with a SKILL.md, whose front
// matter gives a name and a description. Only those go into a prompt, and the model reads the rest with bash.
package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/workspace"
)

const (
	skillFile = "SKILL.md"
	// maxSkills bounds the skills in a prompt, and maxEntries the entries of a directory that are looked at.
	maxSkills  = 100
	maxEntries = 1000
)

// Dirs returns where skills are kept, below a project's directory or a home directory.
func Dirs(base string) []string {
	return []string{path.Join(base, ".agents/skills"), path.Join(base, ".claude/skills")}
}

// OfProject returns the skills of the directories from where the run starts up to the workspace's root.
func OfProject(host *workspace.Host, warn func(string)) []prompt.Skill {
	var found []prompt.Skill
	root := host.Location.Root
	for base := host.Location.Dir; strings.HasPrefix(base, root); base = path.Dir(base) {
		for _, dir := range Dirs("." + base[len(root):]) {
			entries, err := host.ListVisible(dir, maxEntries)
			warnOf(dir, err, warn)
			for _, entry := range entries {
				name := path.Join(dir, entry.Name(), skillFile)
				skill, err := readInWorkspace(host, name)
				warnOf(name, err, warn)
				if err == nil {
					found = append(found, skill)
				}
			}
		}
		if base == root {
			break
		}
	}
	return found
}

func readInWorkspace(host *workspace.Host, name string) (prompt.Skill, error) {
	file, err := host.ReadVisible(name, maxHead)
	if err != nil {
		return prompt.Skill{}, err
	}
	return parse(path.Join(host.Location.Root, file.Path), file.Data)
}

// warnOf is silent about what is no skill at all, such as a README beside the skills.
func warnOf(name string, err error, warn func(string)) {
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		warn(fmt.Sprintf("%s is left out: %v", name, err))
	}
}

// Choose returns the skills that a model is told of.
func Choose(all []prompt.Skill, warn func(string)) []prompt.Skill {
	return firstOfEach(slices.DeleteFunc(slices.Clone(all), func(s prompt.Skill) bool { return s.Manual }), warn)
}

// firstOfEach returns the first skill of each name, up to the limit, sorted by name.
func firstOfEach(all []prompt.Skill, warn func(string)) []prompt.Skill {
	var chosen []prompt.Skill
	for _, skill := range all {
		if slices.ContainsFunc(chosen, func(other prompt.Skill) bool { return other.Name == skill.Name }) {
			continue
		}
		if len(chosen) == maxSkills {
			warn(fmt.Sprintf("the model is told of only %d skills, so %s and those after it are left out; remove some",
				maxSkills, skill.Name))
			break
		}
		chosen = append(chosen, skill)
	}
	slices.SortFunc(chosen, func(a, b prompt.Skill) int { return cmp.Compare(a.Name, b.Name) })
	return chosen
}
