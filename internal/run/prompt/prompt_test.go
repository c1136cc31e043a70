package prompt

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/workspace/mounts"
)

func TestPromptOffersSubagentsOnlyWhereTheyCanStart(t *testing.T) {
	env := Environment{Root: "/work", Levels: 2}
	root := env.SystemPrompt(Agent{Instructions: "Use tabs."})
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

func TestPromptOffersOnlyWhatTheAgentCanDo(t *testing.T) {
	allowed := policy.Permissions{Network: policy.Network{Allow: []string{"@npm"}}}
	final := allowed
	final.FinalNetwork = true
	goModules := policy.Permissions{Env: []string{"GOPROXY=file:///mnt/go-modules,direct"}}
	atTerminal := Environment{CanApprove: true}
	for _, c := range []struct {
		env          Environment
		agent        Agent
		want, unsaid string
	}{
		{Environment{}, Agent{}, "There is no network", "just try it"},
		{Environment{}, Agent{Rights: allowed}, "Only these hosts", "just try it"},
		{Environment{}, Agent{Rights: goModules}, "Go modules that the user has", "cannot be downloaded"},
		{Environment{}, Agent{}, "no registry", "Go modules"},
		{atTerminal, Agent{}, "just try it", "There is no network"},
		{atTerminal, Agent{Rights: allowed}, "just try it", "Only these hosts"},
		{atTerminal, Agent{Rights: final}, "Only these hosts", "just try it"},
		{Environment{}, Agent{NoVision: true}, "apply_patch", "view_image"},
		{Environment{}, Agent{Kind: mounts.ReadOnly}, "view_image", "apply_patch"},
		{Environment{Timeout: 1, MaxTimeout: 2}, Agent{}, `a larger "timeout"`, "unless you give risk_level"},
		{Environment{Timeout: 2, MaxTimeout: 2}, Agent{}, "give_up", `a larger "timeout"`},
		{Environment{Programs: []string{"git", "go"}}, Agent{}, "others: git go\nNot installed: rg ", "cargo"},
	} {
		if got := c.env.SystemPrompt(c.agent); !strings.Contains(got, c.want) || strings.Contains(got, c.unsaid) {
			t.Errorf("want %q and not %q in:\n%s", c.want, c.unsaid, got)
		}
	}
}
