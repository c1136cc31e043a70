package dockerhost

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

// leaveSocket makes the file that an engine leaves when it is killed.
func (w world) leaveSocket(name string) {
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(w.dir, name)})
	must(w.T, err)
	l.SetUnlinkOnClose(false)
	must(w.T, l.Close())
}

func TestTheUsableSocketIsFoundAndNamed(t *testing.T) {
	for name, spoil := range map[string]func(world){
		"Docker is absent": func(world) {},
		"Docker has stopped": func(w world) {
			w.leaveSocket("default.sock")
			w.leaveSocket("rootless.sock")
		},
		"a plain file": func(w world) { w.write("default.sock", "") },
		"no permission": func(w world) {
			w.serveUnix("default.sock", newEngine())
			must(w.T, os.Chmod(w.sockets[0].path, 0))
			if os.Geteuid() == 0 {
				const nobody = 65534
				must(w.T, os.Chmod(w.dir, 0o755))
				must(w.T, os.Chmod(w.sockets[2].path, 0o666))
				must(w.T, syscall.Seteuid(nobody))
				w.Cleanup(func() { must(w.T, syscall.Seteuid(0)) })
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			podman := w.serveUnix("podman.sock", newEngine())
			spoil(w)
			if e := w.connect(); e.Host != podman || e.Source != "Podman's socket" {
				t.Errorf("got %s from %s", e.Host, e.Source)
			}
		})
	}
}

func TestTheFirstSocketThatIsThereExplainsAFailure(t *testing.T) {
	w := newWorld(t)
	w.leaveSocket("rootless.sock")
	w.leaveSocket("podman.sock")
	w.refuses("no Docker engine is listening", "from rootless Docker's socket")
}

func TestRootlessSocketsAreInTheRuntimeDirectory(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_RUNTIME_DIR", dir)
	for _, want := range []usualSocket{
		{dir + "/docker.sock", "rootless Docker's socket"}, {dir + "/podman/podman.sock", "rootless Podman's socket"},
	} {
		if !slices.Contains(usualSockets(), want) {
			t.Errorf("%v is not among %v", want, usualSockets())
		}
	}
}
