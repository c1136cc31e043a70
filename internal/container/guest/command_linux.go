package guest

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/guest/dirrename"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

const (
	// exitGrace lets a process that has just closed its output finish exiting before it counts as left over.
	exitGrace = 20 * time.Millisecond
	diskPoll  = 100 * time.Millisecond
)

// command is the one command of a container.
type command struct {
	*guest
	spec protocol.Exec
	argv []string
	dir  string
	// base is what the host sets for every command; env adds what earlier commands exported.
	base, env protocol.Variables
	streams   *streams
	exit      protocol.Exit
	// primed is the shell that was started early, if it is to run the command.
	primed *primed

	// ended gets the command's exit code. allGone is closed when no process is left.
	ended   chan int
	allGone chan struct{}
}

func (g *guest) newCommand(spec protocol.Exec, shell *primed) (*command, error) {
	c := &command{
		guest: g, spec: spec, argv: protocol.Convert[string](spec.Argv), dir: string(spec.Dir),
		base: protocol.Variables{}, ended: make(chan int, 1), allGone: make(chan struct{}),
	}
	c.base.Apply(protocol.Convert[protocol.Raw](os.Environ()))
	c.base.Apply(spec.Env)
	c.env = maps.Clone(c.base)
	c.env.Apply(spec.State.Env)

	carried := string(spec.State.Dir)
	switch {
	case enterable(carried):
		c.dir = carried
	case enterable(c.dir):
		c.exit.DirGone = carried != ""
	default:
		return nil, fmt.Errorf("the directory %s cannot be entered inside the container", c.dir)
	}
	c.env["PWD"] = c.dir

	if len(c.argv) == 0 {
		if err := storeScript(privateDir, string(spec.Script)); err != nil {
			return nil, err
		}
		c.argv = shellArgv(g.shell, privateDir, string(spec.Script))
	}
	if spec.Umask != nil {
		unix.Umask(int(*spec.Umask))
	}
	if shell.adopt(c) {
		c.primed, c.streams = shell, shell.streams
		return c, nil
	}
	var err error
	c.streams, err = openStreams(spec)
	return c, err
}

func enterable(dir string) bool { return dir != "" && unix.Access(dir+"/.", unix.X_OK) == nil }

// run returns when every process of the command has ended and all of its output is sent, or when it cannot kill them.
func (c *command) run() (protocol.Exit, error) {
	untouched := monitor(string(c.spec.Monitor))
	reads := watchReads(string(c.spec.Watch))
	c.start()
	if err := c.streams.connect(c.session, c.control); err != nil {
		return c.exit, err
	}
	go c.ports.serve()
	stopped := c.supervise()
	if !stopped {
		c.streams.awaitEnd()
		select {
		case <-c.allGone:
		case <-time.After(exitGrace):
			c.exit.Leftover = true
		}
	}
	gone := c.killAll()
	dirrename.Stop()
	if stopped {
		c.exit.Code = killedCode
	}
	// The code of a stopped command is here, unless the command has survived.
	select {
	case c.exit.Code = <-c.ended:
	default:
	}
	if gone {
		c.streams.awaitSent()
	} else {
		c.abandon()
	}

	c.exit.Reads, c.exit.Untouched = reads(), gone && untouched()
	c.exit.OutOfMemory = c.cgroup.oomKills() > 0
	c.exit.OutOfPIDs = c.cgroup.refusedForks() > 0
	c.exit.OutOfDisk = c.exit.OutOfDisk || c.overDisk(c.disk.reaped())
	if dir, env, ok := readState(privateDir); ok {
		c.exit.State = &protocol.State{Dir: protocol.Raw(dir)}
		c.exit.State.Env, c.exit.Dropped = env.Since(c.base)
	}
	return c.exit, nil
}

// start reports a program that cannot be started as a shell would: on stderr, with code 126 or 127.
func (c *command) start() {
	pid, err := c.fork()
	if err == nil {
		go c.reap(pid)
		return
	}
	code, reason := 126, err.Error()
	if errors.Is(err, fs.ErrNotExist) {
		code, reason = 127, "command not found"
	}
	_, _ = fmt.Fprintf(c.streams.child[2], "nestbox: %s: %s\n", c.argv[0], reason)
	c.ended <- code
	close(c.allGone)
}

func (c *command) fork() (int, error) {
	if c.primed != nil {
		c.primed.release()
		return c.primed.pid, nil
	}
	path, err := lookPath(c.argv[0], c.env["PATH"], c.dir)
	if err != nil {
		return 0, err
	}
	pid, err := c.spawn(path, c.argv, c.dir, c.env.List(), c.streams)
	if errors.Is(err, syscall.ENOEXEC) {
		// A script without a #! line, which execvp would run too.
		return c.spawn(c.shell, append([]string{c.shell, path}, c.argv[1:]...), c.dir, c.env.List(), c.streams)
	}
	return pid, err
}

// reap collects the command and every orphan, which would otherwise use up the pids.
func (c *command) reap(command int) {
	defer close(c.allGone)
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return
		case pid != command:
		case status.Signaled():
			c.ended <- 128 + int(status.Signal())
			command = 0
		default:
			c.ended <- status.ExitStatus()
			command = 0
		}
	}
}

// supervise waits for the command's exit code, and reports whether the command had to be stopped.
func (c *command) supervise() (stopped bool) {
	// The guest keeps the deadline too, so that it holds while the host is suspended.
	deadline := time.NewTimer(c.spec.Timeout)
	defer deadline.Stop()
	if c.spec.Timeout == 0 {
		deadline.Stop()
	}
	stop := make(chan struct{})
	go c.followHost(deadline, stop)
	poll := time.NewTicker(diskPoll)
	defer poll.Stop()
	// Hundreds of subagents' containers may be waiting, and none of them has a disk.
	if len(c.spec.Writable) == 0 {
		poll.Stop()
	}
	for !stopped {
		select {
		case c.exit.Code = <-c.ended:
			return false
		case <-deadline.C:
			c.exit.TimedOut, stopped = true, true
		case <-stop:
			c.exit.Stopped, stopped = true, true
		case <-poll.C:
			written := c.disk.total(c.cgroup)
			c.disk.report(c.control, written, c.spec.Writable)
			c.exit.OutOfDisk = c.overDisk(written)
			stopped = c.exit.OutOfDisk
		}
	}
	c.terminate()
	return true
}

func (c *command) overDisk(written int64) bool {
	return c.spec.DiskLimit > 0 && written > c.spec.DiskLimit
}

// followHost applies the host's Deadline and Resize messages until it sends Stop.
func (c *command) followHost(deadline *time.Timer, stop chan<- struct{}) {
	defer close(stop)
	for {
		frame, err := c.control.Next(protocol.KindDeadline, protocol.KindResize, protocol.KindStop)
		var left protocol.Deadline
		var size protocol.Resize
		switch {
		case err != nil, frame.Kind == protocol.KindStop:
			return
		case frame.Decode(&left) == nil:
			deadline.Reset(left.Left)
		case frame.Decode(&size) == nil:
			c.streams.resize(size)
		}
	}
}
