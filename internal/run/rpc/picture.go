package rpc

import "github.com/nestbox/nestbox/internal/container/protocol"

// Picture adds a picture to the result of the command that sends it, and gets an Answer.
type Picture struct {
	// PNG is that of a picture.Small.
	PNG []byte
}

// Kind implements protocol.Message.
func (Picture) Kind() protocol.Kind { return protocol.KindPicture }
