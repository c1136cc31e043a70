package egress

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
)

func TestOnePromptAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newFakeNet().proxy(t, Policy{})
		var prompts syncList[string]
		answer := make(chan bool)
		approve := func(_ context.Context, d Decision) bool { prompts.add(d.Host); return <-answer }
		var requests sync.WaitGroup
		for _, name := range []string{"site.test", "site.test", "other.test"} {
			requests.Go(func() {
				if r := p.decide(t.Context(), request{host: name, port: 443}, approve); !r.Allowed {
					t.Errorf("got %+v", r.Decision)
				}
			})
			synctest.Wait()
		}
		equal(t, prompts.all(), "site.test")
		answer <- true
		answer <- true
		requests.Wait()
		equal(t, prompts.all(), "site.test", "other.test")
	})
}

func TestAnInterruptedPromptIsNotANo(t *testing.T) {
	p := newFakeNet().proxy(t, Policy{})
	req := request{host: "site.test", port: 443}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := p.decide(ctx, req, func(context.Context, Decision) bool { cancel(); return false })
	second := p.decide(t.Context(), req, func(context.Context, Decision) bool { return true })
	if first.Allowed || first.By != ByPolicy || !second.Allowed {
		t.Errorf("got %+v, then %+v", first.Decision, second.Decision)
	}
}
