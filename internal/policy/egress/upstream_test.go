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

const (
	hostProxy   = "proxy.test:3128"
	credentials = "Basic dXNlcjpzM2NyZXQ="
)

// withUpstream gives the host a proxy that answers with what respond returns, and logs its requests.
func withUpstream(t *testing.T, respond func(*http.Request) string) (*fakeNet, *syncList[string]) {
	n, seen := newFakeNet(), new(syncList[string])
	n.env["HTTPS_PROXY"], n.env["http_proxy"] = "http://user:s3cret@"+hostProxy, "user:s3cret@"+hostProxy
	n.servers[hostProxy] = listen(t, func(conn *net.TCPConn) {
		if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			seen.add(req.Method + " " + req.RequestURI + " " + req.Header.Get("Proxy-Authorization"))
			_, _ = io.WriteString(conn, respond(req))
		}
	})
	return n, seen
}

func greet(*http.Request) string { return "HTTP/1.1 200 OK\r\n\r\nhello" }

func TestChainsThroughTheHostsProxy(t *testing.T) {
	n, seen := withUpstream(t, greet)
	n.names["corp.test"] = "10.1.2.3"
	address := n.serve(t, Policy{Open: true, Allow: rules(t, "named.test,corp.test")})
	connect(t, address).tunnel("site.test:443").expect("hello")
	connect(t, address).tunnel("named.test:443").expect("hello")
	send := func(text string) reply { return connect(t, address).send(text).reply() }
	contains(t, send("GET http://named.test/a HTTP/1.1\r\nProxy-Authorization: mine\r\n\r\n").body, "hello")
	contains(t, send("CONNECT unnamed.test:443 HTTP/1.1\r\n\r\n").status,
		"403", "only the host's proxy", "--allow-host unnamed.test")
	contains(t, send("CONNECT corp.test:443 HTTP/1.1\r\n\r\n").status, "403", "private")
	equal(t, seen.all(),
		"CONNECT "+publicIP+":443 "+credentials,
		"CONNECT named.test:443 "+credentials,
		"GET http://named.test/a "+credentials)
	equal(t, n.dials.all(), hostProxy, hostProxy, hostProxy)
}

func TestNoProxyAndTheHostsLoopbackAreDirect(t *testing.T) {
	n, seen := withUpstream(t, greet)
	n.env["no_proxy"] = "other.test, site.test"
	n.servers[publicIP+":443"] = listen(t, greeter)
	n.servers["[::1]:3000"] = listen(t, greeter)
	address := n.serve(t, Policy{Allow: rules(t, "site.test,"+HostLoopback+":3000")})
	connect(t, address).tunnel("site.test:443").expect("hello\n")
	connect(t, address).tunnel(HostLoopback + ":3000").expect("hello\n")
	equal(t, seen.all())
	equal(t, n.dials.all(), publicIP+":443", "127.0.0.1:3000", "[::1]:3000")
}

func TestTheProxysCredentialsStayOnTheHost(t *testing.T) {
	for _, status := range []string{"403", "407", "503", "nonsense"} {
		n, _ := withUpstream(t, func(req *http.Request) string {
			return fmt.Sprintf("HTTP/1.1 %s %[2]s\r\nX-Echo: %[2]s\r\n\r\n%[2]s",
				status, req.Header.Get("Proxy-Authorization"))
		})
		address := n.serve(t, Policy{Allow: rules(t, "site.test")})
		for _, line := range []string{"CONNECT site.test:443", "GET http://site.test/"} {
			got := connect(t, address).send(line+" HTTP/1.1\r\n\r\n").rest() + fmt.Sprint(n.last(t))
			contains(t, got, strings.Replace(status, "nonsense", "no valid answer", 1))
			if strings.Contains(got, credentials[6:]) || strings.Contains(got, "s3cret") {
				t.Errorf("the credentials are in %q", got)
			}
		}
	}
}

func TestAnUnusableProxySettingIsNotBypassed(t *testing.T) {
	for _, setting := range []string{
		"http://user:s3cret%zz@proxy.test", "ftp://user:s3cret@proxy.test", "http://s3cret:12/3@proxy.test",
	} {
		n := newFakeNet()
		n.env["HTTPS_PROXY"] = setting
		got := connect(t, n.serve(t, Policy{Open: true})).send("CONNECT site.test:443 HTTP/1.1\r\n\r\n").reply()
		equal(t, append(n.dials.all(), got.status),
			"502 nestbox: the host's HTTPS_PROXY is not an http, https or socks5 URL")
	}
}

func TestChainsThroughSOCKS(t *testing.T) {
	outer := newFakeNet()
	outer.servers[publicIP+":443"] = listen(t, greeter)
	n := newFakeNet()
	n.names, n.env["HTTPS_PROXY"] = nil, "socks5h://"+hostProxy
	n.servers[hostProxy] = outer.serve(t, Policy{Open: true})
	p := connect(t, n.serve(t, Policy{Allow: rules(t, "site.test")}))
	p.tunnel("site.test:443").expect("hello\n").send("echo")
	check(t, p.CloseWrite())
	equal(t, append(outer.lookups.all(), p.rest()), "site.test", "echo")
}
