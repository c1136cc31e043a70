package recipe

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/model"
)

// launch runs an agent's launcher where the image has a script of that name, and returns what that prints.
func launch(t *testing.T, home, name string, config model.Config, agent string) string {
	t.Helper()
	r, _ := ByName(name)
	first, image := t.TempDir(), t.TempDir()
	scripts := map[string]string{first: r.settings(config).script(name) + r.start([]string{"/not/mounted"})}
	if agent != "" {
		scripts[image] = "#!/bin/sh\n" + agent
	}
	for dir, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	tools := t.TempDir()
	for _, tool := range []string{"cat", "ln", "mkdir", "mktemp", "mv"} {
		path, _ := exec.LookPath(tool)
		if err := os.Symlink(path, filepath.Join(tools, tool)); err != nil {
			t.Fatal(err)
		}
	}
	command := exec.CommandContext(t.Context(), filepath.Join(first, name), "a b", "c")
	command.Env = []string{
		"HOME=" + home, "PATH=" + first + ":" + image + ":" + tools, "ANTHROPIC_API_KEY=dummy", "IS_SANDBOX=mine",
	}
	out, _ := command.CombinedOutput()
	return strings.TrimSpace(string(out))
}

const oddName = `it's "$(a)" \ b`

func TestClaudeKeepsWhatItHasChanged(t *testing.T) {
	home, config := t.TempDir(), model.Config{Model: oddName}
	got := launch(t, home, "claude", config,
		`printf '%s|' "$@" "$ANTHROPIC_DEFAULT_HAIKU_MODEL" "${ANTHROPIC_API_KEY-none}" "$IS_SANDBOX"`)
	if want := "a b|c|" + oddName + "|none|mine|"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	const showAndChange = `cd "$CLAUDE_CONFIG_DIR"; cat settings.json; echo changed >settings.json`
	if got := launch(t, home, "claude", config, showAndChange); !json.Valid([]byte(got)) {
		t.Errorf("the settings are %s", got)
	}
	if got := launch(t, home, "claude", config, showAndChange); got != "changed" {
		t.Errorf("the settings became %s", got)
	}
}

func TestCodexFollowsTheModel(t *testing.T) {
	home := t.TempDir()
	for name, want := range map[string]string{"first": `model = "first"`, oddName: `model = "it's \"$(a)\" \\ b"`} {
		got := launch(t, home, "codex", model.Config{Model: name}, `cat "$CODEX_HOME/config.toml"`)
		if !strings.HasPrefix(got, want+"\n") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOpencodeSpeaksTheProvidersAPI(t *testing.T) {
	for library, config := range map[string]model.Config{
		"@ai-sdk/anthropic": {API: "messages"}, "@ai-sdk/openai": {Provider: model.OpenAI},
		"@ai-sdk/openai-compatible": {Provider: model.OpenRouter},
	} {
		config.Model = oddName
		got := launch(t, t.TempDir(), "opencode", config,
			`[ -L ~/.local/share/opencode ] && printf %s "$OPENCODE_CONFIG_CONTENT"`)
		var read struct {
			Model    string
			Provider map[string]struct{ NPM string }
		}
		err := json.Unmarshal([]byte(got), &read)
		if err != nil || read.Model != "nestbox/"+oddName || read.Provider["nestbox"].NPM != library {
			t.Errorf("%s: got %s and %v", library, got, err)
		}
	}
}

func TestAMissingAgentIsNamed(t *testing.T) {
	if got := launch(t, t.TempDir(), "codex", model.Config{}, ""); !strings.Contains(got, "-g @openai/codex") {
		t.Errorf("got %s", got)
	}
}

func TestMentions(t *testing.T) {
	for script, want := range map[string]string{
		`cd a && X=1 claude -p 'ask codex'`:  "claude true;",
		`timeout 1h codex exec x | opencode`: "codex false;opencode true;",
		`./claude; my-claude "claude"`:       "", `claude (`: "",
	} {
		var got string
		for _, m := range MentionedIn([]string{script}) {
			got += fmt.Sprintf("%s %v;", m.Name, m.Certain)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}
