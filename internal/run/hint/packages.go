package hint

import (
	"fmt"
	"slices"
	"strings"
)

// A registry is where one language's packages come from.
type registry struct {
	// flag is the one that a refusal names.
	flag string
	// what is downloaded, by the command fetch.
	what, fetch string
	// local says how commands get the packages from this machine instead.
	local string
}

var registries = []registry{
	{"--allow-host @go", "Go modules", "go mod download", shareGoModules},
	{"--allow-host @npm", "npm packages", "npm ci", "install node_modules on this machine"},
	{
		"--allow-host @pypi", "Python packages", "pip install --user -r requirements.txt",
		"make a virtual environment in the workspace",
	},
	{"--allow-host @crates", "crates", "cargo fetch", "run `cargo vendor` on this machine"},
	{"--allow-host @rubygems", "gems", "bundle install", "run `bundle cache` on this machine"},
	{
		"--allow-host @maven", "Maven artifacts", "mvn dependency:go-offline",
		"add --mount ~/.m2/repository:/m2 --env MAVEN_OPTS=-Dmaven.repo.local=/m2 for those that this machine has",
	},
}

const shareGoModules = "add --share-go-modules for those that this machine has"

// onPackages names the ways to a project's dependencies, when their registry was refused.
func onPackages(c Command) (hints []string) {
	for _, r := range registries {
		if !slices.Contains(c.Refused, r.flag) {
			continue
		}
		if r.local == shareGoModules && slices.ContainsFunc(c.Env, isLocalGoProxy) {
			r.local = "run `go mod download` on this machine, which lacks them too"
		}
		forSetup := strings.Replace(r.flag, "--", "--setup-", 1)
		hints = append(hints, fmt.Sprintf("%s cannot be downloaded: %s, or fetch them first with --install '%s' %s, "+
			"or let commands do it with %s", r.what, r.local, r.fetch, forSetup, r.flag))
	}
	return hints
}

func isLocalGoProxy(entry string) bool { return strings.HasPrefix(entry, "GOPROXY=file://") }
