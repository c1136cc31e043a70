package containertest_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
)

// afterWaiting runs a command in a container that has been idle for long enough to start its shell.
func (x *box) afterWaiting(t *testing.T, idle time.Duration, spec container.Spec) outcome {
	t.Helper()
	if _, err := x.Probe(t.Context(), x.mounts); err != nil {
		t.Fatal(err)
	}
	time.Sleep(idle)
	return x.run(t, spec)
}

func TestAShellThatWasStartedEarlyIsLikeAnyOther(t *testing.T) {
	onEveryEngine(t, func(t *testing.T, b engine) {
		x := openBox(t, b, container.Options{Image: hostImage(t)})
		idle := 100 * time.Millisecond
		commandLine := container.Spec{Script: `cat /proc/$$/cmdline`}
		for !strings.Contains(x.afterWaiting(t, idle, commandLine).output, "read -u 3") {
			idle *= 2
			if idle > 10*time.Second {
				t.Fatal("no shell is started early")
			}
		}
		if err := os.Symlink(".", filepath.Join(x.dir, "link")); err != nil {
			t.Fatal(err)
		}
		writeFile(t, filepath.Join(x.dir, "rc"), "echo read >>read; echo rc")
		const describe = `export -p; compgen -v; declare -F; pwd; echo $0 $# $- $LINENO ~ ` +
			`${#WIDE} $((SECONDS < 60)); ls /proc/self/fd
			cat /proc/self/oom_score_adj; umask; cat; nosuch; export NEW=1; cd /usr`
		for name, state := range map[string]container.State{
			"fresh": {},
			"carried": {Dir: x.dir + "/link", Env: []string{
				"OLDPWD=/tmp", "WIDE=三\n'\"$x\\", "BYTES=\xff\r", "PAGER", "REPLY=1", "CDPATH=/",
			}},
			"start-up":      {Env: []string{"BASH_ENV=" + x.dir + "/rc", "BASH_FUNC_f%%=() { :; }"}},
			"odd name":      {Env: []string{"a.b=1"}},
			"locale":        {Env: []string{"LANG=C", "WIDE=三"}},
			"other locale":  {Env: []string{"LANG=xx_XX.UTF-8", "WIDE=三"}},
			"old directory": {Env: []string{"OLDPWD=/gone"}},
		} {
			early := x.afterWaiting(t, idle, container.Spec{Script: describe, State: state})
			// A shell with a stdin is never started early.
			late := x.run(t, container.Spec{Script: describe, State: state, Stdin: strings.NewReader("")})
			if early.output != late.output || early.Leftover || !slices.Equal(early.State.Env, late.State.Env) {
				t.Errorf("%s: early: %+v\nlate: %+v", name, early, late)
			}
		}
		wantFile(t, filepath.Join(x.dir, "read"), "read\nread\n")
	})
}
