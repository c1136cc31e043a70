package completion

import (
	"strings"
	"testing"
)

// A script offers a source that it does not know as if it were a word.
func TestEveryScriptHandlesEverySource(t *testing.T) {
	sources := Choices{Files: true, Dirs: true, Runs: true, Program: true}.Sources()
	if len(sources) != 4 {
		t.Fatalf("the sources are %q, want four", sources)
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		var script strings.Builder
		if err := Write(&script, shell, Program{}); err != nil {
			t.Fatal(err)
		}
		for _, source := range sources {
			if !strings.Contains(script.String(), source) {
				t.Errorf("the script for %s has no case for %s", shell, source)
			}
		}
	}
}
