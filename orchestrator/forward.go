package orchestrator

import (
	"context"

	"github.com/nestbox/nestbox/internal/container"
)

// forward joins a connection to a service, until either side has gone.
func (g *grant) forward(ctx context.Context, port uint16, request *container.Request) {
	g.mu.Lock()
	ctx, g.forwarded[request.ID] = context.WithCancel(ctx)
	g.mu.Unlock()
	defer g.hangUp(request.ID)
	g.services.connect(ctx, port, request)
}

func (g *grant) hangUp(stream uint32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if cancel := g.forwarded[stream]; cancel != nil {
		cancel()
		delete(g.forwarded, stream)
	}
}
