package dockerhost

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"

	"github.com/nestbox/nestbox/internal/base/stall"
)

// TestMain lets the test binary stand in for ssh and `docker system dial-stdio`.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "ssh" {
		os.Exit(m.Run())
	}
	conn, err := net.Dial("unix", os.Getenv("FAKE_SSH_SOCKET"))
	if err != nil {
		fmt.Fprintln(os.Stderr, "Permission denied (publickey).")
		os.Exit(255)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.(*net.UnixConn).CloseWrite()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}

// A world is a user with no Docker settings, whose default sockets are the
// test's own.
type world struct {
	*testing.T
	dir     string
	sockets []usualSocket
}

func newWorld(t *testing.T) world {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "DOCKER_") {
			t.Setenv(name, "")
		}
	}
	// The path of t.TempDir can be too long for a socket.
	dir, err := os.MkdirTemp("", "endpoint")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir)
	return world{t, dir, []usualSocket{
		{filepath.Join(dir, "default.sock"), "the default socket"},
		{filepath.Join(dir, "rootless.sock"), "rootless Docker's socket"},
		{filepath.Join(dir, "podman.sock"), "Podman's socket"},
	}}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got error %v, want one with %q", err, phrase)
		}
	}
}

func (w world) connect() *Engine {
	w.Helper()
	e, err := connect(w.Context(), w.sockets, stall.DefaultTimeout)
	must(w.T, err)
	w.Cleanup(func() { must(w.T, e.Close()) })
	return e
}

func (w world) refuses(phrases ...string) {
	w.Helper()
	_, err := connect(w.Context(), w.sockets, stall.DefaultTimeout)
	wantError(w.T, err, phrases...)
}

func (w world) write(name, content string) {
	w.Helper()
	path := filepath.Join(w.dir, name)
	must(w.T, os.MkdirAll(filepath.Dir(path), 0o700))
	must(w.T, os.WriteFile(path, []byte(content), 0o700))
}

// addContext stores a context and returns the directory for its certificates.
func (w world) addContext(name, host string) string {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	w.write("contexts/meta/"+id+"/meta.json",
		fmt.Sprintf(`{"Name":%q,"Metadata":{},"Endpoints":{"docker":{"Host":%q}}}`, name, host))
	return "contexts/tls/" + id + "/docker"
}

func (w world) fakeSSH(socket string) {
	self, err := os.Executable()
	must(w.T, err)
	must(w.T, os.Symlink(self, filepath.Join(w.dir, "ssh")))
	w.Setenv("FAKE_SSH_SOCKET", filepath.Join(w.dir, socket))
}

// fakeEngine answers pings, echoes on attach, and leaves the rest to other.
type fakeEngine struct {
	api, osType  string
	other        http.HandlerFunc
	pings, conns atomic.Int32
}

func newEngine() *fakeEngine { return &fakeEngine{api: "1.43", osType: "linux", other: http.NotFound} }

func (f *fakeEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/_ping":
		f.pings.Add(1)
		w.Header().Set("Api-Version", f.api)
		w.Header().Set("Ostype", f.osType)
	case strings.HasSuffix(r.URL.Path, "/attach"):
		_, _ = io.Copy(io.Discard, r.Body)
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
		_, _ = io.Copy(conn, buffered)
	default:
		f.other(w, r)
	}
}

func (w world) server(h http.Handler) *httptest.Server {
	s := httptest.NewUnstartedServer(h)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if f, ok := h.(*fakeEngine); ok {
		s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				f.conns.Add(1)
			}
		}
	}
	w.Cleanup(s.Close)
	return s
}

func (w world) serveUnix(name string, h http.Handler) string {
	path := filepath.Join(w.dir, name)
	l, err := net.Listen("unix", path)
	must(w.T, err)
	s := w.server(h)
	must(w.T, s.Listener.Close())
	s.Listener = l
	s.Start()
	return "unix://" + path
}

func (w world) serveTCP(h http.Handler) string {
	s := w.server(h)
	s.Start()
	return "tcp://" + s.Listener.Addr().String()
}

// serveTLS admits only clients that have the same certificate as the server.
func (w world) serveTLS(h http.Handler, cert tls.Certificate) string {
	pool := x509.NewCertPool()
	pool.AddCert(cert.Leaf)
	s := w.server(h)
	s.TLS = &tls.Config{
		Certificates: []tls.Certificate{cert}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
	}
	s.StartTLS()
	return "tcp://" + s.Listener.Addr().String()
}

// certificates writes ca.pem, cert.pem and key.pem for one self-signed certificate.
func (w world) certificates(dir string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(w.T, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(w.T, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	must(w.T, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})
	w.write(dir+"/ca.pem", string(certPEM))
	w.write(dir+"/cert.pem", string(certPEM))
	w.write(dir+"/key.pem", string(keyPEM))
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	must(w.T, err)
	return cert
}

func wantEcho(t *testing.T, e *Engine) {
	t.Helper()
	pipe, err := e.ContainerAttach(t.Context(), "c", container.AttachOptions{Stream: true, Stdin: true, Stdout: true})
	must(t, err)
	defer pipe.Close()
	_, err = io.WriteString(pipe.Conn, "hello\n")
	must(t, err)
	got, err := bufio.NewReader(pipe.Reader).ReadString('\n')
	if got != "hello\n" {
		t.Fatalf("the attached pipe gave %q, %v", got, err)
	}
}
