package relay

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nestbox/nestbox/internal/container/docker/dockerhost"
	"github.com/nestbox/nestbox/internal/container/kube/link"
)

type countingConn struct {
	net.Conn
	read *atomic.Int64
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.read.Add(int64(n))
	return n, err
}

func TestAnImageComesDownCompressedAndWholeOrNotAtAll(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	image := strings.Repeat("a layer ", 1<<17)
	listener, err := net.Listen("unix", engineSocket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Api-Version", "1.45")
		switch r.URL.Query().Get("names") {
		case "whole":
			_, _ = io.WriteString(w, image)
		case "cut":
			_, _ = io.WriteString(w, image)
			panic(http.ErrAbortHandler)
		case "absent":
			http.Error(w, "no such image", http.StatusNotFound)
		}
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	var carried atomic.Int64
	near, far := net.Pipe()
	hostEnd, workerEnd := link.New(func() {}), link.New(func() {})
	go func() { _ = hostEnd.Carry(countingConn{near, &carried}) }()
	go func() { _ = workerEnd.Carry(far) }()
	host, worker := link.NewMux(hostEnd, true), link.NewMux(workerEnd, false)
	defer host.Close()
	defer worker.Close()
	go func() {
		for conn, err := worker.Accept(); err == nil; conn, err = worker.Accept() {
			go join(conn)
		}
	}()
	engine, err := dockerhost.ConnectWorker(t.Context(), "pod", host.Dial)
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()

	var got []byte
	read := func(stream io.Reader) (err error) {
		got, err = io.ReadAll(stream)
		return err
	}
	err = engine.Save(t.Context(), "whole", read)
	if err != nil || string(got) != image || carried.Load() > int64(len(image)/10) {
		t.Errorf("%d bytes carried %d of %d: %v", carried.Load(), len(got), len(image), err)
	}
	if engine.Save(t.Context(), "cut", read) == nil {
		t.Error("an archive that was cut short passes for a whole one")
	}
	if err := engine.Save(t.Context(), "absent", read); err == nil || !strings.Contains(err.Error(), "no such image") {
		t.Errorf("without the image: %v", err)
	}
}
