package guest

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// diskMeter counts the bytes that the command has written to disk, from the kernel's accounts of each process.
// A process that ends passes its count to the one that reaps it, and in the end to the guest.
type diskMeter struct {
	// self is /proc/self/io, which cannot be opened once the guest is not dumpable.
	self      *os.File
	reported  int64
	reporting atomic.Bool
}

func newDiskMeter() *diskMeter {
	// A kernel without I/O accounting leaves the count at 0.
	self, _ := os.Open("/proc/self/io")
	return &diskMeter{self: self}
}

// reaped is what the processes that the guest has reaped wrote.
func (m *diskMeter) reaped() int64 {
	var buf [512]byte
	n, _ := m.self.ReadAt(buf[:], 0)
	return netWrites(string(buf[:n]))
}

// total adds the processes that are running. Parents are read before their children, so that a child which is
// reaped meanwhile is missed once rather than counted twice.
//
// An AppArmor profile that denies signals also hides each process's account. The cgroup's then serves. Without
// a profile it must not: a process is also hidden while it starts, and a rootless engine may share its own cgroup.
func (m *diskMeter) total(group cgroup) int64 {
	total, hidden := m.reaped(), false
	for _, pid := range otherProcesses() {
		account, denied := readAsOwner("/proc/" + strconv.Itoa(pid) + "/io")
		total, hidden = total+netWrites(account), hidden || denied
	}
	if hidden && confined() {
		return max(total, group.written())
	}
	return total
}

// confined reports whether AppArmor enforces a profile on the container.
func confined() bool {
	profile, _ := os.ReadFile("/proc/self/attr/current")
	return bytes.Contains(profile, []byte("(enforce)")) || bytes.Contains(profile, []byte("(mixed)"))
}

// readAsOwner also reads the account of a process that began as root and has become another user's, as a database does.
// Only that user may, and a guest that can have such a process can be that user for a moment. denied is set
// if the account's owner cannot read it.
func readAsOwner(path string) (account string, denied bool) {
	data, err := os.ReadFile(path)
	var file unix.Stat_t
	if !errors.Is(err, fs.ErrPermission) || unix.Stat(path, &file) != nil {
		return string(data), false
	}
	if user := os.Geteuid(); user != 0 || file.Uid == 0 {
		return "", int(file.Uid) == user
	}
	// These ids belong to the thread. A guest that may not change them reads nothing.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_, _ = unix.Setfsgid(int(file.Gid)), unix.Setfsuid(int(file.Uid))
	data, err = os.ReadFile(path)
	_, _ = unix.Setfsuid(0), unix.Setfsgid(os.Getegid())
	// The change has reset this to the system's default.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	return string(data), errors.Is(err, fs.ErrPermission)
}

// netWrites leaves out what was deleted before it reached the disk.
func netWrites(io string) int64 {
	return counter(io, "write_bytes:") - counter(io, "cancelled_write_bytes:")
}

// report tells the host about a command that has written since the last report. It does not wait for the host.
func (m *diskMeter) report(control *protocol.Conn, written int64, dirs []string) {
	if written <= m.reported || !m.reporting.CompareAndSwap(false, true) {
		return
	}
	m.reported = written
	go func() {
		defer m.reporting.Store(false)
		_ = control.Send(protocol.Disk{Written: written, NearlyFull: slices.ContainsFunc(dirs, nearlyFull)})
	}()
}

// nearlyFull means under 1 GiB free, or under a twentieth of a small disk.
func nearlyFull(dir string) bool {
	var disk unix.Statfs_t
	if unix.Statfs(dir, &disk) != nil {
		return false
	}
	block := uint64(disk.Bsize)
	return disk.Bavail*block < min(1<<30, disk.Blocks*block/20)
}
