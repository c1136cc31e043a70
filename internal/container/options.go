package container

import (
	"io"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// Home is $HOME inside every container.
const Home = protocol.Home

// Off turns a limit off.
const Off = -1

// Options configure a Pool. The zero value runs commands as root, without capabilities, on the default image.
type Options struct {
	Engine EngineChoice
	// Image is "host", "toolbox" or an image's name. The default is "host" where the engine runs on this
	// machine's kernel and sees its files, and "toolbox" elsewhere.
	Image string
	// ToolboxBase is the Debian or Ubuntu image that "toolbox" is built from.
	ToolboxBase string
	// Guest is the path of a Linux build of nestbox. The default is nestbox-linux-ARCH beside this program, or
	// nestbox on the PATH.
	Guest string
	// Runtime names one of the engine's runtimes.
	Runtime string
	// Project is the directory whose version files, such as .python-version, choose the "host" image's toolchains.
	Project string
	// Shared are the host's files and directories that Bind mounts will show, or parts of them. The default is
	// Project. NewPool checks that the engine sees them: see Info.Remote.
	Shared []string
	// UID and GID are who commands run as.
	UID, GID int
	// User, as NAME[:GID] or UID[:GID], takes their place. A name is one of the image's.
	User string
	// ShareTools adds to the "host" image the programs that the user has installed outside the system's directories.
	ShareTools bool
	Limits     Limits
	// ID is the value of the label nestbox.run. It must be new to the engine, but for Adopt. The default is random.
	ID string
	// Claim is a directory of the host, RUNS/ID/NAME. While it holds any file, the Durable volumes outlast the Pool and
	// its process. So they do if RUNS is missing, until `nestbox clean`.
	Claim string
	// Adopt takes over the Durable volumes of the run that had this ID, and is over. A mount of one that is not there
	// fails.
	Adopt bool
	// NoOverlays makes every CacheLayer a copy.
	NoOverlays bool
	// Handover lets guests hand connections to the proxy over to the host, where the engine allows that. It makes them
	// several times faster, and costs each container a mount.
	Handover bool
	// Progress shows pulls and builds.
	Progress io.Writer
	// Warn, if set, is told of what turns out to work less well on this engine.
	Warn func(string)
}

// Limits bound one command. A zero field has its default, and Off sets no limit.
type Limits struct {
	// Memory is in bytes, 2 GiB by default. There is no swap.
	Memory int64
	// CPUs is all of the engine's by default.
	CPUs float64
	// PIDs counts processes and threads, about 20 of the guest's among them. It is 1024 by default.
	PIDs int64
	// Disk bounds the bytes that a command writes, as far as the guest can see them. It is 10 GiB by default.
	Disk int64
}

// Info describes the containers of a Pool.
type Info struct {
	Engine string
	// EngineCPUs and EngineMemory are the size of the engine's machine.
	EngineCPUs   int
	EngineMemory int64
	// FasterRuntime is as in Facts.
	FasterRuntime string
	Image         string
	// User and UID are who commands run as. NotOwner is set if Options.User has made that another than Options.UID.
	User     string
	UID      int
	NotOwner bool
	// Config is set for an AsBuilt Variant.
	Config ImageConfig
	// Remote says why the engine does not see this machine's files, and is empty if it does. A Bind then fails.
	Remote string
	// Limits has every default filled in.
	Limits Limits
	// Shell and System come from a running container, so only Probe sets them.
	Shell, System string
	Warnings      []string
}

// NeedsCopy reports that commands cannot work in the workspace itself.
func (i Info) NeedsCopy() bool { return i.Remote != "" || i.NotOwner }
