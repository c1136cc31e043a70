// Package witness is the container's side of package proof. It reports what the kernel says, and tries what the
// limits forbid. It needs no program of the image, and opens no connection.
package witness

// The first argument of Main.
const (
	// Look prints a Report on the mounts at the other arguments. It leaves a file in /tmp, and a process behind.
	Look = "look"
	// Follow prints what a later container finds of those two, as Remains.
	Follow = "follow"
	// Wait does nothing for half a minute.
	Wait = "wait"
	// Allocate, Spawn and Write use as many bytes of memory, threads and bytes of disk as the next argument says. They
	// end with 0 only if nothing has stopped them.
	Allocate = "allocate"
	Spawn    = "spawn"
	Write    = "write"
	// MakeLayer fills protocol.LayerDir for the overlay Slot, which Change alters. Change prints Renames.
	MakeLayer = "layer"
	Change    = "change"
)

// Slot names the overlay that MakeLayer prepares.
const Slot = "0"

// Report is what a command finds in its container.
type Report struct {
	// Signal says why one process could not end another, and is empty if it could.
	Signal string
	// Capabilities names the sets of them that are not empty.
	Capabilities             []string
	NoNewPrivileges, Seccomp bool
	// Interfaces are those that are up or have a route, but for loopback.
	Interfaces []string
	// ReadOnly has an entry for the root, and for each path asked about that is a mount.
	ReadOnly map[string]bool
	// TmpMounts counts the mounts at /tmp.
	TmpMounts int
	// Memory, PIDs and CPUs are the limits of the container's cgroup: 0 if it does not show, and Unlimited for none.
	Memory, PIDs, CPUs float64
	// CountsWrites is set if the kernel has counted a write to /tmp, as the disk limit needs.
	CountsWrites bool
	Swap, GVisor bool
}

// Unlimited is a limit that is not set.
const Unlimited = -1

// Remains is what is left of Look.
type Remains struct{ File, Process bool }

// Renames says whether an overlay can rename a directory of its lower tree in one step.
type Renames struct{ Directories bool }
