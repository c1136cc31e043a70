package protocol

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/iotest"
)

// fromContainer has each message of this package that a container can send. Package rpc fuzzes its own.
func fromContainer() []Message {
	return []Message{&Hello{}, &Ready{}, &Disk{}, &Exit{}, &Forward{}}
}

func FuzzDecoder(f *testing.F) {
	for _, m := range append(fromContainer(), &Exit{State: &State{Dir: "/w", Env: []Raw{"A=\xff"}}}) {
		var stream bytes.Buffer
		if err := NewConn(&stream).Send(m); err != nil {
			f.Fatal(err)
		}
		f.Add(stream.Bytes())
		f.Add(stream.Bytes()[:stream.Len()-1])
	}
	f.Add([]byte{byte(KindExit), 0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{byte(KindExit), 0, 0, 0, 4, 'n', 'u', 'l', 'l', 0, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, m := range fromContainer() {
			conn := NewConn(bytes.NewBuffer(data))
			frame, err := conn.Next(m.Kind())
			if err == nil {
				if len(frame.Payload) > m.Kind().limit() || !bytes.HasPrefix(data[headerSize:], frame.Payload) {
					t.Fatalf("read a payload that was not sent, or is over its limit")
				}
				err = frame.Decode(m)
			}
			cut := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
			if err != nil && !cut && !errors.Is(err, ErrProtocol) {
				t.Fatalf("an error of no known kind: %v", err)
			}
			if conn.in.Cap() > 4*len(data)+4096 {
				t.Fatalf("%d bytes took %d of memory", len(data), conn.in.Cap())
			}
		}
	})
}

type oneByOne struct {
	io.Reader
	io.WriteCloser
}

func TestAPingEndsThePipeButDataThatLooksLikeOneDoesNot(t *testing.T) {
	hostEnd, guestEnd := net.Pipe()
	host, err := HostSession(oneByOne{iotest.OneByteReader(hostEnd), hostEnd})
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	guest, err := GuestSession(guestEnd)
	if err != nil {
		t.Fatal(err)
	}
	defer guest.Close()
	data := bytes.Repeat([]byte{muxTypePing}, 100)
	go func() {
		if stream, err := guest.OpenStream(); err == nil {
			_, _ = stream.Write(data)
			_ = stream.Close()
		}
	}()
	stream, err := host.AcceptStream()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(stream); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("got %v, %v", got, err)
	}
	if _, err := guest.Ping(); err == nil {
		t.Error("the ping was answered")
	}
	<-host.CloseChan()
}
