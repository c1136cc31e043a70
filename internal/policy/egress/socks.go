package egress

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net/netip"
)

// The numbers of RFC 1928.
const (
	socksVersion = 5

	socksNoAuth   = 0
	socksNoMethod = 0xff

	socksConnect = 1

	socksIPv4 = 1
	socksName = 3
	socksIPv6 = 4

	socksSucceeded   = 0
	socksFailed      = 1
	socksNotAllowed  = 2
	socksUnreachable = 4
	socksBadCommand  = 7
	socksBadAddress  = 8
)

func (s *session) serveSOCKS(ctx context.Context) {
	_, _ = s.in.Discard(1)
	methods, err := readCounted(s.in.Reader)
	if err != nil || bytes.IndexByte(methods, socksNoAuth) < 0 {
		_, _ = s.conn.Write([]byte{socksVersion, socksNoMethod})
		return
	}
	_, _ = s.conn.Write([]byte{socksVersion, socksNoAuth})

	reply := func(code byte) { _, _ = s.conn.Write([]byte{socksVersion, code, 0, socksIPv4, 0, 0, 0, 0, 0, 0}) }
	req, code := readSOCKSRequest(s.in.Reader)
	if code != socksSucceeded {
		reply(code)
		return
	}
	s.openTunnel(ctx, req, func(d Decision) {
		switch {
		case !d.Allowed:
			reply(socksNotAllowed)
		case d.Failed != "":
			reply(socksUnreachable)
		default:
			reply(socksSucceeded)
		}
	})
}

// readSOCKSRequest returns a request to connect, or the code of the reply that turns it down.
func readSOCKSRequest(in *bufio.Reader) (request, byte) {
	head, err := readBytes(in, 4)
	if err != nil || head[0] != socksVersion {
		return request{}, socksFailed
	}
	var address []byte
	switch head[3] {
	case socksIPv4:
		address, err = readBytes(in, 4)
	case socksIPv6:
		address, err = readBytes(in, 16)
	case socksName:
		address, err = readCounted(in)
	default:
		return request{}, socksBadAddress
	}
	if err != nil {
		return request{}, socksFailed
	}
	port, err := readBytes(in, 2)
	if err != nil {
		return request{}, socksFailed
	}
	if head[1] != socksConnect {
		return request{}, socksBadCommand
	}
	req := request{host: string(address), port: int(binary.BigEndian.Uint16(port))}
	if head[3] != socksName {
		addr, _ := netip.AddrFromSlice(address)
		req.host = addr.String()
	}
	return req, socksSucceeded
}

func readBytes(in io.Reader, count int) ([]byte, error) {
	data := make([]byte, count)
	_, err := io.ReadFull(in, data)
	return data, err
}

// readCounted reads a length and that many bytes.
func readCounted(in *bufio.Reader) ([]byte, error) {
	count, err := in.ReadByte()
	if err != nil {
		return nil, err
	}
	return readBytes(in, int(count))
}
