package containertest

import (
	"strings"
	"testing"
)

// Docker runs the docker command and returns the words of its output. A failure ends the test.
func Docker(t testing.TB, args ...string) []string {
	t.Helper()
	out, err := run("docker", args...)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(out)
}

// RemoveCaches removes the cache volumes of a workspace when the test ends. Call it before opening the sandbox,
// which must close first.
func RemoveCaches(t testing.TB, workspace string) {
	t.Cleanup(func() {
		for _, name := range Docker(t, "volume", "ls", "--quiet", "--filter", "label=nestbox.cache="+workspace) {
			Docker(t, "volume", "rm", name)
		}
	})
}
