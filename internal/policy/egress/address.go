package egress

import (
	"net"
	"net/netip"
	"slices"
	"sync"
)

// kind says what sort of address one is, in words that follow "is".
type kind string

const (
	public    kind = "a public address"
	private   kind = "a private address"
	linkLocal kind = "a link-local address"
	reserved  kind = "a reserved address"
	loopback  kind = "the host's loopback"
	own       kind = "an address of the host itself"
	// No rule allows these. To dial the unspecified address is to dial the host's loopback.
	unusable kind = "an unspecified or multicast address"
)

// block is a range of addresses of one kind.
type block struct {
	netip.Prefix
	kind kind
}

// blocks lists what is not public. The first match counts.
var blocks = sync.OnceValue(func() []block {
	var all []block
	add := func(k kind, prefixes ...string) {
		for _, prefix := range prefixes {
			all = append(all, block{netip.MustParsePrefix(prefix), k})
		}
	}
	add(loopback, "127.0.0.0/8", "::1/128")
	add(unusable, "0.0.0.0/8", "224.0.0.0/4", "255.255.255.255/32", "::/128", "ff00::/8")
	add(private, "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7", "fec0::/10")
	add(linkLocal, "169.254.0.0/16", "fe80::/10")
	add(reserved, "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "198.18.0.0/15", "198.51.100.0/24",
		"203.0.113.0/24", "240.0.0.0/4")
	// Azure's platform address lies in public space, and serves each machine its configuration.
	add(reserved, "168.63.129.16/32")
	// Protocol assignments with Teredo, documentation, 6to4, and then all that is not global unicast.
	add(reserved, "2001::/23", "2001:db8::/32", "3fff::/20", "2002::/16", "::/3", "4000::/2", "8000::/1")
	return all
})

// classify returns the block that addr is in. hostAddrs are the addresses of the host's interfaces.
func classify(addr netip.Addr, hostAddrs []netip.Addr) block {
	alone := netip.PrefixFrom(addr, addr.BitLen())
	// On a network with only IPv6 every IPv4 server has such an address, so it is as public as the one inside.
	if isNAT64(addr) {
		if classify(embedded(addr), hostAddrs).kind == public {
			return block{alone, public}
		}
		return block{alone, reserved}
	}
	for _, b := range blocks() {
		if b.Contains(addr) {
			return b
		}
	}
	if slices.Contains(hostAddrs, addr) {
		return block{alone, own}
	}
	return block{alone, public}
}

func isNAT64(addr netip.Addr) bool {
	b := addr.As16()
	return [12]byte(b[:12]) == [12]byte{0, 0x64, 0xff, 0x9b}
}

// embedded returns the IPv4 address that a translator or a tunnel would deliver to, or the zero address.
func embedded(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case !addr.Is6():
	case [4]byte(b[:4]) == [4]byte{0, 0x64, 0xff, 0x9b}, [8]byte(b[:8]) == [8]byte{} && !addr.IsLoopback():
		return netip.AddrFrom4([4]byte(b[12:]))
	case b[0] == 0x20 && b[1] == 0x02: // 6to4
		return netip.AddrFrom4([4]byte(b[2:6]))
	case [4]byte(b[:4]) == [4]byte{0x20, 0x01}: // Teredo
		return netip.AddrFrom4([4]byte{^b[12], ^b[13], ^b[14], ^b[15]})
	}
	return netip.Addr{}
}

// normalize drops what would keep an address from matching a prefix.
func normalize(addr netip.Addr) netip.Addr { return addr.WithZone("").Unmap() }

func interfaceAddresses() ([]netip.Addr, error) {
	found, err := net.InterfaceAddrs()
	var addrs []netip.Addr
	for _, entry := range found {
		if network, ok := entry.(*net.IPNet); ok {
			addr, _ := netip.AddrFromSlice(network.IP)
			addrs = append(addrs, normalize(addr))
		}
	}
	return addrs, err
}
