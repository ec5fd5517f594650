package instances

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
)

// nodeAddresses returns a Node's addresses, in an order that does not depend
// on the order in which the APIs gave them.
func nodeAddresses(s *server, ports []port, networks map[string][]novaAddress, settings config.Networking) []corev1.NodeAddress {
	list := addressList{position: map[corev1.NodeAddress]int{}, noIPv6: settings.IPv6Disabled}

	// Neutron lists ports by ID. Using that order keeps the first address of a
	// Node that was initialised by OCCM.
	for _, p := range slices.SortedFunc(slices.Values(ports), func(a, b port) int { return strings.Compare(a.ID, b.ID) }) {
		if p.Status == active {
			for _, address := range slices.SortedFunc(slices.Values(p.addresses()), ipv4First) {
				list.add(corev1.NodeInternalIP, address)
			}
		}
	}
	list.add(corev1.NodeExternalIP, s.AccessIPv4)
	list.add(corev1.NodeExternalIP, s.AccessIPv6)
	if name := strings.TrimSpace(string(s.Hostname)); name != "" {
		list.addEntry(corev1.NodeAddress{Type: corev1.NodeHostName, Address: name})
	}

	for _, network := range slices.Sorted(maps.Keys(networks)) {
		for _, a := range slices.SortedFunc(slices.Values(networks[network]), fixedFirst) {
			switch {
			case slices.Contains(settings.ExcludedNetworkNames, network):
			case a.Type == floating:
				list.add(corev1.NodeExternalIP, a.Addr)
			case slices.Contains(settings.PublicNetworkNames, network):
				list.remove(a.Addr)
				list.add(corev1.NodeExternalIP, a.Addr)
			case len(settings.InternalNetworkNames) == 0 || slices.Contains(settings.InternalNetworkNames, network):
				list.add(corev1.NodeInternalIP, a.Addr)
			default:
				list.remove(a.Addr)
			}
		}
	}
	for _, address := range excludedAddresses(networks, settings.ExcludedNetworkNames) {
		list.remove(address)
	}
	addresses := slices.DeleteFunc(list.entries, func(a corev1.NodeAddress) bool { return a.Address == "" })
	sortByPrefixes(addresses, settings.AddressSortOrder)
	return addresses
}

// excludedAddresses returns the addresses that a server has only on excluded networks. Two networks may use one range.
func excludedAddresses(networks map[string][]novaAddress, excluded []string) []string {
	addresses := map[string]bool{}
	for _, network := range excluded {
		for _, a := range networks[network] {
			addresses[a.Addr] = true
		}
	}
	for network, list := range networks {
		if !slices.Contains(excluded, network) {
			for _, a := range list {
				delete(addresses, a.Addr)
			}
		}
	}
	return slices.Collect(maps.Keys(addresses))
}

// addressList is an ordered set of addresses. A server with trunks may have
// thousands, so neither adding nor removing searches the list.
type addressList struct {
	// entries has a zero value in place of each address that was removed.
	entries  []corev1.NodeAddress
	position map[corev1.NodeAddress]int
	noIPv6   bool
}

// add appends an address, unless it is invalid, a duplicate, or IPv6 while that is disabled.
func (l *addressList) add(kind corev1.NodeAddressType, address string) {
	ip, err := netip.ParseAddr(address)
	if err != nil || (l.noIPv6 && !ip.Is4()) {
		return
	}
	l.addEntry(corev1.NodeAddress{Type: kind, Address: ip.String()})
}

func (l *addressList) addEntry(entry corev1.NodeAddress) {
	if _, duplicate := l.position[entry]; !duplicate {
		l.position[entry] = len(l.entries)
		l.entries = append(l.entries, entry)
	}
}

// remove removes an address of whatever type.
func (l *addressList) remove(address string) {
	ip, _ := netip.ParseAddr(address)
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP, corev1.NodeHostName} {
		entry := corev1.NodeAddress{Type: kind, Address: ip.String()}
		if i, ok := l.position[entry]; ok {
			l.entries[i] = corev1.NodeAddress{}
			delete(l.position, entry)
		}
	}
}

// ipv4First orders IPv4 before IPv6. Within a family it compares the text, as Neutron does.
func ipv4First(a, b string) int {
	return cmp.Or(falseFirst(strings.Contains(a, ":"), strings.Contains(b, ":")), strings.Compare(a, b))
}

func fixedFirst(a, b novaAddress) int {
	return cmp.Or(falseFirst(a.Type == floating, b.Type == floating), ipv4First(a.Addr, b.Addr))
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// sortByPrefixes puts the addresses of each prefix first, ascending, and keeps the order of the rest.
func sortByPrefixes(addresses []corev1.NodeAddress, prefixes []netip.Prefix) {
	key := func(a corev1.NodeAddress) (int, netip.Addr) {
		ip, _ := netip.ParseAddr(a.Address)
		if i := slices.IndexFunc(prefixes, func(p netip.Prefix) bool { return p.Contains(ip) }); i >= 0 {
			return i, ip
		}
		return len(prefixes), netip.Addr{}
	}
	slices.SortStableFunc(addresses, func(a, b corev1.NodeAddress) int {
		rankA, ipA := key(a)
		rankB, ipB := key(b)
		return cmp.Or(cmp.Compare(rankA, rankB), ipA.Compare(ipB))
	})
}
