package model

import (
	"unicode"
	"unicode/utf8"

	"github.com/nestbox/nestbox/agent"
)

const (
	bytesPerToken = 4
	// messageTokens is what the role and the delimiters of a message cost.
	messageTokens = 4
)

func tokens(size int) int {
	return (size + bytesPerToken - 1) / bytesPerToken
}

// Estimate returns about how many tokens a request's prompt has.
func Estimate(req agent.Request) int { return estimatePrompt(req) + estimateImages(req) }

// estimatePrompt is right for ordinary text.
func estimatePrompt(req agent.Request) int {
	size := 0
	for _, text := range textsOf(req) {
		size += len(text)
	}
	return tokens(size) + messageTokens*(len(req.Messages)+1)
}

func estimateImages(req agent.Request) (count int) {
	for _, message := range req.Messages {
		for _, image := range message.Images {
			count += image.Tokens()
		}
	}
	return count
}

// cautiousEstimate also allows for numbers, hashes, pictures and scripts other than Latin, which take far more tokens
// than their size suggests. It counts a token for each word of Latin letters and for each other visible character.
func cautiousEstimate(req agent.Request) int {
	// imageTokens is what Ollama sets aside for a picture.
	const imageTokens = 768
	count := 0
	for _, text := range textsOf(req) {
		last := ' '
		for _, r := range text {
			inWord := r < utf8.RuneSelf && unicode.IsLower(r) && unicode.IsLetter(last)
			if !inWord && r != ' ' && (r != last || unicode.IsDigit(r)) {
				count++
			}
			last = r
		}
	}
	count = max(count+messageTokens*(len(req.Messages)+1), estimatePrompt(req))
	for _, message := range req.Messages {
		count += imageTokens*len(message.Images) + tokens(len(message.Opaque))
	}
	return count
}

func textsOf(req agent.Request) []string {
	var texts []string
	for _, message := range req.Messages {
		texts = append(texts, message.Text)
		for _, call := range message.Calls {
			texts = append(texts, call.Name, call.Arguments)
		}
	}
	for _, tool := range req.Tools {
		texts = append(texts, tool.Name, tool.Description, string(tool.Parameters))
	}
	return texts
}
