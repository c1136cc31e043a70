package protocol

import (
	"encoding/base64"
	"io/fs"
	"time"
)

// The control stream carries one command:
//
//	guest: Hello
//	host:  any LookUp, which the guest answers, then Exec
//	guest: Ready
//	host:  Go, then any Deadline, Resize and Stop
//	guest: any output and Disk, then Exit
//
// Nothing runs before Go, so a container that dies earlier can be replaced without running a command twice.

// Raw is a string that need not be UTF-8, such as an argument, a variable or a path.
type Raw string

// MarshalText implements encoding.TextMarshaler.
func (r Raw) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(r)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Raw) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	*r = Raw(data)
	return err
}

// Convert copies a list of strings to another string type.
func Convert[To, From ~string](from []From) []To {
	var to []To
	for _, s := range from {
		to = append(to, To(s))
	}
	return to
}

// Hello says that the guest waits for its command.
type Hello struct {
	Protocol int
	// Shell is the path of bash, or of sh where there is no bash.
	Shell string
	// System names the image's distribution.
	System string
	// Env holds the image's variables.
	Env []Raw
	// Handover is set if the guest has connected to the socket in HandoverDir.
	Handover bool `json:",omitempty"`
	// Problem says why the container is unfit, if it is.
	Problem string
}

// State is what carries over from one command to the next.
type State struct {
	Dir Raw
	// Env changes the base variables: NAME=VALUE sets one, and NAME alone removes it.
	Env []Raw
}

// Exec describes the command: a Script for the shell, or else Argv.
type Exec struct {
	Script Raw
	Argv   []Raw
	// Dir is where the command starts when State names no directory that exists.
	Dir Raw
	// Env is added to the image's variables to give the base variables.
	Env   []Raw
	State State
	// Umask, if set, replaces the engine's.
	Umask *fs.FileMode
	// Stdin announces a second stream. Without it the command reads /dev/null.
	Stdin bool
	// SplitStderr keeps stderr apart. Without it both streams share one pipe, and so keep their order.
	SplitStderr bool
	Terminal    *Resize
	// Timeout and DiskLimit set no limit when zero.
	Timeout   time.Duration
	DiskLimit int64
	// Writable lists the directories whose free space Disk reports.
	Writable []string
	// Mounts are those that the host has asked for, but for the masks.
	Mounts []Mount
	// KeepContainer is set if the host needs the container after a command that succeeds.
	KeepContainer bool `json:",omitempty"`
	// Masks keeps the name that it has on the pipe, as do Mask.Dir and Ready.Unmasked.
	Masks []Mask `json:"Covers"`
	// Ports are listened on, where that is possible, and their connections forwarded.
	Ports []uint16
	// KeptHome links what Home lacks to the directory of that name.
	KeptHome bool
	// Watch, if set, is the directory of Exit.Reads.
	Watch Raw
	// Monitor, if set, is the directory of Exit.Untouched.
	Monitor Raw
	// Trust, if set, has the guest write the files in TrustDir.
	Trust *Trust `json:",omitempty"`
}

// Mount is a mount that the guest checks before it runs the command.
type Mount struct {
	Path     string
	ReadOnly bool `json:",omitempty"`
	// Volume is set for one of the engine's volumes.
	Volume bool `json:",omitempty"`
}

// Mask is a mount that must lie on one particular file of the host. The numbers are the host's inodes.
type Mask struct {
	Path string
	File uint64
	Dir  uint64 `json:"Folder"`
	// Root is the mount that holds the file. If its inode differs inside, so do all, and they prove nothing.
	Root      string
	RootInode uint64
}

// Ready says that the guest has prepared the command, or why it cannot run it.
type Ready struct {
	Problem string
	// Unmasked is set when a Mask is not where it belongs.
	Unmasked bool `json:"Uncovered"`
	// WrongMount is set when the mounts are not as Exec.Mounts says.
	WrongMount bool `json:",omitempty"`
}

// Go starts the command.
type Go struct{}

// Deadline replaces the time that the command has left.
type Deadline struct{ Left time.Duration }

// Resize gives the size of the terminal.
type Resize struct{ Rows, Cols uint16 }

// Stop ends the command. The guest still sends its output and Exit.
type Stop struct{}

// Disk reports a command that is writing.
type Disk struct {
	Written int64
	// NearlyFull is set when a file system that the command can write has little room left.
	NearlyFull bool
}

// Exit is the last message. Every process of the command has ended, unless there are Survivors.
type Exit struct {
	Code int
	// State is nil when the shell ended without saving it.
	State *State
	// Dropped names the variables that were too large to carry over.
	Dropped []Raw
	// DirGone is set when the carried directory no longer existed.
	DirGone bool
	// Leftover is set when processes were still running at the command's end.
	Leftover bool
	// Survivors is set when the guest was not allowed to kill a process, which then runs until the container ends.
	Survivors bool `json:",omitempty"`

	// Reads is nil without Exec.Watch.
	Reads *Reads
	// Untouched is set if nothing in Exec.Monitor has changed while the command ran.
	Untouched bool

	// Stopped is set when Stop ended the command.
	Stopped bool

	TimedOut, OutOfMemory, OutOfPIDs, OutOfDisk bool
}

// Reads lists the files that a command has read and the directories that it has listed, unless that is Unknown.
type Reads struct {
	Paths   []Raw
	Unknown bool
}

// Kind implements Message.
func (Hello) Kind() Kind { return KindHello }

// Kind implements Message.
func (Exec) Kind() Kind { return KindExec }

// Kind implements Message.
func (Ready) Kind() Kind { return KindReady }

// Kind implements Message.
func (Go) Kind() Kind { return KindGo }

// Kind implements Message.
func (Deadline) Kind() Kind { return KindDeadline }

// Kind implements Message.
func (Resize) Kind() Kind { return KindResize }

// Kind implements Message.
func (Stop) Kind() Kind { return KindStop }

// Kind implements Message.
func (Disk) Kind() Kind { return KindDisk }

// Kind implements Message.
func (Exit) Kind() Kind { return KindExit }
