package guest

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

func shellIn(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestReadsAreWhatACommandDependsOn(t *testing.T) {
	for script, want := range map[string]string{
		"true; cd sub; test -e b":         "",
		"cat a sub/b empty":               "a empty sub/b",
		"echo sub/*":                      "sub",
		"ls":                              ".",
		"./tool":                          "tool",
		"echo x >new; cat new; echo y >a": "",
		"mv a moved; cat moved":           "a",
	} {
		dir := t.TempDir()
		shellIn(t, dir, "mkdir sub; echo 1 | tee a >sub/b; : >empty; echo '#!/bin/sh' >tool; chmod +x tool")
		finish := watchReads(dir)
		shellIn(t, dir, script)
		reads := finish()
		if got := strings.Join(protocol.Convert[string](reads.Paths), " "); got != want || reads.Unknown {
			t.Errorf("%s has read %q (unknown: %t), want %q", script, got, reads.Unknown, want)
		}
	}
	if reads := watchReads(t.TempDir() + "/missing")(); !reads.Unknown {
		t.Errorf("without a watch, the reads are %v", reads)
	}
}

func TestKeptHomeFillsOnlyTheGaps(t *testing.T) {
	dir := t.TempDir()
	shellIn(t, dir, "mkdir -p kept/.local/bin kept/go home/.local; "+
		"echo kept | tee kept/rc kept/go/a >kept/.local/bin/b; echo own >home/rc")
	linkKept(dir+"/kept", dir+"/home")
	linkKept(dir+"/kept", dir+"/home")
	if got := shellIn(t, dir+"/home", "cat rc go/a .local/bin/b; ls go"); got != "own\nkept\nkept\na\n" {
		t.Errorf("the home shows %q", got)
	}
}
