package dirs

import "sync/atomic"

// load counts the tasks of the started runs whose work is not over. Only one goroutine waits on it.
type load struct {
	count atomic.Int64
	// lighter has room for one signal.
	lighter chan struct{}
}

func (l *load) add(tasks int) { l.count.Add(int64(tasks)) }

func (l *load) remove() {
	l.count.Add(-1)
	select {
	case l.lighter <- struct{}{}:
	default:
	}
}

func (l *load) awaitBelow(limit int) {
	for l.count.Load() >= int64(limit) {
		<-l.lighter
	}
}
