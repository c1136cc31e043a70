package container

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

func TestDiskGuardStopsTheHeaviestWriter(t *testing.T) {
	for _, test := range []struct {
		name string
		// The first command reports, time passes, and the second reports.
		first, second   int64
		passed          time.Duration
		full, firstEnds bool
		stopped         [2]bool
	}{
		{name: "room left", first: 1 << 40, second: 1 << 40},
		{name: "another is heavier", first: 2 * heavyWrite, second: 1, full: true, stopped: [2]bool{true, false}},
		{
			name: "the reporter is heavier", first: heavyWrite, second: 2 * heavyWrite, full: true,
			stopped: [2]bool{false, true},
		},
		{name: "small writes", first: heavyWrite - 1, second: 1, full: true},
		{
			name: "the heavier is idle", first: 2 * heavyWrite, second: heavyWrite, passed: stillWriting,
			full: true, stopped: [2]bool{false, true},
		},
		{
			name: "the heavier has ended", first: 2 * heavyWrite, second: heavyWrite, firstEnds: true,
			full: true, stopped: [2]bool{false, true},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			var guard diskGuard
			first, second := &execution{stops: make(chan Limit, 1)}, &execution{stops: make(chan Limit, 1)}
			guard.note(first, protocol.Disk{Written: test.first})
			time.Sleep(test.passed)
			if test.firstEnds {
				guard.forget(first)
			}
			guard.note(second, protocol.Disk{Written: test.second, NearlyFull: test.full})
			if stopped := [2]bool{len(first.stops) > 0, len(second.stops) > 0}; stopped != test.stopped {
				t.Errorf("%s: stopped %v, want %v", test.name, stopped, test.stopped)
			}
		})
	}
}
