package docker

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// process identifies the nestbox that made a container or a volume, so that another one can tell whether it
// still lives, even with another state directory or as another user.
type process struct {
	// machine stays the same over a reboot. boot, pids and started are "-" where the system does not tell.
	machine, boot string
	// pids names the pid namespace: a CI job's container shares the engine but not its pids.
	pids string
	pid  int
	// started tells the process from a later one with its pid.
	started string
}

var thisProcess = sync.OnceValue(func() process {
	host, _ := os.Hostname()
	id, _ := os.ReadFile("/etc/machine-id")
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	pids, _ := os.Readlink("/proc/self/ns/pid")
	started, _ := startTime(os.Getpid())
	return process{
		machine: fmt.Sprintf("%.8x", sha256.Sum256(append(id, host...))),
		boot:    orDash(string(boot)), pids: orDash(pids), pid: os.Getpid(), started: started,
	}
})

func orDash(s string) string {
	if s = strings.TrimSpace(s); s == "" {
		return "-"
	}
	return s
}

func (p process) String() string {
	return fmt.Sprintf("%s %s %s %d %s", p.machine, p.boot, p.pids, p.pid, p.started)
}

func parseProcess(label string) (p process, ok bool) {
	_, err := fmt.Sscanf(label, "%s %s %s %d %s", &p.machine, &p.boot, &p.pids, &p.pid, &p.started)
	return p, err == nil && p.pid > 0
}

// ownerIsDead reports whether the process that a label names has ended. In doubt it has not.
func ownerIsDead(label string) bool {
	p, ok := parseProcess(label)
	me := thisProcess()
	switch {
	case !ok || p.machine != me.machine:
		return false
	case p.boot != me.boot:
		return p.boot != "-" && me.boot != "-"
	case p.pids != me.pids:
		return false
	case errors.Is(unix.Kill(p.pid, 0), unix.ESRCH):
		return true
	}
	started, zombie := startTime(p.pid)
	return zombie || started != "-" && p.started != "-" && started != p.started
}

func startTime(pid int) (started string, zombie bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The fields follow the program's name, which is in brackets and may hold anything.
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 20 {
		return "-", false
	}
	return fields[19], fields[0] == "Z"
}
