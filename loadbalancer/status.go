package loadbalancer

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutron"
)

// addressesOf returns a balancer's floating IPs, then its own addresses.
func addressesOf(b *lbaas.Balancer, floating []neutron.FloatingIP) (all []netip.Addr) {
	for _, ip := range floating {
		all = append(all, ip.Address)
	}
	if b != nil {
		for _, vip := range b.VIPs() {
			all = append(all, vip.Address)
		}
	}
	return all
}

// published returns one address for each of the Service's families, and at
// least one. A floating IP comes first.
func published(svc *corev1.Service, b *lbaas.Balancer, floating *neutron.FloatingIP) (chosen []netip.Addr) {
	all := addressesOf(b, nil)
	if floating != nil {
		all = slices.Insert(all, 0, floating.Address)
	}
	for _, a := range all {
		if slices.Contains(familiesOf(svc), familyOf(a)) && !slices.ContainsFunc(chosen, func(c netip.Addr) bool { return c.Is4() == a.Is4() }) {
			chosen = append(chosen, a)
		}
	}
	if len(chosen) == 0 {
		return all[:1]
	}
	return chosen
}

func shows(in corev1.LoadBalancerIngress, a netip.Addr) bool {
	return in.IP == a.String() || strings.HasPrefix(in.Hostname, a.String()+".")
}

func inStatus(svc *corev1.Service, a netip.Addr) bool {
	return slices.ContainsFunc(svc.Status.LoadBalancer.Ingress, func(in corev1.LoadBalancerIngress) bool { return shows(in, a) })
}

// ingress is one region's part of the status.
func ingress(o options, addresses []netip.Addr) (all []corev1.LoadBalancerIngress) {
	for _, a := range addresses {
		switch {
		case o.hostname != "":
			all = append(all, corev1.LoadBalancerIngress{Hostname: o.hostname})
		case o.proxy != "" && o.config.EnableIngressHostname && a.Is4():
			all = append(all, corev1.LoadBalancerIngress{Hostname: a.String() + "." + cmp.Or(o.config.IngressHostnameSuffix, "nip.io")})
		case o.proxy != "":
			// Otherwise kube-proxy would short-cut the balancer, and with it the PROXY header.
			all = append(all, corev1.LoadBalancerIngress{IP: a.String(), IPMode: new(corev1.LoadBalancerIPModeProxy)})
		default:
			all = append(all, corev1.LoadBalancerIngress{IP: a.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)})
		}
	}
	return all
}

// lastIngress returns what the status has of a region that gave no fresh answer:
// the entries from its address up to the next region's.
func lastIngress(s *site, sites []*site) (last []corev1.LoadBalancerIngress) {
	old, inside := s.svc.Status.LoadBalancer.Ingress, s.entry.published
	outdated := false
	for _, in := range old {
		ip, _ := netip.ParseAddr(in.IP)
		if i := slices.IndexFunc(sites, func(o *site) bool { return shows(in, o.lastAddress) }); i >= 0 {
			inside = sites[i] == s
		} else if in.Hostname != "" {
			inside = s.entry.served() && (in.Hostname == s.opts.hostname || len(old) == 1 && len(sites) == 1)
		} else if !s.entry.published && ip.BitLen() == s.lastAddress.BitLen() {
			inside, outdated = false, true // A region has one address in a family.
		}
		if inside {
			last = append(last, in)
		}
	}
	// The process stopped between recording a new address and publishing it.
	if last == nil && outdated && s.entry.id != "" && s.lastAddress.IsValid() {
		return ingress(s.opts, []netip.Addr{s.lastAddress})
	}
	return last
}

// status lists home first, then the other regions by name.
func (c *call) status() *corev1.LoadBalancerStatus {
	var all []corev1.LoadBalancerIngress
	for _, s := range slices.SortedFunc(slices.Values(c.sites), func(a, b *site) int { return a.entry.compare(b.entry, c.place.home()) }) {
		entries := ingress(s.opts, s.addresses)
		if entries == nil && !s.dropped && !s.vacant {
			entries = lastIngress(s, c.sites)
		}
		for _, in := range entries {
			if !slices.ContainsFunc(all, func(other corev1.LoadBalancerIngress) bool { return other.IP == in.IP && other.Hostname == in.Hostname }) {
				all = append(all, in)
			}
		}
	}
	return &corev1.LoadBalancerStatus{Ingress: all}
}

func (e *entry) compare(other, home *entry) int {
	switch home {
	case e:
		return -1
	case other:
		return 1
	}
	return strings.Compare(e.region, other.region)
}
