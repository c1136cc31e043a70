package skills

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/run/prompt"
)

func TestFrontMatterAsPeopleWriteIt(t *testing.T) {
	for front, want := range map[string]string{
		"name: pdf\ndescription: Reads PDFs.\nallowed-tools: [Bash]": "pdf|Reads PDFs.",
		"description: >\n  Two\n  lines\nmetadata:\n  name: other":   "dir|Two lines",
		"name: 'a'\ndescription: Use when: a test\n  fails":          "a|Use when: a test fails",
		"description: `pdf` files\nargument-hint: [a] [b]":           "dir|`pdf` files",
		"name: 12\ndescription: \"a\\n# Heading\"":                   "12|a # Heading",
		"description: " + strings.Repeat("é", 2000):                  "dir|" + strings.Repeat("é", 1024),
	} {
		plain := "---\n" + front + "\n---\nBody\n---\n"
		for _, text := range []string{plain, "\uFEFF\n" + strings.ReplaceAll(plain, "\n", " \r\n")} {
			skill, err := parse("/dir/SKILL.md", []byte(text))
			if got := skill.Name + "|" + skill.Description; got != want || err != nil {
				t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
			}
		}
	}
}

func TestWhatIsNoSkill(t *testing.T) {
	for text, want := range map[string]string{
		"# Title\n---\ndescription: a\n---": "it must begin",
		"---\ndescription: a\n":             "it must begin",
		"---\nname: a\n---":                 "no description",
		"---\n- a\n---":                     "not valid",
		"-\x00-\x00-\x00":                   "save the file as UTF-8",
	} {
		if _, err := parse("/dir/SKILL.md", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestChooseStopsAtTheLimit(t *testing.T) {
	var all []prompt.Skill
	for i := range 2 * maxSkills {
		all = append(all, prompt.Skill{Name: fmt.Sprint(i)})
	}
	var warnings []string
	chosen := Choose(all, func(text string) { warnings = append(warnings, text) })
	if len(chosen) != maxSkills || len(warnings) != 1 || !strings.Contains(warnings[0], "so 100 and those after") {
		t.Errorf("got %d skills and the warnings %q", len(chosen), warnings)
	}
}

func TestAManualSkillIsOnlyForAPerson(t *testing.T) {
	skill, err := parse("/deploy/SKILL.md", []byte("---\ndisable-model-invocation: true\n---"))
	all, quiet := []prompt.Skill{skill}, func(string) {}
	if err != nil || len(Choose(all, quiet)) != 0 || len(firstOfEach(all, quiet)) != 1 {
		t.Errorf("got %+v, %v", skill, err)
	}
}
