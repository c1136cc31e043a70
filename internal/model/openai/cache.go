package openai

import (
	"encoding/json"
	"strings"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model"
	"github.com/nestbox/nestbox/internal/model/promptcache"
)

// caching is how a request asks for the provider's cache. Most servers cache without being asked.
type caching struct {
	// key names the prefix that the request shares with others, or is "" if nothing is asked.
	key string
	// sendsKey is for OpenAI, which sends requests with one key to the machine that has their prefix.
	sendsKey bool
	// inParts is for Claude behind a router. marks then has the indexes of the messages that end a prefix.
	inParts bool
	marks   map[int]bool
}

func (s settings) cachingOf(req agent.Request) caching {
	var c caching
	switch name := strings.ToLower(s.model); {
	case s.noCache:
		return c
	// Anthropic's own Chat Completions has no cache.
	case isClaude(name) && !s.responses && s.provider != model.Anthropic:
		c.inParts, c.marks = true, promptcache.Marks(req)
	case s.provider == model.OpenAI, s.provider == model.Azure,
		s.provider == "" && strings.HasPrefix(name, "gpt-") && !strings.HasPrefix(name, "gpt-oss"),
		s.provider == model.OpenRouter && strings.HasPrefix(name, "openai/"):
		c.sendsKey = true
	default:
		return c
	}
	c.key = promptcache.Key(s.model, req)
	return c
}

// sentKey is the value of prompt_cache_key.
func (c caching) sentKey() string {
	if c.sendsKey {
		return c.key
	}
	return ""
}

// chatPart is a part of a chat message's content.
type chatPart struct {
	Type  string                      `json:"type"`
	Text  string                      `json:"text,omitempty"`
	Image *openai.ChatMessageImageURL `json:"image_url,omitempty"`
	Cache *promptcache.Control        `json:"cache_control,omitempty"`
}

// content encodes the text and the pictures of the message at an index. Only a part can carry a mark, and a message
// keeps that form when the mark has moved on.
func (c caching) content(index int, text string, images []agent.Image) json.RawMessage {
	switch {
	case text == "":
		return nil
	case !c.inParts && len(images) == 0:
		return encode(text)
	}
	part := chatPart{Type: "text", Text: text}
	if c.marks[index] {
		part.Cache = promptcache.Mark()
	}
	return encode(append([]chatPart{part}, chatImages(images)...))
}
