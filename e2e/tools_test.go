package e2e

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/nestbox/nestbox/internal/container/containertest"
)

func TestPatchesAndPicturesOverMCPInBusyboxOnARemoteEngine(t *testing.T) {
	w := remoteWorld(t, false)
	var photo bytes.Buffer
	check(t, jpeg.Encode(&photo, image.NewGray(image.Rect(0, 0, 30, 20)), nil))
	w.write("photo.jpg", photo.String())
	c := w.mcp("--image", containertest.Busybox(t))
	result, err := c.session.CallTool(t.Context(), &sdk.CallToolParams{Name: "bash", Arguments: map[string]string{
		"command": "apply_patch '*** Update File: a\n-one\n+two' && view_image - < photo.jpg",
	}})
	check(t, err)
	if len(result.Content) != 2 {
		t.Fatalf("got %+v", result.Content[0])
	}
	data := result.Content[1].(*sdk.ImageContent).Data
	if config, err := png.DecodeConfig(bytes.NewReader(data)); config.Width != 30 {
		t.Errorf("got a picture of %+v, %v", config, err)
	}
	check(t, c.session.Close())
	c.exits(0)
	w.holds("a", "two\n")
}
