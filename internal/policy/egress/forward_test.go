package egress

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

const getSite = "GET http://site.test/ HTTP/1.1\r\n\r\n"

// rawSite serves site.test with handle, and returns a client of a proxy that allows it.
func rawSite(t *testing.T, handle func(*net.TCPConn)) peer {
	n := newFakeNet()
	n.servers[publicIP+":80"] = listen(t, handle)
	return connect(t, n.serve(t, Policy{Allow: rules(t, "site.test")}))
}

// afterHead reads a request's head and sends text.
func afterHead(text string) func(*net.TCPConn) {
	return func(conn *net.TCPConn) {
		if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, text)
		}
	}
}

func TestRequestReachesTheServerAsWritten(t *testing.T) {
	n := newFakeNet()
	n.site(t, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Connection")
		fmt.Fprint(w, r.RequestURI, " ", r.Header)
	})
	p := connect(t, n.serve(t, Policy{Open: true}))
	for _, c := range []struct{ path, headers, want string }{
		{"/?b=1;a=%zz", "", "map[]"},
		{"/a//../b?", "User-Agent: mine\r\n", "map[User-Agent:[mine]]"},
		{"/", "X-Forwarded-For: a\r\nForwarded: for=b\r\n", "map[Forwarded:[for=b] X-Forwarded-For:[a]]"},
		{"/", "Connection: x-forwarded-host\r\nX-Forwarded-Host: a\r\n", "map[]"},
		{"/", "Connection: Upgrade\r\nUpgrade: websocket\r\nProxy-Other: a\r\n", "map[]"},
	} {
		got := p.send("GET http://site.test" + c.path + " HTTP/1.1\r\n" + c.headers + "\r\n").reply()
		equal(t, []string{got.body}, c.path+" "+c.want)
	}
}

func TestResponseLosesOnlyItsHopByHopParts(t *testing.T) {
	p := rawSite(t, afterHead("HTTP/1.1 103 Early Hints\r\nLink: a\r\nKeep-Alive: b\r\nProxy-Other: c\r\n\r\n"+
		"HTTP/1.1 200 Fine\r\nProxy-Other: c\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n"+
		"2\r\nhi\r\n0\r\nSum: 1\r\n\r\n"))
	check(t, p.send(getSite).CloseWrite())
	equal(t, []string{p.rest()}, "HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n"+
		"HTTP/1.1 200 Fine\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n")
}

func TestInvalidResponsesAreBadGateways(t *testing.T) {
	for _, response := range []string{
		"",
		"SSH-2.0\r\n",
		"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
		"HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2*maxHead) + "\r\n\r\n",
	} {
		// The body never comes, and the answer must not wait for it.
		p := rawSite(t, afterHead(response)).send("PUT http://site.test/ HTTP/1.1\r\nContent-Length: 2\r\n" +
			"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		contains(t, p.rest(), "HTTP/1.1 502 nestbox: the server gave no valid answer")
	}
}

func TestBodiesStreamBothWays(t *testing.T) {
	p := rawSite(t, func(conn *net.TCPConn) {
		if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n")
			_, _ = io.Copy(conn, req.Body)
		}
	})
	p.send("POST http://site.test/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n")
	p.expect("HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n")
	p.send("2\r\nhi\r\n").expect("hi").send("2\r\nho\r\n").expect("ho")
}

func TestServerMayAnswerBeforeTheRequest(t *testing.T) {
	p := rawSite(t, func(conn *net.TCPConn) {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi")
		_, _ = io.Copy(io.Discard, conn)
	})
	for range 20 {
		equal(t, []string{p.send(getSite).reply().body}, "hi")
	}
}

func TestTruncatedBodyEndsTheConnection(t *testing.T) {
	const truncated = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhi"
	equal(t, []string{rawSite(t, afterHead(truncated)).send(getSite + getSite).rest()}, truncated)
}

func TestRejectedResponseIsNotReadToItsEnd(t *testing.T) {
	p := rawSite(t, func(conn *net.TCPConn) {
		afterHead("HTTP/1.1 407 Who\r\nContent-Length: 9\r\n\r\n")(conn)
		_, _ = io.Copy(io.Discard, conn)
	})
	contains(t, p.send(getSite).rest(), "HTTP/1.1 502 nestbox: the host's proxy answered 407")
}
