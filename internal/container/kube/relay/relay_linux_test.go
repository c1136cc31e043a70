package relay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container/kube/link"
)

// TestMain lets the test binary be the relay, which ends with its directory.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != Mode {
		os.Exit(m.Run())
	}
	go func() {
		for _, err := os.Stat(Launcher); err == nil; _, err = os.Stat(Launcher) {
			time.Sleep(100 * time.Millisecond)
		}
		os.Exit(0)
	}()
	if err := Main(os.Args[2:], os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

type process struct {
	io.Reader
	io.WriteCloser
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// execIn runs Command with dir as the worker's directory.
func execIn(t *testing.T, dir string) (process, *exec.Cmd) {
	command := Command()
	cmd := exec.CommandContext(t.Context(), command[0], command[1],
		strings.Replace(command[2], "/var/lib/nestbox", dir, 1))
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	check(t, errors.Join(inErr, outErr, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })
	return process{stdout, stdin}, cmd
}

func TestAConnectionOutlivesItsExec(t *testing.T) {
	dir := t.TempDir()
	listener, err := net.Listen("unix", filepath.Join(dir, engineSocket))
	check(t, err)
	engine := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/echo" {
			conn, rest, _ := http.NewResponseController(w).Hijack()
			_, _ = io.Copy(conn, rest)
			_, _ = io.WriteString(conn, "after EOF")
			_ = conn.Close()
		}
	})}
	go func() { _ = engine.Serve(listener) }()
	defer engine.Close()

	stream, uploads := link.New(func() {}), 0
	mux := link.NewMux(stream, true)
	defer mux.Close()
	connect := func() *exec.Cmd {
		p, cmd := execIn(t, dir)
		check(t, Handshake(p, func(string) ([]byte, error) {
			uploads++
			return Bundle("/proc/self/exe")
		}, func() {}))
		go func() { _ = stream.Carry(p) }()
		return cmd
	}
	first := connect()
	conn, err := mux.Dial(t.Context())
	check(t, err)
	answers := bufio.NewReader(conn)
	fmt.Fprint(conn, "GET /echo HTTP/1.1\r\nHost: engine\r\n\r\nbefore\n")
	before, err := answers.ReadString('\n')
	check(t, err)

	check(t, first.Process.Kill())
	fmt.Fprint(conn, "during\n")
	connect()
	check(t, conn.(*link.Conn).CloseWrite())
	rest, err := io.ReadAll(answers)
	if got := before + string(rest); err != nil || got != "before\nduring\nafter EOF" || uploads != 1 {
		t.Errorf("got %q, %v, after %d uploads", got, err, uploads)
	}
}

func TestABrokenUploadLeavesNoRelay(t *testing.T) {
	dir := t.TempDir()
	p, _ := execIn(t, dir)
	err := Handshake(p, func(string) ([]byte, error) { return []byte("no archive"), nil }, func() {})
	if _, missing := os.Stat(filepath.Join(dir, "bin")); err == nil || missing == nil {
		t.Errorf("got %v, and the directory: %v", err, missing)
	}
}
