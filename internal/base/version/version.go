// Package version names this build.
package version

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// release is set by the linker for a release.
var release string

// unknown stands for the version of a build that is neither a release nor a version of the module.
const unknown = "devel"

// String returns the version as one word, for records and protocols: the release, else the module's version, else
// "devel".
func String() string { return cmp.Or(release, moduleVersion(buildInfo())) }

// Long returns the version for a person to read. For a build in a git checkout it names the commit, and says whether
// the tree was modified. The go command records neither for `go run` or under -buildvcs=false.
func Long() string { return cmp.Or(release, describe(buildInfo())) }

func buildInfo() *debug.BuildInfo {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info
	}
	return &debug.BuildInfo{}
}

func moduleVersion(info *debug.BuildInfo) string {
	if info.Main.Version == "" || info.Main.Version == "(devel)" {
		return unknown
	}
	return info.Main.Version
}

func describe(info *debug.BuildInfo) string {
	var commit, modified string
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			commit = setting.Value[:min(len(setting.Value), 12)]
		case setting.Key == "vcs.modified" && setting.Value == "true":
			modified = ", modified"
		}
	}
	version := moduleVersion(info)
	if commit == "" {
		return version
	}
	// For a commit without a tag the go command makes up a version, which only repeats the commit.
	if strings.Contains(version, commit) {
		version = unknown
	}
	return strings.TrimSuffix(version, "+dirty") + " (commit " + commit + modified + ")"
}
