package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/remedy"
	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
)

// maxSideCalls bounds the model calls that an agent makes between two steps, to shrink its history.
const maxSideCalls = 32

// Steps is one agent's agent.Model. It counts the agent's steps, and sends each call through the Meter.
type Steps struct {
	*conversation
	meter    *Meter
	executor *Executor
	requests *RequestMonitor
	vision   vision
	prompts  promptSizes

	// beforeCall and text are set for the root only. text gets the text of each reply as it arrives.
	beforeCall func()
	text       func(delta string)
}

// Complete implements agent.Model.
func (s *Steps) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	s.recordLoopResults(request.Messages)
	if err := s.agent.slot.take(ctx); err != nil {
		return agent.Reply{}, err
	}
	call := ModelCall{
		Model: s.model.Info.Name, Step: s.steps, Summary: request.Summary, Replayed: s.model.replay != nil,
	}
	if !request.Summary {
		call.Step++
	}
	reply, err := s.meter.Call(s.agent, call, func() (agent.Reply, error) { return s.send(ctx, request) })
	if errors.Is(err, errNoMoreCalls) {
		s.executor.Life.Fail(err)
		return agent.Reply{}, s.executor.Life.Err()
	}
	return reply, err
}

func (s *Steps) send(ctx context.Context, request agent.Request) (agent.Reply, error) {
	if err := s.admit(); err != nil {
		return agent.Reply{}, err
	}
	// The next command's container starts, and the last one's checkpoint is taken, while the model thinks.
	s.executor.Prewarm(s.agent, 1)
	if s.beforeCall != nil {
		s.beforeCall()
	}
	var text *textStream
	if s.text != nil && !request.Summary {
		text = &textStream{redactor: s.executor.Redactor, to: s.text}
	}
	retried := false
	reply, err := s.vision.complete(model.Observe(ctx, model.Observer{
		Text: text.add,
		Sent: func(body []byte) { s.requests.trace(s.agent, s.steps+1, body) },
		Retry: func(attempt int, wait time.Duration, reason string) {
			retried = true
			text.restart()
			wait = wait.Round(100 * time.Millisecond)
			s.log.Notice(s.agent.ID, fmt.Sprintf("%s; retry %d in %v", reason, attempt, wait))
		},
	}), request)
	if err := s.checkWindow(request, reply.Usage, retried, err); err != nil {
		return reply, err
	}
	text.end(reply.Message.Text)
	reply.Message.Role = agent.RoleAssistant
	if !request.Summary {
		s.beginStep(request, reply)
	}
	return reply, nil
}

// admit checks the limits that are the agent's own.
func (s *Steps) admit() error {
	s.sideCalls++
	switch {
	case s.sideCalls > maxSideCalls:
		return errors.New("the model refuses the history however it is shrunk; " +
			"set llm.context_window, or use a larger window")
	case s.executor.Life.Err() != nil:
		return s.executor.Life.Err()
	case s.meter.outOfSteps(s.stepsInTurn()):
		const raise = "raise it with --max-steps"
		return WithKind(ErrBudget,
			remedy.Mark(fmt.Errorf("step limit: no answer after %d model calls; %s", s.stepsInTurn(), raise), raise))
	}
	return nil
}

func (s *Steps) beginStep(request agent.Request, reply agent.Reply) {
	if request.Shrunk {
		s.instructions.Forget()
		event := &journal.History{Reason: journal.HistoryShrunk}
		// Only the root can be resumed.
		if s.agent.Parent == nil {
			event.Messages = request.Messages[1:]
		}
		s.log.Record(s.agent.ID, event)
	}
	if reply.Cut {
		s.log.Notice(s.agent.ID, fmt.Sprintf("the reply of step %d was cut at its length limit", s.steps+1))
	}
	s.steps++
	s.sideCalls, s.lastUsage, s.openCalls = 0, reply.Usage, nil
	s.lastText = truncate.Beginning(s.executor.Redactor.String(reply.Message.Text))
	for _, call := range reply.Message.Calls {
		s.openCalls = append(s.openCalls, call.ID)
	}
	s.lastCalls = slices.Clone(s.openCalls)
}
