package orchestrator

import (
	"context"

	"github.com/hashicorp/yamux"

	"github.com/nestbox/nestbox/internal/container/wiring"
)

// forward joins a connection to a service, until either side has gone.
func (g *grant) forward(ctx context.Context, port uint16, request *wiring.Request) {
	if stream, ok := request.Conn.(*yamux.Stream); ok {
		g.mu.Lock()
		ctx, g.forwarded[stream.StreamID()] = context.WithCancel(ctx)
		g.mu.Unlock()
		defer g.hangUp(stream.StreamID())
	}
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
