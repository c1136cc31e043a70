package guest

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// cgroup reads the kernel's counts of limits hit. An exit code cannot tell: a killed member of a pipeline leaves
// 0, and any command may exit with 137.
type cgroup struct{ memory, pids string }

// findCgroup finds the container's counters in cgroup v1 or v2, in the file system under root.
func findCgroup(root string) cgroup {
	membership, _ := os.ReadFile(filepath.Join(root, "proc/self/cgroup"))
	mount := filepath.Join(root, "sys/fs/cgroup")
	find := func(controller, v1File, v2File string) string {
		var v1, v2 string
		for line := range strings.Lines(string(membership)) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			switch {
			case len(fields) < 3:
			case fields[1] == "":
				v2 = fields[2]
			case slices.Contains(strings.Split(fields[1], ","), controller):
				v1 = fields[2]
			}
		}
		// The mount shows either the whole tree or only the container's part of it.
		for _, path := range []string{
			filepath.Join(mount, controller, v1, v1File), filepath.Join(mount, controller, v1File),
			filepath.Join(mount, v2, v2File), filepath.Join(mount, v2File),
		} {
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
		return ""
	}
	return cgroup{
		memory: find("memory", "memory.oom_control", "memory.events"),
		pids:   find("pids", "pids.events", "pids.events"),
	}
}

func (c cgroup) oomKills() int64     { return fileCounter(c.memory, "oom_kill") }
func (c cgroup) refusedForks() int64 { return fileCounter(c.pids, "max") }

// written is what the container has sent to its busiest disk, and what waits in memory to be sent. Disks are not added
// up, since one may lie on another. cgroup v1 knows only the second part.
func (c cgroup) written() int64 {
	if c.memory == "" {
		return 0
	}
	// What moves to the disk between the two reads is missed once rather than counted twice.
	disks, _ := os.ReadFile(filepath.Join(filepath.Dir(c.memory), "io.stat"))
	memory, _ := os.ReadFile(filepath.Join(filepath.Dir(c.memory), "memory.stat"))
	var sent int64
	for field := range strings.FieldsSeq(string(disks)) {
		if number, ok := strings.CutPrefix(field, "wbytes="); ok {
			n, _ := strconv.ParseInt(number, 10, 64)
			sent = max(sent, n)
		}
	}
	return sent + counter(string(memory), "file_dirty") + counter(string(memory), "dirty")
}

func fileCounter(path, name string) int64 {
	data, _ := os.ReadFile(path)
	return counter(string(data), name)
}

// counter returns the number on the line "name N", or 0.
func counter(text, name string) int64 {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, " "); key == name {
			n, _ := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
			return n
		}
	}
	return 0
}
