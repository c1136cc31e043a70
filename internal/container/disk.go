package container

import (
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

const (
	// heavyWrite spares the small writes that it takes to look around and free space on a full disk.
	heavyWrite = 16 << 20
	// stillWriting is how recent a command's last write must be for stopping it to help.
	stillWriting = time.Second
)

// diskGuard stops the heaviest writer when a disk is nearly full. The engine has no quota for a bind mount.
type diskGuard struct {
	mu      sync.Mutex
	writers map[*execution]writer
}

type writer struct {
	written int64
	at      time.Time
}

func (g *diskGuard) note(x *execution, report protocol.Disk) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.writers == nil {
		g.writers = map[*execution]writer{}
	}
	g.writers[x] = writer{written: report.Written, at: time.Now()}
	if !report.NearlyFull {
		return
	}
	heaviest := x
	for other, w := range g.writers {
		if w.written > g.writers[heaviest].written && time.Since(w.at) < stillWriting {
			heaviest = other
		}
	}
	if g.writers[heaviest].written >= heavyWrite {
		heaviest.stop(LimitDiskFull)
	}
}

func (g *diskGuard) forget(x *execution) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.writers, x)
}
