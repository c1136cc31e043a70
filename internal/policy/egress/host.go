package egress

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// HostLoopback is the name under which a container reaches the host's own loopback.
const HostLoopback = "host.nestbox.internal"

const (
	maxName  = 253
	maxLabel = 63
)

// host is a name or an address, in the one spelling that rules are compared with.
type host struct {
	name string
	addr netip.Addr
}

func (h host) String() string {
	if h.addr.IsValid() {
		return h.addr.String()
	}
	return h.name
}

func (h host) isLocalhost() bool {
	return h.name == "localhost" || strings.HasSuffix(h.name, ".localhost")
}

// target is where a connection is meant to go.
type target struct {
	host
	port int
}

func (t target) String() string { return net.JoinHostPort(t.host.String(), strconv.Itoa(t.port)) }

// parseHost takes a host without brackets. Any text that a resolver could read as an address is returned as an
// address, or is an error.
func parseHost(text string) (host, error) {
	if len(text) > utf8.UTFMax*maxName {
		return host{}, errors.New("the name is too long")
	}
	if strings.Contains(text, ":") {
		addr, err := netip.ParseAddr(text)
		if err != nil {
			return host{}, errors.New("it is not a valid IPv6 address")
		}
		if addr.Zone() != "" {
			return host{}, errors.New("an address cannot have a zone")
		}
		return host{addr: addr.Unmap()}, nil
	}
	if strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		ascii, err := idna.Lookup.ToASCII(text)
		if err != nil || !utf8.ValidString(text) {
			return host{}, errors.New("it is not a valid international name")
		}
		text = ascii
	}
	name := strings.ToLower(strings.TrimSuffix(text, "."))
	if len(name) > maxName {
		return host{}, errors.New("the name is too long")
	}
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > maxLabel {
			return host{}, errors.New("each part of a name has 1 to 63 characters")
		}
		if !consistsOf(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") {
			return host{}, errors.New("a name has only letters, digits, hyphens, underscores and dots")
		}
	}
	if !isNumber(labels[len(labels)-1]) {
		return host{name: name}, nil
	}
	addr, ok := parseIPv4(labels)
	if !ok {
		return host{}, errors.New("it is not a valid IPv4 address")
	}
	return host{addr: addr}, nil
}

func consistsOf(text, characters string) bool { return strings.Trim(text, characters) == "" }

func isDecimal(text string) bool { return text != "" && consistsOf(text, "0123456789") }

func isNumber(label string) bool {
	digits, hex := strings.CutPrefix(label, "0x")
	return isDecimal(label) || hex && consistsOf(digits, "0123456789abcdef")
}

// parseIPv4 reads what inet_aton does: one to four numbers in base 8, 10 or 16, of which the last fills the rest.
func parseIPv4(parts []string) (netip.Addr, bool) {
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var value uint64
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		number, err := strconv.ParseUint(part, 0, bits)
		if err != nil || !isNumber(part) {
			return netip.Addr{}, false
		}
		value = value<<bits | number
	}
	return netip.AddrFrom4([4]byte{byte(value >> 24), byte(value >> 16), byte(value >> 8), byte(value)}), true
}

// parsePort returns 0 for what is not a port.
func parsePort(text string) int {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

// printable makes a container's or a server's text fit for a terminal and for an HTTP status line.
func printable(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit-3] + "..."
	}
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
}
