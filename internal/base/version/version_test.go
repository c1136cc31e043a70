package version

import (
	"runtime/debug"
	"testing"
)

func TestDescribe(t *testing.T) {
	const pseudo = "v0.0.0-20260102030405-0123456789ab"
	checkout := func(modified string) []debug.BuildSetting {
		return []debug.BuildSetting{
			{Key: "vcs.revision", Value: "0123456789abcdef0123456789abcdef01234567"},
			{Key: "vcs.modified", Value: modified},
		}
	}
	for _, c := range []struct {
		build, module string
		settings      []debug.BuildSetting
		want          string
	}{
		{"go build", pseudo, checkout("false"), "devel (commit 0123456789ab)"},
		{"go build with edits", pseudo + "+dirty", checkout("true"), "devel (commit 0123456789ab, modified)"},
		{"go build at a tag", "v1.2.0", checkout("false"), "v1.2.0 (commit 0123456789ab)"},
		{"go build at a tag with edits", "v1.2.0+dirty", checkout("true"), "v1.2.0 (commit 0123456789ab, modified)"},
		{"go install of a tag", "v1.2.0", nil, "v1.2.0"},
		{"go install of a commit", pseudo, nil, pseudo},
		{"go run", "(devel)", nil, "devel"},
		{"no build information", "", nil, "devel"},
	} {
		got := describe(&debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: c.settings})
		if got != c.want {
			t.Errorf("%s gives %q, want %q", c.build, got, c.want)
		}
	}
}

func TestReleaseWins(t *testing.T) {
	release = "1.2.3"
	t.Cleanup(func() { release = "" })
	if String() != "1.2.3" || Long() != "1.2.3" {
		t.Errorf("the release is called %q and %q", String(), Long())
	}
}
