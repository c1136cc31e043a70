package protocol

// A guest that listens on a port for the host starts each connection's stream with Forward.
//
// After the stream of stdin, the host may open streams of its own that start with a Port. The guest answers with Ready.

// GatewayPort is where a command reaches the model, if it may. ProxyPort is that of ProxyAddress.
const (
	ProxyPort   = 61080
	GatewayPort = 61081
)

// Forward comes before the bytes of a connection to one of the ports that the guest listens on.
type Forward struct {
	Port uint16
	// Gone, in the place of a port, names the stream of a connection whose client no longer reads. To close that stream
	// says only that the client has sent all.
	Gone uint32
}

// PortAction is what a Port asks for.
type PortAction int

// The actions.
const (
	// Listen adds to Exec.Ports.
	Listen PortAction = iota + 1
	// Unlisten frees a port again.
	Unlisten
	// Dial makes the rest of the stream a connection to that port of the container.
	Dial
	// HangUp ends the connection of the stream Stream. yamux itself can close only the sending half.
	HangUp
)

// Port asks the guest to do something with a port of its loopback.
type Port struct {
	Action PortAction
	Port   uint16
	Stream uint32
}

// Kind implements Message.
func (Forward) Kind() Kind { return KindForward }

// Kind implements Message.
func (Port) Kind() Kind { return KindPort }
