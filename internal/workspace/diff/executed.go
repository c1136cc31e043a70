package diff

// executedPaths names what tools on the host run without being asked to. A pattern is in lower case, has one or two
// components with at most one * in each, matches at any depth, and covers all that is below it.
var executedPaths = [...]string{
	// Hooks of git, and their managers.
	".githooks", ".git-hooks", "githooks", ".husky", ".huskyrc*", ".pre-commit-config.y*ml", "prek.toml",
	"lefthook.*", "lefthook-local.*", ".lefthook*", ".config/lefthook*", ".overcommit.yml", ".lintstagedrc*",
	"lint-staged.config.*", ".simple-git-hooks.*",
	// What a shell loads on entering a directory.
	".envrc", ".envrc.local", ".autoenv*", ".rvmrc", "mise.toml", "mise.*.toml", ".mise.toml", ".mise.*.toml", ".mise",
	"mise/config*.toml", "mise/conf.d", ".config/mise*", ".rtx.toml",
	// Editors.
	".vscode/tasks.json", ".vscode/settings.json", ".vscode/launch.json", ".vscode/mcp.json", "*.code-workspace",
	".idea/workspace.xml", ".idea/runconfigurations", ".idea/watchertasks.xml", ".idea/startup.xml",
	".zed/tasks.json", ".zed/settings.json", ".helix/languages.toml", ".exrc", ".nvim.lua", ".nvimrc", ".lvimrc",
	".lazy.lua", ".dir-locals*.el", ".devcontainer", ".devcontainer.json", ".gitpod.yml",
	// CI.
	".github/workflows", ".github/actions", ".gitea/workflows", ".forgejo/workflows", ".gitlab-ci.yml", ".gitlab/ci",
	".circleci", ".buildkite", ".woodpecker*", ".drone.yml", ".travis.yml", "azure-pipelines.y*ml",
	"bitbucket-pipelines.yml", "jenkinsfile",
	// Hooks and tool servers of other agents.
	".claude/settings*.json", ".claude/hooks", ".mcp.json", ".cursor/hooks*", ".cursor/mcp.json", ".codex/config.toml",
	".codex/hooks*", ".gemini/settings.json", ".windsurf/hooks.json", ".github/hooks", ".kiro/hooks", ".aider.conf.yml",
	"opencode.json*", ".opencode/plugin*",
}
