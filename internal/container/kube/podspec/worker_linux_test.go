package podspec

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// runScript runs the worker's script to its end, with a directory of files in place of the pod and its cgroups. It
// returns what reads those files.
func runScript(t *testing.T, files map[string]string) (read func(name string) string) {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(text), 0o700) != nil {
			t.Fatal("cannot write ", path)
		}
	}
	moved := strings.NewReplacer(Dir, dir, "/sys/fs/cgroup", dir+"/tree", "/proc/self/cgroup", dir+"/own",
		"/dev/termination-log", dir+"/end", "sleep 2", "sleep 0.1").Replace(script)
	shell := []string{"/bin/sh"}
	if busybox, err := exec.LookPath("busybox"); err == nil {
		// This is the official image's.
		shell = []string{busybox, "sh"}
	}
	cmd := exec.CommandContext(t.Context(), shell[0], append(shell[1:], "-c", moved, "worker", "--users-own")...)
	cmd.Env = []string{"PATH=" + dir + ":/usr/bin:/bin"}
	if log, _ := cmd.CombinedOutput(); len(log) > 0 {
		t.Errorf("the pod's log has %q", log)
	}
	return func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		return strings.TrimSpace(string(text))
	}
}

func TestContainersStayInThePodsCgroup(t *testing.T) {
	// The first is how a private cgroup namespace shows the group, and the second how the node's does.
	for _, own := range []string{"/", "/kubepods.slice/pod.slice/cri-containerd-1.scope"} {
		group := filepath.Join("tree", own)
		read := runScript(t, map[string]string{
			"tree/cgroup.controllers": "cpu memory pids\n", "own": "0::" + own + "\n",
			filepath.Join(group, "cgroup.controllers"): "cpu memory pids\n",
			filepath.Join(group, "cgroup.procs"):       "1\n",
			"dockerd":                                  "#!/bin/sh\necho \"$@\" >args\n",
		})
		got := read(group+"/worker/cgroup.procs") + " " + read(group+"/cgroup.subtree_control")
		parent := "--cgroup-parent=" + filepath.Join(own, "containers")
		if got != "1 +cpu +memory +pids" || !strings.HasSuffix(read("args"), parent+" --users-own") {
			t.Errorf("%s: the group has %q, and dockerd has got %q", own, got, read("args"))
		}
	}
}

func TestOnlyAnEngineWhoseContainerdWasSlowIsStartedAgain(t *testing.T) {
	for first, tries := range map[string]string{"timeout waiting for containerd to start": "xxxxx", "bad flag": "x"} {
		read := runScript(t, map[string]string{"dockerd": "#!/bin/sh\n[ -e tries ] || echo " + first +
			"\nprintf x >>tries; echo a; echo b; echo c\n"})
		if read("tries") != tries || read("end") != "its Docker engine did not start: a\nb\nc" {
			t.Errorf("%s: after the tries %s, it said %q", first, read("tries"), read("end"))
		}
	}
}
