package openai

import (
	"encoding/base64"
	"encoding/json"

	openai "github.com/sashabaranov/go-openai"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/model/history"
)

func dataURL(image agent.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func chatImages(images []agent.Image) (parts []chatPart) {
	for _, image := range images {
		parts = append(parts, chatPart{Type: "image_url", Image: &openai.ChatMessageImageURL{URL: dataURL(image)}})
	}
	return parts
}

// chatMessages encodes a history. Chat Completions takes only text as a result, and nothing between the results of one
// reply, so their pictures follow the last of them as a user's message.
func (s settings) chatMessages(messages []agent.Message) []chatMessage {
	out := make([]chatMessage, 0, len(messages))
	var waiting []chatPart
	for i, message := range messages {
		if message.Role == agent.RoleTool && len(message.Images) > 0 {
			waiting = append(waiting, chatPart{Type: "text", Text: "From the result of call " + message.CallID + ":"})
			waiting, message.Images = append(waiting, chatImages(message.Images)...), nil
		}
		out = append(out, s.chatMessage(i, message))
		if len(waiting) > 0 && (i+1 == len(messages) || messages[i+1].Role != agent.RoleTool) {
			out, waiting = append(out, chatMessage{Role: agent.RoleUser, Content: encode(waiting)}), nil
		}
	}
	return out
}

func inputImages(images []agent.Image) (parts []inputPart) {
	for _, image := range images {
		parts = append(parts, inputPart{Type: "input_image", ImageURL: dataURL(image), Detail: "auto"})
	}
	return parts
}

// callOutput encodes a result for the Responses API. It is a list only with pictures, since not every server takes one.
func callOutput(result agent.Message) json.RawMessage {
	text := history.Text(result)
	if len(result.Images) == 0 {
		return encode(text)
	}
	return encode(append([]inputPart{{Type: "input_text", Text: &text}}, inputImages(result.Images)...))
}
