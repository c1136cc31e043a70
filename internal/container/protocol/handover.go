package protocol

// Each byte on the pipe passes through the engine's daemon, which makes it the slowest part of a download. Where the
// container shares the host's kernel, the guest therefore hands over each connection to the proxy's port: it sends the
// accepted socket itself, as one SCM_RIGHTS message of one byte. Nothing is ever sent the other way.
//
// The host listens at HandoverSocket, in a directory that it has made for this one container. The guest connects before
// its Hello. The host takes that one connection, and removes the socket before any command runs.
const (
	HandoverDir    = "/dev/nestbox"
	HandoverSocket = "handover"
)
