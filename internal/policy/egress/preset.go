package egress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/suggest"
)

// googleStorage is where the Go module proxy redirects large downloads. Much else lives there too.
const googleStorage = "storage.googleapis.com"

var presets = []struct {
	name  string
	hosts []string
}{
	{"@apt", []string{"deb.debian.org", "security.debian.org", "archive.ubuntu.com", "*.archive.ubuntu.com",
		"security.ubuntu.com", "ports.ubuntu.com"}},
	{"@crates", []string{"crates.io", "index.crates.io", "static.crates.io"}},
	{"@github", []string{"github.com", "api.github.com", "codeload.github.com", "raw.githubusercontent.com",
		"objects.githubusercontent.com", "release-assets.githubusercontent.com"}},
	{"@go", []string{"proxy.golang.org", "sum.golang.org", googleStorage}},
	{"@npm", []string{"registry.npmjs.org", "registry.yarnpkg.com"}},
	{"@pypi", []string{"pypi.org", "files.pythonhosted.org"}},
}

func presetRules(name string) ([]Rule, error) {
	var names []string
	for _, preset := range presets {
		if strings.EqualFold(preset.name, name) {
			return nameRules(preset.hosts), nil
		}
		names = append(names, preset.name)
	}
	hint := ""
	if strings.Contains(name, ":") {
		hint = "A preset takes no port. "
	} else if closest := suggest.Closest(name, names); closest != "" {
		hint = "Did you mean " + closest + "? "
	}
	return nil, fmt.Errorf("there is no preset %q. %sThe presets are %s", name, hint, strings.Join(names, ", "))
}

func nameRules(hosts []string) []Rule {
	var rules []Rule
	for _, text := range hosts {
		name, wildcard := strings.CutPrefix(text, "*.")
		rules = append(rules, Rule{name: name, wildcard: wildcard})
	}
	return rules
}

// flagFor returns the flag that allows t. It prefers a preset, since a tool that needs one of a preset's hosts needs
// the others too.
func flagFor(t target) string {
	for _, preset := range presets {
		inPreset := slices.ContainsFunc(nameRules(preset.hosts), func(r Rule) bool { return r.allowsName(t) })
		if inPreset && t.name != googleStorage {
			return "--allow-host " + preset.name
		}
	}
	return ruleFor(t).flag()
}
