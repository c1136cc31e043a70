package mountprobe

import (
	"bufio"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// SameNamespace reports whether the process that listens on a socket is dockerd itself, with this process's own mounts.
// It then resolves every path as this process does. Anything else, such as a relay, needs a probe container.
func SameNamespace(socket string) bool {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	if unix.Connect(fd, &unix.SockaddrUnix{Name: socket}) != nil {
		return false
	}
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return false
	}
	// A process of another pid namespace has the pid 0, and no directory here.
	proc := fmt.Sprintf("/proc/%d/", peer.Pid)
	// Unlike ns/mnt, this file is open to every user. A line begins with an id that no other namespace's mount has.
	own := firstLine("/proc/self/mountinfo")
	return firstLine(proc+"comm") == "dockerd\n" && own != "" && own == firstLine(proc+"mountinfo")
}

func firstLine(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReaderSize(file, 256).ReadString('\n')
	return line
}
