package workspace

import (
	"context"
	"time"
)

const (
	// Watch pauses for watchRest times as long as its last Read took, and for at least watchPause.
	watchPause = 500 * time.Millisecond
	watchRest  = 20
)

// Watch reads the directory now and then while the run cannot write it, until stop is called. What the user saves while
// the model thinks is then stored before a command can overwrite it. No command waits for these reads.
func (d *Dir) Watch() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for pause := watchPause; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if d.activity.idle() {
				pause = max(watchPause, watchRest*d.timeRead(ctx))
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// timeRead returns how long a Read takes. It ignores a failure, which the next checkpoint would meet too.
func (d *Dir) timeRead(ctx context.Context) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	began := time.Now()
	_, _ = d.read(ctx)
	return time.Since(began)
}
