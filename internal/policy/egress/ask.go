package egress

import (
	"context"
	"sync"
)

// maxAnswers bounds the memory that a container can fill by naming ever new hosts. Past it, nobody is asked.
const maxAnswers = 1024

// answers holds what the user has said in a run.
type answers struct {
	// turn is full while a question is open.
	turn  chan struct{}
	mu    sync.Mutex
	given map[target]bool
}

func newAnswers() *answers {
	return &answers{turn: make(chan struct{}, 1), given: map[target]bool{}}
}

func (a *answers) recall(t target) (yes, known, full bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	yes, known = a.given[t]
	return yes, known, len(a.given) >= maxAnswers
}

// get returns the user's answer about t, and asks for one if there is none and ask is not nil.
func (a *answers) get(ctx context.Context, t target, refused Decision, ask func(context.Context, Decision) bool) (yes, known bool) {
	if yes, known, _ := a.recall(t); known || ask == nil {
		return yes, known
	}
	select {
	case a.turn <- struct{}{}:
		defer func() { <-a.turn }()
	case <-ctx.Done():
		return false, false
	}
	if yes, known, full := a.recall(t); known || full || ctx.Err() != nil {
		return yes, known
	}
	yes = ask(ctx, refused)
	if !yes && ctx.Err() != nil {
		return false, false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.given[t] = yes
	return yes, true
}
