package egress

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
)

// forward passes one request on and its response back, and closes dialled. It reports whether another request may follow.
func (s *session) forward(ctx context.Context, req *http.Request, dialled net.Conn, r route) bool {
	defer dialled.Close()
	defer context.AfterFunc(ctx, func() { dialled.Close() })()
	server := dialled
	// BusyBox's wget and some libraries leave TLS to the proxy.
	if req.URL.Scheme == "https" {
		var err error
		if server, err = startTLS(ctx, dialled, r.Host); err != nil {
			s.answer(http.StatusBadGateway, fmt.Sprintf("TLS with %s failed: %v", r.Host, err))
			return false
		}
	}

	body := &requestBody{from: req.Body, left: req.ContentLength, broken: func() { dialled.Close() }}
	body.ended.Store(req.ContentLength == 0)
	out := outgoing(req, r.target, body)
	write := out.Write
	viaProxy := r.forwarded(req.URL.Scheme == "http")
	if viaProxy {
		authorize(out.Header, r.via)
		write = out.WriteProxy
	}
	// A server may answer before it has read the body, and a client may wait for 100 Continue before it sends one.
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		_ = write(server)
	}()

	again := s.relayResponse(req, server, viaProxy && r.via.User != nil)
	dialled.Close()
	if !body.ended.Load() {
		again = false
		_ = s.conn.SetReadDeadline(past())
	}
	<-sent
	return again
}

// outgoing returns req as the server gets it. Its Host is the decided one, whatever the client wrote.
func outgoing(req *http.Request, t target, body io.Reader) *http.Request {
	authority := strings.TrimSuffix(t.String(), ":"+defaultPort(req.URL.Scheme))
	out := &http.Request{
		Method: req.Method, Host: authority, Header: endToEnd(req.Header), ContentLength: req.ContentLength, Close: true,
		URL: &url.URL{Scheme: req.URL.Scheme, Host: authority, Path: req.URL.Path, RawPath: req.URL.RawPath,
			RawQuery: req.URL.RawQuery, ForceQuery: req.URL.ForceQuery},
	}
	if req.ContentLength != 0 {
		out.Body, out.TransferEncoding = io.NopCloser(body), req.TransferEncoding
	}
	if out.Header.Get("User-Agent") == "" {
		// Without the empty entry net/http adds its own.
		out.Header.Set("User-Agent", "")
	}
	return out
}

// endToEnd returns the headers that are not about one hop.
func endToEnd(header http.Header) http.Header {
	kept := header.Clone()
	for _, value := range header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			kept.Del(strings.TrimSpace(name))
		}
	}
	for name := range kept {
		if strings.HasPrefix(name, "Proxy-") {
			delete(kept, name)
		}
	}
	for _, name := range []string{"Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade"} {
		kept.Del(name)
	}
	return kept
}

// requestBody notes whether the client's body has been read to its end, where the next request starts.
type requestBody struct {
	from io.Reader
	// left is negative for a chunked body.
	left  int64
	ended atomic.Bool
	// broken is called if the client stops halfway, since the server would wait for the rest.
	broken func()
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if b.left -= int64(n); err == io.EOF || b.left == 0 {
		b.ended.Store(true)
	} else if err != nil {
		b.broken()
	}
	return n, err
}

// relayResponse reports whether the client can tell where the response ended and wants to go on. With withholdErrors it
// passes on only the status of an error, since a proxy's error page may quote the credentials that it was sent.
func (s *session) relayResponse(req *http.Request, server io.Reader, withholdErrors bool) bool {
	in := newHeadReader(server)
	for {
		in.bound()
		response, err := http.ReadResponse(in.Reader, req) //nolint:bodyclose // That would read it to its end. The caller closes the connection.
		in.lift()
		switch {
		case err != nil || response.StatusCode < 100 || response.StatusCode == http.StatusSwitchingProtocols:
			s.answer(http.StatusBadGateway, "the server gave no valid answer")
			return false
		case response.StatusCode == http.StatusProxyAuthRequired:
			s.answer(http.StatusBadGateway, "the host's proxy answered 407 Proxy Authentication Required")
			return false
		case response.StatusCode >= 400 && withholdErrors:
			s.answer(response.StatusCode, http.StatusText(response.StatusCode)+", through the host's proxy")
			return false
		case response.StatusCode >= 200:
			return s.writeResponse(req, response)
		case req.ProtoAtLeast(1, 1) && s.writeHead(response, endToEnd(response.Header)) != nil:
			return false
		}
	}
}

func (s *session) writeResponse(req *http.Request, response *http.Response) bool {
	header := endToEnd(response.Header)
	again := req.ProtoAtLeast(1, 1) && !req.Close
	hasBody := response.Body != http.NoBody
	chunked := hasBody && response.ContentLength < 0 && req.ProtoAtLeast(1, 1)
	var to io.Writer = s.conn
	if chunked {
		header.Set("Transfer-Encoding", "chunked")
		to = &chunkWriter{to: s.conn}
	} else if response.ContentLength >= 0 && response.StatusCode != http.StatusNoContent && response.StatusCode != http.StatusNotModified {
		header.Set("Content-Length", strconv.FormatInt(response.ContentLength, 10))
	}
	if !again {
		header.Set("Connection", "close")
	}
	err := s.writeHead(response, header)
	if err == nil && hasBody {
		size := int64(copyBuffer)
		if response.ContentLength > 0 {
			size = min(size, response.ContentLength)
		}
		err = pump(to, response.Body, make([]byte, size))
	}
	if err == nil && chunked {
		// The empty chunk is the last.
		_, err = to.Write(nil)
	}
	return again && err == nil
}

func (s *session) writeHead(response *http.Response, header http.Header) error {
	_, phrase, _ := strings.Cut(response.Status, " ")
	var head bytes.Buffer
	fmt.Fprintf(&head, "HTTP/1.1 %d %s\r\n", response.StatusCode, printable(phrase, maxFailure))
	_ = header.Write(&head)
	head.WriteString("\r\n")
	_, err := s.conn.Write(head.Bytes())
	return err
}

// chunkWriter sends each chunk in one write, where net/http's takes three.
type chunkWriter struct {
	to    io.Writer
	chunk []byte
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	w.chunk = fmt.Appendf(w.chunk[:0], "%x\r\n", len(p))
	w.chunk = append(append(w.chunk, p...), "\r\n"...)
	if _, err := w.to.Write(w.chunk); err != nil {
		return 0, err
	}
	return len(p), nil
}
