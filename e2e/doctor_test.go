package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

// onFaultyEngine returns a world whose engine makes containers otherwise than it is asked to.
func onFaultyEngine(t *testing.T, spoil func(*container.CreateRequest)) *world {
	if containertest.SettingName() != "" {
		t.Skip("the faults are made in Docker's own terms")
	}
	w := newWorld(t)
	w.behindSocket(&front{sees: true, spoil: spoil})
	return w
}

func denySignals(request *container.CreateRequest) {
	request.HostConfig.SecurityOpt = []string{`seccomp={"defaultAction":"SCMP_ACT_ALLOW",` +
		`"syscalls":[{"names":["kill","pidfd_send_signal"],"action":"SCMP_ACT_ERRNO"}]}`}
}

func TestLimitsHoldWhereSignalsAreDenied(t *testing.T) {
	w := onFaultyEngine(t, denySignals)
	// This engine does not set no-new-privileges either.
	stdout, _ := w.run(3, "exec", "--", "sh", "-c", "sleep 300 & grep NoNewPrivs /proc/self/status; exit 3")
	if stdout != "NoNewPrivs:\t1\n" {
		t.Errorf("got %q", stdout)
	}
	w.says(124, []string{"timed out"}, "exec", "--timeout", "1s", "--", "sleep", "300")
	w.says(137, []string{"--disk"}, "exec", "--disk", "1m", "--", "sh", "-c",
		"head -c 2000000 /dev/zero >/tmp/filler; sleep 300")
}

func TestNothingRunsAboveAWritableMountInAReadOnlyOne(t *testing.T) {
	var w *world
	w = onFaultyEngine(t, func(request *container.CreateRequest) {
		host := request.HostConfig
		if slices.ContainsFunc(host.Mounts, func(m mount.Mount) bool { return m.Target == w.workspace }) {
			below := filepath.Join(w.workspace, "a disk")
			host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: below, Target: below})
		}
	})
	w.writeFiles(map[string]string{"a disk/file": "mine"})
	w.says(125, []string{"has left the mount " + w.workspace + "/a disk in it writable"},
		"exec", "--read-only", "--", "rm", "a disk/file")
	_, err := os.Stat(filepath.Join(w.workspace, "a disk/file"))
	check(t, err)
}

func TestDoctorFindsWhatTheEngineDoesNotSay(t *testing.T) {
	w := onFaultyEngine(t, func(request *container.CreateRequest) {
		denySignals(request)
		host := request.HostConfig
		host.CapDrop, host.ReadonlyRootfs, host.Resources = nil, false, container.Resources{}
		for i, m := range host.Mounts {
			if m.Target == "/tmp" {
				host.Mounts[i].Source = ""
			}
		}
	})
	stdout, _ := w.run(1, "doctor", "--cpus", "0.5", "--plain-copies")
	var failed []string
	for line := range strings.Lines(stdout) {
		if rest, ok := strings.CutPrefix(line, "FAIL"); ok {
			failed = append(failed, strings.Fields(rest)[0])
		}
	}
	if got := strings.Join(failed, " "); got != "signals rights mounts tmp memory pids cpus model" {
		t.Errorf("these failed: %s\n%s", got, stdout)
	}
}
