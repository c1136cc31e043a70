package agent

import (
	"context"
	"slices"
)

// MaxImages is the most pictures that an Agent keeps in its History, beyond which providers begin to refuse a request.
const MaxImages = 20

const imagesDropped = "\n[The pictures of this message were removed to fit the context.]"

// Image is a picture in a user's message or in a tool's result.
type Image struct {
	// MediaType is "image/png" or "image/jpeg".
	MediaType string `json:"media_type"`
	// Width and Height are in pixels. They give the picture's share of the context window.
	Width  int `json:"width"`
	Height int `json:"height"`
	// SHA256 names Data, in hexadecimal. A run's journal has the name, and keeps Data in a file.
	SHA256 string `json:"sha256,omitempty"`
	// Data is the encoded picture.
	Data []byte `json:"data,omitempty"`
}

// Tokens estimates what the picture costs in a prompt, by Anthropic's rule. Other providers charge about as much.
func (i Image) Tokens() int {
	const pixelsPerToken, longestSide = 750, 8000
	return min(max(i.Width, 0), longestSide)*min(max(i.Height, 0), longestSide)/pixelsPerToken + 1
}

// Result is what the model gets for a call.
type Result struct {
	Text   string
	Images []Image
}

// ImageTool is a Tool whose results may hold pictures. The Agent calls RunWithImages in place of Run.
type ImageTool interface {
	Tool
	RunWithImages(ctx context.Context, call Call) (Result, error)
}

// RunWithImages is Run for a task that has pictures. An empty task can have none.
func (a *Agent) RunWithImages(ctx context.Context, task string, images []Image) (string, error) {
	if task != "" {
		a.History = append(a.History, Message{Role: RoleUser, Text: task, Images: images})
	}
	return a.Run(ctx, "")
}

func runTool(ctx context.Context, tool Tool, call Call) (Result, error) {
	if tool, ok := tool.(ImageTool); ok {
		return tool.RunWithImages(ctx, call)
	}
	text, err := tool.Run(ctx, call)
	return Result{Text: text}, err
}

// imageSize is the size of a text that costs as much as the pictures.
func imageSize(images []Image) int {
	tokens := 0
	for _, image := range images {
		tokens += image.Tokens()
	}
	return int(float64(tokens) * usualBytesPerToken)
}

func (m *Message) dropImages() {
	if len(m.Images) > 0 {
		m.Text, m.Images = m.Text+imagesDropped, nil
	}
}

// boundImages drops the oldest pictures once there are too many, those of results before those of earlier tasks. It
// leaves room for more, since each change of the history costs the provider's cache.
func (a *Agent) boundImages() {
	count := 0
	for _, m := range a.History {
		count += len(m.Images)
	}
	if count <= MaxImages {
		return
	}
	a.History = slices.Clone(a.History)
	drop := func(messages []Message, role Role, keep int) {
		for i := range messages {
			if m := &messages[i]; m.Role == role && len(m.Images) > 0 && count > keep {
				count, a.capacity.shrunk = count-len(m.Images), true
				m.dropImages()
			}
		}
	}
	drop(a.History[:a.last(RoleAssistant)+1], RoleTool, MaxImages/2)
	drop(a.History[:max(a.last(RoleUser), 0)], RoleUser, MaxImages*3/4)
	drop(a.History, RoleTool, MaxImages)
}
