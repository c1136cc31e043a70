package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model/scripted"
)

// engineTimeout keeps the wait for an engine that hangs short.
const engineTimeout = 3 * time.Second

func (p *process) givingTheEngine(timeout time.Duration) *process {
	p.Env = append(slices.Clip(p.Env), "NESTBOX_ENGINE_TIMEOUT="+timeout.String())
	return p
}

// endless is a run that goes on until a fault ends it. Each command notes its name in the file "ran".
func endless(c scripted.Conversation) scripted.Turn {
	note := fmt.Sprintf("echo %s-%d >>ran", c.Task, c.Step)
	switch {
	case c.Task == "root" && c.Step%2 == 1:
		return scripted.Bash(fmt.Sprintf("%s; agent a%[2]d & agent b%[2]d; wait", note, c.Step))
	case c.Task == "root" || c.Step == 0:
		return scripted.Bash(note)
	}
	return scripted.Answer("done")
}

func (w *world) checkNothingRanTwice() {
	w.t.Helper()
	ran := slices.Sorted(slices.Values(w.lines("ran")))
	if len(slices.Compact(slices.Clone(ran))) != len(ran) {
		w.t.Errorf("a command ran twice: %v", ran)
	}
}

// failsForTheEngine wants the end that a failed engine calls for, and then lets go of what the proxy holds.
func (p *process) failsForTheEngine(proxy *engineProxy, says string) {
	w := p.w
	w.t.Helper()
	p.exits(125).printed("")
	w.t.Log(messages(p))
	if !regexp.MustCompile(`(?m)^nestbox: the sandbox failed: .*(` + says + `)`).MatchString(p.stderr.String()) {
		w.t.Errorf("stderr does not give the reason %s", says)
	}
	wantStatus(w, w.lastRun(), journal.StatusSandbox)
	proxy.goAway()
	w.awaitStop()
	w.checkNothingRanTwice()
	w.sweep()
}

const (
	saysGone = `no longer answers|no Docker engine|cannot reach`
	saysHung = `did not answer`
)

func freeze(proxy *engineProxy) { proxy.frozen.Store(true) }

func TestSoakEngineFailsAtAnyCall(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault func(*engineProxy)
		says  string
	}{
		"gone":  {func(proxy *engineProxy) { proxy.goAway() }, saysGone},
		"hangs": {freeze, saysHung},
		"500":   {func(proxy *engineProxy) { proxy.failing.Store(true) }, `check its log`},
	} {
		t.Run(name, func(t *testing.T) {
			trials(t, 1, 12, func(w *world, random *rand.Rand) {
				w.modelFunc(endless)
				// The first calls are all different, and the later ones repeat.
				at := 1 + random.IntN(1+random.IntN(60))
				w.t.Logf("from call %d", at)
				p := w.command("run", "root").givingTheEngine(engineTimeout)
				proxy := p.proxyEngine(func(proxy *engineProxy, number int, _ *http.Request) {
					if number == at {
						c.fault(proxy)
					}
				})
				p.start().failsForTheEngine(proxy, c.says)
			})
		})
	}
}

// An engine that is stuck on a lock answers pings, and all calls but those that need the lock.
func TestSoakEngineIsStuckInOneCall(t *testing.T) {
	t.Parallel()
	calls := []string{"attach", "create", "start", "info", "json"}
	for _, stuck := range calls[:soakSize(1, len(calls))] {
		t.Run(stuck, func(t *testing.T) {
			w := newWorld(t)
			w.modelFunc(endless)
			// The call and its retry each get 15 times as long.
			p := w.command("run", "root").givingTheEngine(time.Second)
			proxy := p.proxyEngine(func(proxy *engineProxy, _ int, call *http.Request) {
				if path.Base(call.URL.Path) == stuck {
					<-proxy.ended
				}
			})
			p.start().failsForTheEngine(proxy, saysHung)
		})
	}
}

func startSilentCommand(w *world) (*process, *engineProxy) {
	w.model("task root\n$ agent child\ntask child\n$ echo child >>ran; sleep 1000")
	p := w.command("run", "root").givingTheEngine(engineTimeout)
	proxy := p.proxyEngine(func(*engineProxy, int, *http.Request) {})
	p.start()
	w.waitForFile("ran")
	return p, proxy
}

func TestSoakEngineHangsUnderASilentCommand(t *testing.T) {
	p, proxy := startSilentCommand(newWorld(t))
	freeze(proxy)
	p.failsForTheEngine(proxy, saysHung)
}

func TestSoakEngineGoesUnderASilentCommand(t *testing.T) {
	p, proxy := startSilentCommand(newWorld(t))
	proxy.goAway()
	p.failsForTheEngine(proxy, saysGone)
}

func TestSoakInterruptWhileTheEngineHangs(t *testing.T) {
	t.Parallel()
	t.Run("once", func(t *testing.T) {
		w := newWorld(t)
		p, proxy := startSilentCommand(w)
		freeze(proxy)
		p.signal(os.Interrupt)
		p.exits(130)
		wantStatus(w, w.lastRun(), journal.StatusInterrupted)
		proxy.goAway()
		w.sweep()
	})
	t.Run("twice", func(t *testing.T) {
		w := newWorld(t)
		w.modelFunc(endless)
		p := w.command("run", "root").givingTheEngine(time.Hour)
		proxy := p.proxyEngine(func(proxy *engineProxy, _ int, call *http.Request) {
			if path.Base(call.URL.Path) == "attach" {
				freeze(proxy)
			}
		})
		p.start()
		w.waitFor("the engine to hang", proxy.frozen.Load)
		p.signal(os.Interrupt)
		p.expect(&p.stderr, "Ctrl-C again")
		p.signal(os.Interrupt)
		p.exits(130)
		proxy.goAway()
		w.sweep()
	})
}

func TestSoakOneFailedStartGoesUnnoticed(t *testing.T) {
	trials(t, 1, 10, func(w *world, random *rand.Rand) {
		w.model("task root\n$ echo 1 >>ran\n$ agent child\n$ cat ran\ntask child\n$ echo 2 >>ran")
		kind, at := []string{"create", "attach", "start"}[random.IntN(3)], 1+random.Int64N(5)
		var seen atomic.Int64
		p := w.command("run", "root")
		p.proxyEngine(func(_ *engineProxy, _ int, call *http.Request) {
			if path.Base(call.URL.Path) == kind && seen.Add(1) == at {
				panic(http.ErrAbortHandler)
			}
		})
		p.start().exits(0).printed("1\n2\n")
	})
}
