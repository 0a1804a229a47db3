package rabbitmq

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
)

// A Guard limits where a Secret can send the operator. The zero value refuses only link-local
// and other addresses where cloud metadata lives.
type Guard struct {
	names    []string
	networks []netip.Prefix
}

// The metadata services that are not link-local: those of AWS, Google, Azure and Alibaba.
var metadataAddresses = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"),
	netip.MustParseAddr("168.63.129.16"), netip.MustParseAddr("100.100.100.200"),
}

// Set adds a comma-separated list of host names, *.suffixes, addresses and CIDRs. It is for flag.Func.
func (g *Guard) Set(list string) error {
	for entry := range strings.SplitSeq(strings.ToLower(list), ",") {
		entry = strings.TrimSpace(entry)
		if network, err := netip.ParsePrefix(entry); err == nil {
			g.networks = append(g.networks, network)
		} else if addr, err := netip.ParseAddr(entry); err == nil {
			g.networks = append(g.networks, netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()))
		} else if name := strings.TrimSuffix(entry, "."); hostName.MatchString(strings.TrimPrefix(name, "*.")) {
			g.names = append(g.names, name)
		} else if entry != "" {
			return fmt.Errorf("%q is not a host name, a *.suffix or a CIDR", entry)
		}
	}
	return nil
}

// Check judges a host by its name and by the address that the name led to.
func (g Guard) Check(host string, addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	if isReserved(addr) {
		return reservedAddressError(host, addr)
	}
	allowsAll := len(g.names) == 0 && len(g.networks) == 0
	if allowsAll || g.allowsName(host) || g.allowsAddress(addr) {
		return nil
	}
	return unlistedHostError(host, addr)
}

func isReserved(addr netip.Addr) bool {
	if slices.Contains(metadataAddresses, addr) {
		return true
	}
	return addr.IsLinkLocalUnicast() || addr.IsMulticast() || addr.IsUnspecified()
}

func (g Guard) allowsName(host string) bool {
	name := strings.TrimSuffix(strings.ToLower(host), ".")
	return slices.ContainsFunc(g.names, func(allowed string) bool {
		if suffix, isWildcard := strings.CutPrefix(allowed, "*"); isWildcard {
			return strings.HasSuffix(name, suffix)
		}
		return name == allowed
	})
}

func (g Guard) allowsAddress(addr netip.Addr) bool {
	return slices.ContainsFunc(g.networks, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// DialContext connects to an address, unless Check refuses it.
func (g Guard) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	return g.dialer(host).DialContext(ctx, network, address)
}

// dialer checks each address as it is dialled, so that DNS cannot change its answer in between.
func (g Guard) dialer(host string) *net.Dialer {
	return &net.Dialer{Timeout: connectTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.Check(host, target.Addr())
	}}
}

// PodDialer reaches a pod by its IP. It refuses the reserved addresses that any Guard does, and
// knows no list of allowed hosts, which is for brokers.
func PodDialer() *net.Dialer { return Guard{}.dialer("pod") }
