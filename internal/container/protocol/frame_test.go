package protocol

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
)

func TestMessagesKeepEveryByte(t *testing.T) {
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	sent := Exec{
		Script: Raw(all), Argv: []Raw{"", "\xff"}, State: State{Dir: "/\xc3"}, Terminal: &Resize{Rows: 1, Cols: 2},
	}
	var stream bytes.Buffer
	conn := NewConn(&stream)
	if err := conn.Send(sent); err != nil {
		t.Fatal(err)
	}
	stream.WriteString("another protocol")
	var got Exec
	if err := conn.Receive(&got); err != nil || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, %v", got, err)
	}
	if stream.String() != "another protocol" {
		t.Errorf("after the frame there is %q", &stream)
	}
}

func TestBadFrames(t *testing.T) {
	ready := string([]byte{byte(KindReady)})
	for _, test := range []struct {
		name, stream string
		err          error
		unread       string
	}{
		{"a clean end", "", io.EOF, ""},
		{"half a header", ready + "\x00", io.ErrUnexpectedEOF, ""},
		{"no payload", ready + "\x00\x00\x00\x02", io.ErrUnexpectedEOF, ""},
		{"another kind", string([]byte{byte(KindExit)}) + "\x00\x00\x00\x02{}", ErrProtocol, "{}"},
		{"an unknown kind", "\xff\x00\x00\x00\x02{}", ErrProtocol, "{}"},
		{"too large", ready + "\xff\xff\xff\xff{}", ErrProtocol, "{}"},
		{"not JSON", ready + "\x00\x00\x00\x01{", ErrProtocol, ""},
	} {
		stream := bytes.NewBufferString(test.stream)
		if err := NewConn(stream).Receive(&Ready{}); !errors.Is(err, test.err) || stream.String() != test.unread {
			t.Errorf("%s: got %v, with %q unread", test.name, err, stream)
		}
	}
}

func TestOversizedMessageIsNotSent(t *testing.T) {
	var stream bytes.Buffer
	conn := NewConn(&stream)
	if err := conn.SendRaw(KindStdout, make([]byte, MaxChunk+1)); !errors.Is(err, ErrProtocol) || stream.Len() > 0 {
		t.Errorf("got %v, with %d bytes sent", err, stream.Len())
	}
	if err := conn.SendRaw(KindStdout, make([]byte, MaxChunk)); err != nil {
		t.Error(err)
	}
}

func TestEveryKindCanBeSent(t *testing.T) {
	for kind := KindHello; kind <= KindCallResult; kind++ {
		if kind.limit() == 0 {
			t.Errorf("kind %d has no size limit", kind)
		}
	}
}

func TestExitHoldsTheLargestState(t *testing.T) {
	env := Variables{}
	for _, name := range strings.Split("ABCDEFGH", "") {
		env[name] = strings.Repeat("\xff", maxCarried/8-2)
	}
	changes, dropped := env.Since(nil)
	if err := NewConn(&bytes.Buffer{}).Send(Exit{State: &State{Env: changes}}); err != nil || len(dropped) > 0 {
		t.Errorf("got %v, with %q dropped", err, dropped)
	}
}
