package guest

import (
	"os"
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
func (m *diskMeter) total() int64 {
	total := m.reaped()
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != 1 {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	for _, pid := range pids {
		data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/io")
		total += netWrites(string(data))
	}
	return total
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
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return false
	}
	block := uint64(fs.Bsize)
	return fs.Bavail*block < min(1<<30, fs.Blocks*block/20)
}
