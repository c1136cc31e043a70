package scripted

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nestbox/nestbox/agent"
)

// request is a request in either protocol.
type request struct {
	// conversation has only what was sent. check works out the rest.
	conversation Conversation
	// prompt is what the cache sees of it.
	prompt []promptBlock
	writer replyWriter
}

// check refuses what real providers refuse, and completes the conversation.
func (r *request) check() error {
	c := &r.conversation
	for i, message := range c.Messages {
		switch message.Role {
		case agent.RoleSystem:
			c.System = message.Text
		case agent.RoleUser:
			// In Chat Completions the pictures of results have to follow them as the user's.
			if i == 0 || c.Messages[i-1].Role != agent.RoleTool || len(message.Images) == 0 {
				c.Task, c.Results, c.Step = message.Text, nil, 0
			}
		case agent.RoleAssistant:
			c.Step++
		case agent.RoleTool:
			c.Results = append(c.Results, message.Text)
		}
	}
	return errors.Join(checkHistory(c.Messages), checkMarks(r.prompt))
}

func checkHistory(messages []agent.Message) error {
	if len(messages) == 0 {
		return errors.New("there are no messages")
	}
	var waiting []string
	seen := map[string]bool{"": true}
	for i, message := range messages {
		if message.Role == agent.RoleTool {
			at := slices.Index(waiting, message.CallID)
			if at < 0 {
				return fmt.Errorf("messages[%d] is a result for %q, but no such call waits for one", i, message.CallID)
			}
			waiting = slices.Delete(waiting, at, at+1)
		} else if len(waiting) > 0 {
			break
		}
		if message.Text == "" && len(message.Calls)+len(message.Images) == 0 {
			return fmt.Errorf("messages[%d] (%s) is empty", i, message.Role)
		}
		for _, call := range message.Calls {
			if seen[call.ID] {
				return fmt.Errorf("messages[%d] has a tool call whose id %q is empty or repeated", i, call.ID)
			}
			seen[call.ID] = true
			waiting = append(waiting, call.ID)
		}
	}
	if len(waiting) > 0 {
		return fmt.Errorf("the tool call %q has no result", waiting[0])
	}
	return nil
}
