package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

// batch is how many commands one reply of the root leads to. One is a subagent's.
const batch = 10

// holdings is what a run has while it waits for the model.
type holdings struct{ goroutines, files, containers, volumes, peakMiB int }

// holdingsAfter makes a run of that many commands, and ends it to count its goroutines.
func holdingsAfter(t *testing.T, commands int) holdings {
	w := worldAround(t, tempDir(t))
	w.program = staticBuild(t)
	// A reply to the root waits for the test.
	asked, reply := make(chan []string, 1), make(chan struct{})
	defer close(reply)
	w.modelFunc(func(c scripted.Conversation) scripted.Turn {
		if c.Task != "root" {
			return []scripted.Turn{scripted.Bash("true"), scripted.Answer("ok")}[c.Step]
		}
		asked <- c.Results
		<-reply
		calls := slices.Repeat([]string{"echo ok"}, batch-3)
		return scripted.Bash(append(calls,
			"date +%N >file; sleep 100 >/dev/null 2>&1 & echo ok", "agent --read-only child")...)
	})
	p := w.command("run", "--max-steps", "1000", "--max-agents", "1000", "--max-tokens", "1000000000", "root").start()
	for done := 0; ; done += batch {
		w.waitFor("a request", func() bool { return len(asked) > 0 || p.hasEnded() })
		if p.hasEnded() {
			t.Fatal("the run has ended")
		}
		results := <-asked
		if slices.ContainsFunc(results, func(result string) bool { return !strings.HasPrefix(result, "ok") }) {
			t.Fatalf("a command failed: %q", results[len(results)-batch+1:])
		}
		if done >= commands {
			break
		}
		reply <- struct{}{}
	}

	run := w.lastRun()
	w.waitFor("only the warm containers to be left", func() bool {
		return len(w.containers(run, true)) <= warmContainers
	})
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.Process.Pid))
	check(t, err)
	held := holdings{
		files: len(files), containers: len(w.containers(run, true)),
		volumes: len(w.volumes("nestbox.run=" + run)), peakMiB: peakMemory(p),
	}
	// The Go runtime answers this signal with every goroutine's stack.
	p.signal(syscall.SIGQUIT)
	p.exitCode()
	held.goroutines = strings.Count(p.stderr.String(), "\ngoroutine ")
	w.sweep()
	t.Logf("after %d commands: %+v", commands, held)
	return held
}

// warmContainers is more than one agent with one subagent at a time has a use for.
const warmContainers = 8

func TestSoakLongRunStaysFlat(t *testing.T) {
	t.Parallel()
	requireSuite(t, "soak")
	short, long := holdingsAfter(t, 100), holdingsAfter(t, 2000)
	// The slack is for warm containers and idle connections, whose number depends on timing. The history does grow.
	if long.goroutines > short.goroutines+35 || long.files > short.files+20 ||
		long.volumes > short.volumes+6 || long.peakMiB > short.peakMiB+25 {
		t.Errorf("a short run holds %+v, and a long one %+v", short, long)
	}
}
