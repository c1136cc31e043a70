package skills

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/run/prompt"
)

const (
	// maxHead bounds the front matter, in bytes. maxName and maxDescription are in characters.
	maxHead        = 16 << 10
	maxName        = 64
	maxDescription = 1024
)

type frontMatter struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
	Manual      bool   `yaml:"disable-model-invocation"`
}

// parse reads the beginning of the SKILL.md that commands see at a path.
func parse(at string, data []byte) (prompt.Skill, error) {
	text, err := textfile.DecodeLossy(data)
	if err != nil {
		return prompt.Skill{}, err
	}
	lines, closed := frontLines(strings.TrimSpace(textfile.Plain(text)))
	if !closed {
		return prompt.Skill{}, fmt.Errorf("it must begin with a name and a description between two lines of ---, "+
			"within %d KiB", maxHead>>10)
	}
	var front frontMatter
	if err := yaml.Unmarshal([]byte(strings.Join(lines, "\n")), &front); err != nil {
		if yaml.Unmarshal([]byte(asBlocks(lines)), &front) != nil {
			return prompt.Skill{}, fmt.Errorf("its front matter is not valid: %w", err)
		}
	}
	skill := prompt.Skill{
		Name:        oneLine(cmp.Or(strings.TrimSpace(front.Name), path.Base(path.Dir(at))), maxName),
		Description: oneLine(front.Description, maxDescription), Path: at, Manual: front.Manual,
	}
	if skill.Description == "" && !skill.Manual {
		return skill, errors.New("it has no description; add one that says when to use the skill")
	}
	return skill, nil
}

func frontLines(text string) (lines []string, closed bool) {
	for i, line := range strings.Split(text, "\n") {
		isFence := strings.TrimRight(line, " \t") == "---"
		switch {
		case i > 0 && isFence:
			return lines, true
		case i == 0 && !isFence:
			return nil, false
		}
		lines = append(lines, line)
	}
	return nil, false
}

// asBlocks makes a block of each value that YAML would not take as plain text. Many skills have such a value, as in
// "description: Use when: a test fails".
func asBlocks(lines []string) string {
	var text strings.Builder
	for _, line := range lines {
		key, value, _ := strings.Cut(line, ": ")
		value = strings.TrimSpace(value)
		var one map[string]yaml.Node
		if value != "" && key == strings.TrimSpace(key) && yaml.Unmarshal([]byte(line), &one) != nil {
			line = key + ": >-\n " + value
		}
		text.WriteString(line + "\n")
	}
	return text.String()
}

func oneLine(text string, limit int) string {
	return fmt.Sprintf("%.*s", limit, strings.Join(strings.Fields(text), " "))
}
