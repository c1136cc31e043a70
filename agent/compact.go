package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const compactMark = "[This is a summary of our conversation so far, which it replaces.]\n"

// Compact replaces all of History but its system messages with a summary that the Model writes. focus, if not empty,
// says what the summary must keep. After an error, History is as it was.
func (a *Agent) Compact(ctx context.Context, focus string) error {
	const words = 1000
	systems, _ := a.layout()
	instructions := fmt.Sprintf(summaryPrompt, words)
	if focus != "" {
		instructions += "\nThe user wants this kept above all: " + focus
	}
	reply, err := a.Model.Complete(ctx, Request{Summary: true, Messages: []Message{
		{Role: RoleSystem, Text: instructions},
		{Role: RoleUser, Text: cutMiddle(transcript(a.History[systems:]), a.limit())},
	}})
	if err != nil {
		return stopReason(ctx, err)
	}
	summary := strings.TrimSpace(reply.Message.Text)
	if summary == "" || reply.Cut {
		return errors.New("the model wrote no whole summary, so the conversation stays as it was; try again")
	}
	a.History = append(slices.Clone(a.History[:systems]),
		Message{Role: RoleUser, Text: compactMark + summary},
		Message{Role: RoleAssistant, Text: "I will go on from this summary."})
	return nil
}
