package egress

import (
	"bufio"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/yamux"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// testTimeout ends a test that hangs, and says nothing about speed.
const testTimeout = 60 * time.Second

// These addresses exist only for the fake resolver and dialer.
const (
	publicIP = "93.184.215.14"
	ownIP    = "93.184.215.99"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rules(t testing.TB, text string) []Rule {
	t.Helper()
	if text == "" {
		return nil
	}
	parsed, err := ParseRules(text)
	check(t, err)
	return parsed
}

// syncList is a list that goroutines may add to.
type syncList[T any] struct {
	mu      sync.Mutex
	entries []T
}

func (l *syncList[T]) add(entry T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
}

func (l *syncList[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

// fakeNet is a network in which nothing is real but the test's own servers.
type fakeNet struct {
	// names maps a name to addresses separated by spaces, and servers an address to the listener that stands for it.
	names, servers, env map[string]string
	lookups, dials      syncList[string]
	decisions           syncList[Decision]
	// credentials and roots may be nil.
	credentials *Credentials
	roots       *x509.CertPool
}

func newFakeNet() *fakeNet {
	return &fakeNet{
		names: map[string]string{"site.test": publicIP}, servers: map[string]string{}, env: map[string]string{},
	}
}

func (n *fakeNet) LookupNetIP(_ context.Context, _, name string) ([]netip.Addr, error) {
	n.lookups.add(name)
	var addrs []netip.Addr
	for text := range strings.FieldsSeq(n.names[name]) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	if addrs == nil {
		return nil, &net.DNSError{Name: name, IsNotFound: true}
	}
	return addrs, nil
}

func (n *fakeNet) dial(ctx context.Context, network, address string) (net.Conn, error) {
	n.dials.add(address)
	if listener, ok := n.servers[address]; ok {
		return new(net.Dialer).DialContext(ctx, network, listener)
	}
	return nil, errors.New("connection refused")
}

func (n *fakeNet) proxy(t testing.TB, policy Policy) *Proxy {
	t.Helper()
	p, err := New(Config{
		Policy: policy, Resolver: n, Dial: n.dial, Roots: n.roots,
		Getenv:     func(name string) string { return n.env[name] },
		Interfaces: func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr(ownIP)}, nil },
	})
	check(t, err)
	if n.credentials != nil {
		return p.With(n.credentials)
	}
	return p
}

func (n *fakeNet) last(t testing.TB) Decision {
	t.Helper()
	all := n.decisions.all()
	if len(all) == 0 {
		t.Fatal("nothing was decided")
	}
	return all[len(all)-1]
}

// pipe returns the two ends of a container's pipe.
func pipe(t testing.TB) (guest, host *yamux.Session) {
	config := yamux.DefaultConfig()
	config.LogOutput, config.EnableKeepAlive = io.Discard, false
	near, far := net.Pipe()
	guest, err := yamux.Client(near, config)
	check(t, err)
	host, err = yamux.Server(far, config)
	check(t, err)
	t.Cleanup(func() { guest.Close(); host.Close() })
	return guest, host
}

// serve starts a proxy behind a relay like the guest's, and returns the relay's address.
func (n *fakeNet) serve(t testing.TB, policy Policy) string {
	client := n.proxy(t, policy).NewClient(Hooks{Decided: n.decisions.add})
	guest, host := pipe(t)
	go func() {
		for {
			stream, err := host.Accept()
			if err != nil {
				return
			}
			go client.Serve(t.Context(), stream)
		}
	}()
	return listen(t, func(conn *net.TCPConn) {
		if stream, err := guest.Open(); err == nil {
			splice(conn, stream, stream.Close)
		}
	})
}

func splice(conn *net.TCPConn, other net.Conn, closeWrite func() error) {
	var up sync.WaitGroup
	up.Go(func() { _, _ = io.Copy(other, conn); _ = closeWrite() })
	_ = pump(conn, other, make([]byte, copyBuffer))
	_ = conn.CloseWrite()
	up.Wait()
}

func listen(t testing.TB, handle func(*net.TCPConn)) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				defer context.AfterFunc(t.Context(), func() { conn.Close() })()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// site serves http://site.test.
func (n *fakeNet) site(t testing.TB, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	n.servers[publicIP+":80"] = server.Listener.Addr().String()
}

// peer is a client that writes its requests by hand.
type peer struct {
	*net.TCPConn
	t testing.TB
	// in and out are above any TLS.
	in  *bufio.Reader
	out io.Writer
}

func connect(t testing.TB, address string) peer {
	conn, err := net.Dial("tcp", address)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	return peer{conn.(*net.TCPConn), t, bufio.NewReader(conn), conn}
}

func (p peer) send(text string) peer {
	p.t.Helper()
	_, err := io.WriteString(p.out, text)
	check(p.t, err)
	return p
}

func (p peer) expect(want string) peer {
	p.t.Helper()
	if got, err := readBytes(p.in, len(want)); err != nil || string(got) != want {
		p.t.Fatalf("got %q, %v, want %q", got, err, want)
	}
	return p
}

func (p peer) rest() string {
	p.t.Helper()
	data, err := io.ReadAll(p.in)
	check(p.t, err)
	return string(data)
}

func (p peer) tunnel(address string) peer {
	p.t.Helper()
	return p.send("CONNECT " + address + " HTTP/1.1\r\n\r\n").expect("HTTP/1.1 200 Connection established\r\n\r\n")
}

type reply struct {
	status, body string
	header       http.Header
}

func (p peer) reply() reply {
	p.t.Helper()
	response, err := http.ReadResponse(p.in, nil)
	check(p.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(p.t, err)
	return reply{response.Status, string(body), response.Header}
}

func contains(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func equal(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
