package stall

import (
	"context"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyATransferThatStandsStillEnds(t *testing.T) {
	t.Setenv(Variable, "4s")
	synctest.Test(t, func(t *testing.T) {
		ctx, watch, stop := Start(t.Context())
		defer stop()
		wait := func(d time.Duration, what string) {
			time.Sleep(d)
			if ctx.Err() != nil {
				t.Fatalf("a transfer that %s was ended", what)
			}
		}
		wait(time.Hour, "had not begun")
		for range 10 {
			_, _ = watch.Writer(io.Discard).Write(nil)
			wait(55*time.Second, "is slow")
		}
		watch.Rest()
		wait(time.Hour, "rests")
		_, _ = watch.Reader(strings.NewReader("")).Read(nil)
		time.Sleep(65 * time.Second)
		if err := context.Cause(ctx); err == nil || !strings.Contains(err.Error(), "stood still for 1m0s") {
			t.Errorf("it has ended with %v", err)
		}
	})
}
