package e2e

import (
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestBusyEngineIsWaitedFor(t *testing.T) {
	w := newWorld(t)
	w.model("task root\n$ echo 1 >>ran\n$ cat ran")
	p := w.command("run", "root").givingTheEngine(engineTimeout)
	var delayed atomic.Bool
	p.proxyEngine(func(_ *engineProxy, _ int, call *http.Request) {
		if path.Base(call.URL.Path) == "start" && !delayed.Swap(true) {
			time.Sleep(3*engineTimeout + time.Second)
		}
	})
	p.start().exits(0).printed("1\n")
	p.expect(&p.stderr, "is busy")
}

func TestUnfinishedCleanUpChangesNoResult(t *testing.T) {
	w := newWorld(t)
	w.model("task root\n$ echo done")
	p := w.command("run", "root")
	p.proxyEngine(func(_ *engineProxy, _ int, call *http.Request) {
		if call.Method == http.MethodDelete && strings.Contains(call.URL.Path, "/volumes/") {
			panic(http.ErrAbortHandler)
		}
	})
	p.start().exits(0).printed("done\n")
	id := w.runs()[0].Run
	p.expect(&p.stderr, "clean-up is unfinished")
	p.expect(&p.stderr, "volume nestbox-"+id)

	w.command("exec", "--", "true").start().exits(0)
	w.waitFor("a later run to remove the leftovers", func() bool { return len(w.leftovers(id)) == 0 })
}
