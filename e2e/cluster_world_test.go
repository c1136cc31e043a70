package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/e2e/cluster"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// clusterLimit bounds each wait on the cluster, where several tests and the cluster itself share the cores.
const clusterLimit = 10 * time.Minute

// testCluster is shared by all tests. TestMain ends it.
var testCluster = sync.OnceValues(func() (*cluster.Cluster, error) {
	var err error
	openedCluster, err = cluster.Open(context.Background())
	return openedCluster, err
})

var openedCluster *cluster.Cluster

func closeCluster() {
	if openedCluster == nil {
		return
	}
	if err := openedCluster.Close(); err != nil {
		log.Print("ending the test cluster: ", err)
	}
}

// clusterWorld is a user who has no Docker engine, and a namespace with only the Role that doctor prints.
type clusterWorld struct {
	*world
	cluster   *cluster.Cluster
	namespace string
	// link is this user's own way to the API server.
	link *cluster.Link
}

// newClusterWorld also makes the test a parallel one.
func newClusterWorld(t *testing.T) *clusterWorld {
	requireSuite(t, "cluster")
	t.Parallel()
	return soleClusterWorld(t)
}

// soleClusterWorld is for a test that disturbs the whole cluster, and so runs alone.
func soleClusterWorld(t *testing.T) *clusterWorld {
	requireSuite(t, "cluster")
	c, err := testCluster()
	check(t, err)
	link, err := c.NewLink()
	check(t, err)
	t.Cleanup(func() { check(t, link.Close()) })
	w := &clusterWorld{world: worldWithoutEngine(t, tempDir(t)), cluster: c, link: link}
	w.namespace, w.patience = filepath.Base(w.home), clusterLimit
	w.env = append(w.env, "NESTBOX_GUEST="+staticBuild(t), "NESTBOX_ENGINE=kubernetes", "NESTBOX_IMAGE=busybox")
	w.signIn(c.Credentials(cluster.User))
	w.configureWorkers()
	w.apply(w.onHost("nestbox doctor --manifest"))
	t.Cleanup(func() {
		_, err := c.Request(context.Background(), http.MethodDelete, "/api/v1/namespaces/"+w.namespace, "")
		check(t, err)
	})
	check(t, c.AwaitNamespace(t.Context(), w.namespace))
	return w
}

func (w *clusterWorld) signIn(credentials string) {
	w.write(w.home+"/.kube/config", string(w.link.Kubeconfig(w.namespace, credentials)))
}

// smallWorkers ask for little, so that the nodes hold those of every test.
const smallWorkers = "kubernetes:\n  resources: {requests: {cpu: 50m, memory: 64Mi}}"

// configureWorkers adds lines to the section kubernetes.
func (w *clusterWorld) configureWorkers(lines ...string) {
	w.configure(strings.Join(append([]string{smallWorkers}, lines...), "\n  "))
}

func (w *clusterWorld) kubectl(args ...string) string {
	w.t.Helper()
	out, err := w.cluster.Kubectl(w.t.Context(), w.namespace, "", args...)
	check(w.t, err)
	return out
}

func (w *clusterWorld) apply(manifest string) {
	w.t.Helper()
	_, err := w.cluster.Kubectl(w.t.Context(), w.namespace, manifest, "apply", "--validate=false", "-f", "-")
	check(w.t, err)
}

// request calls the API for something in the namespace.
func (w *clusterWorld) request(method, path, body string) string {
	w.t.Helper()
	answer, err := w.cluster.Request(w.t.Context(), method, "/api/v1/namespaces/"+w.namespace+path, body)
	check(w.t, err)
	return string(answer)
}

// useImage lets the workers pull an image of this machine's engine, and has commands run in it.
func (w *clusterWorld) useImage(image string) {
	check(w.t, w.cluster.Publish(w.t.Context(), image, image))
	w.env = append(w.env, "NESTBOX_IMAGE="+image)
}

// pods returns those in one of the phases, or without a phase all.
func (w *clusterWorld) pods(phases ...string) []cluster.Pod {
	w.t.Helper()
	pods, err := w.cluster.Pods(w.t.Context(), w.namespace)
	check(w.t, err)
	return slices.DeleteFunc(pods, func(p cluster.Pod) bool {
		return len(phases) > 0 && !slices.Contains(phases, p.Status.Phase)
	})
}

// await is waitFor with long pauses, for what costs a call of the API or a reading of the journal.
func (w *clusterWorld) await(what string, happened func() bool) {
	w.t.Helper()
	w.waitFor(what, func() bool {
		time.Sleep(300 * time.Millisecond)
		return happened()
	})
}

func (w *clusterWorld) awaitNoPods() {
	w.t.Helper()
	w.await("the last pod to go", func() bool { return len(w.pods()) == 0 })
}

// workerEvent is a worker or agent.lost event, as a reader of --json sees it.
type workerEvent struct {
	Type, Agent, Name, State, Worker, Why string
	Again                                 bool
}

func (w *clusterWorld) workerEvents(keep func(workerEvent) bool) (events []workerEvent) {
	w.t.Helper()
	for line := range strings.Lines(contentOf(w.t, journal.Path(w.stateDir(), w.lastRun()))) {
		var e workerEvent
		if json.Unmarshal([]byte(line), &e) == nil && keep(e) {
			events = append(events, e)
		}
	}
	return events
}

func isReady(e workerEvent) bool    { return e.Type == "worker" && e.State == "ready" }
func isLostTask(e workerEvent) bool { return e.Type == "agent.lost" }

// heldMap is a map whose tasks each add a line to a file of their own, and then run commands until they are released.
type heldMap struct {
	*process
	w     *clusterWorld
	tasks []string
	// first is each task's first command, in which {task} stands for the task.
	first    string
	released atomic.Bool

	mu sync.Mutex
	// begun counts how often each task has had the result of its first command.
	begun map[string]int
}

const addLine = "echo {task} >>{task}.txt"

// startHeldMap starts tasks on up to two workers. Those whose name starts with quick are not held.
func (w *clusterWorld) startHeldMap(first string, tasks []string, flags ...string) *heldMap {
	m := &heldMap{w: w, tasks: tasks, first: first, begun: map[string]int{}}
	w.modelFunc(m.reply)
	file := w.taskFile(strings.Join(tasks, "\n"))
	m.process = w.command(append([]string{"map", file, "--workers", "2", "-j", "2",
		"--max-steps", "1000", "--max-tokens", "off"}, flags...)...).start()
	return m
}

func (m *heldMap) reply(c scripted.Conversation) scripted.Turn {
	if c.Step == 0 {
		return scripted.Bash(strings.ReplaceAll(m.first, "{task}", c.Task))
	}
	if c.Step == 1 {
		m.mu.Lock()
		m.begun[c.Task]++
		m.mu.Unlock()
	}
	if m.released.Load() || strings.HasPrefix(c.Task, "quick") {
		return scripted.Answer("done")
	}
	// Each is different, so that the agent does not seem stuck.
	return scripted.Bash(fmt.Sprintf("sleep 4; echo %d", c.Step))
}

func (m *heldMap) timesBegun(task string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.begun[task]
}

// awaitBegun waits until so many tasks have made their change.
func (m *heldMap) awaitBegun(count int) {
	m.w.t.Helper()
	m.awaitWhileRunning(fmt.Sprint(count, " tasks to begin"), func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		return len(m.begun) >= count
	})
}

func (m *heldMap) awaitWhileRunning(what string, happened func() bool) {
	m.w.t.Helper()
	m.w.await(what, func() bool {
		if m.hasEnded() {
			m.w.t.Fatalf("nestbox ended before %s", what)
		}
		return happened()
	})
}

// finishes releases the tasks, and checks that the map ends well.
func (m *heldMap) finishes() {
	m.w.t.Helper()
	m.released.Store(true)
	m.wantAllLandedOnce(m.exits(0))
}

// wantAllLandedOnce checks the result lines of the map or of its resume, and the files.
func (m *heldMap) wantAllLandedOnce(p *process) {
	m.w.t.Helper()
	wantText(m.w.t, "the results", columns(jsonLines(m.w.t, p.stdout.String()), "task", "status"),
		strings.Join(m.tasks, " | ok\n")+" | ok\n")
	for _, task := range m.tasks {
		m.w.holds(task+".txt", task+"\n")
	}
	m.w.checkJournals()
}

func wantMatch(t testing.TB, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("%q does not match:\n%s", pattern, text)
	}
}
