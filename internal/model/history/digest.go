package history

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/nestbox/nestbox/agent"
)

// Digest names the beginning of a request, as far as the model reads it: reasoning and opaque fields are left out.
// Its sums are stored with replies, so what goes into them must not change.
type Digest struct{ hash hash.Hash }

// NewDigest starts with what comes before the messages.
func NewDigest(model string, tools []agent.ToolSpec) Digest {
	d := Digest{sha256.New()}
	d.write(model)
	for _, tool := range tools {
		d.write(tool.Name, tool.Description, string(Schema(tool)))
	}
	return d
}

// Add appends a message.
func (d Digest) Add(message agent.Message) {
	d.write(string(message.Role), message.Text, message.CallID)
	for _, call := range message.Calls {
		d.write(call.ID, call.Name, call.Arguments)
	}
	for _, image := range message.Images {
		d.write(string(image.Data))
	}
}

// Sum returns 32 hexadecimal digits for what has been added so far.
func (d Digest) Sum() string { return hex.EncodeToString(d.hash.Sum(nil)[:16]) }

func (d Digest) write(fields ...string) {
	for _, field := range fields {
		_, _ = fmt.Fprintf(d.hash, "%d:%s", len(field), field) // A hash never fails.
	}
}
