package e2e

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/containertest"
	"github.com/nestbox/nestbox/internal/container/docker"
	"github.com/nestbox/nestbox/internal/container/image/dockerfile"
)

// engineAsWorker is a fresh engine in a worker's place. It counts the bytes that it is sent.
type engineAsWorker struct {
	container.Worker
	socket, guest string
	sent          atomic.Int64
}

func (e *engineAsWorker) Name() string { return "worker" }

func (e *engineAsWorker) Files() container.WorkerFiles { return container.WorkerFiles{Guest: e.guest} }

func (e *engineAsWorker) Dial(context.Context) (net.Conn, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: e.socket})
	if err != nil {
		return nil, err
	}
	return countedConn{conn, conn, &e.sent}, nil
}

type countedConn struct {
	net.Conn
	unix *net.UnixConn
	sent *atomic.Int64
}

func (c countedConn) Write(p []byte) (int, error) {
	c.sent.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func (c countedConn) CloseWrite() error { return c.unix.CloseWrite() }

func (e *engineAsWorker) connect(t *testing.T, scope string) *docker.Engine {
	engine, err := docker.ConnectWorker(t.Context(), "run", e)
	check(t, err)
	engine.KeepImages(scope)
	return engine
}

func (e *engineAsWorker) open(t *testing.T, scope, image string) (*container.Pool, error) {
	options := container.Options{Image: image, Guest: staticBuild(t), UID: 1234, GID: 1234}
	pool, err := container.NewPool(t.Context(), e.connect(t, scope), options)
	if err == nil {
		t.Cleanup(func() { check(t, pool.Close()) })
	}
	return pool, err
}

func (e *engineAsWorker) build(t *testing.T, text string) (image string) {
	dir := tempDir(t)
	job := dockerfile.Job{
		Progress: io.Discard, Build: dockerfile.Build{Path: filepath.Join(dir, "Dockerfile"), Context: dir, Text: text},
	}
	var err error
	job.Files, err = job.List(t.Context(), func(string) bool { return false })
	check(t, err)
	engine := e.connect(t, "ours")
	built, err := engine.BuildProject(t.Context(), job)
	check(t, err)
	check(t, engine.Disconnect())
	return built.Name
}

func TestLinksWorkersShareTheirImages(t *testing.T) {
	requireSuite(t, "links")
	for _, setup := range []string{"docker", "containerd-store"} {
		t.Run(setup, func(t *testing.T) { testWorkersShareTheirImages(t, setup) })
	}
}

func testWorkersShareTheirImages(t *testing.T, setup string) {
	base, guest := containertest.Busybox(t), staticBuild(t)
	first := &engineAsWorker{socket: freshEngine(t, setup), guest: guest}
	second := &engineAsWorker{socket: freshEngine(t, setup), guest: guest}
	t.Setenv("XDG_CACHE_HOME", tempDir(t))
	ctx, dir := t.Context(), tempDir(t)

	// The first worker builds a Dockerfile on an image that only this machine has, and sets that up.
	const layer, fill = 30 * megabyte, "head -c 30000000 /dev/urandom >/built"
	name, script := base, "head -c 1000 /dev/urandom >/set-up"
	if setup == "containerd-store" {
		// Here the large layer is the set-up's own, on the image that this machine has sent.
		script += "; " + fill
	} else {
		name = first.build(t, "FROM "+base+"\nRUN "+fill+"\n")
		if _, err := second.open(t, "theirs", name); err == nil || !strings.Contains(err.Error(), "no longer has") {
			t.Errorf("a worker of another cluster has got %v", err)
		}
	}
	pool, err := first.open(t, "ours", name)
	check(t, err)
	build, err := pool.NewBuild(ctx, container.BuildOptions{Owner: dir})
	check(t, err)
	_, err = build.Run(ctx, container.Spec{Script: script})
	check(t, err)
	check(t, build.Save(ctx, "key", nil))
	build.Close()
	look := func(pool *container.Pool) string {
		found, err := pool.UseImage(ctx, "key", time.Time{})
		check(t, err)
		var out strings.Builder
		result, err := pool.Run(ctx, container.Spec{Script: "md5sum /built /set-up", Stdout: &out})
		if !found || err != nil || result.ExitCode != 0 {
			t.Fatalf("the set-up was found: %v; a command gave %v: %s", found, err, out.String())
		}
		return out.String() + pool.Base()
	}
	want := look(pool)

	pool, err = second.open(t, "ours", name)
	check(t, err)
	wantText(t, "the second worker's files", look(pool), want)
	if sent := second.sent.Load(); sent < layer || sent > layer+3*megabyte {
		t.Errorf("%d bytes were sent, so a layer went twice, or the guest went with it", sent)
	}
}
