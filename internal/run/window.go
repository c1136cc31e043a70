package run

import (
	"errors"
	"fmt"
	"math"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
)

// crampedWindow is the size, in tokens, up to which the system prompt leaves an agent little room for its work.
const crampedWindow = 8192

// checkWindow takes the outcome of a model call, and returns its error. For a reply to a prompt that the server has
// cut, that is an *agent.OverflowError, so that the agent shrinks its history and does not go on without its task.
func (s *Steps) checkWindow(request agent.Request, usage agent.Usage, retried bool, err error) error {
	if full, ok := errors.AsType[*agent.OverflowError](err); ok && full.Window > 0 && full.Window <= crampedWindow {
		s.requests.warnOfWindow(fmt.Sprintf(
			"the model's window is only %d tokens, so the agent keeps little of its work in mind", full.Window))
	}
	if err != nil || request.Summary || !s.prompts.seemsCut(request, usage, retried) {
		return err
	}
	finding := fmt.Sprintf("the server counted only %d tokens of a longer prompt, so it seems to cut prompts silently",
		usage.PromptTokens)
	s.requests.warnOfWindow(finding)
	if s.model.Info.MayCutPrompts && s.prompts.counted {
		return &agent.OverflowError{Window: s.prompts.most, Message: finding + "; " + model.LargerWindow}
	}
	return nil
}

// promptSizes follows one agent's prompts, to notice a server that cuts them silently.
type promptSizes struct {
	lastBytes int
	lastUsage agent.Usage
	// most is the highest count, which the window is no smaller than.
	most int
	// counted is set once the counts have differed. A server that always gives the same one shows nothing by it.
	counted bool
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
	p.most = max(p.most, usage.PromptTokens)
	p.counted = p.counted || before.PromptTokens > 0 && before.PromptTokens != usage.PromptTokens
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
