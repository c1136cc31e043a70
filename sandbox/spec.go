package sandbox

import (
	"context"
	"io"
	"time"

	"github.com/nestbox/nestbox/internal/container"
)

// Spec is one command.
//
// Run makes one write at a time to Stdout and Stderr, and starts none after it has returned. It waits for a slow
// write, unless a limit or the context has stopped the command: then it gives up after a few seconds and drops the
// rest of the output. Only in that case can a write still be under way when Run returns.
type Spec struct {
	// Script is run by bash, or by sh where the image has no bash. It is ignored when Argv is set.
	Script string
	// Argv is a program and its arguments.
	Argv []string
	// Mounts are all that the command sees besides its image. /tmp and Home are in memory unless named here.
	Mounts []Mount
	// Dir is where the command starts, unless State names a directory that exists. The default is Home.
	Dir string
	// Env adds NAME=VALUE entries to the image's environment. This program's own is not passed on.
	Env []string
	// State is the Result.State of the command before.
	State State

	// Stdin may be nil. A read of it may still be under way when Run returns.
	Stdin io.Reader
	// Stdout gets the output, and may be nil. When a write fails, the command is stopped and Run returns that error.
	Stdout io.Writer
	// Stderr may be nil, and then the command's stderr goes to Stdout too, in the order written.
	Stderr io.Writer
	// Terminal, if set, gives the command a terminal. Run waits for the first size; later ones resize it.
	Terminal <-chan WindowSize

	// Timeout sets no limit when zero.
	Timeout time.Duration
	// MaxOutput, unless zero, stops a command that has printed more bytes.
	MaxOutput int64

	// Wiring connects the command to nestbox's own protocol.
	//
	// Deprecated: It depends on a protocol that can change in any release. Package orchestrator gives commands a
	// network, services and subagents.
	Wiring wiring
}

// wiring holds the fields of the same names in a container.Spec.
type wiring struct {
	NoDiskLimit bool
	MaxPause    time.Duration
	Serve       func(ctx context.Context, request *container.Request)
	Ports       []uint16
	Started     func(ctx context.Context, link container.Link)
}

// WindowSize is the size of a terminal.
type WindowSize struct{ Rows, Cols uint16 }

// State is what a script leaves to the next: its directory and its exported environment variables.
type State struct {
	Dir string
	// Env is the change from a fresh command's environment: NAME=VALUE sets one, and NAME alone removes it.
	Env []string
}

// MountKind says what a Mount is made of.
type MountKind int

// The kinds of mount.
const (
	// Bind shows the host's file or directory Source.
	Bind = MountKind(container.Bind)
	// Scratch is a volume that the commands which give the same name as Source share, until the Sandbox closes.
	// Without a name it belongs to one command.
	Scratch = MountKind(container.Scratch)
	// Cache is a volume that outlasts the Sandbox. Source is the host's directory that it serves: `nestbox clean`
	// removes it when that directory is gone.
	Cache = MountKind(container.Cache)
	// Memory is an empty directory in memory that belongs to one command. It holds a quarter of the memory limit,
	// and can hide part of another mount.
	Memory = MountKind(container.Memory)
)

// Mount puts something at the absolute path Target in a container.
type Mount struct {
	Kind           MountKind
	Source, Target string
	ReadOnly       bool
	// Covers names, by its inode number and its directory's, the file of a Bind that this mount hides. The command
	// runs only if the mount lies on that very file.
	//
	// Deprecated: Use the Secrets option of package orchestrator, which also finds a file that has moved.
	Covers inodes
}

type inodes struct{ File, Folder uint64 }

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
	Leftover  bool
	Container string
	// Duration leaves out the wait for a container.
	Duration time.Duration
}
