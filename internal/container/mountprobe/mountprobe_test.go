package mountprobe

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestSame(t *testing.T) {
	here := Report{Boot: "a", Files: []File{{Device: 1, Inode: 2, Changed: 3}}}
	for name, c := range map[string]struct {
		there Report
		want  bool
	}{
		"the directory, changed meanwhile": {Report{"a", []File{{1, 2, 4}}}, true},
		"a snapshot of its file system":    {Report{"a", []File{{9, 2, 3}}}, false},
		"a copy":                           {Report{"a", []File{{1, 9, 3}}}, false},
		"a virtual machine's share":        {Report{"b", []File{{8, 9, 3}}}, true},
		"another machine's same numbers":   {Report{"b", []File{{1, 2, 4}}}, false},
		"no answer":                        {Report{}, false},
	} {
		if got := here.Same(c.there, 0); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestARelayIsNotInTheSameNamespace(t *testing.T) {
	dir, err := os.MkdirTemp("", "probe")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if SameNamespace(socket) || SameNamespace(socket+"-absent") {
		t.Error("a socket that is not dockerd's counts as proof")
	}
}
