package promptcache

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// together starts three requests whose replies each take the given time, and returns when each was sent.
func together(t *testing.T, w *Warmer, key string, took time.Duration, succeed bool) []time.Duration {
	var requests sync.WaitGroup
	sent, start := make([]time.Duration, 3), time.Now()
	for i := range sent {
		requests.Go(func() {
			done := w.Wait(t.Context(), key)
			sent[i] = time.Since(start)
			time.Sleep(took)
			done(succeed)
			done(false)
		})
	}
	requests.Wait()
	slices.Sort(sent)
	return sent
}

func TestWarmer(t *testing.T) {
	const s = time.Second
	synctest.Test(t, func(t *testing.T) {
		var w Warmer
		for _, tt := range []struct {
			name, key  string
			idle, took time.Duration
			succeed    bool
			want       []time.Duration
		}{
			{"after a failure the next one writes", "a", 0, s, false, []time.Duration{0, s, 2 * s}},
			{"the others wait for the first", "a", 0, s, true, []time.Duration{0, s, s}},
			{"none waits for a cached prefix", "a", lifetime - s, s, true, []time.Duration{0, 0, 0}},
			{"an entry expires", "a", lifetime + s, s, true, []time.Duration{0, s, s}},
			{"the wait is bounded", "b", 0, time.Minute, true, []time.Duration{0, maxWait, maxWait}},
			{"none waits without a prefix", "", 0, s, true, []time.Duration{0, 0, 0}},
		} {
			time.Sleep(tt.idle)
			if got := together(t, &w, tt.key, tt.took, tt.succeed); !slices.Equal(got, tt.want) {
				t.Errorf("%s: sent after %v, want %v", tt.name, got, tt.want)
			}
		}
	})
}
