package workspace

import (
	"context"
	"time"
)

const (
	// Watch pauses for watchRest times as long as its last Read took, and for at least watchPause.
	watchPause = 500 * time.Millisecond
	watchRest  = 20
	// It gives up once it has found watchBytes, so that a program which keeps writing cannot fill the store.
	watchBytes = 256 << 20
)

// Watch reads the directory now and then while the run cannot write it, until stop is called. What the user saves while
// the model thinks is then stored before a command can overwrite it. No command waits for these reads.
func (d *Dir) Watch() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for pause, left := watchPause, int64(watchBytes); left > 0; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
			if d.activity.idle() {
				took, found := d.look(ctx)
				pause, left = max(watchPause, watchRest*took), left-found
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// look returns how long a Read takes, and the size of the user's files that it finds changed. It ignores a failure,
// which the next checkpoint would meet too.
func (d *Dir) look(ctx context.Context) (took time.Duration, found int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	began, before := time.Now(), d.usersBytes
	_, _ = d.read(ctx, false)
	return time.Since(began), d.usersBytes - before
}
