package guest

import (
	"os/exec"
	"testing"
	"time"
)

func TestAMonitorNoticesEveryKindOfChange(t *testing.T) {
	for script, want := range map[string]bool{
		"cat refs/main; ls -R":                       true,
		"echo b >refs/main":                          false,
		"cp -p refs/main ../t; cp -p ../t refs/main": false,
		"chmod 600 refs/main":                        false,
		"mv refs/main refs/other":                    false,
		"mkdir refs/new":                             false,
		"rm -r refs":                                 false,
	} {
		dir := t.TempDir()
		run := func(script string) {
			shell := exec.Command("sh", "-ec", script)
			shell.Dir = dir
			if out, err := shell.CombinedOutput(); err != nil {
				t.Fatalf("%s: %v: %s", script, err, out)
			}
		}
		run("mkdir -p git/refs; echo a >git/refs/main")
		// The kernel's clock for files is coarse.
		time.Sleep(20 * time.Millisecond)
		untouched := monitor(dir + "/git")
		run("cd git; " + script)
		if got := untouched(); got != want {
			t.Errorf("after %q, untouched is %t", script, got)
		}
	}
	for _, unknown := range []string{"", "/no/such/directory", "/usr"} {
		if monitor(unknown)() {
			t.Errorf("%q counts as untouched", unknown)
		}
	}
}
