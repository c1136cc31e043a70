package dockerhost

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestFewLogInsAreUnderWayAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int64
		servers := make(chan net.Conn, 100)
		dial := paced(func(context.Context, string, string) (net.Conn, error) {
			begun.Add(1)
			ours, theirs := net.Pipe()
			servers <- theirs
			return ours, nil
		})
		for range 2*maxLogIns + 1 {
			go func() {
				if conn, err := dial(t.Context(), "", ""); err == nil {
					_, _ = conn.Read(make([]byte, 1))
				}
			}()
		}
		want := func(count int64, when string) {
			synctest.Wait()
			if begun.Load() != count {
				t.Errorf("%s, %d have begun, want %d", when, begun.Load(), count)
			}
		}
		want(maxLogIns, "at first")
		_, _ = (<-servers).Write([]byte{1})
		want(maxLogIns+1, "after an answer")
		time.Sleep(logInTime)
		want(2*maxLogIns+1, "after a silence")
		for len(servers) > 0 {
			_ = (<-servers).Close()
		}
	})
}
