package rpc

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// fromContainer has each message of this package that a container can send.
func fromContainer() []protocol.Message {
	return []protocol.Message{&Spawn{}, &Service{}, &Join{}, &Proxy{}, &Complete{}, &Call{}, &Answer{}}
}

func FuzzRequests(f *testing.F) {
	for _, m := range fromContainer() {
		var stream bytes.Buffer
		if err := protocol.NewConn(&stream).Send(m); err != nil {
			f.Fatal(err)
		}
		f.Add(stream.Bytes())
		f.Add(stream.Bytes()[:stream.Len()-1])
	}
	f.Add([]byte{byte(protocol.KindSpawn), 0xff, 0xff, 0xff, 0xff})
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, m := range fromContainer() {
			err := protocol.NewConn(bytes.NewBuffer(data)).Receive(m)
			cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
			if err != nil && !cut && !errors.Is(err, protocol.ErrProtocol) {
				t.Fatalf("an error of no known kind: %v", err)
			}
		}
	})
}
