package dockerhost

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/base/stall"
)

func TestPrecedence(t *testing.T) {
	w := newWorld(t)
	want := func(host, source string) {
		t.Helper()
		if e := w.connect(); e.Host != host || e.Source != source || "unix://"+e.Socket != host {
			t.Fatalf("got %s (socket %s) from %s, want %s from %s", e.Host, e.Socket, e.Source, host, source)
		}
	}
	want(w.serveUnix("rootless.sock", newEngine()), "rootless Docker's socket")
	standard := w.serveUnix("default.sock", newEngine())
	want(standard, "the default socket")

	a, b, c := w.serveUnix("a", newEngine()), w.serveUnix("b", newEngine()), w.serveUnix("c", newEngine())
	w.addContext("a", a)
	w.addContext("b", b)
	w.write("config.json", `{"currentContext":"a"}`)
	want(a, `context "a"`)
	t.Setenv("DOCKER_CONTEXT", "default")
	want(standard, "the default socket")
	t.Setenv("DOCKER_CONTEXT", "b")
	want(b, `context "b"`)
	t.Setenv("DOCKER_HOST", c)
	want(c, "DOCKER_HOST")
	w.write("config.json", "{")
	want(c, "DOCKER_HOST")
}

func TestAChoiceNeverFallsThrough(t *testing.T) {
	for name, check := range map[string]func(world){
		"absent socket": func(w world) {
			w.Setenv("DOCKER_HOST", "unix://"+w.dir+"/absent")
			w.refuses("from DOCKER_HOST", "does not exist", "unset DOCKER_HOST")
		},
		"bad address": func(w world) {
			w.Setenv("DOCKER_HOST", w.dir+"/rootless.sock")
			w.refuses("needs unix://")
		},
		"bad ssh address": func(w world) {
			w.Setenv("DOCKER_HOST", "ssh://")
			w.refuses("is not the address", "ssh://USER@HOST")
		},
		"unknown context": func(w world) {
			w.Setenv("DOCKER_CONTEXT", "gone")
			w.refuses(`no Docker context "gone"`, "unset DOCKER_CONTEXT")
		},
		"unknown configured context": func(w world) {
			w.write("config.json", `{"currentContext":"gone"}`)
			w.refuses(`no Docker context "gone"`, "docker context use")
		},
		"context without an address": func(w world) {
			w.addContext("blank", "")
			w.Setenv("DOCKER_CONTEXT", "blank")
			w.refuses(`context "blank"`, "it is empty")
		},
		"the default context": func(w world) {
			w.Setenv("DOCKER_CONTEXT", "default")
			w.refuses("default.sock", "does not exist")
		},
		"damaged configuration": func(w world) {
			w.write("config.json", "{")
			w.refuses("config.json", "repair")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, other := newWorld(t), newEngine()
			w.serveUnix("rootless.sock", other)
			check(w)
			if other.conns.Load() != 0 {
				t.Error("another engine was dialled")
			}
		})
	}
}

func TestAttachOnEveryTransport(t *testing.T) {
	for name, setUp := range map[string]func(world, *fakeEngine){
		"unix": func(w world, f *fakeEngine) { w.serveUnix("default.sock", f) },
		"tcp":  func(w world, f *fakeEngine) { w.Setenv("DOCKER_HOST", w.serveTCP(f)) },
		"TLS from the environment": func(w world, f *fakeEngine) {
			w.Setenv("DOCKER_HOST", w.serveTLS(f, w.certificates("certs")))
			w.Setenv("DOCKER_TLS_VERIFY", "1")
			w.Setenv("DOCKER_CERT_PATH", filepath.Join(w.dir, "certs"))
		},
		"unverified TLS": func(w world, f *fakeEngine) {
			w.Setenv("DOCKER_HOST", w.serveTLS(f, w.certificates(".")))
			w.certificates("other")
			must(w.T, os.Rename(filepath.Join(w.dir, "other/ca.pem"), filepath.Join(w.dir, "ca.pem")))
			w.Setenv("DOCKER_TLS", "1")
		},
		"TLS from a context": func(w world, f *fakeEngine) {
			w.addContext("far", w.serveTLS(f, w.certificates(w.addContext("far", ""))))
			w.Setenv("DOCKER_CONTEXT", "far")
		},
		"ssh": func(w world, f *fakeEngine) {
			w.serveUnix("far.sock", f)
			w.fakeSSH("far.sock")
			w.Setenv("DOCKER_HOST", "ssh://me@far.invalid")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, f := newWorld(t), newEngine()
			setUp(w, f)
			e := w.connect()
			wantEcho(t, e)
			if n := f.pings.Load(); n != 1 {
				t.Errorf("pinged %d times", n)
			}
			if (e.Socket != "") != (name == "unix") {
				t.Errorf("Socket is %q", e.Socket)
			}
		})
	}
}

func TestTLSFailures(t *testing.T) {
	w := newWorld(t)
	t.Setenv("DOCKER_HOST", w.serveTLS(newEngine(), w.certificates("right")))
	w.refuses("DOCKER_HOST")

	t.Setenv("DOCKER_TLS_VERIFY", "1")
	w.refuses("cannot load the certificates", "ca.pem", "DOCKER_CERT_PATH")
	w.write("ca.pem", "not a certificate")
	w.refuses("cannot load the certificates", "DOCKER_CERT_PATH")
	w.certificates(".")
	w.refuses("cannot trust", "DOCKER_CERT_PATH")
	must(t, os.Rename(filepath.Join(w.dir, "right/ca.pem"), filepath.Join(w.dir, "ca.pem")))
	w.refuses("check ca.pem, cert.pem and key.pem in " + w.dir)

	t.Setenv("DOCKER_HOST", w.serveTCP(newEngine()))
	w.refuses("does not use TLS")
}

func TestTLSAloneChoosesTheLocalTLSPort(t *testing.T) {
	w := newWorld(t)
	w.certificates(".")
	t.Setenv("DOCKER_TLS_VERIFY", "1")
	got, err := resolve(w.dir, w.sockets)
	if err != nil || got.Host != "tcp://localhost:2376" || got.SkipTLSVerify {
		t.Fatalf("got %v, %v", got, err)
	}
}

func TestSSHFailures(t *testing.T) {
	w := newWorld(t)
	t.Setenv("DOCKER_HOST", "ssh://me@far.invalid/run/docker.sock")
	w.refuses("install an ssh client")
	w.fakeSSH("absent")
	w.refuses("`ssh ssh://me@far.invalid docker version`")
}

func TestNoEngine(t *testing.T) {
	w := newWorld(t)
	w.refuses("no Docker engine", "default.sock", "start Docker", "podman.socket")

	w.leaveSocket("default.sock")
	w.refuses("no Docker engine is listening", "start Docker")

	t.Setenv("DOCKER_HOST", w.serveTCP(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	w.refuses("is not a Docker engine")
	t.Setenv("DOCKER_HOST", w.serveTCP(http.NotFoundHandler()))
	w.refuses("answered a ping with an error")
}

func TestNoPermission(t *testing.T) {
	w := newWorld(t)
	t.Setenv("DOCKER_HOST", w.serveUnix("closed", newEngine()))
	must(t, os.Chmod(filepath.Join(w.dir, "closed"), 0))
	if os.Geteuid() == 0 {
		const nobody = 65534
		must(t, syscall.Seteuid(nobody))
		defer func() { must(t, syscall.Seteuid(0)) }()
	}
	w.refuses("no permission", "usermod")
}

func TestSilentEngine(t *testing.T) {
	w := newWorld(t)
	w.serveUnix("default.sock", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	_, err := connect(t.Context(), w.sockets, time.Millisecond)
	wantError(t, err, "did not answer")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := connect(ctx, w.sockets, stall.DefaultTimeout); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
}

func TestAPIVersion(t *testing.T) {
	for _, c := range []struct{ engine, osType, pinned, want, refusal string }{
		{engine: "1.41", want: "1.41"},
		{engine: "1.99", want: "1.51"},
		{engine: "1.45", pinned: "1.42", want: "1.42"},
		{engine: "1.40", refusal: "upgrade it"},
		{engine: "1.45", pinned: "1.40", refusal: "from 1.41 to 1.45"},
		{engine: "1.45", pinned: "1.46", refusal: "from 1.41 to 1.45"},
		{engine: "1.45", pinned: "1.42.x", refusal: "DOCKER_API_VERSION"},
		{engine: "1.45", osType: "windows", refusal: "Linux containers"},
	} {
		t.Run(c.engine+" "+c.pinned+c.osType, func(t *testing.T) {
			w := newWorld(t)
			w.serveUnix("default.sock", &fakeEngine{api: c.engine, osType: c.osType})
			t.Setenv("DOCKER_API_VERSION", c.pinned)
			if c.refusal != "" {
				w.refuses(c.refusal)
			} else if got := w.connect().ClientVersion(); got != c.want {
				t.Errorf("agreed on %s, want %s", got, c.want)
			}
		})
	}
}

func TestConcurrentCallsKeepTheirConnections(t *testing.T) {
	w, f := newWorld(t), newEngine()
	arrived, release := make(chan struct{}), make(chan struct{})
	f.other = func(rw http.ResponseWriter, _ *http.Request) {
		arrived <- struct{}{}
		<-release
		rw.WriteHeader(http.StatusNoContent)
	}
	w.serveUnix("default.sock", f)
	e := w.connect()
	for range 2 {
		var calls sync.WaitGroup
		for range idleConns {
			calls.Go(func() {
				if err := e.ContainerKill(t.Context(), "c", ""); err != nil {
					t.Error(err)
				}
			})
			<-arrived
		}
		for range idleConns {
			release <- struct{}{}
		}
		calls.Wait()
	}
	if n := f.conns.Load(); n != idleConns {
		t.Errorf("two rounds of %d calls used %d connections", idleConns, n)
	}
}

func TestHeaders(t *testing.T) {
	w, f := newWorld(t), newEngine()
	seen := make(chan string, 1)
	w.serveUnix("default.sock", http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		seen <- r.Header.Get("X-Team")
		f.ServeHTTP(rw, r)
	}))
	w.write("config.json", `{"HttpHeaders":{"X-Team":"file"}}`)
	for variable, want := range map[string]string{"": "file", `A=b,"X-Team=x,y"`: "x,y"} {
		t.Setenv("DOCKER_CUSTOM_HEADERS", variable)
		w.connect()
		if got := <-seen; got != want {
			t.Errorf("with %q the header is %q, want %q", variable, got, want)
		}
	}
	t.Setenv("DOCKER_CUSTOM_HEADERS", "token")
	w.refuses("NAME=VALUE")
}
