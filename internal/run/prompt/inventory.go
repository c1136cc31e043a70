package prompt

import (
	"fmt"
	"slices"
	"strings"
)

// Skill is a directory of instructions for one kind of task.
type Skill struct {
	Name, Description string
	// Path is where commands see its SKILL.md.
	Path string
	// Manual marks a skill that only a person invokes, and that no prompt lists.
	Manual bool
}

// expectedPrograms are those that a model would try without looking.
const expectedPrograms = "git rg python3 python node make gcc curl jq patch"

// CommonPrograms returns the programs that a prompt names if the sandbox has them.
func CommonPrograms() []string {
	return strings.Fields(expectedPrograms + ` fd tree file wget unzip sqlite3 psql pip uv pytest npm pnpm yarn bun deno
		go cargo g++ clang cmake java mvn gradle dotnet ruby php perl shellcheck gh chromium`)
}

// inventory saves the model the first commands, with which it would look around.
func (e Environment) inventory() string {
	var text strings.Builder
	if e.Listing != "" {
		text.WriteString("\n# Files when the run began, from the workspace's root\n" + e.Listing)
	}
	if len(e.Programs) > 0 {
		text.WriteString("\n# Programs\nInstalled, among others: " + strings.Join(e.Programs, " ") + "\n")
		missing := slices.DeleteFunc(strings.Fields(expectedPrograms), func(name string) bool {
			return slices.Contains(e.Programs, name)
		})
		if len(missing) > 0 {
			text.WriteString("Not installed: " + strings.Join(missing, " ") + "\n")
		}
	}
	return text.String()
}

func describeSkills(skills []Skill) string {
	if len(skills) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n# Skills\nWhen your task fits one of these, first read its SKILL.md and follow it. " +
		"Paths in that file start at its directory.\n")
	for _, skill := range skills {
		fmt.Fprintf(&text, "- %s (%q): %s\n", skill.Name, skill.Path, skill.Description)
	}
	return text.String()
}
