package run

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/run/picture"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// gallery collects the pictures that one command shows its model. It is safe for concurrent use.
type gallery struct {
	store journal.Images
	// offered counts the refused pictures too, which bounds the work that a command can give the host.
	offered atomic.Int64

	mu    sync.Mutex
	shown []agent.Image
}

// answer serves `view_image`. It is the same for a model that cannot see, so that a replay gets the recorded result.
func (g *gallery) answer(request rpc.Picture) rpc.Answer {
	if g.offered.Add(1) > picture.MaxCount {
		return usageAnswer(fmt.Sprintf("one command can show %d pictures; view the rest in another", picture.MaxCount))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	image, err := picture.Encode(request.PNG)
	if err == nil {
		image, err = g.store.Save(image)
	}
	if err != nil {
		return rpc.Answer{Code: codeFailed, Error: err.Error()}
	}
	g.shown = append(g.shown, image)
	return rpc.Answer{}
}

// images returns the pictures so far, without their Data.
func (g *gallery) images() []agent.Image {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.shown
}
