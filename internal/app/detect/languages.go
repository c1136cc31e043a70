package detect

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

func goPart(d dir) (Part, bool) {
	p := Part{
		Language: "Go", Lock: d.first("go.work.sum", "go.sum", "go.work", "go.mod"), Test: "go test ./...",
		Toolchain: Toolchain{"go", "golang-go", "golang"},
	}
	if !d.has("go.mod") {
		p.Test = "go test $(go list -m -f '{{.Dir}}/...')"
	}
	if !d.has("vendor/modules.txt") {
		p.Install, p.Hosts = "go mod download", HostsOf("go")
	}
	return p, d.first("go.mod", "go.work") != ""
}

func rustPart(d dir) (Part, bool) {
	p := Part{
		Language: "Rust", Lock: d.first("Cargo.lock", "Cargo.toml"), Hosts: HostsOf("cargo"),
		Install: "cargo fetch", Test: "cargo test --offline", Toolchain: Toolchain{"cargo", "cargo", "rust"},
	}
	if p.Lock == "Cargo.lock" {
		p.Install += " --locked"
	}
	if strings.Contains(d.text("Cargo.toml"), "[workspace") {
		p.Test += " --workspace"
	}
	return p.withGitHub(d, "git+https://github.com/", `git = "https://github.com/`), d.has("Cargo.toml")
}

// withGitHub allows GitHub if the lock file has a sign of a dependency there.
func (p Part) withGitHub(d dir, signs ...string) Part {
	lock := d.text(p.Lock)
	for _, sign := range signs {
		if strings.Contains(lock, sign) {
			p.Hosts = append(p.Hosts, "@github:read")
			break
		}
	}
	return p
}

// javaPart installs by running the tests, since Maven and Gradle fetch some of what those need only then.
func javaPart(d dir) (Part, bool) {
	if d.has("pom.xml") {
		mvn, toolchain := "mvn", Toolchain{"mvn", "maven default-jdk-headless", "maven"}
		if d.has("mvnw") {
			mvn, toolchain = "sh mvnw", Toolchain{"javac", "default-jdk-headless", "maven"}
		}
		return Part{
			Language: "Java (Maven)", Lock: "pom.xml", Hosts: HostsOf("mvn"), Toolchain: toolchain,
			Install: mvn + " -B -q test -Dmaven.test.failure.ignore=true", Test: mvn + " -B --offline test",
		}, true
	}
	gradle, toolchain := "gradle --no-daemon", Toolchain{"gradle", "gradle default-jdk-headless", "gradle"}
	if d.has("gradlew") {
		gradle, toolchain = "sh gradlew --no-daemon", Toolchain{"javac", "default-jdk-headless", "gradle"}
	}
	build := d.first("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
	return Part{
		Language: "Java (Gradle)", Lock: cmp.Or(d.first("gradle.lockfile"), build), Hosts: HostsOf("gradle"),
		Install: gradle + " --continue test || " + gradle + " testClasses", Test: gradle + " --offline cleanTest test",
		Toolchain: toolchain,
	}, build != ""
}

func rubyPart(d dir) (Part, bool) {
	p := Part{
		Language: "Ruby", Lock: d.first("Gemfile.lock", "Gemfile"), Install: "bundle install", Hosts: HostsOf("bundle"),
		Toolchain: Toolchain{"bundle", "ruby-bundler ruby-dev build-essential", "ruby"},
	}
	switch {
	case d.first(".rspec", "spec") != "":
		p.Test = "bundle exec rspec"
	case d.has("bin/rails"):
		p.Test = "bundle exec bin/rails test"
	case d.has("Rakefile"):
		p.Test = "bundle exec rake test"
	}
	return p.withGitHub(d, "remote: https://github.com/", "github:"), d.has("Gemfile")
}

func nodePart(d dir) (Part, bool) {
	var manifest struct {
		PackageManager string
		Scripts        map[string]string
	}
	// The package manager reports what is wrong with the file.
	_ = json.Unmarshal([]byte(d.text("package.json")), &manifest)
	locks := map[string]string{
		"pnpm": d.first("pnpm-lock.yaml"), "yarn": d.first("yarn.lock"), "bun": d.first("bun.lock", "bun.lockb"),
		"npm": d.first("npm-shrinkwrap.json", "package-lock.json"),
	}
	pinned := regexp.MustCompile(`^(npm|pnpm|yarn|bun)@\d+(\.\d+)*`).FindString(manifest.PackageManager)
	manager, version, _ := strings.Cut(pinned, "@")
	for _, name := range []string{"pnpm", "yarn", "bun"} {
		if manager == "" && locks[name] != "" {
			manager = name
		}
	}
	manager = cmp.Or(manager, "npm")
	p := Part{
		Language: "Node.js (" + manager + ")", Lock: cmp.Or(locks[manager], "package.json"), Hosts: HostsOf("npm"),
		Toolchain: Toolchain{"npm", "npm", "node"},
	}
	frozen := " --frozen-lockfile"
	switch isBerry := d.has(".yarnrc.yml") || version != "" && !strings.HasPrefix(version+".", "1."); {
	case manager == "npm" && locks[manager] == "":
		p.Install = "npm install --no-package-lock"
	case manager == "npm":
		p.Install = "npm ci"
	case manager == "yarn" && isBerry:
		manager, frozen = "corepack yarn", " --immutable"
		p.Install, p.Hosts = provide("corepack", "npm install -g corepack"), append(p.Hosts, "repo.yarnpkg.com")
	default:
		p.Install = provide(manager, "npm install -g "+cmp.Or(pinned, manager))
	}
	if manager != "npm" {
		p.Install += manager + " install"
	}
	if manager != "npm" && p.Lock != "package.json" {
		p.Install += frozen
	}
	if test := manifest.Scripts["test"]; test != "" && !strings.Contains(test, "no test specified") {
		p.Test = manager + " run test"
	}
	return p.withGitHub(d, "codeload.github.com", "git+https://github.com/", `"github:`), d.has("package.json")
}

// provide returns the start of a command that first installs a program, if that is missing.
func provide(program, install string) string {
	return "(command -v " + program + " >/dev/null || " + install + ") && "
}
