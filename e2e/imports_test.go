package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/nestbox/nestbox"

// The linter holds the rules on direct imports. These are about all that a package links.
func TestTransitiveImports(t *testing.T) {
	t.Parallel()
	deps := goList(t, "..", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	// linked has every package that the module declares or uses, so that a rule cannot outlive a rename.
	linked := slices.Collect(maps.Keys(deps))
	own := slices.Clone(linked)
	for _, list := range deps {
		linked = append(linked, strings.Fields(list)...)
	}

	const internal = module + "/internal/"
	for _, rule := range []struct {
		why              string
		packages, banned []string
	}{{
		why: "code that runs in containers must reach no engine back end, model key or setting",
		packages: []string{
			internal + "container/guest", internal + "run/guestcmd", internal + "workspace/guestcopy",
			internal + "workspace/gitfilter",
		},
		banned: []string{
			internal + "container/backend", internal + "container/docker", "github.com/docker/docker",
			"github.com/docker/cli", internal + "model", internal + "app/config",
		},
	}, {
		why:      "a program that uses the Go API must link no MCP",
		packages: publicPackages,
		banned:   []string{"github.com/modelcontextprotocol"},
	}, {
		why:      "only tests may use it",
		packages: own,
		banned:   []string{internal + "container/containertest", internal + "base/shareddata"},
	}} {
		for _, banned := range rule.banned {
			isBanned := func(path string) bool { return within(path, banned) }
			if !slices.ContainsFunc(linked, isBanned) {
				t.Errorf("a rule bans %s, which does not exist", banned)
			}
			for _, name := range rule.packages {
				if slices.ContainsFunc(strings.Fields(deps[name]), isBanned) {
					t.Errorf("%s depends on %s, but %s", name, banned, rule.why)
				}
			}
		}
		for _, name := range rule.packages {
			if !slices.Contains(own, name) {
				t.Errorf("a rule is about %s, which does not exist", name)
			}
		}
	}
}

// within reports whether an import path is root, or below it.
func within(path, root string) bool { return strings.HasPrefix(path+"/", root+"/") }
