package e2e

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"

	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// frontSecret must never reach an engine through a front.
const frontSecret = "hunter2-stays-here"

// front is a proxy that makes the local engine act as a remote one. It fails the test on any bind mount but those of
// the mount probe, whose sources it rewrites with elsewhere.
type front struct {
	t testing.TB
	// elsewhere gives the engine's own directory for a path. It is nil where not even a mount probe is expected.
	elsewhere func(source string) string
	// sees allows every mount.
	sees bool
	// noOverlays makes the engine fail to mount any overlay.
	noOverlays bool
	// spoil, if set, changes each request for a container.
	spoil func(*container.CreateRequest)
	looks atomic.Int64
	tap
}

// behindTLS points the world at a front on loopback that wants a client's certificate.
func (w *world) behindTLS() { w.tlsFront() }

// tlsFront is behindTLS for a test that looks at the front.
func (w *world) tlsFront() *front {
	dir := tempDir(w.t)
	identity := selfSigned(w.t, dir)
	clients := x509.NewCertPool()
	clients.AddCert(identity.Leaf)
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates: []tls.Certificate{identity}, MinVersion: tls.VersionTLS12,
		ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	check(w.t, err)
	f := &front{t: w.t}
	w.serveFront(f, listener)
	w.env = append(w.env, "DOCKER_HOST=tcp://"+listener.Addr().String(), "DOCKER_TLS_VERIFY=1", "DOCKER_CERT_PATH="+dir)
	return f
}

// behindSocket points the world at a front on a Unix socket.
func (w *world) behindSocket(f *front) {
	socket := filepath.Join(tempDir(w.t), "engine.sock")
	listener, err := net.Listen("unix", socket)
	check(w.t, err)
	f.t = w.t
	w.serveFront(f, listener)
	w.env = append(w.env, "DOCKER_HOST=unix://"+socket, "DOCKER_TLS_VERIFY=")
}

// selfSigned writes one certificate as the authority's, the server's and the client's.
func selfSigned(t testing.TB, dir string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:        true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "front"
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	check(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})
	for name, data := range map[string][]byte{"ca.pem": certPEM, "cert.pem": certPEM, "key.pem": keyPEM} {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	identity, err := tls.X509KeyPair(certPEM, keyPEM)
	check(t, err)
	return identity
}

func (w *world) serveFront(f *front, listener net.Listener) {
	dial := w.engine().Dialer()
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "docker" },
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				conn, err := dial(ctx)
				return f.watch(conn), err
			},
		},
		FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
	}
	server := &http.Server{ErrorLog: forward.ErrorLog}
	server.Handler = http.HandlerFunc(func(out http.ResponseWriter, call *http.Request) {
		if strings.HasSuffix(call.URL.Path, "/containers/create") && !f.admit(call) {
			http.Error(out, "refused by the front", http.StatusForbidden)
			return
		}
		forward.ServeHTTP(out, call)
	})
	go func() { _ = server.Serve(listener) }()
	w.t.Cleanup(func() {
		_ = server.Close()
		if f.saw(frontSecret) {
			w.t.Error("a secret was sent to the engine")
		}
	})
	w.env = append(w.env, "NESTBOX_IMAGE="+containertest.Debian(w.t))
}

func (f *front) admit(call *http.Request) bool {
	var request container.CreateRequest
	if err := json.NewDecoder(call.Body).Decode(&request); err != nil {
		f.t.Error(err)
		return false
	}
	looks := slices.Contains(request.Entrypoint, protocol.ModeProbe)
	if looks {
		f.looks.Add(1)
	}
	for i, m := range request.HostConfig.Mounts {
		switch {
		case f.noOverlays && m.VolumeOptions != nil && m.VolumeOptions.DriverConfig != nil:
			m.VolumeOptions.DriverConfig.Options["type"] = "nosuchfs"
		case m.Type != mount.TypeBind || f.sees:
		case m.ReadOnly && strings.Contains(m.Source, "/volumes/nestbox-"):
			// That is a file of the engine's own.
		case looks && m.ReadOnly && f.elsewhere != nil:
			request.HostConfig.Mounts[i].Source = f.elsewhere(m.Source)
		default:
			f.t.Errorf("the engine was asked to mount %s", m.Source)
			return false
		}
	}
	if f.spoil != nil {
		f.spoil(&request)
	}
	body, err := json.Marshal(request)
	call.Body, call.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return err == nil && len(request.HostConfig.Binds) == 0
}
