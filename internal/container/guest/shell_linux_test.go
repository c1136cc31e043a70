package guest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The scripts here are the test's own, so they may run outside a container.
func runScript(t *testing.T, shell, script string, env ...string) (output string, code int, dir string) {
	t.Helper()
	dir = t.TempDir()
	if err := storeScript(dir, script); err != nil {
		t.Fatal(err)
	}
	argv := shellArgv(shell, dir, script)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append([]string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8"}, env...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode(), dir
}

func shells(t *testing.T) []string {
	found := []string{"/bin/bash", "/bin/sh"}
	if busybox, err := exec.LookPath("busybox"); err == nil {
		ash := filepath.Join(t.TempDir(), "sh")
		if err := os.Symlink(busybox, ash); err != nil {
			t.Fatal(err)
		}
		found = append(found, ash)
	}
	return found
}

func TestStateSurvivesEveryWayOut(t *testing.T) {
	const change = "cd /usr; export A=1\n"
	for _, c := range []struct {
		script, output string
		code           int
		bashOnly       bool
	}{
		{script: change + "echo hi", output: "hi\n"},
		{script: change + "false", code: 1},
		{script: change + "exit 7", code: 7},
		{script: change + "set -e; false; echo no", code: 1},
		{script: change + "set -euC; echo hi", output: "hi\n"},
		{script: change + "exec echo hi", output: "hi\n"},
		{script: change + "exec >/dev/null; echo hidden"},
		{script: change + "PATH=; false; exec 3>&1; echo $?", output: "0\n"},
		{script: change + "(cd /; exec true); (exit 4); echo $?", output: "4\n"},
		{script: "trap 'echo bye $?' EXIT\n" + change + "false", output: "bye 1\n", code: 1},
		{script: "trap 'echo bye' EXIT\n" + change + "false; exit", output: "bye\n", code: 1},
		{script: "trap 'echo bye' EXIT; die() { exit 3; }\n" + change + "die", output: "bye\n", code: 3},
		{script: "set -e; trap 'echo bye' EXIT\n" + change + "false", output: "bye\n", code: 1, bashOnly: true},
		{
			script: change + "false | true; echo ${PIPESTATUS[*]} exec; echo $_",
			output: "1 0 exec\nexec\n", bashOnly: true,
		},
		{script: change + "set -x; : exec", output: "++ : exec\n", bashOnly: true},
		{script: change + "nope", output: "bash: line 2: nope: command not found\n", code: 127, bashOnly: true},
	} {
		for _, shell := range shells(t) {
			if c.bashOnly && shell != "/bin/bash" {
				continue
			}
			output, code, dir := runScript(t, shell, c.script)
			cwd, env, _ := readState(dir)
			if output != c.output || code != c.code || cwd != "/usr" || env["A"] != "1" {
				t.Errorf("%s: %q gave %q, code %d, directory %q, A=%q", shell, c.script, output, code, cwd, env["A"])
			}
		}
	}
}

func TestAnyValueCarriesOver(t *testing.T) {
	pieces := []string{
		"'", `"`, `\`, "$", "`", "\n", "\r", "\t", " ", "~", "*", "!", "%s", "$(x)",
		"é", "中", "\x01", "\x1b", "\xff", "a", "=",
	}
	shells := shells(t)
	for seed := range 40 {
		value := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Example(seed), "")
		for _, shell := range shells {
			_, _, dir := runScript(t, shell, "export UNSET_ONE", "V="+value)
			_, env, _ := readState(dir)
			if got, ok := env["V"]; !ok || got != value {
				t.Errorf("%s: %q came back as %q", shell, value, got)
			}
			if _, ok := env["UNSET_ONE"]; ok {
				t.Errorf("%s: a name without a value was carried", shell)
			}
		}
	}
}
