package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func newLink(t *testing.T) *Link {
	l := New(func() {})
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// fraying loses all that is written after some bytes, and then breaks.
type fraying struct {
	net.Conn
	left int
}

func (f *fraying) Write(p []byte) (int, error) {
	n := min(len(p), f.left)
	f.left -= n
	if _, err := f.Conn.Write(p[:n]); err != nil || f.left == 0 {
		_ = f.Close()
	}
	return len(p), nil
}

func TestNothingIsLostOrRepeatedWhereverConnectionsBreak(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	sent := make([]byte, 3*window)
	_, _ = random.Read(sent)
	host, worker := newLink(t), newLink(t)
	var breaks atomic.Int64
	go func() {
		for sizes := rand.New(random); t.Context().Err() == nil; breaks.Add(1) {
			near, far := net.Pipe()
			farEnd := &fraying{far, sizes.IntN(1 << sizes.IntN(21))}
			done := make(chan error)
			go func() { done <- worker.Carry(farEnd) }()
			if err := host.Carry(&fraying{near, sizes.IntN(1 << sizes.IntN(21))}); errors.Is(err, ErrOutOfStep) ||
				errors.Is(<-done, ErrOutOfStep) {
				_ = host.Close()
				return
			}
		}
	}()
	go func() { _, _ = io.Copy(worker, worker) }()
	go func() { _, _ = host.Write(sent) }()
	echoed := make([]byte, len(sent))
	if _, err := io.ReadFull(host, echoed); err != nil || !bytes.Equal(echoed, sent) || breaks.Load() < 20 {
		t.Errorf("after %d breaks: %v, equal: %t", breaks.Load(), err, bytes.Equal(echoed, sent))
	}
}

func TestOnlyASilentConnectionIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var beats atomic.Int64
		host, worker := newLink(t), New(func() { beats.Add(1) })
		near, far := net.Pipe()
		ended := make(chan error, 2)
		go func() { ended <- host.Carry(near) }()
		go func() { ended <- worker.Carry(far) }()
		time.Sleep(time.Minute)
		if len(ended) > 0 || beats.Load() < 12 {
			t.Errorf("an idle minute ended %d ends, with %d heartbeats", len(ended), beats.Load())
		}

		near, far = net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, far) }()
		if err := host.Carry(near); !errors.Is(err, errSilent) {
			t.Errorf("got %v, want %v", err, errSilent)
		}
	})
}

func TestAWrongPeerIsRefused(t *testing.T) {
	frame := func(ack uint64, size int) []byte {
		header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, ack), uint32(size))
		return append(header, make([]byte, size)...)
	}
	for name, frames := range map[string][]byte{
		"it has read what was never sent": frame(1, 0),
		"its frame is too large":          frame(0, maxPayload+1),
		"it overruns the window":          bytes.Repeat(frame(0, maxPayload), window/maxPayload+1),
	} {
		near, far := net.Pipe()
		go func() { _, _ = far.Write(frames) }()
		if err := newLink(t).Carry(near); !errors.Is(err, ErrOutOfStep) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCloseEndsAReadWhileTheLinkIsDown(t *testing.T) {
	mux := NewMux(newLink(t), true)
	defer mux.Close()
	conn, err := mux.Dial(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	time.AfterFunc(time.Millisecond, func() { _ = conn.Close() })
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
