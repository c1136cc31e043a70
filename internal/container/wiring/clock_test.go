package wiring

import (
	"testing"
	"time"
)

func TestClockChargesOnlyWhatIsNotPaused(t *testing.T) {
	type step struct {
		at, pauses, left int
	}
	// The time-out is 10 s, and pauses may take 20.
	for name, steps := range map[string][]step{
		"one pause":          {{3, +1, 27}, {8, -1, 7}},
		"overlapping pauses": {{1, +1, 29}, {2, +1, 28}, {5, -1, 25}, {9, -1, 9}},
		"pauses add up":      {{0, +1, 30}, {15, -1, 10}, {16, +1, 14}, {24, -1, 6}, {24, +1, 6}},
		"a pause too late":   {{11, +1, -1}},
	} {
		start := time.Now()
		c := Clock{left: 10 * time.Second, pauseLeft: 20 * time.Second, since: start}
		for _, s := range steps {
			if left := c.advance(start.Add(time.Duration(s.at)*time.Second), s.pauses); left != time.Duration(s.left)*time.Second {
				t.Errorf("%s: %v left at %+v", name, left, s)
			}
		}
	}
}
