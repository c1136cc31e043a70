package skills

import (
	"path"

	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/workspace"
)

// List returns the skills that a person can name: the project's, and the user's that Find has found. It copies nothing,
// and leaves the warnings to the making of the prompt.
func List(host *workspace.Host, files []string) []prompt.Skill {
	quiet := func(string) {}
	all := OfProject(host, quiet)
	for _, file := range files {
		if skill, _, err := describe(host, file, path.Base(path.Dir(file))); err == nil {
			all = append(all, skill)
		}
	}
	return firstOfEach(all, quiet)
}
