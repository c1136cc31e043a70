package acp

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/orchestrator"
)

// invalidError is a request that the editor should not have sent as it is.
type invalidError struct{ error }

func invalid(format string, args ...any) error { return invalidError{fmt.Errorf(format, args...)} }

// requestError puts the text of err in the message, which is the part that editors show.
func requestError(err error) error {
	if err == nil {
		return nil
	}
	failure := sdk.NewInternalError(nil)
	if _, is := errors.AsType[invalidError](err); is || errors.Is(err, orchestrator.ErrOptions) {
		failure = sdk.NewInvalidParams(nil)
	}
	failure.Message = err.Error()
	return failure
}

// stopReason returns the protocol's name for how a turn ended, or the error if it has none.
func (s *session) stopReason(ctx context.Context, err error) (sdk.StopReason, error) {
	reply, _ := errors.AsType[*model.Error](err)
	var reason sdk.StopReason
	switch {
	case ctx.Err() != nil, errors.Is(err, context.Canceled):
		return sdk.StopReasonCancelled, nil //nolint:nilerr // The protocol forbids an error after a cancel.
	case s.run.Err() != nil:
		return "", fmt.Errorf("%w. This session cannot go on until the editor loads it again", s.run.Err())
	case errors.Is(err, agent.ErrCut):
		reason = sdk.StopReasonMaxTokens
	case errors.Is(err, orchestrator.ErrBudget):
		// The limit on steps is the only one that a run outlives.
		reason = sdk.StopReasonMaxTurnRequests
	case reply != nil && reply.Refused:
		reason = sdk.StopReasonRefusal
	default:
		return sdk.StopReasonEndTurn, err
	}
	s.view.notice(err.Error())
	return reason, nil
}
