package relay

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/nestbox/nestbox/internal/container/image/archive"
)

// isSave reports the first line of a request for an image's archive, which no engine compresses.
func isSave(line string) bool {
	return strings.HasPrefix(line, "GET ") && strings.Contains(line, "/images/get?")
}

// passSave passes one request to the engine, and its answer to the host, compressed if the request allows that.
func passSave(host io.Writer, requests io.Reader, engine io.ReadWriter) error {
	request, err := http.ReadRequest(bufio.NewReader(requests))
	if err != nil {
		return err
	}
	compress := request.Header.Get("Accept-Encoding") == "gzip"
	request.Header.Del("Accept-Encoding")
	if err := request.Write(engine); err != nil {
		return err
	}
	answer, err := http.ReadResponse(bufio.NewReader(engine), request) //nolint:bodyclose // It ends with engine.
	if err != nil {
		return err
	}
	answer.Close = true
	if compress {
		plain := answer.Body
		zipped, w := io.Pipe()
		defer zipped.Close()
		go func() {
			// The compressor writes a few hundred bytes at a time, and each write would be a frame of the link.
			buffer := bufio.NewWriterSize(w, 64<<10)
			compressor := archive.NewCompressor(buffer)
			_, err := io.Copy(compressor, plain)
			if err == nil {
				err = errors.Join(compressor.Close(), buffer.Flush())
			}
			_ = w.CloseWithError(err)
		}()
		answer.Header.Set("Content-Encoding", "gzip")
		answer.Body, answer.ContentLength, answer.TransferEncoding = zipped, -1, []string{"chunked"}
	}
	return answer.Write(host)
}
