package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	// maxEventBytes leaves room for a whole reply in one event, with JSON's escapes.
	maxEventBytes = 4 * maxReplyBytes
	// maxStreamBytes ends a stream that goes on for ever and adds nothing to the reply.
	maxStreamBytes = 256 << 20
	endMarker      = "[DONE]"
)

// events is a response body of nothing but whole "data:" lines, which fails with errBrokeOff if it ends before
// the end marker. Given the server's own body, go-openai would take a broken stream for a complete one, hold
// a line of any length, and give up after 300 keep-alive comments.
type events struct {
	io.Closer
	next    func() ([]byte, error)
	pending bytes.Buffer
	// whole is set when the one event is a reply that was not streamed.
	whole bool
}

func (e *events) Read(p []byte) (int, error) {
	if e.pending.Len() == 0 {
		data, err := e.next()
		if err != nil {
			return 0, err
		}
		e.pending.WriteString("data: ")
		// go-openai keeps for itself an event that starts with {"error":, and loses it unless it has OpenAI's
		// shape. A space after the brace lets it through.
		if rest, ok := bytes.CutPrefix(data, []byte("{")); ok {
			e.pending.WriteString("{ ")
			data = rest
		}
		e.pending.Write(data)
		e.pending.WriteByte('\n')
	}
	return e.pending.Read(p)
}

// streamedEvents reads a body of server-sent events.
func streamedEvents(body io.ReadCloser) *events {
	limited := &io.LimitedReader{R: body, N: maxStreamBytes}
	lines := bufio.NewScanner(limited)
	lines.Buffer(nil, maxEventBytes)
	unterminated := false
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		unterminated = atEOF && len(data) > 0 && bytes.IndexByte(data, '\n') < 0
		return bufio.ScanLines(data, atEOF)
	})
	return &events{Closer: body, next: func() ([]byte, error) {
		failed := false
		for lines.Scan() {
			line := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))
			field, data, _ := bytes.Cut(line, []byte(":"))
			data = bytes.TrimSpace(data)
			switch {
			case len(line) == 0:
				failed = false
			case string(field) == "event":
				failed = string(data) == "error"
			case line[0] == '{' && json.Valid(line):
				// A server that fails after its headers may leave out the framing.
				return line, nil
			case len(data) == 0, unterminated && string(data) != endMarker && !json.Valid(data):
			case string(field) == "error", string(field) == "data" && failed:
				return errorEvent(data), nil
			case string(field) == "data":
				return data, nil
			}
		}
		if limited.N == 0 {
			return nil, errEndless
		} else if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return nil, errTooLarge
		}
		return nil, brokeOff(lines.Err())
	}}
}

// errorEvent puts into the data what only the framing said: that it is an error.
func errorEvent(data []byte) []byte {
	if !json.Valid(data) {
		data = encode(string(data))
	}
	return fmt.Appendf(nil, `{"error":%s}`, data)
}

// singleEvent reads the body of a server that ignored the request to stream.
func singleEvent(body io.ReadCloser) *events {
	sent := false
	return &events{Closer: body, whole: true, next: func() ([]byte, error) {
		if sent {
			return []byte(endMarker), nil
		}
		sent = true
		data, err := io.ReadAll(io.LimitReader(body, maxEventBytes))
		switch {
		case err != nil:
			return nil, brokeOff(err)
		case len(data) == maxEventBytes:
			return nil, errTooLarge
		}
		// In JSON a line break can only be white space.
		return bytes.ReplaceAll(data, []byte("\n"), []byte(" ")), nil
	}}
}

func brokeOff(cause error) error {
	if cause == nil {
		return errBrokeOff
	}
	return fmt.Errorf("%w: %w", errBrokeOff, cause)
}
