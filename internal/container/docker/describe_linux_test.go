package docker

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/docker/docker/api/types/system"
	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container"
)

func TestARememberedDescriptionIsNotTrusted(t *testing.T) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		t.Fatal(err)
	}
	var limitsPIDs atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Api-Version", "1.41")
		_ = json.NewEncoder(w).Encode(system.Info{
			OSType: "linux", KernelVersion: unix.ByteSliceToString(name.Release[:]), PidsLimit: limitsPIDs.Load(),
			SecurityOptions: []string{"name=seccomp"},
		})
	}))
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	_ = server.Listener.Close()
	server.Listener = listener
	server.Start()
	defer server.Close()
	t.Setenv("DOCKER_HOST", "unix://"+socket)
	t.Setenv("XDG_CACHE_HOME", t.TempDir())

	for i, step := range []struct{ enforced, refusedAtOnce, refusedLater bool }{
		{enforced: true}, {enforced: true}, {refusedLater: true}, {refusedAtOnce: true}, {enforced: true},
	} {
		limitsPIDs.Store(step.enforced)
		e, err := Connect(t.Context(), "test")
		if err != nil {
			t.Fatal(err)
		}
		_, err = e.describe(t.Context(), container.Setup{PIDs: 10})
		later := e.confirm()
		if (err != nil) != step.refusedAtOnce || (later != nil) != step.refusedLater ||
			later != nil && !strings.Contains(later.Error(), "--pids") {
			t.Errorf("step %d: got %v, and then %v", i, err, later)
		}
		_ = e.api.Close()
	}
}
