// Package gitsettings finds out how the user has set git up for a repository, and picks what the sandbox's git gets:
// the settings that change a commit's content or authorship, the global ignore and attributes files, and the hooks.
//
// The host's git resolves the configuration, so every scope and every kind of include counts as it does for the user.
// Commands may have written some of those files. So no value is ever run on the host, only listed keys are carried,
// and a setting that names a file has it read only if it cannot be a secret.
package gitsettings

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// Options say whose settings to load, and what must not be trusted or shown. All paths are absolute and hold no links.
type Options struct {
	// Git is the host's git, and Env the user's environment variables.
	Git string
	Env []string
	// Root is the workspace. GitDir holds HEAD, and Common the hooks. They differ in a linked worktree.
	Root, GitDir, Common string
	// Writable lists the directories, apart from the workspace, that commands can write.
	Writable []string
	// Secret reports whether a file must stay out of containers.
	Secret func(path string) bool
}

// Settings are what the sandbox's git gets. The zero value carries nothing.
type Settings struct {
	// Config is the text of a configuration file. It names no file or program of the host, and holds no credential.
	Config string
	// Ignore and Attributes stand for core.excludesFile and core.attributesFile.
	Ignore, Attributes File
	// HooksPath is set if git can use a directory of hooks in the workspace as it is. Otherwise Hooks stands for it.
	HooksPath string
	Hooks     []Hook
	// LFS is nil unless the user has Git LFS. Filters are all the others, whose programs stay on the host.
	LFS     *LFS
	Filters []Filter
	// Signs is set if the user's commits are signed.
	Signs bool
	// Warnings tell the user what was left out.
	Warnings []string
}

// File is a file that a setting names. At most one of its fields is set.
type File struct {
	// Path is set for a file of the workspace. The sandbox reads that itself, so masks apply.
	Path string
	Data []byte
}

// systemAttributes has a lower precedence than the user's own attributes.
const systemAttributes = "/etc/gitattributes"

type loader struct {
	Options
	entries  []entry
	settings Settings
}

// Load starts one process, `git config`. It fails if git cannot read the configuration.
func Load(ctx context.Context, options Options) (*Settings, error) {
	l := &loader{Options: options}
	if err := l.list(ctx); err != nil {
		return nil, fmt.Errorf("cannot read your git settings: %w; check them with `git config --list`", err)
	}
	s := &l.settings
	s.Config = carried(slices.Concat(l.entries, l.identityFromEnv()))
	s.Ignore = l.file("core.excludesFile", "ignore", "exclude")
	s.Attributes = l.file("core.attributesFile", "attributes")
	if s.Attributes.Path == "" && l.getenv("GIT_ATTR_NOSYSTEM") == "" {
		if system := l.fileAt("the attributes file", entry{value: systemAttributes}, "attributes"); system.Data != nil {
			s.Attributes.Data = slices.Concat(system.Data, []byte("\n"), s.Attributes.Data)
		}
	}
	l.loadHooks()
	l.loadFilters()
	s.Signs = l.get("commit.gpgSign").isTrue()
	return s, nil
}

// identityFromEnv returns the settings that stand for the variables with which git can be given an identity.
func (l *loader) identityFromEnv() []entry {
	var entries []entry
	if email := l.getenv("EMAIL"); email != "" && l.get("user.email").value == "" {
		entries = append(entries, entry{section: "user", key: "email", value: email})
	}
	for _, role := range []string{"author", "committer"} {
		for _, key := range []string{"name", "email"} {
			if value := l.getenv(strings.ToUpper("git_" + role + "_" + key)); value != "" {
				entries = append(entries, entry{section: role, key: key, value: value})
			}
		}
	}
	return entries
}

// file returns the file that a setting names, or git's default for it, whose name is the first of the words.
func (l *loader) file(setting string, words ...string) File {
	e := l.get(setting)
	if e.key == "" {
		e.value = filepath.Join(cmp.Or(l.getenv("XDG_CONFIG_HOME"), "~/.config"), "git", words[0])
	}
	return l.fileAt(setting, e, words...)
}

func (l *loader) getenv(name string) string {
	for _, variable := range slices.Backward(l.Env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func (l *loader) warn(format string, args ...any) {
	l.settings.Warnings = append(l.settings.Warnings, fmt.Sprintf(format, args...))
}
