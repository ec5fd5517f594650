package inventory

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// stock is one reading of a region, and of the running cluster if there is one. Its methods do no I/O.
type stock struct {
	*regional.Holdings
	live liveCluster
	// runningMembers describes, by a balancer's ID, a member that may be running. It is empty if they do not count.
	runningMembers map[string]string
}

func (s stock) item(kind Kind, id string, origin ownership.Origin, isInUse bool) Item {
	isOrphan := !isInUse && slices.Contains(origin.ClusterIDs, s.live.id)
	return Item{Kind: kind, ID: id, Clusters: origin.ClusterIDs, Services: origin.Services, Owner: origin.Owner, Orphan: isOrphan}
}

func (s stock) usesBalancer(b *lbaas.Balancer) bool {
	return s.live.mentionsAny(append(ownership.OriginOfBalancer(b).ServiceUIDs, b.ID)...)
}

// balancerAt returns the balancer that has a port, or nil.
func (s stock) balancerAt(portID string) *lbaas.Balancer {
	if i := slices.IndexFunc(s.Balancers, func(b regional.HeldBalancer) bool { return b.PortID == portID }); i >= 0 && portID != "" {
		return s.Balancers[i].Balancer
	}
	return nil
}

func (s stock) usesFloatingIP(ip neutron.FloatingIP) bool {
	b := s.balancerAt(ip.PortID)
	return s.live.mentionsAny(ip.Address.String()) || (b != nil && s.usesBalancer(b))
}

func (s stock) usesGroup(g neutron.Group) bool {
	return s.live.mentionsAny(ownership.OriginOfGroup(g).ServiceUIDs...)
}

func (s stock) balancerItem(b *lbaas.Balancer) Item {
	item := s.item(Balancer, b.ID, ownership.OriginOfBalancer(b), s.usesBalancer(b))
	item.Address = b.Address
	return item
}

func (s stock) floatingIPItem(ip neutron.FloatingIP) Item {
	item := s.item(FloatingIP, ip.ID, ownership.OriginOfFloatingIP(ip), s.usesFloatingIP(ip) || ownership.IsKept(ip))
	item.Address = ip.Address
	return item
}

func (s stock) groupItem(g neutron.Group) Item {
	return s.item(SecurityGroup, g.ID, ownership.OriginOfGroup(g), s.usesGroup(g))
}

func (s stock) items() (all []Item) {
	exists := map[string]bool{}
	for _, b := range s.Balancers {
		exists[b.ID] = true
		if origin := ownership.OriginOfBalancer(b.Balancer); len(origin.ClusterIDs)+len(origin.ServiceUIDs) > 0 {
			all = append(all, s.balancerItem(b.Balancer))
		}
	}
	for _, ip := range s.FloatingIPs {
		if item := s.floatingIPItem(ip); len(item.Clusters) > 0 {
			all = append(all, item)
		}
	}
	for _, g := range s.Groups {
		if item := s.groupItem(g); len(item.Clusters) > 0 {
			all = append(all, item)
		}
	}
	for _, port := range s.Ports {
		if id := ownership.BalancerOfVIPPort(port); id != "" && !exists[id] {
			item := Item{Kind: VIPPort, ID: port.ID}
			if len(port.FixedIPs) > 0 {
				item.Address = port.FixedIPs[0].Address
			}
			all = append(all, item)
		}
	}
	return all
}

// verdicts returns the items of one cluster. Those that a sweep must leave have a Reason.
// isSpared reports whether the caller keeps a balancer that could go.
func (s stock) verdicts(clusterID string, isSpared func(id string) bool) (all []Item) {
	add := func(item Item, reason string) {
		if slices.Contains(item.Clusters, clusterID) {
			item.Reason = reason
			all = append(all, item)
		}
	}
	// goes says of the cluster's balancers whether they are deleted. Its keys are their IDs, and the UIDs of their Services.
	goes := map[string]bool{}
	for _, b := range s.Balancers {
		item := s.balancerItem(b.Balancer)
		if !slices.Contains(item.Clusters, clusterID) {
			continue
		}
		reason := cmp.Or(s.whyInUse(item, clusterID, s.usesBalancer(b.Balancer) || s.usesAddressOf(b.Balancer)), whyNotProven(b.Balancer))
		if member := s.runningMembers[b.ID]; reason == "" && member != "" {
			item.Serving = true
			reason = "it may be serving, since a member is " + member
		}
		add(item, reason)
		for _, id := range append(ownership.OriginOfBalancer(b.Balancer).ServiceUIDs, b.ID) {
			twinGoes, hasTwin := goes[id]
			goes[id] = reason == "" && !isSpared(b.ID) && (twinGoes || !hasTwin)
		}
	}
	for _, ip := range s.FloatingIPs {
		item := s.floatingIPItem(ip)
		add(item, cmp.Or(s.whyInUse(item, clusterID, s.usesFloatingIP(ip)), s.whyAddressStays(ip, goes)))
	}
	for _, g := range s.Groups {
		item := s.groupItem(g)
		add(item, cmp.Or(s.whyInUse(item, clusterID, s.usesGroup(g)), s.whyGroupStays(g, item.Orphan && s.live.id == clusterID, goes)))
	}
	return all
}

func (s stock) usesAddressOf(b *lbaas.Balancer) bool {
	return slices.ContainsFunc(s.FloatingIPs, func(ip neutron.FloatingIP) bool {
		return ip.PortID != "" && ip.PortID == b.PortID && s.live.mentionsAny(ip.Address.String())
	})
}

func (s stock) whyInUse(item Item, clusterID string, isInUse bool) string {
	switch {
	case isInUse:
		return "a Service uses it"
	case len(item.Clusters) > 1:
		return "another cluster uses it too"
	case s.live.id != clusterID && s.live.hasNamesake(item.Services):
		return "a Service of the same name may yet adopt it"
	}
	return ""
}

func whyNotProven(b *lbaas.Balancer) string {
	if b.Status == lbaas.PendingDelete { // Its children cannot be relied on, and it goes in any case.
		return ""
	}
	return ownership.WhyNotOneClusters(b)
}

func (s stock) whyAddressStays(ip neutron.FloatingIP, goes map[string]bool) string {
	b := s.balancerAt(ip.PortID)
	switch {
	case ownership.IsKept(ip):
		return "it is to be kept"
	case ip.PortID != "" && (b == nil || !goes[b.ID]):
		return "it is attached to port " + ip.PortID + ", which stays"
	case ip.PortID == "" && len(s.runningMembers) > 0:
		return "the cluster may be running, and may attach it to a new load balancer"
	}
	return ""
}

// whyGroupStays spares the group of a balancer that stays, and one on ports that may still get traffic through it.
func (s stock) whyGroupStays(g neutron.Group, isOrphan bool, goes map[string]bool) string {
	uids := ownership.OriginOfGroup(g).ServiceUIDs
	ports := len(s.PortsByGroup[g.ID])
	if len(uids) == 0 {
		return "its name and description are not those that the controller gave it"
	}
	balancerGoes, hasBalancer := goes[uids[0]]
	if hasBalancer && !balancerGoes {
		return "its load balancer stays"
	}
	if isUseless := balancerGoes || isOrphan; ports > 0 && !isUseless {
		return fmt.Sprintf("it is on %d ports, which may still need it", ports)
	}
	return ""
}

// around returns an item's resource, with the balancers that its verdict depends on.
func (s stock) around(id string) (part regional.Holdings) {
	var portID string
	var serviceUIDs []string
	for _, ip := range s.FloatingIPs {
		if ip.ID == id {
			part.FloatingIPs = append(part.FloatingIPs, ip)
			portID = ip.PortID
		}
	}
	for _, g := range s.Groups {
		if g.ID == id {
			part.Groups = append(part.Groups, g)
			serviceUIDs = ownership.OriginOfGroup(g).ServiceUIDs
		}
	}
	for _, b := range s.Balancers {
		hasAddress := portID != "" && b.PortID == portID
		hasGroup := slices.ContainsFunc(ownership.OriginOfBalancer(b.Balancer).ServiceUIDs, func(uid string) bool {
			return slices.Contains(serviceUIDs, uid)
		})
		if b.ID == id || hasAddress || hasGroup {
			part.Balancers = append(part.Balancers, b)
		}
	}
	return part
}
