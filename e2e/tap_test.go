package e2e

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nestbox/nestbox/internal/workspace/guestcopy"
)

// tap records what goes to an engine, on connections that carry one request each, and counts what comes back.
type tap struct {
	mu       sync.Mutex
	requests []*bytes.Buffer
	// sent leaves out the contexts of builds, which depend on the images that the engine happens to have.
	sent, received atomic.Int64
}

func (t *tap) watch(conn net.Conn) net.Conn {
	tapped := &tappedConn{Conn: conn, tap: t}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests = append(t.requests, &tapped.written)
	return tapped
}

// take returns the counts since the last call.
func (t *tap) take() (sent, received int64) { return t.sent.Swap(0), t.received.Swap(0) }

// saw reports whether the engine was sent a text, even compressed.
func (t *tap) saw(text string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, request := range t.requests {
		for _, content := range unpack(request.Bytes()) {
			if bytes.Contains(content, []byte(text)) {
				return true
			}
		}
	}
	return false
}

// unpack returns a request as it is, and all that can be read of the streams in it.
func unpack(raw []byte) (contents [][]byte) {
	add := func(r io.Reader) error {
		content, err := io.ReadAll(r)
		contents = append(contents, content)
		return err
	}
	contents = append(contents, raw)
	rest := bufio.NewReader(bytes.NewReader(raw))
	request, err := http.ReadRequest(rest)
	if err != nil {
		return contents
	}
	if body, err := gzip.NewReader(request.Body); err == nil {
		_ = add(body)
	}
	if strings.HasSuffix(request.URL.Path, "/attach") {
		for _, stream := range yamuxStreams(rest) {
			contents = append(contents, stream.Bytes())
			_ = guestcopy.Decompress(bytes.NewReader(stream.Bytes()), add)
		}
	}
	return contents
}

func yamuxStreams(r io.Reader) map[uint32]*bytes.Buffer {
	streams := map[uint32]*bytes.Buffer{}
	var frame struct {
		Version, Type  uint8
		Flags          uint16
		Stream, Length uint32
	}
	for binary.Read(r, binary.BigEndian, &frame) == nil {
		if streams[frame.Stream] == nil {
			streams[frame.Stream] = &bytes.Buffer{}
		}
		// Only a frame of data has a body.
		if frame.Type == 0 {
			_, _ = io.CopyN(streams[frame.Stream], r, int64(frame.Length))
		}
	}
	return streams
}

type tappedConn struct {
	net.Conn
	tap     *tap
	written bytes.Buffer
}

func (c *tappedConn) Write(p []byte) (int, error) {
	c.tap.mu.Lock()
	c.written.Write(p)
	if start := c.written.Bytes()[:min(c.written.Len(), 30)]; !bytes.Contains(start, []byte("/build?")) {
		c.tap.sent.Add(int64(len(p)))
	}
	c.tap.mu.Unlock()
	return c.Conn.Write(p)
}

func (c *tappedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.tap.received.Add(int64(n))
	return n, err
}
