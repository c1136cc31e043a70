package egress

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestRefusalIsInTheStatusLine(t *testing.T) {
	n := newFakeNet()
	address := n.serve(t, Policy{})
	for _, line := range []string{"CONNECT site.test:443", "GET http://site.test/", "GET https://site.test/"} {
		got := connect(t, address).send(line + " HTTP/1.1\r\n\r\n").reply()
		contains(t, got.status, "403 nestbox: no rule allows site.test:", "--allow-host site.test")
		contains(t, got.body, got.status[4:])
	}
	equal(t, append(n.lookups.all(), n.dials.all()...))
}

func TestEachRequestOfAConnectionIsDecided(t *testing.T) {
	n := newFakeNet()
	n.site(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Connection", "X-Reply-Hop")
		w.Header().Set("Keep-Alive", "timeout=5")
		w.(http.Flusher).Flush()
		r.Header.Del("Connection")
		fmt.Fprintf(w, "%s %s %v %s", r.Host, r.RequestURI, r.Header, body)
	})
	p := connect(t, n.serve(t, Policy{Allow: rules(t, "site.test")})).send(
		"GET http://user:word@SITE.test.:80/a%2Fb?q HTTP/1.1\r\nHost: other.test\r\n" +
			"Connection: X-Hop\r\nX-Hop: 1\r\nX-Kept: 1\r\n" +
			"Proxy-Authorization: x\r\nProxy-Connection: keep-alive\r\nUpgrade: h2c\r\nTE: trailers\r\n\r\n" +
			"POST http://site.test/ HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n" +
			"PUT http://site.test/ HTTP/1.1\r\nContent-Length: 2\r\n\r\nho" +
			"GET http://other.test/ HTTP/1.1\r\nHost: site.test\r\n\r\n")
	first := p.reply()
	equal(t, []string{first.body, first.header.Get("Keep-Alive"), p.reply().body, p.reply().body},
		"site.test /a%2Fb?q map[X-Kept:[1]] ", "", "site.test / map[] hi", "site.test / map[Content-Length:[2]] ho")
	contains(t, p.reply().status, "403 nestbox: no rule allows other.test:80")
	if got := n.decisions.all(); len(got) != 4 || got[0].Address != publicIP+":80" {
		t.Errorf("got %+v", got)
	}
}

func TestResponsesKeepTheirFraming(t *testing.T) {
	for _, c := range []struct{ request, response, want string }{
		{"HEAD %s HTTP/1.1", "200 OK\r\nContent-Length: 5\r\n\r\n", "200 OK\r\nContent-Length: 5\r\n\r\n"},
		{"GET %s HTTP/1.1", "304 Same\r\n\r\n", "304 Same\r\n\r\n"},
		{"GET %s HTTP/1.1", "200 OK\r\n\r\nhi", "200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"},
		{"GET %s HTTP/1.0", "200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
			"200 OK\r\nConnection: close\r\n\r\nhi"},
		// A body that was cut off must not look whole.
		{"GET %s HTTP/1.1", "200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n",
			"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n"},
	} {
		n := newFakeNet()
		n.servers[publicIP+":80"] = listen(t, func(conn *net.TCPConn) {
			if _, err := http.ReadRequest(newHeadReader(conn).Reader); err == nil {
				_, _ = io.WriteString(conn, "HTTP/1.1 "+c.response)
			}
		})
		p := connect(t, n.serve(t, Policy{Open: true})).send(fmt.Sprintf(c.request, "http://site.test/") + "\r\n\r\n")
		check(t, p.CloseWrite())
		equal(t, []string{p.rest()}, "HTTP/1.1 "+c.want)
	}
}

func TestUploadsThatWaitOrAreTurnedDown(t *testing.T) {
	n := newFakeNet()
	n.site(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/full" {
			w.WriteHeader(http.StatusInsufficientStorage)
			return
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	address := n.serve(t, Policy{Allow: rules(t, "site.test")})
	const waits = " HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
	p := connect(t, address).send("PUT http://site.test/" + waits).expect("HTTP/1.1 100 Continue\r\n\r\n")
	contains(t, p.send("hi").reply().body, "hi")
	contains(t, connect(t, address).send("PUT http://site.test/full"+waits).rest(), "HTTP/1.1 507")
}

var badRequests = map[string]string{
	"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n":                     "400",
	"GET ftp://site.test/ HTTP/1.1\r\n\r\n":                         "400",
	"GET http://site.test/\r\n\r\n":                                 "400",
	"\x04\x01\x00\x50":                                              "400",
	"POST http://site.test/ HTTP/1.1\r\nContent-Length: -1\r\n\r\n": "400",
	"TRACE http://site.test/ HTTP/1.1\r\n\r\n":                      "405",
	"CONNECT site.test HTTP/1.1\r\n\r\n":                            "403",
	"CONNECT site.test:65979 HTTP/1.1\r\n\r\n":                      "403",
	"CONNECT site.test:443 HTTP/1.1\r\n\r\n":                        "502 nestbox: connection refused",
	"CONNECT gone.test:443 HTTP/1.1\r\n\r\n":                        "502 nestbox: the name gone.test does not exist",
}

func TestBadRequestsAreAnswered(t *testing.T) {
	address := newFakeNet().serve(t, Policy{Open: true})
	for text, want := range badRequests {
		contains(t, connect(t, address).send(text).reply().status, want)
	}
	huge := "GET http://site.test/ HTTP/1.1\r\nX: " + strings.Repeat("x", 2*maxHead)
	contains(t, connect(t, address).send(huge).reply().status, "431")
}

// script is a connection whose client has said all that it will.
type script struct{ readOnlyConn }

func (script) Close() error                    { return nil }
func (script) SetDeadline(time.Time) error     { return nil }
func (script) SetReadDeadline(time.Time) error { return nil }

func FuzzServe(f *testing.F) {
	for text := range badRequests {
		f.Add([]byte(text))
	}
	f.Add([]byte("GET http://site.test@0x7f.1/ HTTP/1.1\r\n\r\n"))
	f.Add([]byte("CONNECT [fe80::1%25eth0]:443 HTTP/1.1\r\n\r\n"))
	f.Add([]byte("CONNECT " + strings.Repeat("é", 2000) + ":443 HTTP/1.1\r\n\r\n"))
	f.Add([]byte(socksHello + socksTo("site.test", 443)))
	f.Add([]byte(socksHello + socksTo("\x1b[2J\xff", 80)))
	f.Add([]byte(socksHello + "\x05\x01\x00\x01\x0a\x00\x00\x01\x00\x50"))
	f.Add([]byte(socksHello + "\x05\x01\x00\x04" + strings.Repeat("\x00", 15) + "\x01\x00\x50"))
	f.Fuzz(func(t *testing.T, data []byte) {
		n := newFakeNet()
		client := n.proxy(t, Policy{Allow: rules(t, "site.test:443")}).NewClient(Hooks{Decided: n.decisions.add})
		client.Serve(t.Context(), script{readOnlyConn{from: bytes.NewReader(data)}})
		for _, reached := range append(n.lookups.all(), n.dials.all()...) {
			if reached != "site.test" && reached != publicIP+":443" {
				t.Errorf("reached %q", reached)
			}
		}
		for _, d := range n.decisions.all() {
			text := d.Host + d.Reason + d.Flag + d.Failed
			if d.Reason == "" || len(d.Host) > maxName || printable(text, 2000) != text {
				t.Errorf("unfit to print: %#v", d)
			}
		}
	})
}
