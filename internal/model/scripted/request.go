package scripted

import (
	"errors"
	"fmt"
	"slices"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
)

// checkHistory refuses what real providers refuse.
func checkHistory(messages []openai.ChatCompletionMessage) error {
	if len(messages) == 0 {
		return errors.New("there are no messages")
	}
	var waiting []string
	seen := map[string]bool{"": true}
	for i, message := range messages {
		if message.Role == openai.ChatMessageRoleTool {
			at := slices.Index(waiting, message.ToolCallID)
			if at < 0 {
				return fmt.Errorf("messages[%d] is a result for %q, but no such call waits for one",
					i, message.ToolCallID)
			}
			waiting = slices.Delete(waiting, at, at+1)
		} else if len(waiting) > 0 {
			break
		}
		if message.Content == "" && len(message.ToolCalls) == 0 {
			return fmt.Errorf("messages[%d] (%s) is empty", i, message.Role)
		}
		for _, call := range message.ToolCalls {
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

func conversationOf(req openai.ChatCompletionRequest, authorization string) Conversation {
	c := Conversation{Model: req.Model, Authorization: authorization}
	for _, tool := range req.Tools {
		if tool.Function != nil {
			c.Tools = append(c.Tools, tool.Function.Name)
		}
	}
	for _, sent := range req.Messages {
		message := agent.Message{Role: agent.Role(sent.Role), Text: sent.Content, CallID: sent.ToolCallID}
		for _, call := range sent.ToolCalls {
			message.Calls = append(message.Calls, agent.Call{
				ID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments,
			})
		}
		c.Messages = append(c.Messages, message)
		switch message.Role {
		case agent.RoleSystem:
			c.System = message.Text
		case agent.RoleUser:
			c.Task, c.Results, c.Step = message.Text, nil, 0
		case agent.RoleAssistant:
			c.Step++
		case agent.RoleTool:
			c.Results = append(c.Results, message.Text)
		}
	}
	return c
}
