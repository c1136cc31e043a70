package egress

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// maxStreams bounds the requests at once on one HTTP/2 connection.
const maxStreams = 100

// serveHTTP2 serves an ended tunnel for a client that speaks nothing else, such as one of gRPC. The server may speak
// either version.
func (s *session) serveHTTP2(ctx context.Context, conn *tls.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	transport := s.newHTTP2Transport(ctx)
	// Each handler holds it for reading. Once it has been taken for writing, none is at work, and none can start.
	var handlers sync.RWMutex
	defer transport.CloseIdleConnections()
	defer handlers.Lock()
	defer cancel()

	listener := &singleListener{conn: conn, done: ctx.Done()}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if handlers.TryRLock() {
				defer handlers.RUnlock()
				s.serveStream(ctx, w, req, transport)
			}
		}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				cancel()
			}
		},
		HTTP2:          &http.HTTP2Config{MaxConcurrentStreams: maxStreams},
		MaxHeaderBytes: maxHead, DisableGeneralOptionsHandler: true, ErrorLog: silentLog(),
	}
	_ = server.Serve(listener)
}

// newHTTP2Transport returns a transport that dials only the tunnel's route, and only while tunnel lasts.
func (s *session) newHTTP2Transport(tunnel context.Context) *http.Transport {
	return &http.Transport{
		ForceAttemptHTTP2: true, DisableCompression: true, MaxResponseHeaderBytes: maxHead, MaxConnsPerHost: 6,
		DialTLSContext: func(context.Context, string, string) (net.Conn, error) {
			r := s.ended.route
			if dialed := s.proxy.dial(tunnel, &r, false); dialed != nil {
				context.AfterFunc(tunnel, func() { dialed.Close() })
				if conn := s.proxy.secure(tunnel, dialed, &r, "h2", "http/1.1"); conn != nil {
					return conn, nil
				}
			}
			return nil, &dialError{r}
		},
	}
}

// dialError holds a route with its failure.
type dialError struct{ route route }

func (e *dialError) Error() string { return e.route.Failed }

func (s *session) serveStream(ctx context.Context, w http.ResponseWriter, req *http.Request, via http.RoundTripper) {
	req.URL.Scheme, req.URL.Host = s.ended.scheme, s.ended.route.target.String()
	x := s.admit(req, s.ended.route)
	s.hooks.Decided(x.Decision)
	answer := s.answerTo(x.Decision)
	if answer == nil && ctx.Err() == nil {
		_, err := x.relay(ctx, w, via, func(*http.Response) error { return nil })
		if failed, ok := err.(*dialError); ok { //nolint:errorlint // Transport does not wrap it.
			x.Address, x.Failed = failed.route.Address, failed.route.Failed
			s.hooks.Decided(x.Decision)
			answer = s.answerTo(x.Decision)
		} else if err != nil {
			answer = answerFor(err)
		}
	}
	if answer != nil {
		http.Error(w, "nestbox: "+answer.text, answer.status)
	}
}

// singleListener accepts one connection, and then fails once done is closed.
type singleListener struct {
	conn     net.Conn
	accepted bool
	done     <-chan struct{}
}

func (l *singleListener) Accept() (net.Conn, error) {
	if l.accepted {
		<-l.done
		return nil, net.ErrClosed
	}
	l.accepted = true
	return l.conn, nil
}

func (l *singleListener) Close() error   { return nil }
func (l *singleListener) Addr() net.Addr { return l.conn.LocalAddr() }
