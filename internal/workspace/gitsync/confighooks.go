package gitsync

import (
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/base/sorted"
)

// disableConfiguredHooks turns off the hooks that git 2.54 and later take from the configuration, whatever
// core.hooksPath says. An include can lead into the workspace, so a command may have written one.
func (g *session) disableConfiguredHooks() error {
	if !g.config.mayHaveHooks {
		return nil
	}
	keys, err := g.run("", "config", "--list", "--includes", "--name-only", "-z")
	if err != nil {
		return err
	}
	// Git 2.55 also takes the name of an event, which covers a hook that is added from here on.
	names := []string{"hook.reference-transaction", "hook.post-index-change"}
	for _, key := range records(keys) {
		if name, found := strings.CutSuffix(key, ".event"); found && strings.HasPrefix(name, "hook.") {
			names = append(names, name)
		}
	}
	names = sorted.Union(names)
	// Unlike -c, these variables can spell a name with "=" in it.
	for i, name := range names {
		g.env = append(g.env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s.enabled", i, name), fmt.Sprintf("GIT_CONFIG_VALUE_%d=false", i))
	}
	g.env = append(g.env, fmt.Sprint("GIT_CONFIG_COUNT=", len(names)))
	return nil
}
