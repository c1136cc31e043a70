package guest

import (
	"net"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// dialHandover returns nil unless the host offers to take connections over, and the runtime lets the guest reach it.
func dialHandover() *net.UnixConn {
	address := &net.UnixAddr{Name: filepath.Join(protocol.HandoverDir, protocol.HandoverSocket)}
	conn, _ := net.DialUnix("unixpacket", nil, address)
	return conn
}

// handOver reports whether the host has been sent conn's socket.
func handOver(to *net.UnixConn, conn net.Conn) (sent bool) {
	tcp, ok := conn.(*net.TCPConn)
	if to == nil || !ok {
		return false
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _, err := to.WriteMsgUnix([]byte{0}, unix.UnixRights(int(fd)), nil)
			sent = err == nil
		})
	}
	return sent
}
