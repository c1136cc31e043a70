package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// waitLimit bounds every wait. It is there to end a test that hangs, and says nothing about speed.
var waitLimit = containertest.Stretch(2 * time.Minute)

const modelKey = "sk-e2e-model-key"

// world is one user's machine: a workspace, and a home with nestbox's directories outside it. When the test ends it
// fails on a data race in nestbox, and on anything that its runs have left on the engine.
type world struct {
	t               testing.TB
	home, workspace string
	// program is the nestbox that command runs.
	program string
	// env is nestbox's whole environment. A later entry wins.
	env []string
	// patience bounds each wait.
	patience time.Duration
}

// newWorld also makes the test a parallel one.
func newWorld(t *testing.T) *world {
	t.Parallel()
	return worldAround(t, tempDir(t))
}

func worldAround(t testing.TB, workspace string) *world {
	containertest.RequireDocker(t)
	w := worldWithoutEngine(t, workspace)
	userHome, _ := os.UserHomeDir()
	w.env = append(w.env, "NESTBOX_GUEST="+staticBuild(t),
		"DOCKER_HOST=", "DOCKER_CONFIG="+cmp.Or(os.Getenv("DOCKER_CONFIG"), userHome+"/.docker"))
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "DOCKER_") || strings.HasPrefix(entry, "NESTBOX_ENGINE_TIMEOUT=") {
			w.env = append(w.env, entry)
		}
	}
	if containertest.NoCgroup() {
		w.env = append(w.env, "NESTBOX_MEMORY=off", "NESTBOX_PIDS=off")
	}
	t.Cleanup(w.checkEngineIsClean)
	return w
}

// worldWithoutEngine is for commands that start no container. Its DOCKER_HOST names a socket that does not exist.
func worldWithoutEngine(t testing.TB, workspace string) *world {
	w := &world{t: t, home: tempDir(t), workspace: workspace, program: built(t, raceBuild), patience: waitLimit}
	w.env = []string{
		"PATH=" + filepath.Dir(w.program) + ":" + os.Getenv("PATH"),
		"HOME=" + w.home, "TMPDIR=" + tempDir(t), "TERM=xterm",
		"XDG_CONFIG_HOME=" + w.home + "/config", "XDG_CACHE_HOME=" + w.home + "/cache",
		"NESTBOX_STATE_DIR=" + w.stateDir(), "DOCKER_HOST=unix://" + w.home + "/no-engine",
		// A scripted failure is meant to end the call.
		"NESTBOX_RETRIES=0",
		// As root every rm is high. The tests of the policy set their own.
		"NESTBOX_APPROVE=high",
		"GORACE=atexit_sleep_ms=0 log_path=" + w.home + "/race",
	}
	t.Cleanup(w.checkNoRaces)
	return w
}

// tempDir has no links in its path, and a name short enough for a socket.
func tempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "e2e-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	check(t, err)
	return dir
}

func (w *world) stateDir() string { return filepath.Join(w.home, "state") }

func (w *world) checkNoRaces() {
	reports, _ := filepath.Glob(filepath.Join(w.home, "race.*"))
	for _, path := range reports {
		report, _ := os.ReadFile(path)
		w.t.Errorf("a data race in nestbox:\n%s", report)
	}
}

// model serves a script in the format of scripted.Parse, and returns the entries that it has added to env.
func (w *world) model(script string) []string {
	w.t.Helper()
	reply, err := scripted.Parse(script)
	check(w.t, err)
	return w.modelFunc(reply)
}

func (w *world) modelFunc(reply func(scripted.Conversation) scripted.Turn) []string {
	server, err := scripted.Start(reply)
	check(w.t, err)
	w.t.Cleanup(server.Close)
	variables := []string{"NESTBOX_BASE_URL=" + server.URL(), "NESTBOX_MODEL=scripted", "NESTBOX_API_KEY=" + modelKey}
	w.env = append(w.env, variables...)
	return variables
}

// runs returns the first event of each run, oldest first.
func (w *world) runs() []*journal.RunStart {
	entries, _ := os.ReadDir(filepath.Join(w.stateDir(), "runs"))
	var starts []*journal.RunStart
	for _, entry := range entries {
		starts = append(starts, eventsOf[*journal.RunStart](w, entry.Name())...)
	}
	slices.SortFunc(starts, func(a, b *journal.RunStart) int { return a.Time.Compare(b.Time) })
	return starts
}

// lastRun returns the id of the run that started last.
func (w *world) lastRun() string {
	w.t.Helper()
	runs := w.runs()
	if len(runs) == 0 {
		w.t.Fatal("no run has started")
	}
	return runs[len(runs)-1].Run
}

// eventsOf returns a run's events of one type.
func eventsOf[E journal.Event](w *world, run string) []E {
	file, err := os.Open(journal.Path(w.stateDir(), run))
	check(w.t, err)
	defer file.Close()
	var events []E
	for event, err := range journal.Events(file) {
		check(w.t, err)
		if typed, ok := event.(E); ok {
			events = append(events, typed)
		}
	}
	return events
}

func (w *world) waitFor(what string, happened func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(w.patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
