package e2e

import (
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

func TestMapResumesOnlyUnfinishedTasks(t *testing.T) {
	w := newWorld(t)
	w.write("tasks", "a\nb\nc\n")
	const rest = "task *\n$ echo {task} >>{task}\n"
	w.model("task b\n$ sleep 1000\n" + rest)
	p := w.command("map", "tasks", "-j", "2").start()
	p.expect(&p.stdout, `"status":"ok"`)
	w.waitFor("the end of the last task", func() bool {
		for _, task := range eventsOf[*journal.MapTask](w, w.lastRun()) {
			if task.Index == 2 {
				return true
			}
		}
		return false
	})
	p.signal(syscall.SIGINT)
	p.exits(130)
	w.lacks("b", "c")

	reply, err := scripted.Parse(rest)
	check(t, err)
	var requests atomic.Int64
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		requests.Add(1)
		return reply(c)
	})
	p = w.command("resume").start().exits(0)
	if ok := strings.Count(p.stdout.String(), `"status":"ok"`); ok != 3 || requests.Load() != 2 {
		t.Errorf("%d tasks are ok after %d requests, want 3 after the 2 of one task", ok, requests.Load())
	}
	for _, name := range []string{"a", "b", "c"} {
		w.holds(name, name+"\n")
	}
}
