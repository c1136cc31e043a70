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

// responseWriter is the http.ResponseWriter for a server's response to req. It delays nothing and adds no header but
// those that frame the body.
type responseWriter struct {
	conn   io.Writer
	req    *http.Request
	header http.Header

	// prepare sets these from the final response.
	reason  string
	chunked bool
	// bodyFollows is set if the body's start is at hand, so that the head can go out in one write with it.
	bodyFollows bool

	wroteHead bool
	// pending is what has not been sent yet.
	pending []byte
	err     error
}

// prepare chooses the framing of the final response. arrived says that more than its head has come.
func (w *responseWriter) prepare(response *http.Response, arrived bool) {
	length, status := response.ContentLength, response.StatusCode
	_, w.reason, _ = strings.Cut(response.Status, " ")
	bodiless := w.req.Method == http.MethodHead || status == http.StatusNoContent || status == http.StatusNotModified
	w.chunked, w.bodyFollows = !bodiless && length < 0 && w.req.ProtoAtLeast(1, 1), arrived && length > 0
	if w.chunked {
		response.Header.Set("Transfer-Encoding", "chunked")
	} else if length >= 0 && status != http.StatusNoContent && status != http.StatusNotModified {
		response.Header.Set("Content-Length", strconv.FormatInt(length, 10))
	}
	if !w.keepAlive() {
		response.Header.Set("Connection", "close")
	}
	response.Trailer = nil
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
	w.writeHead(status, reason)
}

func (w *responseWriter) writeHead(status int, reason string) {
	dropProxyHeaders(w.header)
	var head bytes.Buffer
	fmt.Fprintf(&head, "HTTP/1.1 %d %s\r\n", status, printable(reason, maxFailure))
	_ = w.header.Write(&head)
	head.WriteString("\r\n")
	w.pending = head.Bytes()
	if !w.bodyFollows {
		w.flush()
	}
}

// Write sends a chunk in one write, where httputil's chunked writer takes three.
func (w *responseWriter) Write(p []byte) (int, error) {
	switch {
	case w.chunked:
		w.pending = append(append(fmt.Appendf(w.pending, "%x\r\n", len(p)), p...), "\r\n"...)
		w.flush()
	case len(w.pending) > 0:
		w.pending = append(w.pending, p...)
		w.flush()
	default:
		w.send(p)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *responseWriter) flush() {
	w.send(w.pending)
	w.pending = w.pending[:0]
}

func (w *responseWriter) send(data []byte) {
	if w.err == nil && len(data) > 0 {
		_, w.err = w.conn.Write(data)
	}
}

// finish ends the response, and reports whether the connection can carry another. A body that was cut off gets no last
// chunk, so that it does not look whole.
func (w *responseWriter) finish(whole bool) bool {
	w.flush()
	if !w.wroteHead || !whole {
		return false
	}
	if w.chunked {
		w.send([]byte("0\r\n\r\n"))
	}
	return w.err == nil && w.keepAlive()
}
