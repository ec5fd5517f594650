package octavia

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// This file holds where the ovn provider differs from amphora. No API tells the
// provider's version, so each version of Octavia's API gets the provider of its release.

const (
	ovnProvider   = "ovn"
	ovnPortPrefix = "ovn-lb-vip-"

	// ovnProvider5Since is the version of Octavia that came with provider 5.
	ovnProvider5Since = 27
	ovnDualStackSince = 28
)

// unsupportedByOVN names what ovn lacks for a part, if anything.
func (d *draft) unsupportedByOVN(p part) string {
	switch p.kind {
	case balancerKind:
		if p.FlavorID != "" {
			return "a flavor"
		}
	case listenerKind:
		switch {
		case p.listener.Protocol != transportOf(p.listener.Protocol):
			return "the protocol " + p.listener.Protocol
		case len(p.listener.AllowedCIDRs) > 0:
			return "allowed_cidrs"
		}
	case poolKind:
		switch {
		case p.pool.Protocol != transportOf(p.pool.Protocol):
			return "the protocol " + p.pool.Protocol
		case p.pool.Algorithm != "SOURCE_IP_PORT":
			return "the algorithm " + p.pool.Algorithm
		case !isOneOf(p.pool.Persistence, "", "SOURCE_IP"):
			return "session persistence by " + p.pool.Persistence
		}
	case memberKind:
		inMembersFamily := func(a netip.Addr) bool { return a.Is4() == p.member.Address.Is4() }
		switch {
		case p.member.MonitorPort != 0:
			return "a member's monitor_port"
		case !inMembersFamily(p.VIP) && !slices.ContainsFunc(p.AdditionalVIPs, inMembersFamily):
			return "mixing IPv4 and IPv6"
		}
	case monitorKind:
		if !isOneOf(p.monitor.Type, "TCP", "UDP-CONNECT", "SCTP") {
			return "the monitor type " + p.monitor.Type
		}
	}
	return ""
}

// addOVNPort gives an additional VIP a port of its own.
func (d *draft) addOVNPort(t *tree, index int, ip vipRequest) error {
	spec := vipPortOf(t, []vipRequest{ip})
	spec.ID, spec.Name = "", fmt.Sprintf("%sadditional-%d-%s", ovnPortPrefix, index+1, t.ID)
	p, err := d.addPort(t, spec)
	if err != nil {
		return err
	}
	t.AdditionalVIPs[index] = p.FixedIPs[0].Address
	t.vipSubnets[t.AdditionalVIPs[index]] = ip.subnet.ID
	return nil
}

// createOnOVN edits the result of a one-call create.
func (d *draft) createOnOVN(result *tree) {
	for _, m := range result.root().partsOfKind(monitorKind) {
		if d.minor < ovnProvider5Since {
			m.setStatus(pendingCreate) // The provider never hears of it.
		} else if !d.canProbe(m) {
			m.setStatus(statusError)
		}
	}
}

// changeOnOVN edits the result of a write to parts of one kind.
func (d *draft) changeOnOVN(kind partKind, before, result *tree) {
	for _, p := range result.root().partsOfKind(kind) {
		switch old, existed := before.find(kind, p.id()); {
		case d.statuses[p.id()] == "":
		case d.minor < ovnProvider5Since && leavesOldOVNPending(p, old, existed):
			result.Status = pendingUpdate
		case kind == monitorKind && !existed && !d.canProbe(p):
			p.setStatus(statusError)
		case kind == poolKind && existed && d.minor >= ovnProvider5Since && d.minor < octavia16Since && d.omitsAdminState:
			p.setStatus(statusError)
		}
	}
	keepsItsMonitors := len(result.root().partsOfKind(monitorKind)) == len(before.root().partsOfKind(monitorKind))
	if kind == monitorKind && (d.minor < ovnProvider5Since || keepsItsMonitors) {
		d.leaveParentsPending(before, result)
	}
}

// leaveParentsPending does as every provider after a monitor's update, and provider 3 after any write to one. It forgets the
// listener. After a deletion it reports on any one pool, so it may forget that too.
func (d *draft) leaveParentsPending(before, result *tree) {
	isDeletion := len(result.root().partsOfKind(monitorKind)) < len(before.root().partsOfKind(monitorKind))
	forgetsPool := isDeletion && len(result.root().partsOfKind(poolKind)) > 1
	for p := range result.parts {
		isForgotten := p.kind == listenerKind || (p.kind == poolKind && forgetsPool)
		if isForgotten && d.statuses[p.id()] != "" {
			p.setStatus(pendingUpdate)
		}
	}
}

// leavesOldOVNPending reports whether provider 3 never finishes a write to p.
func leavesOldOVNPending(p, old part, existed bool) bool {
	if p.kind == monitorKind {
		return existed && old.monitor.Status == pendingCreate
	}
	sharesTransport := func(m part) bool {
		return m.monitor.Status != pendingCreate && transportOf(m.pool.Protocol) == p.listener.Protocol
	}
	return p.kind == listenerKind && !existed && slices.ContainsFunc(p.root().partsOfKind(monitorKind), sharesTransport)
}

// canProbe reports whether the provider can set up a monitor. Before provider 8, it needs an address
// to probe from in each member's network. Provider 3 also gives up if a member is no port of the region.
func (d *draft) canProbe(monitor part) bool {
	n := d.opts.Network
	for _, m := range monitor.pool.Members {
		subnetID := cmp.Or(m.SubnetID, monitor.SubnetID)
		if !n.IsAllocated(subnetID, m.Address) {
			if d.minor < ovnProvider5Since {
				return false
			}
		} else if d.minor < octavia16Since && !n.HasMetadataPort(subnetID) {
			return false
		}
	}
	return true
}
