package witness

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nestbox/nestbox/internal/container/guest"
	"github.com/nestbox/nestbox/internal/container/mounttable"
	"github.com/nestbox/nestbox/internal/container/protocol"
)

// markPath is locked for as long as the process lives that look leaves behind.
const markPath = "/tmp/nestbox-proof"

func look(targets []string) (Report, error) {
	r := Report{ReadOnly: map[string]bool{}, GVisor: guest.UnderGVisor()}
	r.readLimits()
	err := errors.Join(r.readRights(), r.readNetwork(), r.readMounts(targets), r.trySignal(), leaveRemains())
	r.CountsWrites = err == nil && countsWrites()
	return r, err
}

func waiter() *exec.Cmd { return exec.Command(protocol.GuestPath, protocol.ModeProof, Wait) }

func (r *Report) trySignal() error {
	child := waiter()
	if err := child.Start(); err != nil {
		return err
	}
	if err := child.Process.Signal(unix.SIGTERM); err != nil {
		r.Signal = err.Error()
	} else if child.Wait() == nil {
		r.Signal = "the signal did not arrive"
	}
	return nil
}

func leaveRemains() error {
	mark, err := os.Create(markPath)
	if err != nil {
		return err
	}
	defer mark.Close()
	child := waiter()
	child.ExtraFiles = []*os.File{mark}
	return errors.Join(unix.Flock(int(mark.Fd()), unix.LOCK_EX), child.Start())
}

func countsWrites() bool {
	var before, after unix.Rusage
	err := errors.Join(unix.Getrusage(unix.RUSAGE_SELF, &before), os.WriteFile(markPath, make([]byte, 1<<16), 0o600),
		unix.Getrusage(unix.RUSAGE_SELF, &after))
	return err == nil && after.Oublock > before.Oublock
}

func follow() (Remains, error) {
	mark, err := os.Open(markPath)
	if errors.Is(err, os.ErrNotExist) {
		return Remains{}, nil
	} else if err != nil {
		return Remains{}, err
	}
	defer mark.Close()
	err = unix.Flock(int(mark.Fd()), unix.LOCK_EX|unix.LOCK_NB)
	return Remains{File: true, Process: errors.Is(err, unix.EWOULDBLOCK)}, nil
}

func (r *Report) readRights() error {
	status, err := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		name, value, _ := strings.Cut(line, ":")
		set := strings.Trim(value, "0 \t\n") != ""
		if strings.HasPrefix(name, "Cap") && set {
			r.Capabilities = append(r.Capabilities, name)
		}
		r.Seccomp = r.Seccomp || name == "Seccomp" && set
	}
	flag, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	r.NoNewPrivileges = flag == 1
	return err
}

func (r *Report) readNetwork() error {
	interfaces, err := net.Interfaces()
	// A kernel without one of the protocols has no routes for it.
	routes := strings.Fields(readText("/proc/net/route") + " " + readText("/proc/net/ipv6_route"))
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback == 0 && (i.Flags&net.FlagUp != 0 || slices.Contains(routes, i.Name)) {
			r.Interfaces = append(r.Interfaces, i.Name)
		}
	}
	return err
}

func (r *Report) readMounts(targets []string) error {
	table, err := mounttable.Read()
	for _, target := range append(targets, "/") {
		// A path that is missing is no mount.
		resolved, _ := filepath.EvalSymlinks(target)
		if stack := table[resolved]; len(stack) > 0 {
			r.ReadOnly[target] = stack[len(stack)-1].ReadOnly
		}
	}
	r.TmpMounts = len(table["/tmp"])
	return err
}

// readLimits knows the files of cgroup v2 and v1, where the engine mounts the container's own group.
func (r *Report) readLimits() {
	read := func(files ...string) (text string) {
		for _, file := range files {
			text += readText("/sys/fs/cgroup/"+file) + " "
		}
		return text
	}
	r.Memory = parseLimit(read("memory.max", "memory/memory.limit_in_bytes"))
	r.PIDs = parseLimit(read("pids.max", "pids/pids.max"))
	r.CPUs = parseLimit(read("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))
	var machine unix.Sysinfo_t
	r.Swap = unix.Sysinfo(&machine) == nil && machine.Totalswap > 0
}

// parseLimit reads a number, or a quota and its period.
func parseLimit(text string) float64 {
	fields := append(strings.Fields(text), "1")
	if len(fields) == 1 {
		return 0
	}
	limit, err := strconv.ParseFloat(fields[0], 64)
	period, _ := strconv.ParseFloat(fields[1], 64)
	if err != nil || limit < 0 || limit > 1<<60 || period <= 0 {
		return Unlimited
	}
	return limit / period
}

func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}
