// Package relay is the part of nestbox that runs in a worker's pod, beside the engine and outside its containers. A
// server holds the worker's end of the link and joins its connections to the engine's socket. It outlives each exec,
// whose process only carries bytes to it.
package relay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nestbox/nestbox/internal/container/kube/link"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

const (
	// Mode is the argument that makes nestbox the relay.
	Mode = "__relay"
	// Launcher is the script that runs nestbox in Mode.
	Launcher = "bin/relay"
	// Program is that nestbox.
	Program = "bin/nestbox"
	// Hosts is the containers' /etc/hosts.
	Hosts = "bin/hosts"
	// ready is the line after which an exec carries the link. gone is printed instead if the server has died.
	ready, gone = "ready", "gone"
)

// Files in the working directory. The pod's first process knows the last three.
const (
	linkSocket    = "link.sock"
	engineSocket  = "docker.sock"
	heartbeatFile = "heartbeat"
	servedFile    = "served"
)

// InWorker reports whether the working directory is a worker's. Main runs a script that it finds there.
func InWorker() bool {
	here, hereErr := os.Stat(".")
	dir, err := os.Stat(podspec.Dir)
	return hereErr == nil && err == nil && os.SameFile(here, dir)
}

// Main runs in the worker's directory: as the server if args say so, and otherwise as an exec's process.
func Main(args []string, stdin io.Reader, stdout io.Writer) error {
	if len(args) > 0 {
		return serve()
	}
	conn, err := net.Dial("unix", linkSocket)
	if errors.Is(err, fs.ErrNotExist) {
		conn, err = startServer()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_, _ = fmt.Fprintln(stdout, gone)
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := fmt.Fprintln(stdout, ready); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, stdin)
		_ = conn.Close()
	}()
	_, _ = io.Copy(stdout, conn)
	return nil
}

// startServer listens before the server runs, so that there is nothing to wait for and only one exec can succeed.
func startServer() (net.Conn, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: linkSocket})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	server := exec.Command("/bin/sh", Launcher, "serve")
	server.ExtraFiles, server.SysProcAttr = []*os.File{socket}, &syscall.SysProcAttr{Setsid: true}
	if err := server.Start(); err != nil {
		return nil, err
	}
	return net.Dial("unix", linkSocket)
}

func serve() error {
	listener, err := net.FileListener(os.NewFile(3, linkSocket))
	if err != nil {
		return err
	}
	var heard atomic.Bool
	stream := link.New(func() { heard.Store(true) })
	go func() {
		for range time.Tick(time.Second) {
			if heard.Swap(false) {
				touch(heartbeatFile)
			}
		}
	}()
	go func() {
		defer stream.Close()
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() { _ = stream.Carry(conn) }()
		}
	}()

	mux := link.NewMux(stream, false)
	awaitEngine()
	touch(servedFile)
	for {
		conn, err := mux.Accept()
		if err != nil {
			return err
		}
		go join(conn)
	}
}

// touch needs no free space.
func touch(name string) {
	if now := time.Now(); os.Chtimes(name, now, now) != nil {
		_ = os.WriteFile(name, nil, 0o600)
	}
}

// awaitEngine waits for an answer, since the engine listens before it knows that it can start. If it cannot, the pod
// ends.
func awaitEngine() {
	for ; ; time.Sleep(50 * time.Millisecond) {
		if conn, err := net.Dial("unix", engineSocket); err == nil && Ping(conn) == nil {
			return
		}
	}
}

// Ping asks the engine at the other end of conn for a sign of life, and closes conn.
func Ping(conn net.Conn) error {
	defer conn.Close()
	if _, err := io.WriteString(conn, "GET /_ping HTTP/1.0\r\n\r\n"); err != nil {
		return err
	}
	_, err := io.ReadFull(conn, make([]byte, len("HTTP/")))
	return err
}

func join(conn *link.Conn) {
	defer conn.Close()
	engine, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: engineSocket})
	if err != nil {
		return
	}
	defer engine.Close()
	rest := bufio.NewReader(conn)
	line, _ := rest.ReadString('\n')
	requests := io.MultiReader(strings.NewReader(line), rest)
	if isSave(line) {
		// The host sees an answer that is cut short.
		_ = passSave(conn, requests, engine)
		return
	}
	var sending sync.WaitGroup
	sending.Go(func() {
		_, _ = io.Copy(engine, requests)
		_ = engine.CloseWrite()
	})
	_, _ = io.Copy(conn, engine)
	_ = conn.CloseWrite()
	sending.Wait()
}
