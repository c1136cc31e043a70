package container

import (
	"strings"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

const (
	installPrefix = Home + "/.local"
	gemHome       = installPrefix + "/gems"
)

// installEnv turns each package manager's global install, which would go to a read-only directory, into one in $HOME.
var installEnv = []protocol.Raw{
	"npm_config_prefix=" + installPrefix,
	"PNPM_HOME=" + installPrefix + "/bin",
	"BUN_INSTALL_BIN=" + installPrefix + "/bin",
	"DENO_INSTALL_ROOT=" + installPrefix,
	"CARGO_INSTALL_ROOT=" + installPrefix,
	"GEM_HOME=" + gemHome,
	"COMPOSER_HOME=" + installPrefix + "/composer",
	// pip then falls back to --user. There is no system to break.
	"PIP_BREAK_SYSTEM_PACKAGES=1",
	// The defaults of these are in $HOME.
	"GOBIN", "PIPX_HOME", "PIPX_BIN_DIR", "UV_TOOL_DIR", "UV_TOOL_BIN_DIR",
}

// installDirs come first on the PATH, so that what a command has installed replaces the system's version.
var installDirs = []string{
	installPrefix + "/bin", Home + "/go/bin", gemHome + "/bin", installPrefix + "/composer/vendor/bin",
	Home + "/.dotnet/tools",
}

// allowInstalls lets a user without privileges install programs, and run them by name.
func allowInstalls(env protocol.Variables) {
	if own := env["GEM_HOME"]; own != "" && own != gemHome {
		// An empty last entry stands for Ruby's own directories.
		env["GEM_PATH"] = own + ":" + env["GEM_PATH"]
	}
	env.Apply(installEnv)
	env["PATH"] = strings.Join(installDirs, ":") + ":" + env["PATH"]
}
