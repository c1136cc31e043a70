package cachecopy

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALargeCacheIsRefusedBeforeAnythingIsCopied(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(from, "large"), make([]byte, 2<<20), 0o644); err != nil {
		t.Fatal(err)
	}
	err := copyDir(from, to, 1<<20)
	if entries, _ := os.ReadDir(to); err == nil || !strings.Contains(err.Error(), "over 1MiB") || len(entries) > 0 {
		t.Errorf("got %v, and copied %v", err, entries)
	}
}

// Gradle's daemon and others leave sockets in the cache.
func TestASocketIsLeftOut(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	t.Chdir(from)
	socket, err := net.Listen("unix", "daemon")
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	if err := os.WriteFile("file", nil, 0o644); err != nil {
		t.Fatal(err)
	}
	err = copyDir(from, to, MaxBytes)
	if entries, _ := os.ReadDir(to); err != nil || len(entries) != 1 || entries[0].Name() != "file" {
		t.Errorf("got %v, and copied %v", err, entries)
	}
}
