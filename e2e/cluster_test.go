package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nestbox/nestbox/e2e/cluster"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// TestClusterContract runs the suite that every engine must pass, with a worker for each of its sandboxes.
func TestClusterContract(t *testing.T) {
	w := newClusterWorld(t)
	for _, image := range []string{containertest.Busybox(t), containertest.Entrypoint(t), containertest.Debian(t)} {
		w.useImage(image)
	}
	cmd := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-timeout=40m", "-parallel=2", "-v",
		"../internal/container/containertest")
	cmd.Env = append(os.Environ(), "NESTBOX_TEST_SETTING=kubernetes", "KUBECONFIG="+w.home+"/.kube/config")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: TestSuite/kubernetes/debian-user/limits") {
		t.Fatalf("%v\n%s", err, out)
	}
	w.awaitNoPods()
}

// The demo has every default: the official name of the worker's image, its resources, and the toolbox.
func TestClusterDemo(t *testing.T) {
	w := newClusterWorld(t)
	check(t, w.cluster.Publish(t.Context(), containertest.ToolboxBase(t), "debian:stable-slim"))
	w.configure("")
	w.env = append(w.env, "NESTBOX_IMAGE=", "NESTBOX_APPROVE=", "NESTBOX_ENGINE=")
	stdout, _ := w.run(0, "demo", "--engine", "kubernetes://test/"+w.namespace)
	wantMatch(t, stdout, `\AThe services, worst first:\n\d+ errors in logs/billing.log, most often: `)
	w.awaitNoPods()
}

func TestClusterDoctorPassesWithItsOwnRole(t *testing.T) {
	w := newClusterWorld(t)
	w.model("task *\n$ echo hello")
	stdout, _ := w.run(0, "doctor")
	wantAll(t, stdout, w.namespace, "copied to the engine")
	w.awaitNoPods()
}

func TestClusterMapMakesABranchForEachTaskThatPasses(t *testing.T) {
	w := newClusterWorld(t)
	w.useImage(containertest.Debian(t))
	w.onHost(`git init -qb main; git config user.name U; git config user.email u@example.com
		for name in a b c d e; do echo broken >$name; done; echo /out >.gitignore; mkdir out; echo old >out/log
		echo 'git log -1 >out/log && grep -q fixed "$1"' >test.sh; git add .; git commit -qm first`)
	w.write(w.home+"/tasks.csv", "name,task\na,a\nb,b\nc,hopeless\nd,d\ne,e\n")
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		// The task's first line is the row's, and a note on the check follows.
		if name, _, _ := strings.Cut(c.Task, "\n"); len(name) == 1 && c.Step == 0 {
			return scripted.Bash("echo fixed >" + name + "; sleep 5")
		}
		return scripted.Answer("done")
	})
	stdout, _ := w.run(5, "map", w.home+"/tasks.csv", "--workers", "2", "-j", "2",
		"--until", "sh test.sh {name}", "--until-tries", "1", "--branch", "fix/{name}")
	wantText(t, "the results", columns(jsonLines(t, stdout), "status", "branch"),
		"ok | fix/a\nok | fix/b\nunverified | <nil>\nok | fix/d\nok | fix/e\n")
	w.hostPrints(`git status -s; cat out/log; for name in a b d e; do git diff --name-only main fix/$name
		git show fix/$name:$name; done`, "old\na\nfixed\nb\nfixed\nd\nfixed\ne\nfixed\n")
	w.awaitNoPods()
}

func TestClusterAttempts(t *testing.T) {
	w := newClusterWorld(t)
	var attempts atomic.Int64
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if strings.HasPrefix(c.Task, "guess") && c.Step == 0 {
			return scripted.Bash(fmt.Sprintf("echo %d >>guess", attempts.Add(1)))
		}
		return scripted.Answer("done")
	})
	w.run(0, "run", "--workers", "2", "--attempts", "3", "--until", "grep -x 3 guess", "--until-tries", "1", "guess")
	w.holds("guess", "3\n")
	w.run(0, "undo")
	w.lacks("guess")
	w.awaitNoPods()
}

func TestClusterEnvironmentIsMadeOnceForAllWorkers(t *testing.T) {
	w := newClusterWorld(t)
	var downloads atomic.Int64
	site := serveOnHost(t, func(out http.ResponseWriter, _ *http.Request) { fmt.Fprint(out, downloads.Add(1)) })
	data := tempDir(t)
	w.write(data+"/sub/table", "mounted")
	w.write("Dockerfile", "FROM busybox\nRUN cat /proc/sys/kernel/random/uuid >/etc/build\n")
	w.run(0, "config", "trust", "./Dockerfile")
	w.configure(smallWorkers + `
services:
  web: {image: busybox, ports: ["8000"], command: [httpd, -f, -p, "8000", -h, /etc]}`)
	m := w.startHeldMap(`test "$(cat /etc/tool ~/.cache/library /data/sub/table)" = 12mounted && ! touch /data/new && `+
		`wget -Y off -qO- http://localhost:8000/group && cp /etc/build {task}.build && `+addLine, twoTasks,
		"--image", "./Dockerfile", "--mount", data+":/data", "--setup-allow-host", site,
		"--setup", "wget -qO /etc/tool http://"+site+"/", "--install", "wget -qO ~/.cache/library http://"+site+"/")
	m.awaitBegun(2)
	m.finishes()
	w.holds("b.build", contentOf(t, w.workspace+"/a.build"))
	if workers := len(w.workerEvents(isReady)); workers != 2 || downloads.Load() != 2 {
		t.Errorf("%d workers took %d downloads, want 2 with one for the set-up and one for the install",
			workers, downloads.Load())
	}
}

func TestClusterWorkerKeepsThePromises(t *testing.T) {
	w := newClusterWorld(t)
	const private = "private-words"
	w.write(private+".txt", private)
	w.write(".env", "TOKEN=masked-words")
	m := w.startHeldMap("cat private*.txt | tee /dev/stderr; "+addLine, []string{"a"})
	m.awaitBegun(1)
	pod := w.pods("Running")[0].Metadata.Name

	inPod := func(script string) string { return w.kubectl("exec", pod, "--", "sh", "-c", script+"; true") }
	wantText(t, "the pod's listeners", inPod("awk '$4 == \"0A\"' /proc/net/tcp*"), "")
	wantText(t, "the pod's tokens", inPod("ls -d /var/run/secrets /run/secrets 2>/dev/null"), "")
	// The first search proves that the others look in the right place.
	search := func(text string) string {
		return inPod("grep -rlsF " + text + " /var/lib/docker/volumes /var/lib/nestbox")
	}
	if search(private) == "" {
		t.Error("the workspace is not on the worker")
	}
	for _, secret := range []string{modelKey, "masked-words", w.cluster.Token(cluster.User)} {
		wantText(t, "the files with "+secret, search(secret), "")
	}
	wantText(t, "the pod's log", w.request(http.MethodGet, "/pods/"+pod+"/log", ""), "")
	if manifest := w.request(http.MethodGet, "/pods/"+pod, ""); strings.Contains(manifest, modelKey) {
		t.Errorf("the key is in the pod: %s", manifest)
	}
	m.finishes()
}

func TestClusterCommandHasOnlyLoopbackAndItsLimits(t *testing.T) {
	w := newClusterWorld(t)
	p := w.command("exec", "--memory", "64m", "--pids", "64", "--", "sh", "-c", `
		ip -o link show up | cut -d ' ' -f 2; env | grep KUBERNETES; ls /run/secrets /var/lib/nestbox 2>/dev/null
		exec 2>/dev/null; dd if=/dev/zero of=/dev/null bs=256M count=1
		(for i in $(seq 100); do sleep 5 & done); echo written >file; exit 7`).start().exits(7)
	p.wantOutput(&p.stderr, "memory limit", "process limit").printed("lo:\n")
	w.holds("file", "written\n")
	w.awaitNoPods()
}

func TestClusterCredentialPlugin(t *testing.T) {
	w := newClusterWorld(t)
	const version = "client.authentication.k8s.io/v1"
	w.write(w.home+"/credential", fmt.Sprintf(`{"apiVersion": %q, "kind": "ExecCredential", "status": %s}`,
		version, `{"token": "`+w.cluster.Token(cluster.User)+`"}`))
	w.signIn(fmt.Sprintf("{exec: {apiVersion: %s, interactiveMode: Never, command: cat, args: [%q]}}",
		version, w.home+"/credential"))
	w.command("exec", "--", "echo", "signed in").start().exits(0).printed("signed in\n")

	check(t, os.Remove(w.home+"/credential"))
	_, stderr := w.run(125, "exec", "--", "true")
	wantMatch(t, stderr, "credential")
}

func TestClusterFromAPodWithItsServiceAccount(t *testing.T) {
	w := newClusterWorld(t)
	w.kubectl("create", "rolebinding", "job", "--role=nestbox", "--serviceaccount="+w.namespace+":default")
	w.apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": {
		"restartPolicy": "Never",
		"volumes": [{"name": "program", "hostPath": {"path": %q}}, {"name": "config", "hostPath": {"path": %q}}],
		"containers": [{"name": "job", "image": "busybox", "workingDir": "/work",
			"volumeMounts": [{"name": "program", "mountPath": "/usr/bin/nestbox", "readOnly": true},
				{"name": "config", "mountPath": "/root/.config", "readOnly": true}],
			"command": ["sh", "-ec", %q]}]}}`, staticBuild(t), filepath.Join(w.home, "config"),
		"echo 'echo from a worker >file' | nestbox map - --exec --engine kubernetes --image busybox; cat file"))
	w.await("the job to end", func() bool {
		for _, pod := range w.pods("Succeeded", "Failed") {
			if pod.Metadata.Name == "job" {
				return true
			}
		}
		return false
	})
	wantMatch(t, w.request(http.MethodGet, "/pods/job/log", ""), `(?m)^from a worker$`)
}
