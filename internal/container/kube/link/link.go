// Package link is a stream of bytes that outlives the connections which carry it. Each end keeps what it has sent until
// the other has read it, so on a new connection nothing is lost and nothing arrives twice.
//
// A frame is the count of bytes that its sender has read so far (8 bytes), the size of its payload (4 bytes) and the
// payload. Neither end sends a payload until the first frame of the other has told it where to go on.
package link

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const (
	// window bounds the bytes that are written and not yet read, and so the memory of both ends.
	window     = 2 << 20
	maxPayload = 64 << 10
	headerSize = 12

	// Heartbeat is how often each end sends a frame, whether or not it has anything to say.
	Heartbeat = 5 * time.Second
	// missedBeats is how many may go unheard before a connection is given up.
	missedBeats = 4
)

var (
	// ErrOutOfStep says that the other end is not the one that this end has been talking to.
	ErrOutOfStep = errors.New("the other end has lost its place in the stream")
	errSilent    = errors.New("the connection fell silent")
	errReplaced  = errors.New("another connection has taken over")
)

// Link is one end of the stream. Read and Write wait while no connection carries it. It is safe for concurrent use.
type Link struct {
	heard func()

	mu      sync.Mutex
	changed *sync.Cond
	closed  bool
	carrier *carrier
	// out is what the other end has yet to read. It starts at the offset acked.
	out   []byte
	acked uint64
	// in is what this end has yet to read. It starts at the offset read.
	in   []byte
	read uint64
}

// carrier is one connection. The Link's mutex guards its fields.
type carrier struct {
	conn io.ReadWriteCloser
	// err is why it has ended.
	err error
	// greeted is set once the other end's first frame has given sent, which is the offset of the next byte to send.
	greeted bool
	sent    uint64
	// reported is the Link's read as it was last sent, and due asks for a frame even if there is no news.
	reported uint64
	due      bool
	// silent counts the heartbeats since a frame arrived.
	silent int
}

// New returns an end that calls heard for each frame that arrives.
func New(heard func()) *Link {
	l := &Link{heard: heard}
	l.changed = sync.NewCond(&l.mu)
	return l
}

func (l *Link) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.in) == 0 && !l.closed {
		l.changed.Wait()
	}
	if l.closed {
		return 0, io.EOF
	}
	n := copy(p, l.in)
	l.in, l.read = drop(l.in, n), l.read+uint64(n)
	if l.carrier != nil && l.owesAck(l.carrier) {
		l.changed.Broadcast()
	}
	return n, nil
}

func (l *Link) Write(p []byte) (written int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for written < len(p) {
		for len(l.out) == window && !l.closed {
			l.changed.Wait()
		}
		if l.closed {
			return written, net.ErrClosed
		}
		n := min(len(p)-written, window-len(l.out))
		l.out = append(l.out, p[written:written+n]...)
		written += n
		l.changed.Broadcast()
	}
	return written, nil
}

// Close ends the stream and its connection. What has not been read is dropped.
func (l *Link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.in, l.out = true, nil, nil
	l.end(l.carrier, net.ErrClosed)
	return nil
}

// Carry moves the stream over conn, in place of any earlier connection, and returns why it has stopped. It closes conn.
func (l *Link) Carry(conn io.ReadWriteCloser) error {
	c := &carrier{conn: conn, due: true}
	l.mu.Lock()
	l.end(l.carrier, errReplaced)
	// The other end sends again all that has not been read.
	l.carrier, l.in, c.reported = c, nil, l.read
	if l.closed {
		l.end(c, net.ErrClosed)
	}
	l.mu.Unlock()

	failed := make(chan error, 2)
	go func() { failed <- l.send(c) }()
	go func() { failed <- l.receive(c) }()
	beat := time.NewTicker(Heartbeat)
	defer beat.Stop()
	for {
		var err error
		select {
		case err = <-failed:
		case <-beat.C:
			err = l.beat(c)
		}
		if err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.end(c, err)
			return c.err
		}
	}
}

// end needs the mutex. c may be nil.
func (l *Link) end(c *carrier, err error) {
	if c != nil && c.err == nil {
		c.err = err
		go c.conn.Close()
	}
	l.changed.Broadcast()
}

func (l *Link) beat(c *carrier) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c.silent++
	if c.silent > missedBeats {
		return errSilent
	}
	c.due = true
	l.changed.Broadcast()
	return nil
}

func (l *Link) owesAck(c *carrier) bool { return l.read-c.reported >= window/4 }

func (l *Link) send(c *carrier) error {
	frame := make([]byte, 0, headerSize+maxPayload)
	for {
		l.mu.Lock()
		for c.err == nil && !c.due && !l.owesAck(c) && len(l.unsent(c)) == 0 {
			l.changed.Wait()
		}
		err, payload := c.err, l.unsent(c)
		frame = binary.BigEndian.AppendUint64(frame[:0], l.read)
		frame = append(binary.BigEndian.AppendUint32(frame, uint32(len(payload))), payload...)
		c.sent, c.reported, c.due = c.sent+uint64(len(payload)), l.read, false
		l.mu.Unlock()
		if err == nil {
			_, err = c.conn.Write(frame)
		}
		if err != nil {
			return err
		}
	}
}

// unsent returns the next payload.
func (l *Link) unsent(c *carrier) []byte {
	if !c.greeted || c.err != nil {
		return nil
	}
	rest := l.out[c.sent-l.acked:]
	return rest[:min(len(rest), maxPayload)]
}

func (l *Link) receive(c *carrier) error {
	buffer := make([]byte, maxPayload)
	for {
		if _, err := io.ReadFull(c.conn, buffer[:headerSize]); err != nil {
			return err
		}
		ack, size := binary.BigEndian.Uint64(buffer), binary.BigEndian.Uint32(buffer[8:])
		if size > maxPayload {
			return ErrOutOfStep
		}
		if _, err := io.ReadFull(c.conn, buffer[:size]); err != nil {
			return err
		}
		if err := l.take(c, ack, buffer[:size]); err != nil {
			return err
		}
		l.heard()
	}
}

func (l *Link) take(c *carrier, ack uint64, payload []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	sent := c.sent
	if !c.greeted {
		sent = l.acked + uint64(len(l.out))
	}
	if ack < l.acked || ack > sent || len(l.in)+len(payload) > window {
		return ErrOutOfStep
	}
	if !c.greeted {
		c.greeted, c.sent = true, ack
	}
	l.out, l.acked = drop(l.out, int(ack-l.acked)), ack
	l.in, c.silent = append(l.in, payload...), 0
	l.changed.Broadcast()
	return nil
}

// drop removes the first n bytes. An idle link holds no buffer.
func drop(buffer []byte, n int) []byte {
	if n == len(buffer) {
		return nil
	}
	return buffer[n:]
}
