package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

const (
	socksHello    = "\x05\x01\x00"
	socksAccepted = "\x05\x00"
)

func socksTo(name string, port int) string {
	return "\x05\x01\x00\x03" + string([]byte{byte(len(name))}) + name + string([]byte{byte(port >> 8), byte(port)})
}

func socksReply(code byte) string { return string([]byte{5, code, 0, 1, 0, 0, 0, 0, 0, 0}) }

// recorder keeps what a TLS client writes, and gives it no answer.
type recorder struct {
	readOnlyConn
	written *bytes.Buffer
}

func (r recorder) Write(p []byte) (int, error) { return r.written.Write(p) }

// clientHello returns one in records of at most size bytes.
func clientHello(name string, size int) string {
	var whole, split bytes.Buffer
	config := &tls.Config{ServerName: name, InsecureSkipVerify: true}
	_ = tls.Client(recorder{readOnlyConn{from: strings.NewReader("")}, &whole}, config).Handshake()
	for whole.Next(5); whole.Len() > 0; {
		part := whole.Next(size)
		split.Write([]byte{22, 3, 1, byte(len(part) >> 8), byte(len(part))})
		split.Write(part)
	}
	return split.String()
}

func TestTLSServerNameMustBeTheTunnelsHost(t *testing.T) {
	for name, c := range map[string]struct{ hello, refused string }{
		"same":            {clientHello("SITE.test", 1<<14), ""},
		"same, split":     {clientHello("site.test", 1), ""},
		"none":            {clientHello("", 1<<14), ""},
		"other":           {clientHello("other.test", 1<<14), `"other.test" differs`},
		"other, split":    {clientHello("other.test", 3), "differs"},
		"after a warning": {"\x15\x03\x01\x00\x02\x01\x5a" + clientHello("other.test", 1<<14), "differs"},
		"cut off":         {clientHello("site.test", 1<<14)[:100], "cannot be read"},
	} {
		for _, protocol := range []string{"CONNECT", "SOCKS"} {
			t.Run(name+" over "+protocol, func(t *testing.T) {
				n := newFakeNet()
				received := make(chan string, 1)
				n.servers[publicIP+":443"] = listen(t, func(conn *net.TCPConn) {
					data, _ := io.ReadAll(conn)
					received <- string(data)
				})
				p := connect(t, n.serve(t, Policy{Allow: rules(t, "site.test")}))
				if protocol == "SOCKS" {
					p.send(socksHello + socksTo("site.test", 443) + c.hello)
					p.expect(socksAccepted + socksReply(socksSucceeded))
				} else {
					p.tunnel("site.test:443").send(c.hello)
				}
				check(t, p.CloseWrite())
				if c.refused == "" {
					equal(t, []string{p.rest(), <-received}, "", c.hello)
				} else {
					equal(t, []string{p.rest(), <-received}, accessDenied, "")
				}
				if d := n.last(t); d.Allowed != (c.refused == "") || !strings.Contains(d.Reason, c.refused) {
					t.Errorf("got %+v", d)
				}
			})
		}
	}
}

func FuzzCheckHello(f *testing.F) {
	for _, seed := range []string{
		clientHello("site.test", 50), clientHello("other.test", 1<<14), "\x16", "\x16\x03\x01\xff\xff", "SSH-2.0",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bufio.NewReader(bytes.NewReader(data))
		taken, why := checkHello(in, target{host{name: "site.test"}, 443})
		if rest, _ := io.ReadAll(in); why == nil && !bytes.Equal(append(taken, rest...), data) {
			t.Errorf("the server would get %q and %q", taken, rest)
		}
	})
}

// greeter speaks first, and echoes only once the client has closed its half.
func greeter(conn *net.TCPConn) {
	_, _ = io.WriteString(conn, "hello\n")
	data, _ := io.ReadAll(conn)
	_, _ = conn.Write(data)
}

func TestServerSpeaksFirstAndHalfCloseWorks(t *testing.T) {
	n := newFakeNet()
	n.servers[publicIP+":25"] = listen(t, greeter)
	late := make(chan string, 1)
	n.servers[publicIP+":26"] = listen(t, func(conn *net.TCPConn) {
		_ = conn.CloseWrite()
		data, _ := io.ReadAll(conn)
		late <- string(data)
	})
	address := n.serve(t, Policy{Open: true})

	data := "\x16\x00" + strings.Repeat("0123456789", 200_000)
	p := connect(t, address).tunnel("site.test:25").expect("hello\n").send(data)
	check(t, p.CloseWrite())
	if got := p.rest(); got != data {
		t.Errorf("got %d bytes back, want %d", len(got), len(data))
	}

	p = connect(t, address).tunnel("site.test:26")
	equal(t, []string{p.rest()}, "")
	check(t, p.send("still here").CloseWrite())
	equal(t, []string{<-late}, "still here")
}

func TestSOCKSReplies(t *testing.T) {
	address := newFakeNet().serve(t, Policy{Allow: rules(t, "site.test")})
	for request, code := range map[string]byte{
		socksTo("other.test", 443):                 socksNotAllowed,
		socksTo("site.test", 443):                  socksUnreachable,
		"\x05\x03" + socksTo("site.test", 443)[2:]: socksBadCommand,
		"\x05\x01\x00\x09":                         socksBadAddress,
	} {
		equal(t, []string{connect(t, address).send(socksHello + request).rest()}, socksAccepted+socksReply(code))
	}
	equal(t, []string{connect(t, address).send("\x05\x01\x02").rest()}, "\x05\xff")
}

func TestConnectionsAreBounded(t *testing.T) {
	n := newFakeNet()
	n.servers[publicIP+":25"] = listen(t, greeter)
	address := n.serve(t, Policy{Open: true})
	var last peer
	for range MaxConnections {
		last = connect(t, address).tunnel("site.test:25")
	}
	const request = "CONNECT site.test:25 HTTP/1.1\r\n\r\n"
	contains(t, connect(t, address).send(request).reply().status, "503", "256")
	if dials := len(n.dials.all()); dials != MaxConnections || n.last(t).Allowed {
		t.Errorf("%d dials, and last %+v", dials, n.last(t))
	}
	check(t, last.CloseWrite())
	for deadline := time.Now().Add(testTimeout); ; {
		if line, _ := connect(t, address).send(request).in.ReadString('\n'); strings.Contains(line, " 200 ") {
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("a closed connection keeps its slot: %s", line)
		}
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	for name, text := range map[string]string{
		"silent":      "",
		"half a head": "GET http://si",
		"tunnel":      "CONNECT site.test:80 HTTP/1.1\r\n\r\n",
		"half hello":  "CONNECT site.test:80 HTTP/1.1\r\n\r\n\x16\x03",
		"upload":      "PUT http://site.test/ HTTP/1.1\r\nContent-Length: 9\r\n\r\nx",
	} {
		t.Run(name, func(t *testing.T) {
			n := newFakeNet()
			accepted, closed := make(chan struct{}), make(chan struct{})
			n.servers[publicIP+":80"] = listen(t, func(conn *net.TCPConn) {
				close(accepted)
				_, _ = io.Copy(io.Discard, conn)
				close(closed)
			})
			guest, host := pipe(t)
			near, err := guest.Open()
			check(t, err)
			far, err := host.Accept()
			check(t, err)
			_, err = io.WriteString(near, text)
			check(t, err)

			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			client, returned := n.proxy(t, Policy{Open: true}).NewClient(Hooks{}), make(chan struct{})
			go func() { client.Serve(ctx, far); close(returned) }()
			wait := func(what string, done chan struct{}) {
				select {
				case <-done:
				case <-time.After(testTimeout):
					t.Fatalf("gave up waiting for %s", what)
				}
			}
			if strings.Contains(text, "\r\n\r\n") {
				wait("the dial", accepted)
				defer wait("the server's connection to close", closed)
			}
			cancel()
			wait("Serve to return", returned)
			check(t, near.SetDeadline(time.Now().Add(testTimeout)))
			_, err = io.ReadAll(near)
			check(t, err)
		})
	}
}

func BenchmarkDownload(b *testing.B) {
	block := make([]byte, 1<<20)
	const blocks = 200
	n := newFakeNet()
	n.site(b, func(w http.ResponseWriter, _ *http.Request) {
		for range blocks {
			_, _ = w.Write(block)
		}
	})
	address := n.serve(b, Policy{Open: true})
	for name, start := range map[string]func() peer{
		"plain":  func() peer { return connect(b, address) },
		"tunnel": func() peer { return connect(b, address).tunnel("site.test:80") },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(blocks << 20)
			for b.Loop() {
				p := start().send("GET http://site.test/ HTTP/1.0\r\n\r\n")
				check(b, pump(io.Discard, p.in, make([]byte, copyBuffer)))
			}
		})
	}
}
