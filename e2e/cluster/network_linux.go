package cluster

import (
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// inNetwork opens a socket in the network namespace at path. A socket stays in the namespace in which it was made.
func inNetwork[S io.Closer](path string, open func() (S, error)) (socket S, err error) {
	namespace, err := os.Open(path)
	if err != nil {
		return socket, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread stays locked, so it ends with this goroutine and no other runs in the namespace.
		runtime.LockOSThread()
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}
