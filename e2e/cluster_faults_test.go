package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/e2e/cluster"
	"github.com/nestbox/nestbox/internal/journal"
)

// twoTasks keep two workers busy, one each.
var twoTasks = []string{"a", "b"}

// wantStartedAgain checks that the journal names the lost worker, and that only its task was done twice.
func (m *heldMap) wantStartedAgain(worker, why string) {
	m.w.t.Helper()
	lost := m.w.workerEvents(isLostTask)
	if len(lost) != 1 || lost[0].Worker != worker || !lost[0].Again {
		m.w.t.Fatalf("the journal has %+v, want one task that starts again after the loss of %s", lost, worker)
	}
	wantMatch(m.w.t, lost[0].Why, why)
	if begun := m.timesBegun("a") + m.timesBegun("b"); begun != 3 {
		m.w.t.Errorf("the two tasks began %d times, want 3", begun)
	}
}

func (w *clusterWorld) deletePod(name string) { w.request(http.MethodDelete, "/pods/"+name, "") }

func (m *heldMap) awaitLoss(tasks int) {
	m.w.t.Helper()
	m.w.await("the loss to be noticed", func() bool {
		return m.hasEnded() || len(m.w.workerEvents(isLostTask)) >= tasks
	})
}

func TestClusterWorkerIsLost(t *testing.T) {
	requireSuite(t, "cluster")
	t.Parallel()
	for why, lose := range map[string]func(w *clusterWorld, pod string){
		"deleted": (*clusterWorld).deletePod,
		"evicted": func(w *clusterWorld, pod string) {
			w.request(http.MethodPost, "/pods/"+pod+"/eviction",
				fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod))
		},
	} {
		t.Run(why, func(t *testing.T) {
			w := newClusterWorld(t)
			m := w.startHeldMap(addLine, twoTasks)
			m.awaitBegun(2)
			// The first worker also holds the run's own copy of the workspace.
			victim := w.workerEvents(isReady)[map[string]int{"deleted": 0, "evicted": 1}[why]].Name
			lose(w, victim)
			m.awaitLoss(1)
			m.finishes()
			m.wantStartedAgain(victim, why)
			w.awaitNoPods()
		})
	}
}

func TestClusterNodeIsLost(t *testing.T) {
	w := soleClusterWorld(t)
	w.configureWorkers(`pod_patch: {spec: {topologySpreadConstraints: [{maxSkew: 1, ` +
		`topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, ` +
		`labelSelector: {matchLabels: {app.kubernetes.io/name: nestbox-worker}}}]}}`)
	m := w.startHeldMap(addLine, twoTasks)
	m.awaitBegun(2)
	victim := w.pods("Running")[0]
	check(t, w.cluster.Unplug(t.Context(), victim.Spec.NodeName))
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), clusterLimit)
		defer cancel()
		check(t, w.cluster.Plug(ctx, victim.Spec.NodeName))
		check(t, w.cluster.AwaitNodes(ctx))
	})
	m.awaitLoss(1)
	m.finishes()
	m.wantStartedAgain(victim.Metadata.Name, ".")
}

func TestClusterTaskThatUsedTheNetworkIsNotRepeatedUnasked(t *testing.T) {
	w := newClusterWorld(t)
	var orders atomic.Int64
	shop := serveOnHost(t, func(http.ResponseWriter, *http.Request) { orders.Add(1) })
	m := w.startHeldMap("test {task} = b || wget -qO- http://"+shop+"/order; "+addLine, twoTasks, "--allow-host", shop)
	m.awaitBegun(2)
	for _, pod := range w.pods() {
		w.deletePod(pod.Metadata.Name)
	}
	m.awaitLoss(2)
	m.released.Store(true)
	results := jsonLines(t, m.exits(1).stdout.String())
	wantText(t, "the results", columns(results, "task", "status"), "a | failed\nb | ok\n")
	wantMatch(t, columns(results, "error"), "network")
	w.lacks("a.txt")
	if orders.Load() != 1 {
		t.Errorf("the server got %d requests, want 1", orders.Load())
	}

	m.wantAllLandedOnce(w.command("resume", "--repeat-lost", "--allow-host", shop).start().exits(0))
	if orders.Load() != 2 {
		t.Errorf("after the resume the server has had %d requests, want 2", orders.Load())
	}
}

func TestClusterAPIServerRestarts(t *testing.T) {
	w := soleClusterWorld(t)
	// A task that has used the network is never repeated, so these end well only if nothing is lost.
	site := serveOnHost(t, echoPath)
	m := w.startHeldMap("wget -qO- http://"+site+"/ && "+addLine, []string{"a", "b", "c"}, "--allow-host", site)
	m.awaitBegun(2)
	check(t, w.cluster.RestartAPI(t.Context()))
	m.finishes()
	if lost := w.workerEvents(isLostTask); len(lost) > 0 {
		t.Errorf("the restart cost %+v", lost)
	}
	w.awaitNoPods()
}

func TestClusterWorksWithTheWorkersThatItGets(t *testing.T) {
	requireSuite(t, "cluster")
	t.Parallel()
	for name, c := range map[string]struct {
		limit func(*clusterWorld)
		why   string
	}{
		"quota": {func(w *clusterWorld) {
			w.kubectl("create", "quota", "one-pod", "--hard", "pods=1")
			w.await("the quota to count", func() bool {
				return strings.Contains(w.request(http.MethodGet, "/resourcequotas/one-pod", ""), `"used"`)
			})
		}, "one-pod"},
		"pending": {func(w *clusterWorld) {
			w.configureWorkers("node_selector: {kubernetes.io/hostname: "+cluster.Nodes[0]+"}",
				`pod_patch: {spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: `+
					`[{topologyKey: kubernetes.io/hostname, labelSelector: {}}]}}}}`)
		}, "anti-affinity"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newClusterWorld(t)
			c.limit(w)
			m := w.startHeldMap(addLine, []string{"a", "b", "c"})
			m.awaitBegun(1)
			m.awaitWhileRunning("the warning", func() bool { return strings.Contains(m.stderr.String(), c.why) })
			m.finishes()
			if ready := w.workerEvents(isReady); len(ready) != 1 {
				t.Errorf("the workers were %+v, want one", ready)
			}
			w.awaitNoPods()
		})
	}
}

// failsAtOnce checks that a run gives up without a command, for the stated reason, and that doctor finds it too.
func (w *clusterWorld) failsAtOnce(pattern string) {
	w.t.Helper()
	began := time.Now()
	_, stderr := w.run(125, "map", "--exec", "--workers", "2", w.taskFile("touch ran"))
	w.t.Logf("after %.1f s: %s", time.Since(began).Seconds(), stderr)
	wantMatch(w.t, stderr, pattern)
	w.lacks("ran")
	stdout, _ := w.run(1, "doctor")
	wantMatch(w.t, stdout, "(?s)FAIL.*"+pattern)
	w.awaitNoPods()
}

func TestClusterWorkerImageCannotBePulled(t *testing.T) {
	w := newClusterWorld(t)
	w.configureWorkers("image: no-such/worker:1")
	w.failsAtOnce(`(?s)pull.*no-such/worker:1.*kubernetes\.image`)
}

func TestClusterCommandImageCannotBePulled(t *testing.T) {
	w := newClusterWorld(t)
	w.env = append(w.env, "NESTBOX_IMAGE=no-such/image:1")
	w.failsAtOnce(`no-such/image:1`)
}

func TestClusterRoleIsMissing(t *testing.T) {
	w := newClusterWorld(t)
	w.kubectl("delete", "rolebindings", "--all")
	w.failsAtOnce(`(?s)pods.*Role`)
}

func TestClusterRoleLacksExec(t *testing.T) {
	w := newClusterWorld(t)
	w.kubectl("delete", "rolebindings", "--all")
	w.kubectl("create", "role", "pods-only", "--verb=*", "--resource=pods")
	w.kubectl("create", "rolebinding", "pods-only", "--role=pods-only", "--user="+cluster.User)
	w.failsAtOnce(`(?s)pods/exec.*Role`)
}

func TestClusterAdmissionRefusesWorkers(t *testing.T) {
	w := newClusterWorld(t)
	w.kubectl("label", "--overwrite", "namespace", w.namespace, "pod-security.kubernetes.io/enforce=baseline")
	w.failsAtOnce(`(?s)PodSecurity.*privileged`)
}

// workersLinger is how long workers may outlive their run. It is a promise, and a timer in the pod keeps it.
const workersLinger = 2 * time.Minute

func TestClusterRunIsCutOff(t *testing.T) {
	requireSuite(t, "cluster")
	t.Parallel()
	for name, cut := range map[string]func(*heldMap) (mend func()){
		"kill": func(m *heldMap) func() {
			m.signal(syscall.SIGKILL)
			return func() {}
		},
		"link": func(m *heldMap) func() { return m.w.link.Cut() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newClusterWorld(t)
			m := w.startHeldMap(addLine, []string{"quick", "a", "b", "c"})
			m.awaitBegun(3)
			m.awaitWhileRunning("the first task lands", func() bool {
				return slices.ContainsFunc(eventsOf[*journal.MapTask](w.world, w.lastRun()),
					func(e *journal.MapTask) bool { return e.Final })
			})

			mend, began := cut(m), time.Now()
			w.await("the workers to end", func() bool { return len(w.pods("Pending", "Running")) == 0 })
			took := time.Since(began)
			t.Logf("the workers ended after %.0f s", took.Seconds())
			if took > workersLinger {
				t.Errorf("that is more than %v", workersLinger)
			}
			if m.exitCode() == 0 {
				t.Error("a map that was cut off ended with code 0")
			}
			if name == "link" {
				t.Logf("nestbox ended after %.0f s: %s", time.Since(began).Seconds(), m.stderr.String())
				wantMatch(t, m.stderr.String(), "out of reach for 90 seconds .*`nestbox resume`")
			}
			mend()

			if len(w.pods()) == 0 {
				t.Error("no pod is left for clean to sweep")
			}
			w.run(0, "clean")
			w.awaitNoPods()
			m.released.Store(true)
			m.wantAllLandedOnce(w.command("resume").start().exits(0))
			if times := m.timesBegun("quick"); times != 1 {
				t.Errorf("the task that had landed began %d times", times)
			}
			w.awaitNoPods()
		})
	}
}

func TestClusterCleanSparesALiveRunAndCtrlCLeavesNothing(t *testing.T) {
	w := newClusterWorld(t)
	m := w.startHeldMap(addLine, twoTasks)
	m.awaitBegun(2)
	w.run(0, "clean")
	// A colleague shares the namespace, and knows nothing of this user's runs.
	colleague := w.command("clean")
	colleague.Env = append(slices.Clone(w.env), "NESTBOX_STATE_DIR="+tempDir(t))
	colleague.start().exits(0)
	if deleted := strings.Contains(w.request(http.MethodGet, "/pods", ""), `"deletionTimestamp"`); deleted ||
		len(w.pods("Running")) != 2 {
		t.Errorf("clean has left %+v, want two running workers", w.pods())
	}

	m.signal(syscall.SIGINT)
	m.exits(130)
	w.awaitNoPods()
}
