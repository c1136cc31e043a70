package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// These tests follow a user's work through several commands, each of which has workers of its own.

// newClusterRepository has a repository with ignored build output, and an image with git.
func newClusterRepository(t *testing.T) *clusterWorld {
	w := newClusterWorld(t)
	w.useImage(containertest.Debian(t))
	w.onHost(`git init -qb main; git config user.name U; git config user.email u@example.com
		echo one >file; echo /out >.gitignore; mkdir out; echo old >out/log; git add .; git commit -qm first`)
	return w
}

// use is run, with all that the user sees in the test's log.
func (w *clusterWorld) use(code int, args ...string) (stdout, stderr string) {
	w.t.Helper()
	stdout, stderr = w.run(code, args...)
	w.t.Logf("nestbox %s\n%s%s", strings.Join(args, " "), stderr, stdout)
	return stdout, stderr
}

const repositoryState = "git log --format=%s; git status -s; cat file out/log"

func TestClusterRunIsUndoneReplayedAndResumed(t *testing.T) {
	w := newClusterRepository(t)
	w.model(`task fix
		$ echo two >>file; echo new >out/log; git commit -qam second
		= fixed
		task more
		$ git log -1 --format=%s; cat out/log; echo three >>file
		= {last}`)
	w.use(0, "run", "fix")
	first := w.lastRun()
	w.hostPrints(repositoryState, "second\nfirst\none\ntwo\nnew\n")
	w.use(0, "undo")
	w.hostPrints(repositoryState, "first\none\nold\n")
	w.use(0, "run", "--replay", first)
	w.hostPrints(repositoryState, "second\nfirst\none\ntwo\nnew\n")

	stdout, _ := w.use(0, "run", "--review", "more")
	wantMatch(t, stdout, "second\nnew")
	w.use(0, "resume", "--review", "more")
	w.holds("file", "one\ntwo\n")
	w.use(0, "apply")
	w.holds("file", "one\ntwo\nthree\nthree\n")
	w.awaitNoPods()
}

func TestClusterResumeRecoversTheRootsCommitsAfterAKill(t *testing.T) {
	w := newClusterRepository(t)
	var killed atomic.Bool
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		switch {
		case killed.Load():
			return scripted.Answer("done")
		case c.Step == 0:
			return scripted.Bash("echo two >>file; git commit -qam second; git branch side; echo three >>file")
		}
		return scripted.Bash("sleep 600")
	})
	p := w.command("run", "work").start()
	w.await("the second command", func() bool {
		return len(w.runs()) > 0 && len(eventsOf[*journal.CommandStart](w.world, w.lastRun())) == 2
	})
	p.signal(syscall.SIGKILL)
	p.exitCode()
	killed.Store(true)
	_, stderr := w.use(0, "clean")
	wantMatch(t, stderr, "has work waiting: what it did in git")
	w.use(0, "resume")
	w.hostPrints(repositoryState+"; git branch --format='%(refname:short)'",
		"second\nfirst\n M file\none\ntwo\nthree\nold\nmain\nside\n")
	w.awaitNoPods()
}

func TestClusterResumeRepeatsATaskThatWentOutOnlyIfAsked(t *testing.T) {
	w := newClusterRepository(t)
	var requests atomic.Int64
	site := serveOnHost(t, func(out http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			<-r.Context().Done()
		}
		out.WriteHeader(http.StatusNotFound)
	})
	w.write(w.home+"/tasks.csv", "name,task\nonline,online\noffline,offline\n")
	w.model(`task online*
		$ git ls-remote http://` + site + `/; echo fixed >file
		= done
		task offline*
		$ echo fixed >file; echo new >out/log; git commit -qam own
		= done`)
	p := w.command("map", w.home+"/tasks.csv", "--workers", "2", "--until", "grep -q fixed file",
		"--branch", "fix/{name}", "--allow-host", site).start()
	w.await("the request", func() bool { return p.hasEnded() || requests.Load() == 1 })
	p.signal(syscall.SIGKILL)
	p.exitCode()

	stdout, stderr := w.use(1, "resume", "--allow-host", site)
	wantText(t, "the results", columns(jsonLines(t, stdout), "status", "branch"), "failed | <nil>\nok | fix/offline\n")
	wantMatch(t, stderr, "nestbox resume --repeat-lost")
	if requests.Load() != 1 {
		t.Errorf("the server has had %d requests", requests.Load())
	}
	w.use(0, "resume", "--repeat-lost", "--allow-host", site)
	w.hostPrints("git show fix/online:file; git show fix/offline:file; "+repositoryState,
		"fixed\nfixed\nfirst\none\nold\n")
	w.use(0, "undo")
	w.hostPrints("git branch --format='%(refname:short)'", "fix/offline\nmain\n")
	w.awaitNoPods()
}

func TestClusterOversizedWorkOutlastsItsWorker(t *testing.T) {
	w := newClusterRepository(t)
	tasks := w.taskFile("head -c 3000000 /dev/urandom >data; git add data; git commit -qm data; echo two >>file")
	w.use(1, "map", "--exec", "--snapshot-size", "1m", tasks)
	run := w.lastRun()
	w.awaitNoPods()
	w.use(0, "clean")
	w.use(0, "apply", run, "--agent", "1")
	w.hostPrints("wc -c <data; cat file", "3000000\none\ntwo\n")
	w.use(1, "resume", run, "--snapshot-size", "10m")
	w.hostPrints("git for-each-ref --format='%(subject)' refs/nestbox", "data\n")
}

func TestClusterMapOverDirectoriesWithACredential(t *testing.T) {
	w := newClusterWorld(t)
	site := serveOnHost(t, func(out http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(out, r.Header.Get("Authorization") == "Bearer "+boundToken)
	})
	w.env = append(w.env, "TOKEN="+boundToken)
	w.onHost("mkdir a b c")
	stdout, _ := w.use(0, "map", "--exec", "--dirs", "--workers", "2", "--credential", "TOKEN@"+site,
		"--allow-host", site, "--template", `wget -qO answer --header "Authorization: Bearer $TOKEN" http://`+site+"/",
		w.taskFile("a\nb\nc"))
	wantText(t, "the results", columns(jsonLines(t, stdout), "status"), "ok\nok\nok\n")
	w.hostPrints("cat a/answer b/answer c/answer", "true\ntrue\ntrue\n")
	w.checkTokenIsNotStored()
	w.awaitNoPods()
}

func TestClusterEnvironmentOutlastsTheFirstWorker(t *testing.T) {
	w := newClusterWorld(t)
	// The first download of each phase costs it its worker.
	var downloads atomic.Int64
	site := serveOnHost(t, func(out http.ResponseWriter, r *http.Request) {
		if downloads.Add(1)%2 == 1 {
			<-r.Context().Done()
		}
		fmt.Fprint(out, r.URL.Path)
	})
	w.configure(smallWorkers + `
services:
  web: {image: busybox, ports: ["8000"], command: [httpd, -f, -p, "8000", -h, /etc]}`)
	p := w.command("exec", "--setup-allow-host", site, "--setup", "wget -qO /etc/tool http://"+site+"/tool",
		"--install", "wget -qO ~/.cache/library http://"+site+"/library",
		"--", "sh", "-ec",
		"wget -Y off -qO /dev/null http://localhost:8000/group; cat /etc/tool ~/.cache/library").start()
	for i, count := range []int64{1, 3} {
		w.await("a download", func() bool { return p.hasEnded() || downloads.Load() == count })
		if ready := w.workerEvents(isReady); len(ready) > i {
			w.deletePod(ready[i].Name)
		}
	}
	p.exits(0).printed("/tool/library")
	t.Log(&p.stderr)
	w.awaitNoPods()
}

func TestClusterBuildOutlastsItsWorker(t *testing.T) {
	w := newClusterWorld(t)
	w.write("Dockerfile", "FROM busybox\nRUN echo at $((1+1)); sleep 20; echo built >/etc/build\n")
	p := w.command("exec", "--trust", "--image", "./Dockerfile", "--", "cat", "/etc/build").start()
	w.await("the build", func() bool { return p.hasEnded() || strings.Contains(p.stderr.String(), "at 2") })
	w.deletePod(w.pods("Running")[0].Metadata.Name)
	p.exits(0).printed("built\n")
	wantMatch(t, p.stderr.String(), "The build starts again, because the worker .* was lost")
	w.awaitNoPods()
}

func TestClusterTasksKeepTheirCommitsApart(t *testing.T) {
	w := newClusterRepository(t)
	const commit = "git commit -q --allow-empty -m %s; git log --format=%%s | xargs"
	tasks := w.taskFile(fmt.Sprintf(commit+"\ntrue\n"+commit+"\n"+commit, "a", "b", "c"))
	stdout, _ := w.use(0, "map", "--exec", "-j", "1", tasks)
	wantText(t, "the answers", columns(jsonLines(t, stdout), "answer"), "a first\n\nb first\nc first\n")
	w.hostPrints("git for-each-ref --format='%(subject)' refs/nestbox | sort -u", "a\nb\nc\n")
}
