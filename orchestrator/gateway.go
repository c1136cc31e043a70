package orchestrator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/model"
)

// maxSideCalls bounds the model calls that an agent makes between two steps, to shrink its history.
const maxSideCalls = 32

// Complete implements agent.Model. It is the one way to the model, at every depth.
func (n *node) Complete(ctx context.Context, request agent.Request) (agent.Reply, error) {
	r := n.run
	n.recordResults(request.Messages)
	if err := n.admitCall(ctx); err != nil {
		return agent.Reply{}, err
	}
	// The next command's container starts, and the last one's snapshot is taken, while the model thinks.
	n.expect(1)
	if n.depth == 0 && r.history.changed.Swap(false) {
		r.snapshotSoon(journal.AtStep)
	}
	began := time.Now()
	n.retried = false
	var text *textStream
	if n.depth == 0 && !request.Summary && r.options.Text != nil {
		text = &textStream{redactor: r.redactor, to: func(delta string) {
			r.flush()
			r.options.Text(delta)
		}}
	}
	reply, err := n.model.Complete(model.Observe(ctx, n.observer(text)), request)
	// A reply that broke off has its cost too.
	r.ledger.charge(reply.Usage)
	n.usage = n.usage.Plus(reply.Usage)
	for at := n; at != nil; at = at.above {
		at.treeTokens.Add(int64(reply.Usage.TotalTokens))
	}
	if err != nil {
		return agent.Reply{}, err
	}

	if text != nil {
		text.end(reply.Message.Text)
	}
	reply.Message.Role = agent.RoleAssistant
	if !request.Summary {
		n.beginStep(request, reply)
	}
	r.record(n.id, &journal.ModelReply{
		Reply: reply, Model: optionsOf(n.model).Model, Step: n.steps, Summary: request.Summary, DurationMS: time.Since(began).Milliseconds(),
	})
	if r.options.Budget.Cost > 0 && !reply.Usage.Priced && n.player == nil {
		r.fail(unpricedError(n.model))
		return agent.Reply{}, r.Err()
	}
	return reply, nil
}

func (n *node) admitCall(ctx context.Context) error {
	r := n.run
	if err := n.slot.take(ctx, r.slots); err != nil {
		return err
	}
	if err := r.ledger.checkSpent(); err != nil {
		r.fail(err)
	}
	if n.sideCalls++; n.sideCalls > maxSideCalls {
		return errors.New("the model refuses the history however it is shrunk; set llm.context_window, or use a larger window")
	}
	return cmp.Or(r.Err(), r.ledger.checkSteps(n.steps-n.earlierSteps))
}

func (n *node) beginStep(request agent.Request, reply agent.Reply) {
	if request.Shrunk {
		event := &journal.History{Reason: journal.HistoryShrunk}
		// Only the root can be resumed.
		if n.depth == 0 {
			event.Messages = request.Messages[1:]
		}
		n.run.record(n.id, event)
	}
	if n.promptSeemsCut(request, reply.Usage) {
		n.run.cutWarning.Do(func() {
			n.run.warn(fmt.Sprintf("the server counted only %d tokens of a longer prompt, so it seems to cut prompts silently and "+
				"the model may have lost its task; give the server a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH) and set "+
				"llm.context_window to it", reply.Usage.PromptTokens))
		})
	}
	n.said = beginning(n.run.redactor.String(reply.Message.Text))
	n.steps, n.sideCalls, n.lastUsage, n.open = n.steps+1, 0, reply.Usage, nil
	for _, call := range reply.Message.Calls {
		n.open = append(n.open, call.ID)
	}
}

// promptSeemsCut compares a server's count with the least that the text can cost, and with the count before.
func (n *node) promptSeemsCut(request agent.Request, usage agent.Usage) bool {
	const (
		// No tokenizer fits more of ordinary text into a token.
		mostBytesPerToken = 8
		// No server has a window under this, so a smaller count is no cut.
		smallestWindow = 1000
		clearGrowth    = 2000
	)
	size := 0
	for _, m := range request.Messages {
		size += len(m.Text)
		for _, call := range m.Calls {
			size += len(call.Arguments)
		}
	}
	grown, before := size-n.promptSize, n.lastUsage
	// The count of a call that was tried again is that of all its attempts, and nothing to compare the next with.
	if n.promptSize = size; n.retried {
		n.promptSize = math.MaxInt
	}
	if usage.Estimated || usage.PromptTokens < smallestWindow {
		return false
	}
	// A new turn can be shorter, where the provider drops the reasoning of the old one.
	sameTurn := request.Messages[len(request.Messages)-1].Role == agent.RoleTool
	stalled := sameTurn && !request.Shrunk && !before.Estimated && grown > clearGrowth && usage.PromptTokens <= before.PromptTokens
	return stalled || size > usage.PromptTokens*mostBytesPerToken
}

func (n *node) observer(stream *textStream) model.Observer {
	r := n.run
	observer := model.Observer{Retry: func(attempt int, wait time.Duration, reason string) {
		if n.retried = true; stream != nil {
			stream.restart()
		}
		r.record(n.id, &journal.Notice{Text: fmt.Sprintf("%s; retry %d in %v", reason, attempt, wait.Round(100*time.Millisecond))})
	}}
	if stream != nil {
		observer.Text = stream.add
	}
	if r.options.Trace != nil {
		observer.Sent = func(body []byte) {
			text := bytes.NewBufferString(fmt.Sprintf("request of %s, step %d:\n", n.name(), n.steps+1))
			if json.Indent(text, r.redactor.JSON(body), "", "  ") == nil {
				r.flush()
				r.tracing.Lock()
				defer r.tracing.Unlock()
				// A trace that nobody can see is no reason to stop.
				_, _ = r.options.Trace.Write(append(bytes.TrimSpace(text.Bytes()), '\n'))
			}
		}
	}
	return observer
}
