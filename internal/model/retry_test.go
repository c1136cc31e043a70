package model_test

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
	"github.com/nestbox/nestbox/internal/model"
	. "github.com/nestbox/nestbox/internal/model/modeltest"
)

func limited(header, value string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(header, value)
		Refuse(429, "slow down")(w, r)
	}
}

func TestWhatIsRetried(t *testing.T) {
	for _, tt := range []struct {
		status     int
		body, want string
		retries    int
	}{
		{503, `busy`, "busy", model.DefaultRetries},
		{529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`,
			": Overloaded.", model.DefaultRetries},
		{429, `[{"error":{"code":429,"message":"You exceeded your current quota"}}]`,
			": You exceeded", model.DefaultRetries},
		{200, `{"error":{"code":502,"message":"upstream"}}`, "upstream", model.DefaultRetries},
		{200, `{"choices":[{"message":{},"finish_reason":"network_error"}]}`, "network_error", model.DefaultRetries},
		{200, `{"code":1,"msg":"odd"}`, "odd", model.FewRetries},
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
			f := dial.Fake(t, model.Config{Provider: "zhipu"}, Respond(tt.status, "application/json", tt.body))
			_, err := f.Try(Question())
			WantError(t, err, tt.want)
			if len(f.Bodies) != tt.retries+1 || len(f.Waits) != tt.retries {
				t.Errorf("%s: %d requests and waits of %v", tt.body, len(f.Bodies), f.Waits)
			}
			for i, wait := range f.Waits {
				full := min(model.FirstWait<<i, model.MaxWait)
				if wait > full || wait < full*3/4 || f.Times[i+1].Sub(f.Times[i]) < wait {
					t.Errorf("%s: waits of %v", tt.body, f.Waits)
				}
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	// synctest's clock starts at midnight on 1 January 2000.
	for want, handler := range map[time.Duration]http.HandlerFunc{
		7 * time.Second:         limited("Retry-After", "7"),
		1500 * time.Millisecond: limited("Retry-After-Ms", "1500"),
		20 * time.Second:        limited("Retry-After", "Sat, 01 Jan 2000 00:00:20 GMT"),
		model.MaxRetryAfter:     limited("Retry-After", "1e30"),
		2500 * time.Millisecond: Refuse(429, "Please retry in 2.5s."),
	} {
		synctest.Test(t, func(t *testing.T) {
			f := dial.Fake(t, model.Config{}, handler, Greet())
			f.MustComplete(Question())
			if f.Waits[0] != want || f.Times[1].Sub(f.Times[0]) < want {
				t.Errorf("announced %v and waited %v; want %v", f.Waits, f.Times[1].Sub(f.Times[0]), want)
			}
		})
	}
}

func TestOneRateLimitHoldsBackEveryCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := dial.Fake(t, model.Config{}, limited("Retry-After", "10"), Greet())
		var wg sync.WaitGroup
		for _, name := range []string{"a", "b", "c", "d"} {
			wg.Go(func() {
				if _, err := f.WithModel(name).Complete(t.Context(), Question()); err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		wg.Wait()
		if len(f.Times) != 5 || f.Times[1].Sub(f.Times[0]) < 10*time.Second {
			t.Fatalf("requests at %v", f.Times)
		}
		for i := 2; i < len(f.Times); i++ {
			if f.Times[i].Sub(f.Times[i-1]) < model.Spacing/2 {
				t.Errorf("not spread out: %v", f.Times)
			}
		}
	})
}

func TestWaitsCanBeCancelled(t *testing.T) {
	for _, status := range []int{429, 500} {
		synctest.Test(t, func(t *testing.T) {
			f := dial.Fake(t, model.Config{}, Refuse(status, "no"))
			ctx, cancel := context.WithTimeout(t.Context(), model.FirstWait/2)
			defer cancel()
			start := time.Now()
			_, err := f.Complete(ctx, Question())
			if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != model.FirstWait/2 {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		})
	}
}

func TestStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := dial.Fake(t, model.Config{}, Streaming(SSE(Hello)+": keep-alive\n\n"))
		f.Hang = true
		reply, err := f.Try(Question())
		WantError(t, err, "stalled", "10m")
		if len(f.Waits) != model.FewRetries || reply.Usage.TotalTokens != 3*11 {
			t.Errorf("got %+v after waits of %v", reply, f.Waits)
		}
	})
}

func TestBrokenAttemptCountsButLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const usage = `{"usage":{"prompt_tokens":10,"completion_tokens":2,"cost":0.5,"prompt_cache_hit_tokens":4}}`
		broken := Streaming(SSE(Hello, CallPiece(0, "a", "t", "{}"), usage))
		reply := dial.Fake(t, model.Config{}, broken, Streaming(SSE(Hello, usage, Done))).MustComplete(Question())
		want := agent.Usage{
			PromptTokens: 20, CachedTokens: 8, CompletionTokens: 4, TotalTokens: 24, Cost: 1, Priced: true,
		}
		if reply.Usage != want || reply.Message.Text != "hello" || reply.Message.Calls != nil {
			t.Errorf("got %+v", reply)
		}
	})
}

func TestRefusedConnectionGetsFewRetries(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	_, err := dial.Connect(t, server.URL, "").Complete(t.Context(), Question())
	if e, ok := errors.AsType[*model.Error](err); !ok || e.Retries() != model.FewRetries {
		t.Errorf("got %#v", err)
	}
}
