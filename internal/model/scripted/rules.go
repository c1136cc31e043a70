package scripted

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/agent"
)

// rules is a parsed script. It does not change once parsed, so any number of agents can share it.
type rules []*rule

type rule struct {
	glob   string
	steps  []*step
	repeat bool
}

// step is a Turn whose placeholders are not filled in yet.
type step struct {
	text           string
	thinking       string
	cut, refusal   bool
	calls          []*call
	delay          time.Duration
	tokens, status int
}

// call holds raw arguments if it names a tool, and otherwise a bash command.
type call struct {
	tool, text string
}

func (rs rules) reply(c Conversation) Turn {
	for _, r := range rs {
		switch {
		case !match(r.glob, c.Task):
		case c.Step < len(r.steps):
			return r.steps[c.Step].turn(c)
		case r.repeat:
			return r.last().turn(c)
		default:
			return Answer(expand("{last}", c))
		}
	}
	return Turn{Status: http.StatusBadRequest, Text: fmt.Sprintf("the script has no reply for the task %q", c.Task)}
}

func (r *rule) last() *step {
	if len(r.steps) == 0 {
		return nil
	}
	return r.steps[len(r.steps)-1]
}

func (s *step) turn(c Conversation) Turn {
	turn := Turn{Text: expand(s.text, c), Delay: s.delay, Tokens: s.tokens, Status: s.status}
	turn.Thinking, turn.Cut = s.thinking, s.cut
	if s.refusal {
		turn.Text, turn.Refusal = "", turn.Text
	}
	for _, call := range s.calls {
		if call.tool != "" {
			turn.Calls = append(turn.Calls, agent.Call{Name: call.tool, Arguments: call.text})
		} else {
			turn.Calls = append(turn.Calls, bashCall(strings.ReplaceAll(call.text, "{task}", c.Task)))
		}
	}
	return turn
}

// expand makes one pass, so a result that holds a placeholder comes through as it is.
func expand(text string, c Conversation) string {
	pairs := []string{"{task}", c.Task, "{system}", c.System, "{messages}", strconv.Itoa(len(c.Messages))}
	var all strings.Builder
	last := ""
	for i, result := range c.Results {
		if i > 0 && !strings.HasSuffix(last, "\n") {
			all.WriteByte('\n')
		}
		all.WriteString(result)
		last = result
		pairs = append(pairs, "{"+strconv.Itoa(i+1)+"}", result)
	}
	return strings.NewReplacer(append(pairs, "{last}", last, "{all}", all.String())...).Replace(text)
}

// match reports whether text is glob with some text in place of each *.
func match(glob, text string) bool {
	parts := strings.Split(glob, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if !ok || len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(text, parts[len(parts)-1])
}
