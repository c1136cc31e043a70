package e2e

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
)

// engineProxy stands between one world's nestbox and the engine, so that the engine can fail for that world alone.
type engineProxy struct {
	listener net.Listener
	// frozen holds up every byte, and failing answers every call with 500.
	frozen, failing atomic.Bool
	// ended is closed by goAway.
	ended  chan struct{}
	goAway func()
}

// proxyEngine points a process at a new proxy. onCall sees each call before the engine does, with its number from 1.
func (p *process) proxyEngine(onCall func(proxy *engineProxy, number int, call *http.Request)) *engineProxy {
	socket := filepath.Join(tempDir(p.w.t), "engine.sock")
	listener, err := net.Listen("unix", socket)
	check(p.w.t, err)
	proxy := &engineProxy{listener: listener, ended: make(chan struct{})}
	dial := p.w.engine().Dialer()
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	var calls atomic.Int64
	server := &http.Server{ErrorLog: forward.ErrorLog}
	server.Handler = http.HandlerFunc(func(out http.ResponseWriter, call *http.Request) {
		onCall(proxy, int(calls.Add(1)), call)
		switch {
		case !proxy.pass():
			panic(http.ErrAbortHandler)
		case proxy.failing.Load():
			http.Error(out, "the engine is broken", http.StatusInternalServerError)
		default:
			forward.ServeHTTP(out, call)
		}
	})
	proxy.goAway = sync.OnceFunc(func() {
		_ = listener.Close()
		close(proxy.ended)
	})
	go func() { _ = server.Serve(proxy) }()
	p.w.t.Cleanup(proxy.goAway)
	p.Env = append(slices.Clip(p.Env), "DOCKER_HOST=unix://"+socket, "DOCKER_TLS_VERIFY=")
	return proxy
}

// pass reports whether the proxy still serves. While it is frozen, that is known only when it ends.
func (p *engineProxy) pass() bool {
	if p.frozen.Load() {
		<-p.ended
	}
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *engineProxy) Addr() net.Addr { return p.listener.Addr() }
func (p *engineProxy) Close() error   { return p.listener.Close() }

func (p *engineProxy) Accept() (net.Conn, error) {
	conn, err := p.listener.Accept()
	if err != nil {
		return nil, err
	}
	go func() {
		<-p.ended
		_ = conn.Close()
	}()
	return proxiedConn{conn, p}, nil
}

type proxiedConn struct {
	net.Conn
	proxy *engineProxy
}

func (c proxiedConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	if !c.proxy.pass() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c proxiedConn) Write(data []byte) (int, error) {
	if !c.proxy.pass() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(data)
}
