package loadbalancer

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/internal/lbaas"
)

// target is an address that every pool sends to. One that is only kept has no Node.
type target struct {
	node
	name    string
	address netip.Addr
}

// pickTargets chooses the members. What cannot be decided stays as it is.
func pickTargets(f *facts, families []corev1.IPFamily, found *findings) []target {
	current := map[netip.Addr]string{}
	for _, l := range f.listeners {
		for _, m := range live(l).pool.Members {
			current[m.Address] = m.Name
		}
	}
	keep := func(fits func(name string) bool) (kept []target) {
		for address, name := range current {
			if fits(name) {
				kept = append(kept, target{name: name, address: address})
			}
		}
		return kept
	}

	var local, remote []target
	var skipped []string
	frozen := f.opts.malformed[keySelector] && len(f.listeners) > 0
	for _, n := range f.nodes {
		if !frozen && !f.opts.selector.matches(n.Labels) {
			continue
		}
		usable := false
		for _, family := range families {
			t := target{n, n.Name, n.address(family)}
			_, member := current[t.address]
			usable = usable || t.address.IsValid()
			switch {
			case !t.address.IsValid(), (frozen || n.standing == unresolved) && !member:
			case n.remoteFrom(f.region):
				remote = append(remote, t)
			default:
				local = append(local, t)
			}
		}
		if usable {
			f.unresolved = cmp.Or(f.unresolved, n.outage)
		} else {
			local = append(local, keep(func(name string) bool { return namedAfter(name, n.Name) })...)
		}
		if !usable && !kubenode.Uninitialized(n.Node) && !n.remoteFrom(f.region) {
			skipped = append(skipped, n.Name)
		}
	}
	if len(skipped) > 0 {
		found.warn(reasonMembers, "%d Nodes have no %s address, and are not added: %q", len(skipped), families[0], skipped[:min(len(skipped), 5)])
	}

	targets := local
	mode := f.opts.memberRegions
	if f.opts.malformed[keyMemberRegions] && len(current) > 0 {
		mode = ""
	}
	switch {
	case mode == config.MembersAll, mode == "" && hasRemoteMember(current, local, remote):
		targets = append(targets, remote...)
	case len(local) == 0 && len(remote) > 0:
		targets = keep(func(string) bool { return true })
		found.warn(reasonMembers, "no Node is in this region, so the members stay as they are: add one, or set %s to all", keyMemberRegions)
	}
	// Stable, so that a local Node wins an address that another region has too.
	slices.SortStableFunc(targets, func(a, b target) int { return a.address.Compare(b.address) })
	return slices.CompactFunc(targets, func(a, b target) bool { return a.address == b.address })
}

// namedAfter knows both forms of a member's name: the Node's, and member_…_NODE_….
func namedAfter(member, node string) bool { return strings.Contains("_"+member+"_", "_"+node+"_") }

func hasRemoteMember(current map[netip.Addr]string, local, remote []target) bool {
	return slices.ContainsFunc(remote, func(t target) bool {
		name, member := current[t.address]
		// Regions may share a range, so the address can also be that of a local Node which has left.
		return member && (name == "" || namedAfter(name, t.name)) && !slices.ContainsFunc(local, func(l target) bool { return l.address == t.address })
	})
}

// desiredMembers gives those that exist their ID, name and subnet.
func desiredMembers(f *facts, targets []target, nodePort, monitorPort int, have []lbaas.Member) []lbaas.Member {
	if nodePort == 0 {
		return nil
	}
	existing := make(map[netip.AddrPort]lbaas.Member, len(have))
	for _, m := range have {
		existing[m.Key()] = m
	}
	members := make([]lbaas.Member, len(targets))
	for i, t := range targets {
		m := lbaas.Member{Name: t.name, Address: t.address, Port: nodePort}
		if old, ok := existing[m.Key()]; ok {
			m = old
		} else {
			m.SubnetID = f.memberSubnet(t.address)
			if f.opts.config.SerialAPICalls && t.Node != nil {
				m.Name = cut(fmt.Sprintf("member_%s_%s_%d", t.name, t.address, nodePort), maxText)
			}
		}
		m.MonitorPort = monitorPort
		members[i] = m
	}
	return members
}

// memberSubnet is the one that was set, else the Node's own, else the balancer's.
func (f *facts) memberSubnet(address netip.Addr) string {
	if set := f.setMemberSubnet; set.CIDR.IsValid() && set.CIDR.Addr().Is4() == address.Is4() {
		return set.ID
	}
	return cmp.Or(f.localPorts[address].SubnetOf(address), f.vipSubnets[familyOf(address)])
}

func sameMembers(want, have []lbaas.Member) bool {
	monitorPorts := make(map[string]int, len(have))
	for _, m := range have {
		monitorPorts[m.ID] = m.MonitorPort
	}
	return len(want) == len(have) && !slices.ContainsFunc(want, func(m lbaas.Member) bool {
		return m.ID == "" || m.MonitorPort != monitorPorts[m.ID]
	})
}
