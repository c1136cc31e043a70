package run

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
)

// RequestMonitor tells the user about the requests that a run's agents send to the model. It is safe for concurrent
// use.
type RequestMonitor struct {
	// Trace, if set, gets each request in one Write.
	Trace    io.Writer
	Log      *journal.Writer
	Redactor *redact.Redactor

	tracing    sync.Mutex
	cutWarning sync.Once
}

func (m *RequestMonitor) trace(a *Agent, step int, body []byte) {
	if m.Trace == nil {
		return
	}
	text := bytes.NewBufferString(fmt.Sprintf("request of %s, step %d:\n", a.name(), step))
	if json.Indent(text, m.Redactor.JSON(body), "", "  ") != nil {
		return
	}
	m.tracing.Lock()
	defer m.tracing.Unlock()
	// The trace and the events may share a terminal. A trace that nobody can see is no reason to stop.
	_ = m.Log.Flush(context.Background())
	_, _ = m.Trace.Write(append(bytes.TrimSpace(text.Bytes()), '\n'))
}

func (m *RequestMonitor) warnOfCut(counted int) {
	m.cutWarning.Do(func() {
		m.Log.Notice(journal.Root, fmt.Sprintf("the server counted only %d tokens of a longer prompt, so it seems to "+
			"cut prompts silently and the model may have lost its task; give the server a larger window "+
			"(for Ollama, OLLAMA_CONTEXT_LENGTH) and set llm.context_window to it", counted))
	})
}

// promptSizes follows one agent's prompts, to notice a server that cuts them silently.
type promptSizes struct {
	lastBytes int
	lastUsage agent.Usage
}

// seemsCut compares a server's count of tokens with the least that the text can cost, and with the count before.
func (p *promptSizes) seemsCut(request agent.Request, usage agent.Usage, retried bool) bool {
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
	grown, before := size-p.lastBytes, p.lastUsage
	p.lastBytes, p.lastUsage = size, usage
	if retried {
		// The count is that of all attempts, and nothing to compare the next with.
		p.lastBytes = math.MaxInt
	}
	if usage.Estimated || usage.PromptTokens < smallestWindow {
		return false
	}
	// A new turn can be shorter, where the provider drops the reasoning of the old one.
	sameTurn := request.Messages[len(request.Messages)-1].Role == agent.RoleTool
	continues := sameTurn && !request.Shrunk && !before.Estimated
	stalled := continues && grown > clearGrowth && usage.PromptTokens <= before.PromptTokens
	return stalled || size > usage.PromptTokens*mostBytesPerToken
}
