// Package promptcache has what the dialects share to make use of a provider's prompt cache.
package promptcache

import (
	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/history"
)

// Control is the value of a cache_control field, which marks the end of a prefix to be cached.
type Control struct {
	Type string `json:"type"`
}

// Mark asks for an entry that lasts five minutes from its last use.
func Mark() *Control { return &Control{Type: "ephemeral"} }

// Key names the prefix that sibling agents share: the tools and the system prompt. It is "" if there is no such prompt,
// and for a summary, which is asked for only once.
func Key(model string, req agent.Request) string {
	systems := countSystems(req.Messages)
	if req.Summary || systems == 0 {
		return ""
	}
	digest := history.NewDigest(model, req.Tools)
	for _, message := range req.Messages[:systems] {
		digest.Add(message)
	}
	return digest.Sum()
}

// Marks returns the indexes of the messages to mark. They are the end of the system prompt, for siblings; the end of
// the request, for the next step; and the end of the request before. The provider looks only 20 blocks back from a
// mark, so without the last it would miss that entry after a reply with many calls.
func Marks(req agent.Request) map[int]bool {
	if req.Summary {
		return nil
	}
	marks := map[int]bool{countSystems(req.Messages) - 1: true, len(req.Messages) - 1: true}
	for i := len(req.Messages) - 1; i > 0; i-- {
		if req.Messages[i].Role == agent.RoleAssistant {
			marks[i-1] = true
			break
		}
	}
	return marks
}

func countSystems(messages []agent.Message) int {
	n := 0
	for n < len(messages) && messages[n].Role == agent.RoleSystem {
		n++
	}
	return n
}
