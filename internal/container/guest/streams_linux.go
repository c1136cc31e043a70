package guest

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// After the command has exited, a process of it may still be writing, as tee is after `exec > >(tee log)`. Or it
// may hold the pipe for ever, as a server does. The guest waits while output flows, up to a bound.
const (
	quietGrace = 300 * time.Millisecond
	totalGrace = 3 * time.Second
)

// streams connects a command's stdin, stdout and stderr to the host.
type streams struct {
	child [3]*os.File
	// The guest's ends. in and errOut may be nil. With a terminal, in and out are its master side.
	in, out, errOut *os.File
	terminal        bool
	// progress grows by one when a chunk is read and again when it is sent, so it is odd while one is on its way.
	progress atomic.Int64
	// sent is closed when the output has ended and is all sent.
	sent chan struct{}
}

func openStreams(spec protocol.Exec) (*streams, error) {
	s := &streams{terminal: spec.Terminal != nil, sent: make(chan struct{})}
	var err error
	if s.terminal {
		if s.out, s.child[1], err = pty.Open(); err != nil {
			return nil, err
		}
		s.in, s.child[0] = s.out, s.child[1]
		s.resize(*spec.Terminal)
	} else {
		if s.out, s.child[1], err = os.Pipe(); err != nil {
			return nil, err
		}
		if spec.Stdin {
			s.child[0], s.in, err = os.Pipe()
		} else {
			s.child[0], err = os.Open(os.DevNull)
		}
		if err != nil {
			return nil, err
		}
	}
	if !spec.Stdin {
		s.in = nil
	}
	s.child[2] = s.child[1]
	if spec.SplitStderr {
		s.errOut, s.child[2], err = os.Pipe()
	}
	return s, err
}

// connect starts copying, once the command has its ends.
func (s *streams) connect(session *yamux.Session, control *protocol.Conn) error {
	for _, file := range s.child {
		_ = file.Close()
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { s.pump(control, protocol.KindStdout, s.out) })
	if s.errOut != nil {
		pumps.Go(func() { s.pump(control, protocol.KindStderr, s.errOut) })
	}
	go func() {
		pumps.Wait()
		close(s.sent)
	}()
	if s.in == nil {
		return nil
	}
	stdin, err := session.AcceptStream()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(s.in, stdin)
		if !s.terminal {
			_ = s.in.Close()
		}
	}()
	return nil
}

func (s *streams) pump(control *protocol.Conn, kind protocol.Kind, from *os.File) {
	buf := make([]byte, protocol.MaxChunk)
	for {
		n, err := from.Read(buf)
		if n > 0 {
			s.progress.Add(1)
			err = control.SendRaw(kind, buf[:n])
			s.progress.Add(1)
		}
		if err != nil {
			return
		}
	}
}

// awaitEnd waits for the output of a command that has exited.
func (s *streams) awaitEnd() {
	for waited := time.Duration(0); waited < totalGrace && s.flowing(); {
		waited += quietGrace
	}
}

// awaitSent waits for the output of a command that has no process left.
func (s *streams) awaitSent() {
	// gVisor's terminal does not report that its other side has closed.
	if s.terminal && UnderGVisor() {
		for more := true; more; {
			more = s.flowing()
		}
		return
	}
	<-s.sent
}

// flowing watches the output for a moment, and reports whether it has neither ended nor gone quiet.
func (s *streams) flowing() bool {
	before := s.progress.Load()
	select {
	case <-s.sent:
		return false
	case <-time.After(quietGrace):
	}
	now := s.progress.Load()
	return now != before || now%2 != 0
}

// UnderGVisor goes by the fixed build date that gVisor gives for its kernel.
func UnderGVisor() bool {
	var name unix.Utsname
	return unix.Uname(&name) == nil && unix.ByteSliceToString(name.Version[:]) == "#1 SMP Sun Jan 10 15:06:54 PST 2016"
}

func (s *streams) resize(size protocol.Resize) {
	if s.terminal {
		_ = pty.Setsize(s.out, &pty.Winsize{Rows: size.Rows, Cols: size.Cols})
	}
}
