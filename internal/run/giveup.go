package run

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/run/rpc"
)

// ErrGaveUp ends an agent one of whose commands has run `give_up`.
var ErrGaveUp = errors.New("the agent gave up")

// resignation takes the `give_up` of one command. The first reason counts.
type resignation struct{ reason atomic.Pointer[string] }

func (r *resignation) answer(request rpc.GiveUp) rpc.Answer {
	r.reason.CompareAndSwap(nil, &request.Reason)
	return rpc.Answer{Code: codeFailed, Error: "the task ends as failed"}
}

// err returns nil unless the command has given up.
func (r *resignation) err(redact func(string) string) error {
	reason := r.reason.Load()
	if reason == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrGaveUp, redact(*reason))
}
