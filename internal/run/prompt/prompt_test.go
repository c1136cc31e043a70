package prompt

import (
	"strings"
	"testing"
)

func TestPromptOffersSubagentsOnlyWhereTheyCanStart(t *testing.T) {
	root := Place{Facts: []string{"A fact."}, Levels: 2, Instructions: "Use tabs."}.SystemPrompt()
	for _, want := range []string{"- A fact.\n", "allowed below you: 2", "& wait", "Use tabs."} {
		if !strings.Contains(root, want) {
			t.Errorf("the root's prompt lacks %q", want)
		}
	}
	if leaf := (Place{Subagent: true}).SystemPrompt(); strings.Contains(leaf, `agent "task"`) || !strings.Contains(leaf, "depth limit") {
		t.Errorf("a leaf's prompt is:\n%s", leaf)
	}
}
