package model

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nestbox/nestbox/agent"
)

func limited(header, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(header, value)
		refuse(429, "slow down")(w, r)
	}
}

func TestWhatIsRetried(t *testing.T) {
	for _, tt := range []struct {
		status     int
		body, want string
		retries    int
	}{
		{503, `busy`, "busy", defaultRetries},
		{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, ": Overloaded.", defaultRetries},
		{429, `[{"error":{"code":429,"message":"You exceeded your current quota"}}]`, ": You exceeded", defaultRetries},
		{200, `{"error":{"code":502,"message":"upstream"}}`, "upstream", defaultRetries},
		{200, `{"choices":[{"message":{},"finish_reason":"network_error"}]}`, "network_error", defaultRetries},
		{200, `{"code":1,"msg":"odd"}`, "odd", fewRetries},
		{200, `{"error":{"code":400,"message":"bad"}}`, "bad", 0},
		{400, `bad`, "bad", 0},
		{401, `no`, "API key", 0},
		{402, `no`, "balance", 0},
		{429, `{"error":{"type":"insufficient_quota","message":"no"}}`, "balance", 0},
		{429, `{"error":{"code":"1113","message":"no"}}`, "zhipu-coding", 0},
		{200, `{"error":{"code":1113,"message":"no"}}`, "balance", 0},
		{429, `{"error":{"code":"1308","message":"no"}}`, "plan", 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFake(t, Config{Provider: "zhipu"}, respond(tt.status, "application/json", tt.body))
			_, err := f.try(question())
			wantError(t, err, tt.want)
			if len(f.bodies) != tt.retries+1 || len(f.waits) != tt.retries {
				t.Errorf("%s: %d requests and waits of %v", tt.body, len(f.bodies), f.waits)
			}
			for i, wait := range f.waits {
				if full := min(firstWait<<i, maxWait); wait > full || wait < full*3/4 || f.times[i+1].Sub(f.times[i]) < wait {
					t.Errorf("%s: waits of %v", tt.body, f.waits)
				}
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	for want, handler := range map[time.Duration]http.HandlerFunc{
		7 * time.Second:         limited("Retry-After", "7"),
		1500 * time.Millisecond: limited("Retry-After-Ms", "1500"),
		20 * time.Second:        limited("Retry-After", "Sat, 01 Jan 2000 00:00:20 GMT"), // synctest starts at midnight.
		maxRetryAfter:           limited("Retry-After", "1e30"),
		2500 * time.Millisecond: refuse(429, "Please retry in 2.5s."),
	} {
		synctest.Test(t, func(t *testing.T) {
			f := newFake(t, Config{}, handler, greet())
			f.complete(question())
			if f.waits[0] != want || f.times[1].Sub(f.times[0]) < want {
				t.Errorf("announced %v and waited %v; want %v", f.waits, f.times[1].Sub(f.times[0]), want)
			}
		})
	}
}

func TestOneRateLimitHoldsBackEveryCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t, Config{}, limited("Retry-After", "10"), greet())
		var wg sync.WaitGroup
		for _, model := range []string{"a", "b", "c", "d"} {
			wg.Go(func() {
				if _, err := f.WithModel(model).Complete(t.Context(), question()); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		wg.Wait()
		if len(f.times) != 5 || f.times[1].Sub(f.times[0]) < 10*time.Second {
			t.Fatalf("requests at %v", f.times)
		}
		for i := 2; i < len(f.times); i++ {
			if f.times[i].Sub(f.times[i-1]) < spacing/2 {
				t.Errorf("not spread out: %v", f.times)
			}
		}
	})
}

func TestWaitsCanBeCancelled(t *testing.T) {
	for _, status := range []int{429, 500} {
		synctest.Test(t, func(t *testing.T) {
			f := newFake(t, Config{}, refuse(status, "no"))
			ctx, cancel := context.WithTimeout(t.Context(), firstWait/2)
			defer cancel()
			start := time.Now()
			if _, err := f.Complete(ctx, question()); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != firstWait/2 {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		})
	}
}

func TestStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFake(t, Config{}, streaming(sse(hello)+": keep-alive\n\n"))
		f.hang = true
		reply, err := f.try(question())
		wantError(t, err, "stalled", "10m")
		if len(f.waits) != fewRetries || reply.Usage.TotalTokens != 3*11 {
			t.Errorf("got %+v after waits of %v", reply, f.waits)
		}
	})
}

func TestBrokenAttemptCountsButLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const usage = `{"usage":{"prompt_tokens":10,"completion_tokens":2,"cost":0.5,"prompt_cache_hit_tokens":4}}`
		reply := newFake(t, Config{}, streaming(sse(hello, callPiece(0, "a", "t", "{}"), usage)), streaming(sse(hello, usage, done))).complete(question())
		want := agent.Usage{PromptTokens: 20, CachedTokens: 8, CompletionTokens: 4, TotalTokens: 24, Cost: 1, Priced: true}
		if reply.Usage != want || reply.Message.Text != "hello" || reply.Message.Calls != nil {
			t.Errorf("got %+v", reply)
		}
	})
}

func TestRefusedConnectionGetsFewRetries(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	_, err := connect(t, server.URL, "").Complete(t.Context(), question())
	if e, ok := errors.AsType[*Error](err); !ok || e.retries != fewRetries {
		t.Errorf("got %#v", err)
	}
}
