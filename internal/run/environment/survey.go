package environment

import (
	"context"
	"path"
	"slices"
	"strings"
)

const (
	// maxSurvey bounds a survey's characters.
	maxSurvey = 8 << 20
	// maxOutputs bounds the paths that each run looks for, and maxWitnesses those of them in one dependency directory.
	maxOutputs, maxWitnesses = 200, 5
)

// dependencyDirs are where package managers put a project's dependencies.
var dependencyDirs = []string{"node_modules", ".venv", "venv", "vendor", "Pods"}

// locks are the files that pin a project's dependencies.
var locks = []string{
	"*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "npm-shrinkwrap.json",
	"pylock*.toml", "requirements*.txt", "*-requirements.txt", "constraints*.txt", "environment.y*ml",
	"go.mod", "go.sum", "go.work", "go.work.sum", "Package.resolved", "cabal.project.freeze", "Manifest.toml",
	"pom.xml", "build.gradle", "build.gradle.kts", "*.versions.toml", "build.sbt", "deps.edn", "*.csproj",
}

// manifests say what to install where none of their own lock files is beside them.
var manifests = []struct {
	name  string
	locks []string
}{
	{"package.json", []string{"package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock", "bun.lockb"}},
	{"pyproject.toml", []string{"uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"}},
	{"setup.py", nil}, {"setup.cfg", nil}, {"Pipfile", []string{"Pipfile.lock"}},
	{"Cargo.toml", []string{"Cargo.lock"}}, {"Gemfile", []string{"Gemfile.lock"}},
	{"composer.json", []string{"composer.lock"}},
}

// survey returns the workspace's paths as commands see them, which may be in a copy. It goes five levels deep, and one
// into a dependency directory.
func (m *Maker) survey(ctx context.Context) (paths []string, err error) {
	script := "find . -maxdepth 5 -name .git -prune"
	for _, dir := range dependencyDirs {
		script += " -o -path '*/" + dir + "/*' -prune -print"
	}
	text, err := m.Executor.Inspect(ctx, m.Root.Agent.ForStage(nil, nil), script+" -o -print", maxSurvey)
	for line := range strings.Lines(text) {
		if name, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), "./"); ok {
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	return paths, err
}

func isDependencyDir(name string) bool { return slices.Contains(dependencyDirs, path.Base(name)) }

// lockFiles returns those of the sorted paths on which an install depends.
func lockFiles(paths []string) (found []string) {
	for _, name := range paths {
		dir, base := path.Split(name)
		if !isDependencyDir(dir) && (isLock(dir, base) || isUnlockedManifest(paths, dir, base)) {
			found = append(found, name)
		}
	}
	return found
}

func isLock(dir, base string) bool {
	// A hidden *.lock is some program's mutex.
	return !strings.HasPrefix(base, ".") && slices.ContainsFunc(locks, func(pattern string) bool {
		matches, _ := path.Match(pattern, base)
		return matches
	}) || path.Base(dir) == "requirements" && path.Ext(base) == ".txt"
}

func isUnlockedManifest(paths []string, dir, base string) bool {
	for _, manifest := range manifests {
		if manifest.name == base {
			// The lock file of a monorepo is at its root.
			return !slices.ContainsFunc(manifest.locks, func(lock string) bool {
				return has(paths, dir+lock) || has(paths, lock)
			})
		}
	}
	return false
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// outputs returns paths whose absence shows that an install's results are gone: the topmost of those that it has added,
// and each dependency directory with a few of its entries. An install that finds those in place may add nothing.
func outputs(before, after []string) (found []string) {
	witnesses := map[string]int{}
	for _, name := range after {
		dir, base := path.Dir(name), path.Base(name)
		switch {
		case isDependencyDir(dir):
			if !strings.HasPrefix(base, ".") && witnesses[dir] < maxWitnesses {
				witnesses[dir]++
				found = append(found, name)
			}
		case isDependencyDir(name), !has(before, name) && (dir == "." || has(before, dir)) && base != "__pycache__":
			found = append(found, name)
		}
	}
	slices.SortStableFunc(found, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	return found[:min(len(found), maxOutputs)]
}
