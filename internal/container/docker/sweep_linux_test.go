package docker

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// otherProcess starts a process to stand for another nestbox.
func otherProcess(t *testing.T) (process, *exec.Cmd) {
	t.Helper()
	cmd := exec.Command("sleep", "600")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { end(cmd) })
	p := thisProcess()
	p.pid = cmd.Process.Pid
	p.started, _ = startTime(p.pid)
	return p, cmd
}

func end(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

func TestOwnerIsDead(t *testing.T) {
	live, _ := otherProcess(t)
	gone, cmd := otherProcess(t)
	end(cmd)
	zombie, cmd := otherProcess(t)
	_ = cmd.Process.Kill()
	for unix.Waitid(unix.P_PID, zombie.pid, nil, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
	}
	with := func(p process, change func(*process)) string {
		change(&p)
		return p.String()
	}
	for _, test := range []struct {
		name, label string
		dead        bool
	}{
		{"this process", thisProcess().String(), false},
		{"a live one", live.String(), false},
		{"an ended one", gone.String(), true},
		{"one that nobody has reaped", zombie.String(), true},
		{"a pid used again", with(live, func(p *process) { p.started += "0" }), true},
		{"before a reboot", with(live, func(p *process) { p.boot = "earlier" }), true},
		{"an unknown boot", with(live, func(p *process) { p.boot = "-" }), false},
		{"an unknown start", with(live, func(p *process) { p.started = "-" }), false},
		{"another machine", with(gone, func(p *process) { p.machine, p.boot = "other", "other" }), false},
		{"another pid namespace", with(gone, func(p *process) { p.pids = "pid:[1]" }), false},
		{"no label", "", false},
		{"a negative pid", with(gone, func(p *process) { p.pid = -p.pid }), false},
	} {
		if dead := ownerIsDead(test.label); dead != test.dead {
			t.Errorf("%s: dead is %v", test.name, dead)
		}
	}
}

func TestSweepRemovesARunOnlyOnceItIsDead(t *testing.T) {
	image, run := containertest.Busybox(t), "test-"+strings.ToLower(rand.Text()[:12])
	owner, cmd := otherProcess(t)
	ofRun, ofOwner := labelRun+"="+run, labelOwner+"="+owner.String()
	containertest.Docker(t, "volume", "create", "--label", ofRun, "--label", ofOwner, run)
	// A container that was never started is the one that no closed pipe ends.
	containertest.Docker(t, "create", "--pull=never", "--network=none", "--label", ofRun, "--label", ofOwner,
		"--volume", run+":/v", image)

	// The sweep knows the run from its labels alone.
	t.Setenv("NESTBOX_STATE_DIR", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	e, err := Connect(t.Context(), run+"-next")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []int{2, 0} {
		if _, err := e.sweep(t.Context()); err != nil {
			t.Error(err)
		}
		left := append(containertest.Docker(t, "ps", "--all", "--quiet", "--filter", "label="+ofRun),
			containertest.Docker(t, "volume", "ls", "--quiet", "--filter", "label="+ofRun)...)
		if len(left) != want {
			t.Errorf("the sweep left %v, want %d objects", left, want)
		}
		end(cmd)
	}
	if err := e.Close(t.Context()); err != nil {
		t.Error(err)
	}
}
