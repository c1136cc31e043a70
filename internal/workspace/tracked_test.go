package workspace

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/workspace/snapshot"
)

func TestASlowReadOfAWorkerHidesNoLaterWork(t *testing.T) {
	f := newFixture(t, RootOptions{Review: true}, files{"a": "a"})
	review, ctx := f.Review(), t.Context()
	review.lost = ctx
	var slowed atomic.Bool
	read, overtaken := make(chan struct{}), make(chan struct{})
	review.volumes.Runner.(*containertest.Runner).Handle = func(
		_ context.Context, spec container.Spec,
	) (container.Result, error) {
		result, err := f.volumes.Copy(spec)
		if !slowed.Swap(true) {
			close(read)
			select {
			case <-overtaken:
			case <-time.After(300 * time.Millisecond):
			}
		}
		return result, err
	}
	command := func(content files) {
		defer review.volume.writes.begin()(false)
		f.write(f.dirOf(review.Workspace), content)
	}

	command(files{"b": "b"})
	var slow sync.WaitGroup
	slow.Go(func() {
		if _, err := review.Freeze(ctx); err != nil {
			t.Error(err)
		}
	})
	<-read
	command(files{"c": "c"})
	err := f.Fetch(ctx)
	close(overtaken)
	slow.Wait()
	f.check(err)

	tree, err := review.Collect(ctx, f.warn)
	f.check(err)
	if entry, err := review.Host.Store.Lookup(tree, "c"); err != nil || entry == (snapshot.Entry{}) {
		t.Errorf("the later command's file is not among the changes: %v", err)
	}
}
