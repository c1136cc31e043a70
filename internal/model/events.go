package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
)

const (
	// maxEventBytes leaves room for a whole reply in one event, with JSON's escapes.
	maxEventBytes = 4 * maxReplyBytes
	// maxStreamBytes ends a stream that goes on for ever and adds nothing to the reply.
	maxStreamBytes = 256 << 20
	endMarker      = "[DONE]"
)

// streamedEvents reads server-sent events as the HTML standard defines them. It ends without an error only at the
// end marker.
//
// It also reads four things that model servers send and a strict parser would drop: events with no blank line between
// them, a last event with none after it, an "error:" field, and a bare line of JSON.
func streamedEvents(body io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		limited := &io.LimitedReader{R: body, N: maxStreamBytes}
		lines := bufio.NewScanner(limited)
		lines.Buffer(nil, maxEventBytes)
		lines.Split(splitLines())
		var parser eventParser
		deliver := func() bool {
			for _, event := range parser.ready {
				if string(event.Data) == endMarker || !yield(event, nil) {
					return false
				}
			}
			parser.ready = parser.ready[:0]
			return true
		}
		for len(parser.data) <= maxEventBytes && lines.Scan() {
			parser.addLine(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
			if !deliver() {
				return
			}
		}
		switch {
		case limited.N == 0:
			yield(Event{}, errEndless)
		case len(parser.data) > maxEventBytes, errors.Is(lines.Err(), bufio.ErrTooLong):
			yield(Event{}, errTooLarge)
		default:
			parser.end()
			if deliver() {
				yield(Event{}, brokeOff(lines.Err()))
			}
		}
	}
}

// splitLines ends a line at CR, LF or CRLF. It does not wait to see what follows a CR, which would hold back an event.
func splitLines() bufio.SplitFunc {
	afterCR := false
	// searched keeps a long line that arrives in small pieces from being searched again after each.
	searched := 0
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		start := 0
		if afterCR && len(data) > 0 && data[0] == '\n' {
			start = 1
		}
		from := max(start, searched)
		if i := bytes.IndexAny(data[from:], "\r\n"); i >= 0 {
			end := from + i
			afterCR, searched = data[end] == '\r', 0
			return end + 1, data[start:end], nil
		}
		if atEOF && len(data) > start {
			searched = 0
			return len(data), data[start:], nil
		}
		searched = len(data)
		return 0, nil, nil
	}
}

// eventParser gathers lines into events.
type eventParser struct {
	// ready holds the finished events. The other fields describe the event that is being read.
	ready     []Event
	name      string
	data      []byte
	dataLines int
}

func (p *eventParser) addLine(line []byte) {
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch {
	case len(line) == 0:
		p.dispatch()
	case string(field) == "event":
		if p.name != "" && p.holdsOneObject() {
			p.dispatch()
		}
		p.name = string(bytes.TrimSpace(value))
	case string(field) == "data":
		if p.holdsOneObject() {
			p.dispatch()
		}
		p.data = append(append(p.data, value...), '\n')
		p.dataLines++
		// A server may keep the connection open after the marker.
		if string(bytes.TrimSpace(value)) == endMarker {
			p.dispatch()
		}
	case string(field) == "error":
		p.addUnframed("error", value)
	case isObject(line):
		// A server that fails after sending its headers may leave out the framing.
		p.addUnframed("", line)
	}
}

// addUnframed adds an event that is all on one line, and is not ended by a blank one.
func (p *eventParser) addUnframed(name string, data []byte) {
	p.end()
	p.name, p.data = name, bytes.Clone(data)
	p.dispatch()
}

// holdsOneObject reports whether the data is one line of complete JSON, which no further line could continue.
func (p *eventParser) holdsOneObject() bool { return p.dataLines == 1 && isObject(p.data) }

// end handles an event that no blank line has ended. It is dropped if it may have been cut short, unless it is an
// error in plain text, which is worth reporting even in part.
func (p *eventParser) end() {
	plainError := p.name == "error" && !bytes.HasPrefix(p.data, []byte("{"))
	if !plainError && !json.Valid(p.data) {
		p.data = nil
	}
	p.dispatch()
}

func (p *eventParser) dispatch() {
	switch data := bytes.TrimSpace(p.data); {
	case len(data) == 0:
	case p.name == "error":
		p.ready = append(p.ready, Event{Name: p.name, Data: asError(data)})
	default:
		p.ready = append(p.ready, Event{Name: p.name, Data: data})
	}
	*p = eventParser{ready: p.ready}
}

func isObject(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && json.Valid(data)
}

// asError wraps data so that it says what only the event's name said: that it is an error.
func asError(data []byte) []byte {
	if !json.Valid(data) {
		data, _ = json.Marshal(string(data)) // A string always encodes.
	}
	return fmt.Appendf(nil, `{"error":%s}`, data)
}

// singleEvent reads a reply that was not streamed.
func singleEvent(body io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		data, err := io.ReadAll(io.LimitReader(body, maxEventBytes))
		switch {
		case err != nil:
			yield(Event{}, brokeOff(err))
		case len(data) == maxEventBytes:
			yield(Event{}, errTooLarge)
		default:
			// A value that is kept as raw text, such as a call's arguments, should stay on one line.
			data = bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\n"), []byte(" "))
			yield(Event{Data: data, Whole: true}, nil)
		}
	}
}

func brokeOff(cause error) error {
	if cause == nil {
		return ErrBrokeOff
	}
	return fmt.Errorf("%w: %w", ErrBrokeOff, cause)
}
