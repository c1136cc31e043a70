// Package detect works out from a project's files how its dependencies are installed and its tests are run. It runs
// nothing, and follows no link out of the project.
package detect

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/nestbox/nestbox/internal/base/textfile"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// maxRead is how much of a file is looked at.
const maxRead = 1 << 20

// Part is a language of a project. Its commands start in the project's root, and either may be "".
type Part struct {
	Language string
	// Lock is the file that lists the dependencies, from the root.
	Lock          string
	Install, Test string
	// Hosts are the network rules that Install needs.
	Hosts     []string
	Toolchain Toolchain
}

// Toolchain is a Program that a Part needs, with the Debian Packages and the Image that have it.
type Toolchain struct{ Program, Packages, Image string }

// Parts returns the languages in a project's root or, if that has none, in the directories directly below it.
func Parts(root string) []Part {
	parts := dir{root: root}.parts()
	if len(parts) == 0 {
		entries, _ := os.ReadDir(root)
		for _, entry := range entries {
			if name := entry.Name(); entry.IsDir() && name[0] != '.' && !slices.Contains(notTheProject, name) {
				parts = append(parts, dir{root, name}.parts()...)
			}
		}
	}
	top := dir{root: root}
	tested := slices.ContainsFunc(parts, func(p Part) bool { return p.Test != "" })
	for _, target := range []string{"test", "check"} {
		if !tested && strings.Contains("\n"+top.text("Makefile"), "\n"+target+":") {
			return append(parts, Part{
				Language: "make", Test: "make " + target, Toolchain: Toolchain{"make", "build-essential", "gcc"},
			})
		}
	}
	return parts
}

var notTheProject = []string{"doc", "docs", "example", "examples", "node_modules", "testdata", "third_party", "vendor"}

// dir is the directory name below root, or root itself.
type dir struct{ root, name string }

func (d dir) parts() (parts []Part) {
	for _, find := range []func(dir) (Part, bool){goPart, rustPart, javaPart, rubyPart, pythonPart, nodePart} {
		if part, found := find(d); found {
			part.Lock, part.Install, part.Test = path.Join(d.name, part.Lock), d.in(part.Install), d.in(part.Test)
			parts = append(parts, part)
		}
	}
	return parts
}

func (d dir) in(command string) string {
	if d.name == "" || command == "" {
		return command
	}
	// Only a NUL cannot be quoted, and no name has one.
	quoted, _ := syntax.Quote("./"+d.name, syntax.LangBash)
	return "(cd " + quoted + " && " + command + ")"
}

func (d dir) has(name string) bool {
	_, err := os.Lstat(filepath.Join(d.root, d.name, name))
	return err == nil
}

// first returns the first of the names that is there, or "".
func (d dir) first(names ...string) string {
	if i := slices.IndexFunc(names, d.has); i >= 0 {
		return names[i]
	}
	return ""
}

// text returns "" for a file that cannot be read.
func (d dir) text(name string) string {
	data, _, _ := locate.ReadFile(d.root, path.Join(d.name, name), maxRead)
	return textfile.Lenient(data)
}

// HostsOf returns the network rules that a program needs to install packages.
func HostsOf(program string) []string {
	switch program {
	case "apt", "apt-get":
		return []string{"@apt:read"}
	case "apk":
		return []string{"dl-cdn.alpinelinux.org"}
	case "go":
		return []string{"@go:read"}
	case "npm", "npx", "yarn", "pnpm", "bun", "corepack":
		return []string{"@npm:read"}
	case "pip", "pip3", "pipx", "pipenv", "uv", "poetry":
		return []string{"@pypi:read"}
	case "cargo":
		return []string{"@crates:read"}
	case "mvn", "mvnw":
		return []string{"@maven:read"}
	case "gradle", "gradlew":
		// Its own releases are kept at GitHub.
		return []string{"@maven:read", "@gradle:read", "@github:read"}
	case "gem", "bundle":
		return []string{"@rubygems:read"}
	}
	return nil
}
