package container

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// HandoverPrefix starts the name of each directory that is made in Facts.HandoverDir. Only a process that is killed
// while it starts a container leaves one behind.
const HandoverPrefix = "handover-"

// handoverOffer is the socket at which one starting guest may connect: see protocol.HandoverDir.
type handoverOffer struct {
	dir      string
	listener *net.UnixListener
}

// offerHandover listens in a new directory below parent. It returns nil if it cannot, and the pipe then carries all.
func offerHandover(parent string) *handoverOffer {
	if parent == "" {
		return nil
	}
	dir, err := os.MkdirTemp(parent, HandoverPrefix)
	if err != nil {
		return nil
	}
	offer := &handoverOffer{dir: dir}
	if offer.listen() != nil {
		offer.withdraw()
		return nil
	}
	return offer
}

func (o *handoverOffer) listen() error {
	held, err := os.Open(o.dir)
	if err != nil {
		return err
	}
	defer held.Close()
	// A socket's address holds only about a hundred bytes.
	short := filepath.Join("/proc/self/fd", strconv.Itoa(int(held.Fd())), protocol.HandoverSocket)
	if o.listener, err = net.ListenUnix("unixpacket", &net.UnixAddr{Name: short}); err != nil {
		return err
	}
	o.listener.SetUnlinkOnClose(false)
	// The guest may be another user. The parent directory keeps the host's other users out.
	if err := os.Chmod(short, 0o666); err != nil {
		return err
	}
	return held.Chmod(0o711)
}

func (o *handoverOffer) mount() Mount {
	return Mount{Kind: Bind, Source: o.dir, Target: protocol.HandoverDir, ReadOnly: true}
}

// accept returns the connection of a guest that has said that it has made one.
func (o *handoverOffer) accept() (*net.UnixConn, error) {
	_ = o.listener.SetDeadline(time.Now().Add(answerTimeout))
	return o.listener.AcceptUnix()
}

func (o *handoverOffer) withdraw() {
	if o.listener != nil {
		_ = o.listener.Close()
	}
	_ = os.RemoveAll(o.dir)
}

// serveHandedOver has serve answer each connection that the guest hands over, until ctx ends. While
// protocol.MaxStreams of them are open, the guest waits.
func serveHandedOver(ctx context.Context, from *net.UnixConn, handlers *sync.WaitGroup, serve func(net.Conn)) {
	defer context.AfterFunc(ctx, func() { _ = from.Close() })()
	defer from.Close()
	for open := semaphore.NewWeighted(protocol.MaxStreams); open.Acquire(ctx, 1) == nil; {
		conn := receiveConn(from)
		if conn == nil {
			return
		}
		handlers.Go(func() {
			defer open.Release(1)
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			serve(halfCloser{conn})
			// To close it with unread bytes would reset it, and the client could lose its answer.
			_, _ = conn.CloseWrite(), conn.SetReadDeadline(time.Time{})
			_, _ = io.Copy(io.Discard, conn)
		})
	}
}

// receiveConn returns nil when the guest has gone, or has sent anything but one TCP socket.
func receiveConn(from *net.UnixConn) *net.TCPConn {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := from.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	var files []*os.File
	for _, fd := range fds {
		files = append(files, os.NewFile(uintptr(fd), "a container's connection"))
		defer files[len(files)-1].Close()
	}
	if len(files) != 1 {
		return nil
	}
	conn, err := net.FileConn(files[0])
	tcp, ok := conn.(*net.TCPConn)
	if err == nil && !ok {
		_ = conn.Close()
	}
	return tcp
}

// halfCloser closes as a stream of the pipe does.
type halfCloser struct{ *net.TCPConn }

func (c halfCloser) Close() error { return c.CloseWrite() }
