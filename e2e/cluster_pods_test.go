package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestClusterCleanRemovesAPendingPodOnlyOfADeadRun(t *testing.T) {
	w := newClusterWorld(t)
	w.configureWorkers("node_selector: {pool: nowhere}")
	p := w.command("exec", "--", "true").start()
	w.await("the reason", func() bool { return p.hasEnded() || strings.Contains(p.stderr.String(), "node affinity") })
	clean := func(want string, env ...string) {
		t.Helper()
		c := w.command("clean")
		c.Env = slices.Concat(w.env, env)
		c.start().exits(0).printed("removed: pods " + want + "\n")
	}
	otherMachine := []string{"XDG_CACHE_HOME=" + tempDir(t), "NESTBOX_STATE_DIR=" + tempDir(t)}
	clean("0")
	clean("0", otherMachine...)

	p.signal(syscall.SIGKILL)
	p.exitCode()
	// Only the run's own machine can know so soon.
	clean("0", otherMachine...)
	clean("1")
	w.awaitNoPods()
}

func TestClusterWorkerEndsIfNestboxDiesBeforeItsFirstExec(t *testing.T) {
	w := newClusterWorld(t)
	w.configureWorkers("pod_patch: {spec: {schedulingGates: [{name: wait}]}}")
	p := w.command("exec", "--", "true").start()
	w.await("the pod", func() bool { return p.hasEnded() || len(w.pods()) == 1 })
	p.signal(syscall.SIGKILL)
	p.exitCode()
	name := w.pods()[0].Metadata.Name
	w.kubectl("patch", "pod", name, "--type=merge", "-p", `{"spec": {"schedulingGates": []}}`)
	w.await("the worker to end", func() bool { return len(w.pods("Succeeded", "Failed")) == 1 })
	wantMatch(t, w.request(http.MethodGet, "/pods/"+name, ""), `"message":"it heard nothing from nestbox`)

	colleague := w.command("clean")
	colleague.Env = append(slices.Clone(w.env), "XDG_CACHE_HOME="+tempDir(t))
	colleague.start().exits(0).printed("removed: pods 1\n")
}

func TestClusterWrongSettingsAreNamed(t *testing.T) {
	w := newClusterWorld(t)
	for setting, want := range map[string]string{
		"image: busybox":                      "dockerd: not found",
		"pod_patch: {spec: {toleration: []}}": `unknown field "spec.toleration"`,
		"runtime_class: absent":               `RuntimeClass "absent" not found; check the settings`,
		// The nodes' containerd is too old for user namespaces.
		"host_users: false": "does not support user namespaces); choose nodes",
	} {
		w.configureWorkers(setting)
		_, stderr := w.run(125, "exec", "--", "true")
		wantAll(t, stderr, want)
	}
	w.configureWorkers()
	_, stderr := w.run(125, "exec", "--mount", w.home+"/.kube/config:/config", "--", "true")
	wantMatch(t, stderr, "kubeconfig .* is in the workspace or a mount")
	w.awaitNoPods()
}

func TestClusterDoctorCountsTheQuota(t *testing.T) {
	w := newClusterWorld(t)
	w.kubectl("create", "quota", "small", "--hard", "pods=9,requests.cpu=160m")
	w.await("the quota to count", func() bool {
		return strings.Contains(w.request(http.MethodGet, "/resourcequotas/small", ""), `"used"`)
	})
	// The checks that follow are not this test's.
	stdout, _ := w.run(1, "doctor", "--workers", "5", "--worker-image", "no-such/worker:1")
	wantAll(t, stdout, "ok    rights", "workers are privileged", "small (requests.cpu: 160m) has room for 3 more",
		"fewer than the 5 workers")
}

func TestClusterResumeGoesBackToTheRunsEngine(t *testing.T) {
	w := newClusterWorld(t)
	w.env = append(w.env, "NESTBOX_ENGINE=")
	w.model("task *\n= done")
	address := "kubernetes://test/" + w.namespace
	w.run(0, "run", "--engine", address, "--workers", "3", "say done")
	w.run(0, "resume", "say it again")
	if runs := w.runs(); len(runs) != 2 || runs[1].Engine != address || runs[1].Workers != 3 {
		t.Errorf("the runs began as %+v", runs)
	}
}
