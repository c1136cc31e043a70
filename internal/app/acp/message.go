package acp

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/workspace/locate"
	"github.com/nestbox/nestbox/orchestrator"
)

// message is a prompt that is being put together from its blocks.
type message struct {
	// workspace is as the editor names it, and root as the sandbox has it, without symbolic links.
	workspace, root string
	// text is as if typed in a conversation, so it names each file as an @path.
	text   string
	images []agent.Image
	// embedded follows the text.
	embedded string
}

func readMessage(blocks []sdk.ContentBlock, workspace string) (m message, err error) {
	m.workspace = workspace
	if m.root, err = locate.Resolve(workspace); err != nil {
		return m, err
	}
	for _, block := range blocks {
		if err := m.add(block); err != nil {
			return m, invalidError{err}
		}
	}
	return m, nil
}

// into adds what is not typed text to the message that the text was read as.
func (m message) into(typed orchestrator.Message) orchestrator.Message {
	typed.Text, typed.Images = typed.Text+m.embedded, m.images
	return typed
}

func (m *message) add(block sdk.ContentBlock) error {
	switch {
	case block.Text != nil:
		m.text += block.Text.Text
	case block.Image != nil:
		return m.addImage(block.Image.Data)
	case block.ResourceLink != nil:
		m.mention(block.ResourceLink.Uri)
	case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
		resource := block.Resource.Resource.TextResourceContents
		if !m.mention(resource.Uri) {
			m.embedded += fmt.Sprintf("\n\nThe editor's content of %s:\n%s", resource.Uri,
				fenced("", resource.Text))
		}
	case block.Resource != nil && block.Resource.Resource.BlobResourceContents != nil:
		resource := block.Resource.Resource.BlobResourceContents
		if !m.mention(resource.Uri) {
			return m.addImage(resource.Blob)
		}
	default:
		return invalid("a prompt can hold text, pictures and files; leave the rest out")
	}
	return nil
}

// mention names a resource in the text, and reports whether it is a file. A file is read in the sandbox, whatever
// content the editor has sent for it, so that masks hold.
func (m *message) mention(uri string) bool {
	if m.text != "" && !strings.HasSuffix(m.text, " ") && !strings.HasSuffix(m.text, "\n") {
		m.text += " "
	}
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		m.text += uri
		return false
	}
	path := parsed.Path
	if inside, err := filepath.Rel(m.workspace, path); err == nil && filepath.IsLocal(inside) {
		path = filepath.Join(m.root, inside)
	}
	m.text += `@"` + path + `"`
	if lines := cmp.Or(parsed.Fragment, parsed.RawQuery); lines != "" {
		m.text += " (" + lines + ")"
	}
	return true
}

func (m *message) addImage(data string) error {
	image, err := orchestrator.ReadImage(base64.NewDecoder(base64.StdEncoding, strings.NewReader(data)))
	if err != nil {
		return fmt.Errorf("cannot attach a picture: %w", err)
	}
	m.images = append(m.images, image)
	return nil
}

// fenced keeps text from being read as Markdown.
func fenced(language, text string) string {
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimRight(text, "\n") + "\n" + fence
}
