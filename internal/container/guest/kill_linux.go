package guest

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// termGrace lets a stopped command remove its lock files before it is killed.
	termGrace = 500 * time.Millisecond
	killPoll  = 10 * time.Millisecond
	// lastReport is how long processes that cannot be killed may run on, while the result travels to the host.
	lastReport = 2 * time.Second
	killedCode = 128 + int(unix.SIGKILL)
)

// terminate asks every process to end, and gives them a moment, unless they cannot be asked.
func (c *command) terminate() {
	if isDenied(unix.Kill(-1, unix.SIGTERM)) {
		return
	}
	select {
	case <-c.allGone:
	case <-time.After(termGrace):
	}
}

// killAll reports whether every process has ended. It gives up if the kernel refuses to kill one, as it does under
// some AppArmor profiles. Those end with the container: the kernel asks no policy when PID 1 exits.
func (c *command) killAll() bool {
	for {
		_ = unix.Kill(-1, unix.SIGKILL)
		select {
		case <-c.allGone:
			return true
		case <-time.After(killPoll):
		}
		// A kill of all processes at once hides most refusals.
		if slices.ContainsFunc(otherProcesses(), func(pid int) bool { return isDenied(unix.Kill(pid, unix.SIGKILL)) }) {
			select {
			case <-c.allGone:
				return true
			default:
				return false
			}
		}
	}
}

func isDenied(err error) bool { return err != nil && !errors.Is(err, unix.ESRCH) }

// abandon leaves the processes to the container's end. The host brings that about once it has the result, and the
// guest does if the host is slow or suspended.
func (c *command) abandon() {
	c.exit.Survivors = true
	if !c.spec.KeepContainer || c.exit.Code != 0 {
		time.AfterFunc(lastReport, func() { os.Exit(0) })
	}
	c.streams.awaitBuffered()
}

// otherProcesses returns the ids of all processes but the guest, in ascending order.
func otherProcesses() []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && pid != 1 {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// awaitBuffered waits until what is already in the pipes has been sent, which is at most a chunk for each.
func (s *streams) awaitBuffered() {
	// Each of the two pipes may also have a chunk on its way, and a chunk counts twice.
	const steps = 8
	now := s.progress.Load()
	for before, end := int64(-1), now+steps; now < end && (now != before || now%2 != 0); {
		time.Sleep(exitGrace)
		before, now = now, s.progress.Load()
	}
}
