package prompt

import (
	"strings"
	"testing"
)

func TestPromptOffersSubagentsOnlyWhereTheyCanStart(t *testing.T) {
	env := Environment{Root: "/work", Levels: 2, Instructions: "Use tabs."}
	root := env.SystemPrompt(Agent{})
	for _, want := range []string{"- The workspace is /work.", "allowed below you: 2", "& wait", "Use tabs."} {
		if !strings.Contains(root, want) {
			t.Errorf("the root's prompt lacks %q", want)
		}
	}
	leaf := env.SystemPrompt(Agent{Depth: 2})
	if strings.Contains(leaf, `agent "task"`) || !strings.Contains(leaf, "depth limit") {
		t.Errorf("a leaf's prompt is:\n%s", leaf)
	}
}
