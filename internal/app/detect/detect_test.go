package detect

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/policy/egress"
)

// project makes files from NAME or NAME=TEXT.
func project(t *testing.T, files ...string) string {
	root := t.TempDir()
	for _, file := range files {
		name, text, _ := strings.Cut(file, "=")
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	return root
}

func TestParts(t *testing.T) {
	const scripts = `package.json={"scripts": {"test": "jest"}}`
	for _, tc := range []struct {
		// files are separated by |. install is how that command ends.
		files, lock, install, test, host string
	}{
		{"go.mod|go.sum", "go.sum", "go mod download", "go test ./...", "@go:read"},
		{"go.mod|vendor/modules.txt", "go.mod", "", "go test ./...", ""},
		{"a b/go.mod|docs/package.json", "a b/go.mod", "(cd './a b' && go mod download)",
			"(cd './a b' && go test ./...)", "@go:read"},
		{"Cargo.toml=[workspace]|Cargo.lock", "Cargo.lock", "cargo fetch --locked",
			"cargo test --offline --workspace", "@crates:read"},
		{scripts + "|package-lock.json", "package-lock.json", "npm ci", "npm run test", "@npm:read"},
		{`package.json={"scripts": {"test": "echo no test specified"}}`, "package.json", "--no-package-lock", "",
			"@npm:read"},
		{scripts + "|yarn.lock", "yarn.lock", "yarn install --frozen-lockfile", "yarn run test", "@npm:read"},
		{scripts + "|yarn.lock|.yarnrc.yml", "yarn.lock", "corepack yarn install --immutable",
			"corepack yarn run test", "repo.yarnpkg.com"},
		{"package.json=\ufeff" + `{"packageManager": "pnpm@9.1.0+sha; rm x"}|pnpm-lock.yaml|yarn.lock`,
			"pnpm-lock.yaml", "npm install -g pnpm@9.1.0) && pnpm install --frozen-lockfile", "", "@npm:read"},
		{"requirements.txt|requirements-dev.txt=pytest", "requirements.txt",
			"-r requirements.txt -r requirements-dev.txt pytest", "python3 -m pytest", "@pypi:read"},
		{"pyproject.toml=[project]\r\n[project.optional-dependencies]\r\ndocs = []\r\ntest = []\r\n" +
			"|tests/test_a.py=import unittest", "pyproject.toml", "-e '.[test]'",
			"python3 -m unittest discover -s tests", "@pypi:read"},
		{"pyproject.toml|uv.lock|conftest.py", "uv.lock", "uv sync --frozen", "uv run --no-sync python -m pytest",
			"@pypi:read"},
		{"pyproject.toml=[tool.poetry]|poetry.lock|manage.py", "poetry.lock", "poetry install",
			"poetry run python manage.py test", "@pypi:read"},
		{"pom.xml|mvnw", "pom.xml", "ignore=true", "sh mvnw -B --offline test", "@maven:read"},
		{"build.gradle.kts", "build.gradle.kts", "testClasses", "gradle --no-daemon --offline cleanTest test",
			"@gradle:read"},
		{"Gemfile|Gemfile.lock=remote: https://github.com/a/b|.rspec", "Gemfile.lock", "bundle install",
			"bundle exec rspec", "@github:read"},
		{"Makefile=all:\ncheck: all|pyproject.toml=[tool.black]", "", "", "make check", ""},
	} {
		parts := Parts(project(t, strings.Split(tc.files, "|")...))
		if len(parts) != 1 {
			t.Fatalf("%s: got %+v", tc.files, parts)
		}
		p := parts[0]
		if p.Lock != tc.lock || !strings.HasSuffix(p.Install, tc.install) || tc.install == "" && p.Install != "" ||
			p.Test != tc.test || tc.host != "" && !slices.Contains(p.Hosts, tc.host) {
			t.Errorf("%s: got %+v", tc.files, p)
		}
		for _, host := range p.Hosts {
			if _, err := egress.ParseRules(host); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestAMissingToolchainIsProvided(t *testing.T) {
	parts := Parts(project(t, "go.mod", "Gemfile", "Rakefile"))
	onlyGo := func(program string) bool { return program == "go" }
	p := Propose(parts, Machine{Has: onlyGo, CanInstall: true})
	if p.Image != "" || len(p.Setup) != 1 || !strings.Contains(p.Setup[0], "install -y ruby-bundler") ||
		p.Test != "go test ./... && bundle exec rake test" ||
		!slices.Equal(p.Hosts, []string{"@apt:read", "@go:read", "@rubygems:read"}) {
		t.Errorf("with apt: got %+v", p)
	}
	if p = Propose(parts, Machine{Has: onlyGo}); p.Image != "golang" || len(p.Setup) != 1 {
		t.Errorf("without apt: got %+v", p)
	}
}
