package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func wantText(t testing.TB, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s is:\n%s\nwant:\n%s", what, got, want)
	}
}

func contentOf(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// needPrograms skips the test if one is missing. When CI is set it fails the test instead.
func needPrograms(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") != "" {
			t.Fatalf("%v; scripts/test installs it", err)
		} else if err != nil {
			t.Skipf("%v; scripts/test installs it", err)
		}
	}
}

// inSuite reports whether `scripts/test --suite` has chosen the named suite.
func inSuite(name string) bool { return os.Getenv("NESTBOX_SUITE") == name }

// requireSuite skips a test that is too slow for the default suite.
func requireSuite(t testing.TB, name string) {
	t.Helper()
	if !inSuite(name) {
		t.Skipf("`scripts/test --suite %s` runs this", name)
	}
}
