package sandbox

import (
	"net/netip"
	"slices"
)

// privateRanges has the addresses that are not a host on the internet, or that lead back to those.
var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"), // carriers, Tailscale, and Alibaba's metadata
	netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
	netip.MustParsePrefix("169.254.0.0/16"),   // link-local, with most clouds' metadata
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("224.0.0.0/3"), // multicast and reserved

	// These three are all of IPv6 but 2000::/3.
	netip.MustParsePrefix("::/3"),
	netip.MustParsePrefix("4000::/2"),
	netip.MustParsePrefix("8000::/1"),
	// Teredo and 6to4 hold any IPv4 address.
	netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"),
}

// nat64 is how a network with IPv6 alone reaches IPv4 hosts.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// IsPrivateAddress reports whether an address is loopback, private, link-local, a cloud's metadata service, or
// otherwise no host on the internet. The gateway connects to one only if an admin's rule names it.
func IsPrivateAddress(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if nat64.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return hasPrivateAddress(netip.PrefixFrom(address, address.BitLen()))
}

func hasPrivateAddress(addresses netip.Prefix) bool {
	return slices.ContainsFunc(privateRanges, addresses.Overlaps)
}
