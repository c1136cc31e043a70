package image

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/nestbox/nestbox/internal/base/hostpath"
)

// GitIdentity returns a git configuration with the user's name, e-mail address and default branch, and nothing
// else of theirs. It runs no git that lies in the workspace.
func GitIdentity(ctx context.Context, workspace string) string {
	values, plain := readIdentity()
	if !plain {
		values = queryIdentity(ctx, workspace)
	}
	text, quote := "[safe]\n\tdirectory = *\n", strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	if branch := values["defaultbranch"]; branch != "" {
		text += "[init]\n\tdefaultBranch = \"" + quote.Replace(branch) + "\"\n"
	}
	text += "[user]\n"
	for _, key := range []string{"name", "email"} {
		if values[key] != "" {
			text += "\t" + key + ` = "` + quote.Replace(values[key]) + "\"\n"
		}
	}
	return text
}

// readIdentity spares each run the start of git, unless the files hold something that only git can be trusted to read.
func readIdentity() (values map[string]string, plain bool) {
	home := os.Getenv("HOME")
	if _, elsewhere := os.LookupEnv("GIT_CONFIG_GLOBAL"); elsewhere || home == "" {
		return nil, false
	}
	values = map[string]string{}
	configHome := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config")
	for _, path := range []string{filepath.Join(configHome, "git/config"), home + "/.gitconfig"} {
		data, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var file config.Config
		if err != nil || bytes.Contains(bytes.ToLower(data), []byte("include")) ||
			config.NewDecoder(bytes.NewReader(data)).Decode(&file) != nil {
			return nil, false
		}
		for _, option := range slices.Concat(file.Section("user").Options, file.Section("init").Options) {
			if strings.Contains(option.Value, "\n") {
				return nil, false
			}
			values[strings.ToLower(option.Key)] = option.Value
		}
	}
	return values, true
}

func queryIdentity(ctx context.Context, workspace string) map[string]string {
	cmd := exec.CommandContext(ctx, "/usr/bin/env", "PATH="+hostpath.Outside(workspace),
		"git", "config", "--global", "--includes", "--get-regexp", `^(user\.(name|email)|init\.defaultbranch)$`)
	// Away from the workspace, whose git directory is not to be trusted.
	cmd.Dir = "/"
	// No git, or no identity, is no error.
	out, _ := cmd.Output()
	values := map[string]string{}
	for line := range strings.Lines(string(out)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		_, name, _ := strings.Cut(key, ".")
		values[name] = value
	}
	return values
}
