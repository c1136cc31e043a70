package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/guest/dirrename"
	"github.com/nestbox/nestbox/internal/container/mounttable"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// greetingTimeout ends a container whose host died while it was being started. A live host has written its
// greeting before the container starts.
const greetingTimeout = 3 * time.Second

// spareThreads are started before the command can use up the pids: the Go runtime dies when it needs a thread
// and gets none.
const spareThreads = 10

type guest struct {
	session *yamux.Session
	control *protocol.Conn
	shell   string
	cgroup  cgroup
	disk    *diskMeter
	ports   *ports
	trust   trustFiles
	mounts  mounttable.Table
	// handover is nil unless the host takes connections to the proxy's port over.
	handover *net.UnixConn
	// oomScore is /proc/self/oom_score_adj, which cannot be opened once the guest is not dumpable.
	oomScore *os.File
	// ownScore is what that held at the start. A rootless engine allows no less.
	ownScore []byte
}

// Run serves one command and returns when the host has closed the pipe.
func Run() error {
	if os.Getpid() != 1 {
		return errors.New("the guest runs only as PID 1 of a container")
	}
	runtime.GOMAXPROCS(2)
	catchSignals()
	defer dirrename.Stop()

	session, err := protocol.GuestSession(stdio{})
	if err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() {
		g := &guest{session: session}
		if err := g.serve(); err != nil {
			failed <- err
		}
	}()
	// The kernel kills every process of the container when PID 1 exits.
	select {
	case <-session.CloseChan():
		return nil
	case err := <-failed:
		return err
	}
}

func (g *guest) serve() error {
	ctx, cancel := context.WithTimeout(context.Background(), greetingTimeout)
	defer cancel()
	stream, err := g.session.AcceptStreamWithContext(ctx)
	if err != nil {
		return fmt.Errorf("no greeting from the host: %w", err)
	}
	g.control = protocol.NewConn(stream)

	hello := protocol.Hello{
		Protocol: protocol.Protocol, System: systemName(), Env: protocol.Convert[protocol.Raw](os.Environ()),
	}
	if err := g.prepare(); err != nil {
		hello.Problem = err.Error()
	}
	hello.Shell, hello.Handover = g.shell, g.handover != nil
	var spec protocol.Exec
	if err := g.control.Send(hello); err != nil {
		return err
	}
	takeShell := g.primeWhenIdle()
	if err := g.awaitExec(&spec); err != nil {
		return err
	}

	if err := g.mounts.Check(spec.Mounts); err != nil {
		return g.control.Send(protocol.Ready{Problem: err.Error(), WrongMount: true})
	}
	openTmp(spec.Mounts)
	for _, mask := range spec.Masks {
		if err := checkMask(mask); err != nil {
			return g.control.Send(protocol.Ready{Problem: err.Error(), Unmasked: true})
		}
	}
	for _, port := range spec.Ports {
		// The command finds nobody there, which is no failure of the sandbox.
		_ = g.ports.listen(port)
	}
	if err := g.trust.update(spec.Trust, string(spec.Dir)); err != nil {
		return g.control.Send(protocol.Ready{Problem: "cannot write the trusted certificates: " + err.Error()})
	}
	if spec.KeptHome {
		linkKept(protocol.KeptHome, protocol.Home)
	}
	cmd, err := g.newCommand(spec, takeShell())
	if err != nil {
		return g.control.Send(protocol.Ready{Problem: err.Error()})
	}
	if prefix := cmd.base["npm_config_prefix"]; strings.HasPrefix(prefix, protocol.Home+"/") {
		linkGlobalPackages(prefix, cmd.base["PATH"])
	}
	if err := g.control.Ask(protocol.Ready{}, &protocol.Go{}); err != nil {
		return err
	}
	exit, err := cmd.run()
	if err != nil {
		return err
	}
	return g.control.Send(exit)
}

// prepare does all that does not depend on the command, while the container waits in the pool.
func (g *guest) prepare() error {
	if err := checkNoNetwork(); err != nil {
		return err
	}
	var err error
	if g.shell, err = findShell(); err != nil {
		return err
	}
	if g.mounts, err = mounttable.Read(); err != nil {
		return err
	}
	if err := os.Mkdir(privateDir, 0o700); err != nil {
		return err
	}
	g.cgroup = findCgroup("/")
	g.disk = newDiskMeter()
	// Not every runtime has this file. Without it the kernel picks its victim by size.
	g.oomScore, _ = os.OpenFile("/proc/self/oom_score_adj", os.O_RDWR, 0)
	g.ownScore, _ = io.ReadAll(g.oomScore)
	// The command has the guest's uid, and could otherwise trace it or open its pipe through /proc/1.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot protect the guest from its command: %w", err)
	}
	listener, err := net.Listen("unix", protocol.Socket)
	if err != nil {
		return err
	}
	proxy, err := net.Listen("tcp4", protocol.ProxyAddress)
	if err != nil {
		return err
	}
	g.handover = dialHandover()
	relay := newRelay(g.session, g.handover)
	g.ports = newPorts(relay)
	go relay.serve(listener, nil)
	go relay.serve(proxy, proxyRequest{})
	startThreads(spareThreads)
	return nil
}

// checkNoNetwork guards against an engine that ignores the request for no network.
func checkNoNetwork() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the engine gave the container the network interface %s, though it was asked for none; "+
				"use another engine or --runtime", i.Name)
		}
	}
	return nil
}

// startThreads leaves n idle threads with the runtime, which never ends them.
func startThreads(n int) {
	var locked, done sync.WaitGroup
	locked.Add(n)
	for range n {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

func systemName() string {
	data, _ := os.ReadFile("/etc/os-release")
	for line := range strings.Lines(string(data)) {
		if name, ok := strings.CutPrefix(line, "PRETTY_NAME="); ok {
			return strings.Trim(name, "\"'\n")
		}
	}
	return "Linux"
}

// stdio is the guest's end of the pipe.
type stdio struct{}

func (stdio) Read(p []byte) (int, error)  { return os.Stdin.Read(p) }
func (stdio) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
func (stdio) Close() error                { return nil }
