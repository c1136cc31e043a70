package inject

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxStored bounds the compressed file that is held in memory so that it can pass unchanged.
const maxStored = 32 << 20

// ErrUnreadable is the error for a reply whose compression a Scrubber cannot see through.
var ErrUnreadable = errors.New("the reply is compressed in a way that cannot be checked for the credential")

// AskForReadable changes a request's header so that the server compresses only in ways that Decode undoes.
func AskForReadable(header http.Header) {
	accepted := "identity"
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") && header.Get("Range") == "" {
		accepted = "gzip"
	}
	header.Set("Accept-Encoding", accepted)
	// These turn on the compression of single messages, in WebSockets and in gRPC.
	header.Del("Sec-Websocket-Extensions")
	header.Del("Grpc-Encoding")
	header.Del("Grpc-Accept-Encoding")
}

// Decode replaces a compressed body with the plain one, for a Writer to scrub.
//
// A server that compresses although it was not asked to is sending a file as it is stored, and the client may check
// that file's hash. If it holds no value, it therefore stays as it is.
func (s *Scrubber) Decode(response *http.Response) error {
	header := response.Header
	if header.Get("Sec-Websocket-Extensions") != "" || !isIdentity(header.Get("Grpc-Encoding")) {
		return ErrUnreadable
	}
	coding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ","))
	if isIdentity(coding) || response.ContentLength == 0 || response.Request.Method == http.MethodHead ||
		response.StatusCode == http.StatusNotModified {
		return nil
	}
	body := io.Reader(response.Body)
	asked := httpguts.HeaderValuesContainsToken(response.Request.Header["Accept-Encoding"], coding)
	if !asked && response.ContentLength > 0 && response.ContentLength <= maxStored {
		stored, err := io.ReadAll(body)
		if err != nil {
			return err
		}
		body = bytes.NewReader(stored)
		if s.isClean(coding, stored) {
			response.Body = readCloser{body, response.Body}
			return nil
		}
	}
	decompress := decompressor(coding)
	if decompress == nil || response.StatusCode == http.StatusPartialContent {
		return ErrUnreadable
	}
	response.Body, response.ContentLength = readCloser{&lazyReader{from: body, open: decompress}, response.Body}, -1
	header.Del("Content-Encoding")
	header.Del("Content-Length")
	return nil
}

func isIdentity(coding string) bool { return coding == "" || coding == "identity" }

// isClean reports whether data is whole, and holds no value once it is decompressed.
func (s *Scrubber) isClean(coding string, data []byte) bool {
	decompress := decompressor(coding)
	if decompress == nil {
		return false
	}
	plain := &lazyReader{from: bytes.NewReader(data), open: decompress}
	var window []byte
	for buffer := make([]byte, 64<<10); ; {
		n, err := plain.Read(buffer)
		window = append(window[len(window)-s.unfinished(window):], buffer[:n]...)
		if s.Bytes(window) {
			return false
		} else if err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// decompressor returns nil for a coding that it does not know.
func decompressor(coding string) func(io.Reader) (io.Reader, error) {
	switch coding {
	case "gzip", "x-gzip":
		return func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case "deflate":
		return inflate
	}
	return nil
}

// inflate takes the zlib format that HTTP prescribes, and the bare one that some servers send.
func inflate(r io.Reader) (io.Reader, error) {
	in := bufio.NewReader(r)
	if first, err := in.Peek(1); err == nil && first[0]&0x0f == 8 {
		return zlib.NewReader(in)
	}
	return flate.NewReader(in), nil
}

// lazyReader opens a decompressor on the first read, so that a response's head need not wait for its body.
type lazyReader struct {
	from io.Reader
	open func(io.Reader) (io.Reader, error)
	err  error
}

func (r *lazyReader) Read(p []byte) (int, error) {
	if r.open != nil {
		r.from, r.err = r.open(r.from)
		r.open = nil
	}
	if r.err != nil {
		return 0, r.err
	}
	return r.from.Read(p)
}

type readCloser struct {
	io.Reader
	io.Closer
}
