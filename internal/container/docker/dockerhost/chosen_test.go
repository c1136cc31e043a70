package dockerhost

import (
	"context"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func TestAChosenEngineComesBeforeDockerHost(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("DOCKER_HOST", "unix://"+dir+"/other")
	socket := filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.45")
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	named, err := ConnectTo(t.Context(), "unix://"+socket)
	if err != nil || named.Socket != socket || SocketAt("unix://"+socket) != socket || named.IsWorker() {
		t.Fatalf("got %+v, %v", named, err)
	}
	_ = named.Close()
	_, err = ConnectTo(t.Context(), "unix://"+dir+"/absent")
	if err == nil || !strings.Contains(err.Error(), "change --engine") {
		t.Errorf("without an engine: %v", err)
	}

	worker, err := ConnectWorker(t.Context(), "pod", func(context.Context) (net.Conn, error) {
		return net.Dial("unix", socket)
	})
	// A worker has no socket on this machine, so nothing is ever mounted into it.
	if err != nil || worker.Socket != "" || worker.Host != "pod" || worker.BuildNetwork() != "host" {
		t.Fatalf("got %+v, %v", worker, err)
	}
	_ = worker.Close()
}
