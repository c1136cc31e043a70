package docker

import (
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"strings"
)

// The fields of BuildKit's StatusResponse, Vertex and VertexLog that are shown. Its own types would link gRPC and
// protobuf, whose start every container would pay for.
const (
	statusVertex, statusLog  = 1, 3
	vertexDigest, vertexName = 1, 3
	vertexStarted, logText   = 5, 4
)

// buildKitSteps prints the name of each step of a Dockerfile as it starts, and the steps' output.
type buildKitSteps struct {
	out   io.Writer
	shown map[string]bool
}

func (s buildKitSteps) show(status []byte) {
	for kind, message := range protoFields(status) {
		fields := map[uint64]string{}
		for number, value := range protoFields(message) {
			fields[number] = string(value)
		}
		name := fields[vertexName]
		_, started := fields[vertexStarted]
		switch isStep := strings.HasPrefix(name, "[") && !strings.HasPrefix(name, "[internal]"); {
		case kind == statusLog:
			_, _ = io.WriteString(s.out, fields[logText])
		case kind == statusVertex && isStep && started && !s.shown[fields[vertexDigest]]:
			s.shown[fields[vertexDigest]] = true
			_, _ = fmt.Fprintln(s.out, name)
		}
	}
}

// protoFields yields the strings and messages of a protobuf message by their numbers. It skips integers, and stops at
// anything else.
func protoFields(message []byte) iter.Seq2[uint64, []byte] {
	const varint, delimited = 0, 2
	return func(yield func(uint64, []byte) bool) {
		for {
			tag, n := binary.Uvarint(message)
			size, m := binary.Uvarint(message[max(n, 0):])
			if n <= 0 || m <= 0 {
				return
			}
			message = message[n+m:]
			if tag&7 == varint {
				continue
			}
			if tag&7 != delimited || size > uint64(len(message)) || !yield(tag>>3, message[:size]) {
				return
			}
			message = message[size:]
		}
	}
}
