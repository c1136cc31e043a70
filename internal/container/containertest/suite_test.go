package containertest_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
)

var smallLimits = container.Limits{Memory: 64 << 20, CPUs: 1, PIDs: 64, Disk: 8 << 20}

func hostImage(t testing.TB) string {
	needHostFiles(t)
	if runtime.GOOS != "linux" {
		t.Skip("the host image needs Linux")
	}
	return "host"
}

// TestSuite holds what is true of a command on every engine, in every image and for every user.
func TestSuite(t *testing.T) {
	t.Setenv("NESTBOX_TEST_SECRET", "of the host")
	images := map[string]func(testing.TB) string{
		"host": hostImage, "debian": containertest.Debian,
		"busybox": containertest.Busybox, "entrypoint": containertest.Entrypoint,
	}
	onEveryEngine(t, func(t *testing.T, b engine) {
		for name, image := range images {
			for user, uid := range map[string]int{"root": 0, "user": cmp.Or(os.Getuid(), 4242)} {
				t.Run(name+"-"+user, func(t *testing.T) {
					t.Parallel()
					x := openBox(t, b, container.Options{Image: image(t), UID: uid, GID: uid, Limits: smallLimits})
					t.Run("hardening", x.testHardening)
					t.Run("ordinary", x.testOrdinaryCommands)
					t.Run("mounts", x.testMounts)
					t.Run("no-mounts", x.testNoMounts)
					t.Run("processes", x.testProcesses)
					t.Run("limits", x.testLimits)
					t.Run("state", x.testState)
				})
			}
		}
	})
}

func (x *box) testHardening(t *testing.T) {
	checks := []check{
		{`while read -r _ at _ options _; do case $at in /|/usr) echo ${options%%,*};; esac; done ` +
			`</proc/mounts | sort -u`, "ro"},
		{`for d in / /etc /usr/bin /.nestbox /.nestbox/bin; do touch $d/new 2>/dev/null && echo wrote $d; done`, ""},
		{`cat /proc/self/oom_score_adj; echo $(($(cat /proc/1/oom_score_adj) < 500))`, "1000\n1"},
		{`env | grep NESTBOX_TEST_SECRET; grep docker.sock /proc/mounts`, ""},
	}
	if x.engine.gVisor {
		x.checkAll(t, append(checks, gVisorHardening...))
		return
	}
	checks = append(checks, []check{
		{`grep -c '^Cap...:.0*$' /proc/self/status`, "5"},
		{`grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status`, "NoNewPrivs:\t1\nSeccomp:\t2"},
		// Some kernels give every network namespace tunnel devices, which are down.
		{`for i in /sys/class/net/*/flags; do [ $(($(cat $i) & 1)) = 1 ] && echo $i; done`, "/sys/class/net/lo/flags"},
		{`for f in fd/0 fd/1 mem environ; do (: </proc/1/$f) 2>/dev/null && echo opened $f; done`, ""},
		{`ls /proc/self/fd | tr -d '\n'`, "0123"},
		{`grep SigIgn /proc/self/status | tr -d '\t0'`, "SigIgn:"},
	}...)
	if !containertest.NoCgroup() {
		// cgroup v2 has one directory, and v1 one for each controller.
		const cgroup = "cd /sys/fs/cgroup; "
		checks = append(checks, []check{
			{cgroup + `cat memory.max 2>/dev/null || cat memory/memory.limit_in_bytes`, "67108864"},
			{cgroup + `cat memory.swap.max 2>/dev/null || ` +
				`echo $(($(cat memory/memory.memsw.limit_in_bytes) - 67108864))`, "0"},
			{cgroup + `cat pids.max 2>/dev/null || cat pids/pids.max`, "64"},
			{cgroup + `cat cpu.max 2>/dev/null || echo $(cat cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us)`,
				"100000 100000"},
		}...)
	}
	x.checkAll(t, checks)
}

func (x *box) testOrdinaryCommands(t *testing.T) {
	uid, inside := x.options.UID, x.options.UID
	if x.engine.rootless {
		uid, inside = os.Getuid(), 0
	}
	x.checkAll(t, []check{
		{`whoami; id -u; id -g`, fmt.Sprintf("%s\n%d\n%[2]d", x.Info().User, inside)},
		{`pwd; echo $HOME`, x.dir + "\n" + container.Home},
		{`for name in localhost $(uname -n); do grep ^127.0.0.1 /etc/hosts | grep -qw $name || echo $name; done`, ""},
		{`if command -v getent >/dev/null; then getent hosts localhost; else hostname -i; fi | ` +
			`grep -cE '^(127.0.0.1|::1)'`, "1"},
		{`for d in /tmp ~ .; do printf '#!/bin/sh\necho ran' >$d/program; chmod +x $d/program; $d/program; done`,
			"ran\nran\nran"},
		{`grep -c ' /tmp ' /proc/mounts`, "1"},
		{`mkdir -p ~/.cache/tool && echo made`, "made"},
		{`cat; echo stdin is empty`, "stdin is empty"},
		{`echo 1; echo 2 >&2; echo 3`, "1\n2\n3"},
		{`echo $PAGER $GIT_EDITOR $GIT_TERMINAL_PROMPT`, "cat true 0"},
		{"wc -c <<'END'\n" + strings.Repeat(strings.Repeat("x", 99)+"\n", 2000) + "END", "200000"},
		{`yes | head -n 1`, "y"},
	})
	if x.engine.remote {
		x.sh(t, "stat -c %u:%g program").want(t, 0, fmt.Sprintf("%d:%[1]d\n", uid))
		return
	}
	info, err := os.Stat(filepath.Join(x.dir, "program"))
	if err != nil {
		t.Fatal(err)
	}
	// Elsewhere the engine's file sharing chooses the owner.
	owner := info.Sys().(*syscall.Stat_t)
	if runtime.GOOS == "linux" && (int(owner.Uid) != uid || int(owner.Gid) != uid) {
		t.Errorf("a new file belongs to %d:%d, want %d", owner.Uid, owner.Gid, uid)
	}
}

func (x *box) testNoMounts(t *testing.T) {
	script := `pwd; for d in /tmp ~; do printf '#!/bin/sh\necho ran' >$d/p && chmod +x $d/p && $d/p; done`
	x.run(t, container.Spec{Script: script, Mounts: []container.Mount{}}).want(t, 0, container.Home+"\nran\nran\n")
}

func (x *box) testProcesses(t *testing.T) {
	// There are more orphans than pids, so they must be reaped as they end.
	// Before that, signals come so fast that one arrives during the handler of another.
	signals := "for i in $(seq 20); do for signal in $(seq 64); do kill -$signal 1; done; done 2>/dev/null\n"
	if x.engine.gVisor {
		// gVisor does not shield PID 1.
		if got, err := x.try(t.Context(), container.Spec{Script: "kill -9 1; sleep 600"}); err == nil {
			t.Errorf("a killed guest gave %+v", got)
		}
		signals = ""
	}
	got := x.sh(t, signals+`for i in $(seq 100); do (true &); sleep 0.002; done
		echo alive; kill 0; sleep 600`)
	got.want(t, 128+int(syscall.SIGTERM), "alive\n")

	got = x.sh(t, `sleep 600 & setsid sleep 600 >/dev/null 2>&1 & echo started; exit 137`)
	got.want(t, 137, "started\n")
	if !got.Leftover {
		t.Error("the background processes are not reported")
	}

	script := `mkfifo /tmp/fifo; tee log </tmp/fifo & exec >/tmp/fifo; echo through tee`
	if x.sh(t, `[ "$BASH" ]`).ExitCode == 0 {
		script = `exec > >(tee log); echo through tee`
	}
	x.sh(t, script).want(t, 0, "through tee\n")
	x.wantFile(t, filepath.Join(x.dir, "log"), "through tee\n")
}

func (x *box) testCgroupLimits(t *testing.T) {
	x.sh(t, `{ dd if=/dev/zero of=/dev/null bs=256M count=1 | cat; } 2>/dev/null; echo after`).
		want(t, 0, "after\n", container.LimitMemory)

	bomb := x.run(t, container.Spec{
		Script:  `echo before; exec 2>/dev/null; bomb() { bomb & bomb & sleep 600; }; bomb & sleep 600`,
		Timeout: containertest.Stretch(2 * time.Second),
	})
	if bomb.output != "before\n" || !slices.Contains(bomb.Hit, container.LimitPIDs) {
		t.Errorf("a fork bomb gave %+v", bomb)
	}
}

func (x *box) testLimits(t *testing.T) {
	second := containertest.Stretch(time.Second)
	x.run(t, container.Spec{Script: `trap '' TERM; echo before; sleep 600`, Timeout: second}).
		want(t, 137, "before\n", container.LimitTime)

	flood := x.run(t, container.Spec{Script: `yes`, MaxOutput: 1 << 20})
	if !slices.Equal(flood.Hit, []container.Limit{container.LimitOutput}) || len(flood.output) < 1<<20 {
		t.Errorf("endless output gave %d bytes, and the limits %v", len(flood.output), flood.Hit)
	}

	if x.engine.gVisor {
		x.testGVisorLimits(t)
		return
	}
	if !containertest.NoCgroup() {
		x.testCgroupLimits(t)
	}
	disk := x.sh(t, `dd if=/dev/zero of=/tmp/big bs=1M count=12 2>/dev/null; sleep 600`)
	if !slices.Equal(disk.Hit, []container.Limit{container.LimitDisk}) {
		t.Errorf("writing past the disk limit gave %+v", disk)
	}
}

func (x *box) testState(t *testing.T) {
	first := x.sh(t, `mkdir '/tmp/a b' && cd '/tmp/a b'; export KEPT='one "two"
三'; LOCAL=1; unset PAGER; echo note >~/note; exit 3`)
	first.want(t, 3, "")
	script := `pwd; echo "$KEPT|$LOCAL|$PAGER"; cat ~/note; rmdir "$PWD"`
	second := x.run(t, container.Spec{State: first.State, Script: script})
	second.want(t, 0, "/tmp/a b\none \"two\"\n三||\nnote\n")
	third := x.run(t, container.Spec{State: second.State, Script: `pwd; echo "${KEPT%% *}"`})
	third.want(t, 0, x.dir+"\none\n")
	if !third.DirGone || second.DirGone {
		t.Errorf("DirGone is %v before the directory is deleted and %v after", second.DirGone, third.DirGone)
	}
}
