package risk

import (
	"strings"
	"testing"
)

func TestKinds(t *testing.T) {
	rules := Rules{Allowlist: []string{"sudo ls"}, DoubleConfirm: []string{"mv"}}
	for script, want := range map[string]string{
		"echo >a; echo >b": "writes files",
		"go test; rm -r src": "go builds, tests or installs; rm deletes files; " +
			"rm deletes folders recursively",
		"git push --force":                  "git push changes the repository; git push rewrites the remote",
		"rm a; mv a b":                      "",
		"rm a; sudo ls":                     "",
		"sudo id":                           "",
		"rm a; $(cat name) x":               "",
		"rm a; if":                          "",
		"a;b;c;d;e;f;g;h;i;j;k;l;m;n;o;p;q": "",
	} {
		rating := rules.Rate(script, Environment{UID: 1000, Dir: "/w"})
		if got := strings.Join(rating.Kinds(Low), "; "); got != want {
			t.Errorf("%q has the kinds %q, want %q", script, got, want)
		}
	}
}
