package container

import "time"

// Limit names a limit that a command can run into.
type Limit string

// The limits that a Result reports.
const (
	LimitMemory Limit = "memory"
	LimitPIDs   Limit = "pids"
	LimitTime   Limit = "time"
	LimitDisk   Limit = "disk"
	LimitOutput Limit = "output"
	// LimitDiskFull stops the heaviest writer when the disk is nearly full.
	LimitDiskFull Limit = "disk_full"
)

// Result is how a command ended.
type Result struct {
	// ExitCode is 128 plus the signal's number for a command that was killed.
	ExitCode int
	// Hit lists the limits that the command ran into, whatever its exit code.
	Hit []Limit
	// State is for the next command. It is the Spec's own where the script left none.
	State State
	// Dropped names the exported environment variables that were too large for State.
	Dropped []string
	// DirGone is set when the directory of the Spec's State no longer existed.
	DirGone bool
	// Leftover is set when processes of the command were still running at its end, and were killed.
	Leftover bool
	// Reads are the files that the command has read below Spec.Watch, and the directories that it has listed, as paths
	// from there. ReadsUnknown is set if there is no such list.
	Reads        []string
	ReadsUnknown bool
	// Untouched is set if it is certain that nothing in Spec.Monitor has changed while the command ran.
	Untouched bool
	// OutputCut is set when Run gave up waiting for the command's output, as it does when a write is stuck. The
	// output then ends at an arbitrary byte, and that write may still be under way: do not flush the writers.
	OutputCut bool
	// Abandoned is set when the guest did not report the end. Processes may then run until the container is removed.
	Abandoned bool
	Container string
	// Duration leaves out the wait for a container.
	Duration time.Duration
}
