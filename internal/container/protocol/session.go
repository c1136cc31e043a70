package protocol

import (
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// Paths and names inside every container.
const (
	// Root holds what nestbox adds to an image.
	Root = "/.nestbox"
	// BinDir is on every command's PATH and holds Commands.
	BinDir = Root + "/bin"
	// GuestPath is the nestbox binary.
	GuestPath = Root + "/nestbox"
	// Home is every command's $HOME.
	Home = Root + "/home"
	// LayerDir and CopyDir are where the volumes of private workspaces are written and read. They are the user's.
	LayerDir = Root + "/layer"
	CopyDir  = Root + "/copy"
	// KeptHome holds, in the cache, what the install commands have left in Home.
	KeptHome = Home + "/.cache/nestbox-home"
	// SkillsDir shows a copy of the user's skills.
	SkillsDir = Root + "/skills"
	// ShellOptional is a file in the image of a service, which runs no script and may have no shell.
	ShellOptional = Root + "/shell-optional"
	// Socket is where a process reaches the host: the guest turns each connection into a stream. An
	// abstract socket belongs to the network namespace, so no other container can reach it.
	Socket = "@nestbox"
	// Hostname is that of every container, and Hosts is its /etc/hosts.
	Hostname = "nestbox"
	Hosts    = "127.0.0.1\tlocalhost " + Hostname + "\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	// ProxyAddress takes HTTP and SOCKS5. Its port is above those that the kernel hands out, and servers use.
	ProxyAddress = "127.0.0.1:61080"
)

// The shell commands that nestbox adds to every image. Each is a link in BinDir to the binary.
const (
	CommandAgent     = "agent"
	CommandService   = "svc"
	CommandMCP       = "mcp"
	CommandGiveUp    = "give_up"
	CommandViewImage = "view_image"
	// Models call CommandApplyPatch by both names.
	CommandApplyPatch      = "apply_patch"
	CommandApplyPatchAlias = "applypatch"
)

// Commands lists those commands.
func Commands() []string {
	return []string{
		CommandAgent, CommandService, CommandGiveUp, CommandViewImage, CommandApplyPatch, CommandApplyPatchAlias,
		CommandMCP,
	}
}

// The first argument of the binary when it runs inside a container.
const (
	ModeGuest   = "__guest"   // PID 1
	ModeLoop    = "__loop"    // a subagent's loop
	ModeCopy    = "__copy"    // writes or reads a private workspace
	ModeCache   = "__cache"   // copies a cache
	ModeProbe   = "__probe"   // the mount probe
	ModeProof   = "__proof"   // the container's side of the proofs of `nestbox doctor`
	ModeFilter  = "__filter"  // git's filter driver
	ModeSetup   = "__setup"   // prepares the layers of a set-up on the host image
	ModeService = "__service" // a listed service with its readiness check
)

// MaxStreams bounds the requests that one container has open. The guest queues what is over it; the host ends
// a container that goes past it.
const MaxStreams = 512

// HostSession starts the host's side of a pipe.
func HostSession(pipe io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Client(&noPings{ReadWriteCloser: pipe}, sessionConfig())
}

// GuestSession starts the guest's side of a pipe.
func GuestSession(pipe io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Server(pipe, sessionConfig())
}

// sessionConfig turns off every clock of yamux: a suspended host must not end its containers, and a dead one
// closes the pipe.
func sessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = 365 * 24 * time.Hour
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.LogOutput = io.Discard
	return config
}
