package egress

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/nestbox/nestbox/internal/policy/egress/inject"
)

const token = "ghp_" + "R3alT0kenR3alT0kenR3alT0kenR3alT0ken"

// bind gives the proxies of n a credential T with the value token, and returns its placeholder.
func (n *fakeNet) bind(t testing.TB, text string) string {
	binding, err := ParseBinding(text)
	check(t, err)
	vault, err := inject.Open(t.Context(), []inject.Source{{Name: "T", Value: token}})
	check(t, err)
	n.credentials = NewCredentials([]Binding{binding}, vault)
	return vault.Placeholder("T")
}

// secureSite is a server with a certificate that the host trusts, behind a proxy.
type secureSite struct {
	*fakeNet
	t                  testing.TB
	proxy, placeholder string
	// seen has the Host and Authorization of each request.
	seen        syncList[string]
	connections atomic.Int64
}

// newSecureSite serves site.test, to which T is bound, and other.test, with TLS and without.
func newSecureSite(t testing.TB, allow string, handler http.HandlerFunc) *secureSite {
	s := &secureSite{fakeNet: newFakeNet(), t: t}
	s.names["other.test"], s.placeholder = publicIP, s.bind(t, "T@site.test,"+HostLoopback+":3000")
	logged := func(w http.ResponseWriter, r *http.Request) {
		s.seen.add(r.Host + " " + r.Header.Get("Authorization"))
		handler(w, r)
	}
	var authority inject.Authority
	server := httptest.NewUnstartedServer(http.HandlerFunc(logged))
	server.EnableHTTP2, server.Config.ErrorLog = true, silentLog()
	server.TLS = &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		s.connections.Add(1)
		certificate, err := authority.Issue(strings.Replace(hello.ServerName, HostLoopback, "localhost", 1))
		return &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}, err
	}}
	server.StartTLS()
	t.Cleanup(server.Close)
	s.site(t, logged)
	s.servers[publicIP+":443"], s.roots = server.Listener.Addr().String(), poolOf(t, &authority)
	s.proxy = s.serve(t, Policy{Allow: rules(t, allow)})
	return s
}

func poolOf(t testing.TB, authority *inject.Authority) *x509.CertPool {
	certificate, err := authority.PEM()
	check(t, err)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(certificate))
	return pool
}

// trust is that of a command, for the run's authority alone.
func (s *secureSite) trust(name string) *tls.Config {
	return &tls.Config{RootCAs: poolOf(s.t, &s.credentials.authority), ServerName: name}
}

// secure starts TLS in a tunnel.
func (p peer) secure(config *tls.Config) peer {
	conn := tls.Client(p.TCPConn, config)
	p.in, p.out = bufio.NewReader(conn), conn
	return p
}

func (s *secureSite) open() peer {
	return connect(s.t, s.proxy).tunnel("site.test:443").secure(s.trust("site.test"))
}

func (s *secureSite) get(path string, headers ...string) string {
	return "GET " + path + " HTTP/1.1\r\nAuthorization: Bearer " + s.placeholder + "\r\n" +
		strings.Join(append(headers, "\r\n"), "\r\n")
}

// client trusts both the run's authority and the server's.
func (s *secureSite) client(scheme string, protocols *http.Protocols) *http.Client {
	config := &tls.Config{RootCAs: s.roots.Clone()}
	config.RootCAs.AppendCertsFromPEM([]byte(s.fakeNet.proxy(s.t, Policy{}).CA()))
	transport := &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: scheme, Host: s.proxy}), TLSClientConfig: config, Protocols: protocols,
	}
	s.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: testTimeout}
}

func (s *secureSite) do(client *http.Client, method, url string) (answer, string) {
	s.t.Helper()
	req, err := http.NewRequest(method, url, nil)
	check(s.t, err)
	req.Header.Set("Authorization", "Bearer "+s.placeholder)
	response, err := client.Do(req)
	check(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(s.t, err)
	return answer{response}, string(body)
}

// answer is a response whose body has been read and closed.
type answer struct{ *http.Response }

func echo(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Authorization")) }

func TestOnlyTheBoundHostGetsTheValue(t *testing.T) {
	for _, scheme := range []string{"http", "socks5"} {
		s := newSecureSite(t, "site.test,other.test", func(w http.ResponseWriter, r *http.Request) {
			if r.Host == "site.test" {
				http.Redirect(w, r, "https://other.test/?"+r.Header.Get("Authorization")[7:], http.StatusFound)
			}
		})
		client := s.client(scheme, nil)
		client.CheckRedirect = func(next *http.Request, before []*http.Request) error {
			next.Header = before[0].Header
			return nil
		}
		response, _ := s.do(client, "GET", "https://site.test/a?secret")
		equal(t, append(s.seen.all(), response.Request.URL.RawQuery),
			"site.test Bearer "+token, "other.test Bearer "+s.placeholder, s.placeholder)
		if issuer := response.TLS.PeerCertificates[0]; issuer.VerifyHostname("other.test") != nil {
			t.Error("other.test has another's certificate")
		} else if _, err := issuer.Verify(x509.VerifyOptions{Roots: s.roots}); err != nil {
			t.Errorf("TLS was ended for a host that does not need it: %v", err)
		}
		if d := s.decisions.all()[1]; d.Method != "GET" || d.Path != "/a" || d.Credential != "T" || d.Address == "" {
			t.Errorf("got %+v", d)
		}
	}
}

func TestNoValueGoesOverPlainHTTPButToTheHostsLoopback(t *testing.T) {
	s := newSecureSite(t, "site.test,"+HostLoopback+":3000,"+HostLoopback+":3001", echo)
	const refused = "403 nestbox: the credential T is not sent to site.test without TLS"
	contains(t, connect(t, s.proxy).send(s.get("http://site.test/")).reply().status, refused)
	contains(t, connect(t, s.proxy).tunnel("site.test:80").send(s.get("/")).reply().status, refused)
	contains(t, connect(t, s.proxy).tunnel("site.test:443").send(s.get("https://site.test/")).reply().status, refused)
	equal(t, s.dials.all())

	s.servers["127.0.0.1:3000"], s.servers["127.0.0.1:3001"] = s.servers[publicIP+":80"], s.servers[publicIP+":80"]
	p := connect(t, s.proxy)
	for _, url := range []string{
		"http://" + HostLoopback + ":3000/", "http://" + HostLoopback + ":3001/", "https://site.test/",
	} {
		equal(t, []string{p.send(s.get(url)).reply().body}, "Bearer "+s.placeholder)
	}
	equal(t, s.seen.all(),
		HostLoopback+":3000 Bearer "+token, HostLoopback+":3001 Bearer "+s.placeholder, "site.test Bearer "+token)
}

func TestTunnelServerNameAndHostMustAgree(t *testing.T) {
	s := newSecureSite(t, "site.test,other.test", echo)
	for _, request := range []string{
		s.get("/", "Host: other.test"), s.get("/", "Host: site.test:8443"),
		s.get("https://other.test/", "Host: site.test"),
	} {
		contains(t, s.open().send(request).reply().status, "403 nestbox: the Host header", "differs")
	}
	_, err := io.WriteString(connect(t, s.proxy).tunnel("site.test:443").secure(s.trust("other.test")).out, s.get("/"))
	contains(t, fmt.Sprint(err), "access denied")
	for _, request := range []string{"SSH-2.0-OpenSSH\r\n", "GET a:b HTTP/1.1\r\n\r\n", "PRI * HTTP/2.0\r\n\r\n"} {
		contains(t, s.open().send(request).reply().status, "400 nestbox: only HTTP may go to site.test:443")
	}
	for _, request := range []string{"TRACE / HTTP/1.1\r\n\r\n", "CONNECT site.test:443 HTTP/1.1\r\n\r\n"} {
		contains(t, s.open().send(request).reply().status, "403 nestbox: this proxy does not pass")
	}
	equal(t, s.dials.all())
	contains(t, s.open().send(s.get("/", "Host: SITE.test.:443")).reply().status, "200")
}

func TestTheServersCertificateIsChecked(t *testing.T) {
	s := newSecureSite(t, "site.test,"+HostLoopback+":3000", echo)
	s.servers["127.0.0.1:3000"] = s.servers[publicIP+":443"]
	urls := []string{"https://site.test/", "https://" + HostLoopback + ":3000/"}
	for _, url := range urls {
		contains(t, connect(t, s.proxy).send(s.get(url)).reply().status, "200")
	}
	s.roots = poolOf(t, new(inject.Authority))
	s.proxy = s.serve(t, Policy{Allow: rules(t, "site.test,"+HostLoopback+":3000")})
	for _, url := range urls {
		contains(t, connect(t, s.proxy).send(s.get(url)).reply().status, "502", "unknown authority")
	}
	contains(t, s.open().send(s.get("/")).reply().status, "502", "unknown authority")
	if got := s.seen.all(); len(got) != 2 {
		t.Errorf("the server has seen %q", got)
	}
}

func TestAClientThatDoesNotTrustTheProxyIsToldWhy(t *testing.T) {
	s := newSecureSite(t, "site.test", echo)
	p := connect(t, s.proxy).tunnel("site.test:443")
	_, _ = io.WriteString(p.secure(&tls.Config{ServerName: "site.test", RootCAs: s.roots}).out, s.get("/"))
	p.rest()
	contains(t, s.last(t).Failed, "$SSL_CERT_FILE")
}

func TestRepliesAreScrubbed(t *testing.T) {
	s := newSecureSite(t, "site.test", func(w http.ResponseWriter, r *http.Request) {
		sent := r.Header.Get("Authorization")
		w.Header().Set("X-Echo", sent)
		w.Header().Set(token, "in a name")
		w.WriteHeader(http.StatusEarlyHints)
		switch r.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			packed := gzip.NewWriter(w)
			fmt.Fprint(packed, sent)
			packed.Close()
		case "/split":
			for _, b := range []byte(sent) {
				_, _ = w.Write([]byte{b})
				w.(http.Flusher).Flush()
			}
		case "/status", "/invalid":
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprintf(conn, "HTTP/1.1 %s %s\r\n\r\n", map[string]string{"/status": "401"}[r.URL.Path], sent)
			conn.Close()
		case "/br":
			w.Header().Set("Content-Encoding", "br")
			fallthrough
		default:
			fmt.Fprint(w, sent)
		}
	})
	basic := func(password string) string { return base64.StdEncoding.EncodeToString([]byte("me:" + password)) }
	for _, path := range []string{"/", "/gzip", "/split", "/status", "/invalid", "/br"} {
		for _, sent := range []string{"Bearer " + s.placeholder, "Basic " + basic(s.placeholder)} {
			got := s.open().send("GET " + path + " HTTP/1.0\r\nAccept-Encoding: gzip, br\r\nAuthorization: " + sent +
				"\r\n\r\n").rest()
			if all := got + fmt.Sprint(s.last(t)); strings.Contains(strings.ToLower(all), "r3al") ||
				strings.Contains(all, basic(token)[12:24]) {
				t.Errorf("the value is in %q", all)
			}
			if path == "/invalid" || path == "/br" {
				contains(t, got, "502 nestbox")
			} else {
				contains(t, got, sent[len(sent)-20:len(sent)-4])
			}
		}
	}
	contains(t, strings.Join(s.seen.all(), "\n"), "Basic "+basic(token))
}

func TestOneConnectionServesManyRequestsAndIsReplacedWhenClosed(t *testing.T) {
	s := newSecureSite(t, "site.test", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path != "/drop" {
			_, _ = w.Write(body)
			return
		}
		conn, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		conn.Close()
	})
	p := s.open()
	for range 10 {
		contains(t, p.send(s.get("/")).reply().status, "200")
		equal(t, []string{p.send("PUT / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi").reply().body}, "hi")
	}
	for range 10 {
		contains(t, p.send(s.get("/drop")).reply().status, "200")
	}
	if got := s.connections.Load(); got != 10 {
		t.Errorf("the server has had %d connections", got)
	}
}

func TestStreamsAndWebSocketsPassAnEndedTunnel(t *testing.T) {
	s := newSecureSite(t, "site.test", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/events" {
			fmt.Fprint(w, "data: first\n\n")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		}
		websocket.Handler(func(conn *websocket.Conn) {
			for text := ""; websocket.Message.Receive(conn, &text) == nil; {
				_ = websocket.Message.Send(conn, text+" "+r.Header.Get("Authorization"))
			}
		}).ServeHTTP(w, r)
	})
	events, err := http.ReadResponse(s.open().send(s.get("/events")).in, nil) //nolint:bodyclose // It never ends.
	check(t, err)
	first, _ := readBytes(events.Body, 13)
	equal(t, []string{string(first)}, "data: first\n\n")

	config, err := websocket.NewConfig("wss://site.test/", "https://site.test")
	check(t, err)
	config.Header.Set("Authorization", s.placeholder)
	conn, err := websocket.NewClient(config, s.open().out.(net.Conn))
	check(t, err)
	for _, text := range []string{"ping", strings.Repeat("long", 30_000)} {
		var got string
		check(t, websocket.Message.Send(conn, text))
		check(t, websocket.Message.Receive(conn, &got))
		equal(t, []string{got}, text+" "+s.placeholder)
	}
	contains(t, s.seen.all()[1], token)
}

func TestAClientOfHTTP2AloneGetsItWithTrailers(t *testing.T) {
	s := newSecureSite(t, "GET site.test/*", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Proto, " ", r.Header.Get("Authorization"))
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Message", r.Header.Get("Authorization"))
	})
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	client := s.client("http", &protocols)
	for range 3 {
		response, body := s.do(client, "GET", "https://site.test/a")
		equal(t, []string{response.Proto, body, response.Trailer.Get("Grpc-Message")},
			"HTTP/2.0", "HTTP/2.0 Bearer "+s.placeholder, "Bearer "+s.placeholder)
	}
	response, body := s.do(client, "DELETE", "https://site.test/a")
	contains(t, response.Status+body, "403", "no rule allows DELETE site.test/a")
	equal(t, append(s.seen.all()[2:], s.dials.all()...), "site.test Bearer "+token, publicIP+":443")
}

func TestRulesAreAskedInsideATunnel(t *testing.T) {
	s := newSecureSite(t, "GET other.test/open/*,@github:read", echo)
	response, _ := s.do(s.client("http", nil), "GET", "https://other.test/open/a")
	refused, _ := s.do(s.client("socks5", nil), "PUT", "https://other.test/open/a")
	contains(t, response.Status+refused.Status,
		"200 OK403 nestbox: no rule allows PUT other.test/open/a", "--allow-host")
	equal(t, s.seen.all(), "other.test Bearer "+s.placeholder)

	// The rules must read this body, so the proxy cannot leave it to the server to ask for it.
	s.names["api.github.com"] = publicIP
	const mutation = `{"query":"mutation { a }"}`
	p := connect(t, s.proxy).tunnel("api.github.com:443").secure(s.trust("api.github.com"))
	p.send(fmt.Sprintf("POST /graphql HTTP/1.1\r\nContent-Type: application/json\r\nExpect: 100-continue\r\n"+
		"Content-Length: %d\r\n\r\n", len(mutation)))
	contains(t, p.expect("HTTP/1.1 100 Continue\r\n\r\n").send(mutation).reply().status, "403")
}

func TestTheHostsProxyCarriesOnlyTLS(t *testing.T) {
	s := newSecureSite(t, "site.test", echo)
	outer := newFakeNet()
	outer.servers = map[string]string{publicIP + ":443": s.servers[publicIP+":443"]}
	s.env["HTTPS_PROXY"], s.servers[hostProxy] = hostProxy, outer.serve(t, Policy{Open: true})
	s.proxy = s.serve(t, Policy{Allow: rules(t, "site.test")})
	equal(t, []string{s.open().send(s.get("/")).reply().body}, "Bearer "+s.placeholder)
	equal(t, append(s.seen.all(), append(s.dials.all(), outer.last(t).Method)...),
		"site.test Bearer "+token, hostProxy, "")
}

// BenchmarkEndedTunnel leaves the pipe out, as a connection that the guest has handed over does.
func BenchmarkEndedTunnel(b *testing.B) {
	body := make([]byte, 16<<20)
	s := newSecureSite(b, "site.test", func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.Path[1:])
		w.Header().Set("Content-Length", r.URL.Path[1:])
		_, _ = w.Write(body[:size])
	})
	client := s.fakeNet.proxy(b, Policy{Allow: rules(b, "site.test")}).NewClient(Hooks{})
	s.proxy = listen(b, func(conn *net.TCPConn) { client.Serve(b.Context(), conn) })
	for _, size := range []int{16, len(body)} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			b.SetBytes(int64(size))
			for p := s.open(); b.Loop(); {
				response, err := http.ReadResponse(p.send(s.get("/"+strconv.Itoa(size))).in, nil)
				check(b, err)
				_, err = io.Copy(io.Discard, response.Body)
				check(b, errors.Join(err, response.Body.Close()))
			}
		})
	}
}
