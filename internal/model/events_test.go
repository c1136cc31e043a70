package model

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func collect(body io.Reader) (data []string, err error) {
	for event, err := range streamedEvents(body) {
		if err != nil {
			return data, err
		}
		if !event.IsPing() {
			data = append(data, string(event.Data))
		}
	}
	return data, nil
}

func TestEventStreams(t *testing.T) {
	const a, b, failed = `{"a":1}`, `{"b":2}`, `{"error":"no"}`
	for _, tt := range []struct {
		name, stream string
		want         []string
	}{
		{"several data lines", "data: {\ndata:  \"a\":\ndata\ndata:1}\n\n", []string{"{\n \"a\":\n\n1}"}},
		{"a line that is an object", "data: [\ndata: " + a + "\ndata: ]\n\n", []string{"[\n" + a + "\n]"}},
		{"other fields in between", "data: {\n: wait\nid: 1\nretry: 5\nevent: e\ndata: }\n\n", []string{"{\n}"}},
		{"byte order mark", "\uFEFFdata: " + a + "\n\n", []string{a}},
		{"no data", "event: error\n\ndata:\n\ndata: " + a + "\n\n", []string{a}},
		{"ping", "event: ping\ndata: " + b + "\n\ndata: " + a + "\n\n", []string{a}},
		{"named error", "event: error\ndata: no\n\ndata: " + a + "\n\n", []string{failed, a}},
		{"name after the data", "data: no\nevent: error\n\n", []string{failed}},
		{"error field", "error: no\n\n", []string{failed}},
		{"bare JSON", "data: " + a + "\n" + failed + "\n", []string{a, failed}},
		{"no blank lines", "data: " + a + "\ndata: " + b + "\n", []string{a, b}},
		{"names and no blank lines", "event: e\ndata: " + a + "\nevent: error\ndata: no\n", []string{a, failed}},
		{"no last line end", "data: " + a, []string{a}},
		{"cut in an error", "event: error\ndata: {\"mess", nil},
		{"cut between data lines", "data: " + a + "\n\ndata: {\n", []string{a}},
	} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			stream := strings.ReplaceAll(tt.stream, "\n", lineEnd)
			for _, body := range []io.Reader{
				strings.NewReader(stream),
				iotest.OneByteReader(strings.NewReader(stream)),
				iotest.DataErrReader(strings.NewReader(stream)),
			} {
				if got, err := collect(body); !slices.Equal(got, tt.want) || !errors.Is(err, ErrBrokeOff) {
					t.Errorf("%s, %q, %T: got %q and %v, want %q", tt.name, lineEnd, body, got, err, tt.want)
				}
			}
		}
	}
}

// tripwire fails the test if the reader waits for more than it needs.
type tripwire struct{ t *testing.T }

func (w tripwire) Read([]byte) (int, error) {
	w.t.Error("the reader asked for more after the end marker")
	return 0, io.EOF
}

func TestEndMarkerEndsAStreamAtOnce(t *testing.T) {
	for _, stream := range []string{"data: {}\n\ndata: [DONE]\n", "data: {}\r\rdata: [DONE]\r"} {
		got, err := collect(io.MultiReader(strings.NewReader(stream), tripwire{t}))
		if err != nil || !slices.Equal(got, []string{"{}"}) {
			t.Errorf("%q: got %q and %v", stream, got, err)
		}
	}
}

func TestEventOfManyLinesIsBounded(t *testing.T) {
	line := "data: " + strings.Repeat("x", 1<<20) + "\n"
	stream := strings.Repeat(line, maxEventBytes>>20+1) + "\n"
	if got, err := collect(strings.NewReader(stream)); len(got) > 0 || !errors.Is(err, errTooLarge) {
		t.Errorf("got %d events and %v", len(got), err)
	}
}
