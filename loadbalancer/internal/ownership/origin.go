package ownership

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
)

// This file reads the labels of a resource without a Service at hand, for an inventory.

// Origin is what a resource's labels say of who uses it.
type Origin struct {
	ClusterIDs  []string
	ServiceUIDs []string
	// Services holds each as NAMESPACE/NAME.
	Services []string
	// Owner is set in place of Services, for a standalone balancer and what belongs to it.
	Owner string
}

var (
	namedService     = regexp.MustCompile(`^` + servicePrefix + `(.*)_([^_]+)_([^_]+)$`)
	describedService = regexp.MustCompile(`[a-z0-9-]+/[a-z0-9-]+`)
	vipPortName      = regexp.MustCompile(`^(?:octavia-lb-|ovn-lb-vip-(?:additional-\d+-)?)([0-9a-f-]{36})$`)
)

// OriginOfBalancer is zero for a balancer that no cluster of ours uses.
func OriginOfBalancer(b *lbaas.Balancer) Origin {
	origin := Origin{ClusterIDs: clusterIDs(wordsOf(b)), ServiceUIDs: serviceUIDs(wordsOf(b))}
	if len(origin.ClusterIDs) == 0 && len(origin.ServiceUIDs) == 0 {
		return Origin{}
	}
	for _, name := range nameTags(b.Tags) {
		origin.Services = append(origin.Services, namedService.ReplaceAllString(name, "$2/$3"))
	}
	if origin.Services == nil {
		origin.Services = describedService.FindAllString(b.Description, 1)
	}
	return origin.withOwner(b.Description)
}

// OriginOfFloatingIP has no UID, since no label of an address does.
func OriginOfFloatingIP(ip neutron.FloatingIP) Origin {
	return Origin{ClusterIDs: clusterIDs(ip.Tags), Services: describedService.FindAllString(ip.Description, 1)}.withOwner(ip.Description)
}

// OriginOfGroup takes the UID from the group's name.
func OriginOfGroup(g neutron.Group) Origin {
	origin := Origin{ClusterIDs: clusterIDs(g.Tags), Services: describedService.FindAllString(g.Description, 1)}
	rest, isServiceGroup := strings.CutPrefix(g.Name, groupPrefix)
	for _, service := range origin.Services {
		if uid, ok := strings.CutSuffix(rest, "-"+strings.ReplaceAll(service, "/", "-")); ok && isServiceGroup {
			origin.ServiceUIDs = []string{strings.TrimPrefix(uid, autoGroupInfix)}
		}
	}
	return origin.withOwner(g.Description)
}

// IsKept reports whether a floating IP is to outlive its Service. Whoever changes its description keeps it too.
func IsKept(ip neutron.FloatingIP) bool {
	return slices.Contains(ip.Tags, KeepTag) || !strings.HasPrefix(ip.Description, FloatingPrefix)
}

// BalancerOfVIPPort returns the ID of the balancer that Octavia has made a port for, or "".
func BalancerOfVIPPort(p neutron.Port) string {
	if match := vipPortName.FindStringSubmatch(p.Name); match != nil {
		return match[1]
	}
	return ""
}

// WhyNotOneClusters returns "" if a balancer with one cluster's tag is all that cluster's. Its listeners and their members must have been read.
func WhyNotOneClusters(b *lbaas.Balancer) string {
	users := nameTags(b.Tags)
	marks := len(serviceUIDs(wordsOf(b)))
	isOfNoUser := func(l *lbaas.Listener) bool {
		if len(users) == 0 { // The backend has no tags.
			return !strings.HasPrefix(l.Name, "listener_")
		}
		return !slices.ContainsFunc(l.Tags, func(tag string) bool { return slices.Contains(users, tag) })
	}
	switch {
	case marks == 0 || !IsMadeByKubernetes(b):
		return "nothing shows that the cluster has made it"
	case marks != max(1, len(users)), !usersShareNodes(b, users):
		return "it may have a user in another cluster"
	case slices.ContainsFunc(b.Listeners, isOfNoUser):
		return "it has a listener that no Service has made"
	}
	return ""
}

// usersShareNodes reports whether each user has a member at the same address as the first, or none has any. A cluster
// that runs an earlier release adds no tag of its own, so only the members show that a user is in another cluster.
func usersShareNodes(b *lbaas.Balancer, users []string) bool {
	addressesOf := func(user string) (all []netip.Addr) {
		for _, l := range b.Listeners {
			for _, m := range l.PoolOrZero().Members {
				if slices.Contains(l.Tags, user) {
					all = append(all, m.Address)
				}
			}
		}
		return all
	}
	if len(users) < 2 || !HaveMembers(b.Listeners) {
		return true
	}
	isOfFirst := sets.New(addressesOf(users[0])...)
	return !slices.ContainsFunc(users, func(user string) bool {
		return !slices.ContainsFunc(addressesOf(user), func(a netip.Addr) bool { return isOfFirst.Has(a) })
	})
}
