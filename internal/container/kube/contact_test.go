package kube

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/link"
)

func TestAClusterIsCutOffOnlyWhileNothingAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Zero stands for no answer at all.
		var status atomic.Int64
		c := newContact(func(ctx context.Context) error {
			if code := int(status.Load()); code != 0 {
				return &apiserver.Refusal{Code: code, Message: "refused"}
			}
			select {
			case <-ctx.Done():
			case <-time.After(35 * time.Second):
			}
			return errors.New("timed out")
		})
		go c.run(t.Context())
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			ctx, release := c.within(t.Context())
			defer release()
			err := context.Cause(ctx)
			if (err == nil) != (want == "") || err != nil && !strings.HasSuffix(err.Error(), want) {
				t.Fatalf("got %v, want %q", err, want)
			}
		}
		waiting, release := c.within(t.Context())
		defer release()

		for range 100 {
			c.heard.Store(true)
			after(link.Heartbeat, "")
		}
		status.Store(429)
		after(10*time.Minute, "")
		status.Store(0)
		after(maxSilence-time.Second, "")
		if waiting.Err() != nil {
			t.Fatal("a call was ended too soon")
		}
		after(20*time.Second, "90 seconds (timed out)")
		if !errors.Is(context.Cause(waiting), errCutOff) {
			t.Errorf("a call that waited has ended with %v", context.Cause(waiting))
		}
		status.Store(403)
		after(time.Minute, "")
		status.Store(503)
		after(2*time.Minute, "90 seconds (refused)")
	})
}
