package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
)

const (
	// accessDenied is a TLS record with that fatal alert.
	accessDenied = "\x15\x03\x03\x00\x02\x02\x31"
	// The types of TLS records lie between these.
	firstRecordType, lastRecordType = 20, 23
)

// openTunnel decides a request for a tunnel, has answer tell the client, and serves the tunnel until it ends.
func (s *session) openTunnel(ctx context.Context, req request, answer func(Decision)) {
	r := s.decide(ctx, req)
	var server net.Conn
	// A tunnel that the proxy ends is dialed for its first request that is allowed.
	if r.Allowed && r.Failed == "" && !s.proxy.ends(r) {
		server = s.proxy.dial(ctx, &r, false)
	}
	s.hooks.Decided(r.Decision)
	answer(r.Decision)
	if server != nil {
		s.tunnel(ctx, server, r)
	} else if r.Allowed && r.Failed == "" {
		s.endTunnel(ctx, r)
	}
}

// tunnel relays both ways until both have ended, and closes server. The server's bytes pass at once, since in some
// protocols it speaks first; the client's bytes wait until its TLS server name has been checked.
func (s *session) tunnel(ctx context.Context, server net.Conn, r route) {
	defer server.Close()
	defer context.AfterFunc(ctx, func() { server.Close() })()

	refused := make(chan bool, 1)
	downDone := make(chan struct{})
	go func() {
		defer close(downDone)
		err := pump(s.conn, server, make([]byte, copyBuffer))
		select {
		case <-refused:
			_, _ = io.WriteString(s.conn, accessDenied)
		default:
		}
		s.conn.Close()
		if err != nil {
			server.Close()
			_ = s.conn.SetReadDeadline(past())
		}
	}()
	defer func() { <-downDone }()

	hello, why := checkHello(s.in.Reader, r.target)
	if why != nil {
		if ctx.Err() == nil {
			s.hooks.Decided(r.refuse(why).Decision)
		}
		refused <- true
		server.Close()
		return
	}
	// After a failed write the server's last bytes may still be in transit, so that too is only a half-close.
	_ = pump(server, io.MultiReader(bytes.NewReader(hello), s.in), make([]byte, copyBuffer/4))
	closeWrite(server)
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	} else {
		conn.Close()
	}
}

// checkHello waits for the client's first bytes. If they are TLS, it reads the ClientHello and compares its server name
// with t. It returns the bytes that it took from in.
func checkHello(in *bufio.Reader, t target) ([]byte, *refusal) {
	if !startsTLS(in, t.port) {
		return nil, nil
	}
	var taken bytes.Buffer
	name, ok := serverName(io.TeeReader(io.LimitReader(in, maxHead), &taken))
	if !ok {
		return nil, &refusal{reason: fmt.Sprintf("the TLS greeting for %s cannot be read", t)}
	}
	if why := checkServerName(name, t); why != nil {
		return nil, why
	}
	return taken.Bytes(), nil
}

func checkServerName(name string, t target) *refusal {
	if named, err := parseHost(name); name != "" && (err != nil || named != t.host) {
		return &refusal{reason: fmt.Sprintf("the TLS server name %q differs from the tunnel's host %s",
			printable(name, maxName), t.host)}
	}
	return nil
}

// startsTLS counts records of every type, since servers skip some before the ClientHello. On the port of HTTPS it
// disregards their version, as some servers do; elsewhere that would catch protocols that start with a length.
func startsTLS(in *bufio.Reader, port int) bool {
	start, err := in.Peek(1)
	if err != nil || start[0] < firstRecordType || start[0] > lastRecordType {
		return false
	}
	start, err = in.Peek(2)
	return err == nil && (start[1] == 3 || port == 443)
}

// serverName has crypto/tls read a ClientHello, over however many records, and stops it there.
func serverName(r io.Reader) (name string, ok bool) {
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, ok = hello.ServerName, true
		return nil, errors.ErrUnsupported
	}}
	_ = tls.Server(readOnlyConn{from: r}, config).Handshake()
	return name, ok
}

// readOnlyConn has what a handshake without a context uses of a connection. What is written to it is dropped.
type readOnlyConn struct {
	net.Conn
	from io.Reader
}

func (c readOnlyConn) Read(p []byte) (int, error) { return c.from.Read(p) }
func (readOnlyConn) Write(p []byte) (int, error)  { return len(p), nil }
