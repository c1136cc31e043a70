package container

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottleFollowsTheEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		starts := newThrottle(3)
		for i, round := range []struct {
			takes time.Duration
			want  int
		}{{0, 3}, {time.Minute, 3}, {time.Minute, 1}, {0, 1}, {0, 2}, {0, 3}, {0, 3}} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			var entered []func()
			for leave, err := starts.enter(ctx); err == nil; leave, err = starts.enter(ctx) {
				entered = append(entered, leave)
			}
			cancel()
			if len(entered) != round.want {
				t.Fatalf("round %d had %d starts at once, want %d", i, len(entered), round.want)
			}
			time.Sleep(round.takes)
			for _, leave := range entered {
				leave()
			}
		}
	})
}
