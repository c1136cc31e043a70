package guestcmd

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
)

// mcpTool is what `mcp` shows of a tool.
type mcpTool struct {
	Name, Description         string
	InputSchema, OutputSchema json.RawMessage

	raw json.RawMessage
}

func parseTools(text []byte) ([]mcpTool, error) {
	var list []json.RawMessage
	err := json.Unmarshal(text, &list)
	tools := make([]mcpTool, len(list))
	for i, raw := range list {
		tools[i].raw = raw
		err = cmp.Or(err, json.Unmarshal(raw, &tools[i]))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of tools: %w", err)
	}
	return tools, nil
}

// summary is the beginning of the description's first line.
func (t mcpTool) summary() string {
	first, _, _ := strings.Cut(strings.TrimSpace(t.Description), "\n")
	return truncate.Beginning(first)
}

func (t mcpTool) describe() string {
	text := strings.TrimSpace(t.Name+"\n"+strings.TrimSpace(t.Description)) + "\n"
	text += fmt.Sprintf("Arguments: %s\n", t.InputSchema)
	if len(t.OutputSchema) > 0 {
		text += fmt.Sprintf("Result: %s\n", t.OutputSchema)
	}
	return text
}

// mcpResult is the result of a call.
type mcpResult struct {
	Content           []mcpContent
	StructuredContent json.RawMessage
	IsError           bool
}

// mcpContent is a part of a result, or the resource in one.
type mcpContent struct {
	Type, Text, URI, MIMEType string
	Data, Blob                []byte
	Resource                  *mcpContent
}

// print writes the result's text, and saves in dir what is no text.
func (r mcpResult) print(out io.Writer, dir string) error {
	var text strings.Builder
	for _, part := range r.Content {
		if part.Resource != nil {
			part = *part.Resource
		}
		shown := cmp.Or(part.Text, part.URI)
		if data := slices.Concat(part.Data, part.Blob); len(data) > 0 {
			path, err := save(dir, part.MIMEType, data)
			if err != nil {
				return err
			}
			shown = fmt.Sprintf("[%s of %d bytes, saved as %s]", cmp.Or(part.MIMEType, "data"), len(data), path)
		}
		if shown != "" {
			text.WriteString(strings.TrimSuffix(shown, "\n") + "\n")
		}
	}
	if text.Len() == 0 && len(r.StructuredContent) > 0 {
		fmt.Fprintf(&text, "%s\n", r.StructuredContent)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// save names a file after its content, so that a replay prints the same path.
func save(dir, mimeType string, data []byte) (string, error) {
	_, extension, _ := strings.Cut(mimeType, "/")
	if extension == "" || len(extension) > 8 || strings.Trim(extension, "abcdefghijklmnopqrstuvwxyz0123456789") != "" {
		extension = "bin"
	}
	path := filepath.Join(dir, fmt.Sprintf("mcp-%.6x.%s", sha256.Sum256(data), extension))
	return path, os.WriteFile(path, data, 0o644)
}
