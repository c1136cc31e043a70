package agent

import "context"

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

func runTool(ctx context.Context, tool Tool, call Call) (Result, error) {
	if tool, ok := tool.(ImageTool); ok {
		return tool.RunWithImages(ctx, call)
	}
	text, err := tool.Run(ctx, call)
	return Result{Text: text}, err
}
