// Package scripted is a model whose replies are written beforehand, served over loopback HTTP in the Chat
// Completions and Messages protocols. The demo and the tests put the real client in front of it. Like Anthropic's
// server, it keeps a prompt cache for requests that mark one, and refuses thinking whose conversation has changed.
package scripted

import (
	"time"

	"github.com/nestbox/nestbox/agent"
)

// Conversation is what a script knows of a request. Scripts need no state of their own: Task and Step say
// which agent is asking, and how far it has come.
type Conversation struct {
	Model  string
	System string
	// Task is the last user message.
	Task string
	// Results are the tool results since Task, in order.
	Results []string
	// Step is the number of the assistant's replies since Task.
	Step     int
	Messages []agent.Message
	// Tools are the names of the tools on offer.
	Tools []string
	// Authorization is the request's header of that name, or else its X-Api-Key.
	Authorization string
}

// Turn is a script's reply to one request.
type Turn struct {
	Text string
	// Thinking comes before the text. In the Messages protocol it is signed.
	Thinking string
	// Cut ends the reply at the limit on its length.
	Cut bool
	// Refusal, if not empty, is why the model declines.
	Refusal string
	// Calls without an ID are given one that is unique in the conversation.
	Calls []agent.Call
	// Delay passes before anything is sent.
	Delay time.Duration
	// Tokens is the total usage to report. Zero reports a count that follows from the size of the messages.
	Tokens int
	// Status, if not zero, makes the reply an HTTP error with Text as its message.
	Status int
}

// Bash is a reply with one bash call for each command.
func Bash(commands ...string) Turn {
	var turn Turn
	for _, command := range commands {
		turn.Calls = append(turn.Calls, bashCall(command))
	}
	return turn
}

// Answer is a reply without calls, which ends an agent's work.
func Answer(text string) Turn {
	return Turn{Text: text}
}

func bashCall(command string) agent.Call {
	return agent.Call{Name: "bash", Arguments: `{"command":` + string(quote(command)) + `}`}
}
