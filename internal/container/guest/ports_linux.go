package guest

import (
	"net"
	"strconv"
	"sync"

	"github.com/hashicorp/yamux"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

// ports joins the container's loopback to the host's streams, in both directions.
type ports struct {
	relay *relay

	mu        sync.Mutex
	listening map[uint16][]net.Listener
	dialled   map[uint32]net.Conn
}

func newPorts(r *relay) *ports {
	return &ports{relay: r, listening: map[uint16][]net.Listener{}, dialled: map[uint32]net.Conn{}}
}

func (p *ports) listen(port uint16) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listening[port] != nil {
		return nil
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:"+strconv.Itoa(int(port)))
	if err != nil {
		return err
	}
	p.listening[port] = []net.Listener{listener}
	go p.relay.serve(listener, protocol.Forward{Port: port})
	// Some programs take localhost for ::1 alone. Not every engine has it.
	if listener, err := net.Listen("tcp6", "[::1]:"+strconv.Itoa(int(port))); err == nil {
		p.listening[port] = append(p.listening[port], listener)
		go p.relay.serve(listener, protocol.Forward{Port: port})
	}
	return nil
}

func (p *ports) unlisten(port uint16) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range p.listening[port] {
		_ = listener.Close()
	}
	delete(p.listening, port)
}

// serve answers the host's streams until the pipe closes.
func (p *ports) serve() {
	for {
		stream, err := p.relay.session.AcceptStream()
		if err != nil {
			return
		}
		go p.answer(stream)
	}
}

func (p *ports) answer(stream *yamux.Stream) {
	defer stream.Close()
	control := protocol.NewConn(stream)
	var request protocol.Port
	var conn net.Conn
	err := control.Receive(&request)
	switch request.Action {
	case protocol.Listen:
		err = p.listen(request.Port)
	case protocol.Unlisten:
		p.unlisten(request.Port)
	case protocol.Dial:
		if conn, err = net.Dial("tcp4", "127.0.0.1:"+strconv.Itoa(int(request.Port))); err != nil {
			conn, err = net.Dial("tcp6", "[::1]:"+strconv.Itoa(int(request.Port)))
		}
	case protocol.HangUp:
		p.replace(request.Stream, nil)
	}
	var ready protocol.Ready
	if err != nil {
		ready.Problem = err.Error()
	} else if conn != nil {
		p.replace(stream.StreamID(), conn)
		defer p.replace(stream.StreamID(), nil)
	}
	if control.Send(ready) == nil && conn != nil {
		splice(conn, stream, func() {})
	}
}

// replace closes the connection that a stream had.
func (p *ports) replace(stream uint32, conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.dialled[stream]; old != nil {
		_ = old.Close()
	}
	if conn == nil {
		delete(p.dialled, stream)
	} else {
		p.dialled[stream] = conn
	}
}
