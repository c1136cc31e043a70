package egress

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"net/url"
	"sync"
	"sync/atomic"
)

// connTransport makes one round trip on a connection that has been checked and dialed. It cannot dial, so a request
// can go nowhere else. Unlike http.Transport, it delivers a response that comes before the request has been sent, or
// after sending it has failed.
type connTransport struct {
	conn net.Conn
	// abort closes the connection below any TLS, and so never blocks.
	abort func() error
	// via is the host's proxy if conn leads to it and it is to forward the request.
	via *url.URL
	// sending is done once nothing reads the request's body any more.
	sending sync.WaitGroup
}

func (t *connTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	write := req.Write
	if t.via != nil {
		authorize(req.Header, t.via)
		write = req.WriteProxy
	}
	// A server may answer before it has read the body, and a client may wait for 100 Continue before it sends one.
	t.sending.Go(func() { _ = write(t.conn) })

	in := newHeadReader(t.conn)
	for {
		in.limit()
		response, err := http.ReadResponse(in.Reader, req)
		in.unlimit()
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode < 100, response.StatusCode == http.StatusSwitchingProtocols:
			return nil, fmt.Errorf("unexpected status %d", response.StatusCode)
		case response.StatusCode >= 200:
			return response, nil
		}
		// ReverseProxy relays informational responses through this hook.
		relay := httptrace.ContextClientTrace(req.Context()).Got1xxResponse
		if err := relay(response.StatusCode, textproto.MIMEHeader(response.Header)); err != nil {
			return nil, err
		}
	}
}

// trackedBody is a request's or a response's body that notes whether it has been read to its end.
type trackedBody struct {
	from io.Reader
	// left is negative if the length is not known.
	left     int64
	complete atomic.Bool
	abort    func() error
}

// trackBody calls abort to close the body, which otherwise reads the rest of it. It also does when a read fails, since
// the server would wait for the rest of an upload.
func trackBody(from io.Reader, length int64, abort func() error) *trackedBody {
	b := &trackedBody{from: from, left: length, abort: abort}
	b.complete.Store(length == 0)
	return b
}

func (b *trackedBody) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	b.left -= int64(n)
	if err == io.EOF || b.left == 0 {
		b.complete.Store(true)
	} else if err != nil {
		_ = b.abort()
	}
	return n, err
}

func (b *trackedBody) Close() error { return b.abort() }
