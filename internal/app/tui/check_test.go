package tui

import (
	"strings"
	"testing"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

func TestProgressShowsEachClaimOnceBeforeItsCheck(t *testing.T) {
	claim := func(text string) journal.Event {
		return &journal.ModelReply{Reply: agent.Reply{Message: agent.Message{Text: text}}}
	}
	var out strings.Builder
	show := Progress(&out)
	for _, event := range []journal.Event{
		claim("green"),
		&journal.Restored{Count: 1, Paths: []string{"test"}},
		&journal.CommandStart{Command: "make", Check: true},
		&journal.CheckResult{Try: 1, Tries: 3, Reason: "the check ended with exit code 2", Output: "red\n"},
		claim("{}"),
		&journal.CheckResult{Try: 2, Tries: 3, Passed: true},
		&journal.AgentEnd{Outcome: journal.Outcome{Status: journal.StatusOK, Answer: "{}"}},
	} {
		event.Head().Agent = "1"
		show(event)
	}
	const want = `[1] nestbox: the agent changed protected paths, which are put back: test
[1] answer: green
[1] check: make
[1]   red
[1] check 1 of 3: failed, since the check ended with exit code 2
[1] answer: {}
[1] check 2 of 3: passed
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}
