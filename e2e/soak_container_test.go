package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

func (w *world) kill(containers ...string) {
	for _, id := range containers {
		// It may have ended by itself.
		_ = w.engine().ContainerKill(context.Background(), id, "KILL")
	}
}

func TestSoakWarmContainerIsKilled(t *testing.T) {
	trials(t, 1, 5, func(w *world, random *rand.Rand) {
		const steps = 4
		thinking, reply := make(chan struct{}, steps), make(chan struct{})
		defer close(reply)
		w.modelFunc(func(c scripted.Conversation) scripted.Turn {
			if c.Step == steps {
				return scripted.Answer(strings.Join(c.Results, ""))
			}
			thinking <- struct{}{}
			<-reply
			return scripted.Bash(fmt.Sprintf("echo %d | tee -a ran", c.Step))
		})
		p := w.command("run", "root").start()
		for range steps {
			w.waitFor("a request", func() bool { return len(thinking) > 0 })
			<-thinking
			// While the only agent waits for the model, no container has a command. One may still be starting.
			run := w.lastRun()
			w.waitFor("a warm container", func() bool { return len(w.containers(run, false)) > 0 })
			time.Sleep(upTo(random, 200*time.Millisecond))
			w.kill(w.containers(run, false)...)
			reply <- struct{}{}
		}
		p.exits(0).printed("0\n1\n2\n3\n")
		w.hostPrints("cat ran", "0\n1\n2\n3\n")
		if slices.ContainsFunc(eventsOf[*journal.Notice](w, w.lastRun()), func(n *journal.Notice) bool {
			return strings.Contains(n.Text, "container")
		}) {
			w.t.Error("the user was told of the replacement")
		}
	})
}

func TestSoakRunningContainerIsKilled(t *testing.T) {
	trials(t, 0, 10, func(w *world, random *rand.Rand) {
		w.modelFunc(func(c scripted.Conversation) scripted.Turn {
			turn := endless(c)
			if c.Task != "root" && c.Step == 0 {
				turn = scripted.Bash("echo " + c.Task + " >>ran; sleep 0.5")
			}
			return turn
		})
		p := w.command("run", "root").start()
		w.awaitEvents(p, 8+random.IntN(25))
		run := w.lastRun()
		// A warm one is replaced, so the kills go on until one hits a command or a subagent's loop.
		w.waitFor("a kill to end the run", func() bool {
			if running := w.containers(run, false); len(running) > 0 {
				w.kill(running[random.IntN(len(running))])
			}
			time.Sleep(upTo(random, 300*time.Millisecond))
			return p.hasEnded()
		})
		p.exits(125).expect(&p.stderr, "nestbox: the sandbox failed: ")
		wantStatus(w, run, journal.StatusSandbox)
		w.checkNothingRanTwice()
	})
}
