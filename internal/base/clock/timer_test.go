package clock

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAHeldTimerStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var expired atomic.Int32
		timer := NewTimer(time.Minute, func() { expired.Add(1) })
		time.Sleep(20 * time.Second)
		resume := timer.Hold()
		time.Sleep(time.Hour)
		resume()
		resume()
		if expired.Load() != 0 || timer.Remaining() != 40*time.Second {
			t.Fatalf("%v are left", timer.Remaining())
		}
		time.Sleep(41 * time.Second)
		if expired.Load() != 1 {
			t.Error("it did not expire")
		}
		timer.Hold()()
		time.Sleep(time.Second)
		if expired.Load() != 1 {
			t.Error("it expired again")
		}
	})
}

func TestTimerChargesOnlyWhatIsNotPaused(t *testing.T) {
	// At a second, a pause starts or ends, and OnChange is told how many seconds are left.
	type step struct{ at, pauses, left time.Duration }
	// The limit is 10 s, and pauses may take 20.
	for name, steps := range map[string][]step{
		"one pause":          {{3, +1, 27}, {8, -1, 7}},
		"overlapping pauses": {{1, +1, 29}, {2, +1, 28}, {5, -1, 25}, {9, -1, 9}},
		"pauses add up":      {{0, +1, 30}, {15, -1, 10}, {16, +1, 14}, {24, -1, 6}, {24, +1, 6}},
		"a pause too late":   {{11, +1, -1}},
	} {
		synctest.Test(t, func(t *testing.T) {
			start, expired := time.Now(), make(chan struct{})
			var left time.Duration
			timer := NewTimerWith(10*time.Second, func() { close(expired) }, TimerOptions{
				MaxPause: 20 * time.Second, Grace: 2 * time.Second, OnChange: func(d time.Duration) { left = d },
			})
			var resumes []func()
			for _, s := range steps {
				time.Sleep(s.at*time.Second - time.Since(start))
				if s.pauses > 0 {
					resumes = append(resumes, timer.Pause())
				} else {
					resumes[0]()
					resumes = resumes[1:]
				}
				if left != s.left*time.Second {
					t.Errorf("%s: %v left at second %d", name, left, s.at)
				}
			}
			last := time.Now()
			<-expired
			if waited := time.Since(last); waited != left+2*time.Second {
				t.Errorf("%s: it expired after %v, with %v left and 2s of grace", name, waited, left)
			}
		})
	}
}

func TestStoppedAndNilTimersNeverExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, limit := range []time.Duration{time.Minute, 0, -1} {
			timer := NewTimer(limit, func() { t.Errorf("the limit %v expired", limit) })
			resume := timer.Hold()
			timer.Stop()
			resume()
			timer.Pause()()
			time.Sleep(time.Hour)
			if left := timer.Remaining(); left != max(limit, 0) {
				t.Errorf("of the limit %v, %v are left", limit, left)
			}
		}
	})
}
