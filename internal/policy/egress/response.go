package egress

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// respond sends a response of the proxy's own, which is the connection's last. The text is in the status line too,
// since many clients show only that. http.Server cannot write such a line, which is why this package does not use it.
func (s *session) respond(status int, text string) {
	const format = "HTTP/1.1 %d %s\r\n" +
		"Content-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s\n"
	text = "nestbox: " + printable(text, 1024)
	_, _ = fmt.Fprintf(s.conn, format, status, text, len(text)+1, text)
}

// responseWriter is the http.ResponseWriter for a server's response to req. It buffers nothing and adds no header but
// those that frame the body.
type responseWriter struct {
	conn   io.Writer
	req    *http.Request
	header http.Header

	// prepare sets these from the final response.
	reason  string
	body    *trackedBody
	chunked bool

	wroteHead bool
	chunk     []byte
	err       error
}

// prepare chooses the framing of the final response, and tracks its body. abort closes the server's connection.
func (w *responseWriter) prepare(response *http.Response, abort func() error) {
	length, status := response.ContentLength, response.StatusCode
	_, w.reason, _ = strings.Cut(response.Status, " ")
	w.chunked = response.Body != http.NoBody && length < 0 && w.req.ProtoAtLeast(1, 1)
	if w.chunked {
		response.Header.Set("Transfer-Encoding", "chunked")
	} else if length >= 0 && status != http.StatusNoContent && status != http.StatusNotModified {
		response.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
	if !w.keepAlive() {
		response.Header.Set("Connection", "close")
	}
	w.body = trackBody(response.Body, length, abort)
	response.Body, response.Trailer = w.body, nil
}

func (w *responseWriter) keepAlive() bool { return w.req.ProtoAtLeast(1, 1) && !w.req.Close }

func (w *responseWriter) Header() http.Header { return w.header }

func (w *responseWriter) WriteHeader(status int) {
	reason := w.reason
	switch {
	case status >= 200:
		w.wroteHead = true
	case !w.req.ProtoAtLeast(1, 1):
		return
	default:
		// ReverseProxy removes hop-by-hop headers only from the final response.
		reason = http.StatusText(status)
		w.header.Del("Connection")
		w.header.Del("Keep-Alive")
	}
	dropProxyHeaders(w.header)
	var head bytes.Buffer
	fmt.Fprintf(&head, "HTTP/1.1 %d %s\r\n", status, printable(reason, maxFailure))
	_ = w.header.Write(&head)
	head.WriteString("\r\n")
	w.send(head.Bytes())
}

// Write sends a chunk in one write, where httputil's chunked writer takes three.
func (w *responseWriter) Write(p []byte) (int, error) {
	if w.chunked {
		w.chunk = fmt.Appendf(w.chunk[:0], "%x\r\n", len(p))
		w.chunk = append(append(w.chunk, p...), "\r\n"...)
		w.send(w.chunk)
	} else {
		w.send(p)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *responseWriter) send(data []byte) {
	if w.err == nil {
		_, w.err = w.conn.Write(data)
	}
}

// finish ends the response, and reports whether the connection can carry another. A body that was cut off gets no last
// chunk, so that it does not look whole.
func (w *responseWriter) finish() bool {
	if !w.wroteHead || !w.body.complete.Load() {
		return false
	}
	if w.chunked {
		w.send([]byte("0\r\n\r\n"))
	}
	return w.err == nil && w.keepAlive()
}
