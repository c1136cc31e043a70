package recipe

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/anthropic"
	"github.com/nestbox/nestbox/internal/model/gateway"
)

// Each agent is told not to ask before it acts, since the container is its sandbox, and not to use the provider's web
// search, which the gateway refuses.
func all() []Recipe {
	return []Recipe{
		{Name: "claude", Package: "@anthropic-ai/claude-code", api: model.MessagesAPI, settings: claude},
		{Name: "codex", Package: "@openai/codex", api: model.ResponsesAPI, settings: codex},
		{Name: "opencode", Package: "opencode-ai", settings: opencode},
	}
}

func claude(config model.Config) settings {
	env := map[string]string{
		"ANTHROPIC_AUTH_TOKEN": gateway.DummyKey, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"DISABLE_AUTOUPDATER": "1", "DISABLE_INSTALLATION_CHECKS": "1",
		// Without it, Claude Code insists on asking when it runs as uid 0.
		"IS_SANDBOX": "1",
		// It shapes each request for the model that it believes it is calling.
		"CLAUDE_CODE_SUBAGENT_MODEL": config.Model,
	}
	for _, alias := range []string{"FABLE", "OPUS", "SONNET", "HAIKU"} {
		env["ANTHROPIC_DEFAULT_"+alias+"_MODEL"] = config.Model
	}
	return settings{
		stateVariable: "CLAUDE_CONFIG_DIR", env: env,
		// It would ask whether to use a key, and does not about a token.
		unset: []string{"ANTHROPIC_API_KEY"},
		firstFiles: map[string]string{
			".claude.json": `{"hasCompletedOnboarding": true}`,
			"settings.json": `{"permissions": {"defaultMode": "bypassPermissions", "deny": ["WebSearch"]}, ` +
				`"skipDangerousModePermissionPrompt": true, "skipWebFetchPreflight": true}`,
		},
	}
}

// codex has a provider of its own, since its built-in one ignores OPENAI_BASE_URL and tries a WebSocket first. Its own
// sandbox cannot start in a container. The gateway has a stall timeout, so Codex needs none.
func codex(config model.Config) settings {
	var window string
	if config.Window > 0 {
		window = "model_context_window = " + strconv.Itoa(config.Window)
	}
	return settings{stateVariable: "CODEX_HOME", files: map[string]string{"config.toml": fmt.Sprintf(`model = %s
model_provider = "nestbox"
approval_policy = "never"
sandbox_mode = "danger-full-access"
web_search = "disabled"
check_for_update_on_startup = false
%s

[analytics]
enabled = false

[shell_environment_policy]
ignore_default_excludes = true

[model_providers.nestbox]
name = "nestbox"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
stream_idle_timeout_ms = 86400000`, literal(config.Model), window, gateway.URL())}}
}

func opencode(config model.Config) settings {
	library := "@ai-sdk/openai-compatible"
	if anthropic.Chosen(config) {
		library = "@ai-sdk/anthropic"
	} else if config.API == string(model.ResponsesAPI) || config.API == "" && config.Provider == model.OpenAI {
		library = "@ai-sdk/openai"
	}
	// With a window of 0 it shortens no history.
	content := fmt.Sprintf(`{"model": %s, "small_model": %[1]s, "enabled_providers": ["nestbox"], `+
		`"provider": {"nestbox": {"npm": %q, "options": {"baseURL": "%s/v1", "apiKey": %q}, `+
		`"models": {%s: {"limit": {"context": %d, "output": %d}}}}}, `+
		`"permission": {"*": "allow"}, "share": "disabled", "autoupdate": false}`,
		literal("nestbox/"+config.Model), library, gateway.URL(), gateway.DummyKey,
		literal(config.Model), config.Window, config.MaxTokens)
	return settings{stateLink: ".local/share/opencode", env: map[string]string{
		"OPENCODE_CONFIG_CONTENT": content, "OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_AUTOUPDATE": "1",
		"OPENCODE_DISABLE_DEFAULT_PLUGINS": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
	}}
}

// literal returns a string of JSON, which is one of TOML too.
func literal(text string) []byte {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}
