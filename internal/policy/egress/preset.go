package egress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/suggest"
)

const (
	// googleStorage is where the Go module proxy redirects large downloads. Much else lives there too.
	googleStorage = "storage.googleapis.com"
	readSuffix    = ":read"
)

// preset is a named list of hosts.
type preset struct {
	name  string
	hosts []string
	// read holds the rules of NAME:read. Without any, that allows GET on each of the hosts.
	read []string
}

var presets = []preset{
	{name: "@apt", hosts: []string{
		"deb.debian.org", "security.debian.org", "archive.ubuntu.com", "*.archive.ubuntu.com", "security.ubuntu.com",
		"ports.ubuntu.com",
	}},
	{name: "@crates", hosts: []string{"crates.io", "index.crates.io", "static.crates.io"}},
	{name: "@github", hosts: []string{
		"github.com", "api.github.com", "codeload.github.com", "raw.githubusercontent.com",
		"objects.githubusercontent.com", "release-assets.githubusercontent.com",
		"lfs.github.com", "github-cloud.githubusercontent.com", "media.githubusercontent.com",
		"github-cloud.s3.amazonaws.com",
	}, read: []string{
		"READ github.com", "GET api.github.com", "READ api.github.com/graphql", "GET codeload.github.com",
		"GET raw.githubusercontent.com", "GET objects.githubusercontent.com",
		"GET release-assets.githubusercontent.com", "READ lfs.github.com", "GET github-cloud.githubusercontent.com",
		"GET media.githubusercontent.com", "GET github-cloud.s3.amazonaws.com",
	}},
	{name: "@go", hosts: []string{"proxy.golang.org", "sum.golang.org", googleStorage}, read: []string{
		"GET proxy.golang.org", "GET sum.golang.org", "GET " + googleStorage + "/proxy-golang-org-prod/*",
	}},
	{name: "@gradle", hosts: []string{"services.gradle.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"}},
	{name: "@maven", hosts: []string{"repo.maven.apache.org", "repo1.maven.org"}},
	{name: "@npm", hosts: []string{"registry.npmjs.org", "registry.yarnpkg.com"}, read: []string{
		"GET registry.npmjs.org", "GET registry.yarnpkg.com",
		// An install posts the names of its packages for an audit.
		"POST registry.npmjs.org/-/npm/v1/security/*", "POST registry.yarnpkg.com/-/npm/v1/security/*",
	}},
	{name: "@pypi", hosts: []string{"pypi.org", "files.pythonhosted.org"}},
	{name: "@rubygems", hosts: []string{"rubygems.org", "index.rubygems.org"}},
}

func presetRules(name string) ([]Rule, error) {
	base, readOnly := strings.CutSuffix(strings.ToLower(name), readSuffix)
	var names []string
	for _, p := range presets {
		if p.name == base {
			return p.rules(readOnly)
		}
		names = append(names, p.name)
	}
	hint := ""
	if strings.Contains(base, ":") {
		hint = "A preset takes no port, and no suffix but " + readSuffix + ". "
	} else if closest := suggest.Closest(base, names); closest != "" {
		hint = "Did you mean " + closest + name[min(len(base), len(name)):] + "? "
	}
	return nil, fmt.Errorf("there is no preset %q. %sThe presets are %s", name, hint, strings.Join(names, ", "))
}

func (p preset) rules(readOnly bool) ([]Rule, error) {
	switch {
	case !readOnly:
		return ParseRules(strings.Join(p.hosts, ","))
	case p.read == nil:
		return ParseRules("GET " + strings.Join(p.hosts, ",GET "))
	}
	return ParseRules(strings.Join(p.read, ","))
}

// flagFor returns the flag that allows t. It prefers a preset, since a tool that needs one of a preset's hosts needs
// the others too.
func flagFor(t target) string {
	for _, p := range presets {
		rules, _ := p.rules(false)
		if t.name != googleStorage && slices.ContainsFunc(rules, func(r Rule) bool { return r.allowsName(t) }) {
			return "--allow-host " + p.name
		}
	}
	return ruleFor(t).flag()
}
