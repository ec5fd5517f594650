package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutron"
)

// chooseVIP decides where a new balancer's addresses go.
func (s *site) chooseVIP(ctx context.Context, f *facts) error {
	families := familiesOf(s.svc)
	main, err := s.mainSubnet(ctx, f, families[0])
	if err != nil {
		return err
	}
	family := families[0]
	if main.CIDR.IsValid() {
		family = familyOf(main.CIDR.Addr())
	}
	f.vipSubnets[family] = main.ID

	if len(families) > 1 && f.caps.has(dualStack) && !f.rangesBarDualStack() && f.vip.PortID == "" {
		subnets, err := s.network.SubnetsOf(ctx, main.NetworkID)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(subnets, func(n neutron.Subnet) bool { return familyOf(n.CIDR.Addr()) != family }); i >= 0 {
			f.vip.SubnetID, f.vip.AdditionalVIPs = main.ID, []lbaas.VIP{{SubnetID: subnets[i].ID}}
			f.vipSubnets[familyOf(subnets[i].CIDR.Addr())] = subnets[i].ID
		}
	}
	if own := f.opts.address; own.IsValid() && (f.opts.internal || own.Is6()) {
		if familyOf(own) != family && len(f.vip.AdditionalVIPs) > 0 {
			f.vip.AdditionalVIPs[0].Address = own
		} else {
			f.vip.Address = own
		}
	}
	return nil
}

// mainSubnet fills in f.vip. Given only a network, Octavia picks among its IPv4
// subnets, and the result is then a guess, which may have no ID.
func (s *site) mainSubnet(ctx context.Context, f *facts, family corev1.IPFamily) (neutron.Subnet, error) {
	n, none := f.opts.networks, neutron.Subnet{}
	f.vip.PortID = f.opts.portID
	if f.vip.PortID != "" {
		return s.subnetOfPort(ctx, f, family)
	}
	if err := f.opts.need(keySubnet, keyNetwork); err != nil {
		return none, err
	}
	if n.subnetID == "" && n.networkID == "" {
		var err error
		if n.subnetID, err = s.subnetOfNodes(ctx, f, family); err != nil {
			return none, err
		}
	}
	if n.subnetID != "" {
		subnet, err := s.subnet(ctx, n.subnetID)
		if err != nil {
			return none, fmt.Errorf("subnet-id: %w", err)
		}
		if !n.subnetIsFallback || subnet.NetworkID == n.networkID || n.networkID == "" {
			f.vip.SubnetID = subnet.ID
			return subnet, nil
		}
	}

	subnets, err := s.network.SubnetsOf(ctx, n.networkID)
	if err != nil {
		return none, err
	}
	guess := neutron.Subnet{NetworkID: n.networkID}
	if i := slices.IndexFunc(subnets, func(n neutron.Subnet) bool { return familyOf(n.CIDR.Addr()) == family }); i >= 0 {
		guess = subnets[i]
	}
	if guess.ID != "" && (family == corev1.IPv6Protocol || s.backend.Neutron) {
		f.vip.SubnetID = guess.ID
	} else {
		f.vip.NetworkID = n.networkID
	}
	return guess, nil
}

func (s *site) subnetOfPort(ctx context.Context, f *facts, family corev1.IPFamily) (neutron.Subnet, error) {
	if err := f.caps.require(vipPort); err != nil {
		return neutron.Subnet{}, err
	}
	port, err := s.network.Port(ctx, f.vip.PortID)
	if err != nil {
		return neutron.Subnet{}, fmt.Errorf("%s: %w", keyPort, err)
	}
	i := slices.IndexFunc(port.FixedIPs, func(ip neutron.FixedIP) bool { return familyOf(ip.Address) == family })
	if i < 0 {
		return neutron.Subnet{}, fmt.Errorf("%s: port %s has no %s address: give it one, or choose another", keyPort, port.ID, family)
	}
	if len(port.FixedIPs) > 1 {
		f.vip.SubnetID = port.FixedIPs[i].SubnetID
	}
	return s.subnet(ctx, port.FixedIPs[i].SubnetID)
}

func (s *site) subnetOfNodes(ctx context.Context, f *facts, family corev1.IPFamily) (string, error) {
	var targets []target
	for _, n := range f.nodes {
		if address := n.address(family); address.IsValid() && f.opts.selector.matches(n.Labels) {
			targets = append(targets, target{n, n.Name, address})
		}
	}
	ports, err := s.portsOf(ctx, targets)
	if err != nil {
		return "", err
	}
	var ids []string
	for _, t := range targets {
		if id := ports[t.address].SubnetOf(t.address); id != "" && t.in(s.entry.region) && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return "", fmt.Errorf("no Node with an %s address is in this region to show the balancer's subnet: add one, or set subnet-id", family)
	}
	return s.detected("subnet-id", ids)
}

// detected needs exactly one candidate, except in the default region, where
// clusters rely on getting the first.
func (s *site) detected(key string, ids []string) (string, error) {
	if len(ids) > 1 && s.region != s.pool.Default() {
		return "", fmt.Errorf("%s could be any of %q: set it for this region", key, ids)
	}
	return ids[0], nil
}

// chooseFloatingNetwork leaves the network empty if the region has none.
func (s *site) chooseFloatingNetwork(ctx context.Context, f *facts) error {
	n, ff := f.opts.networks, &f.floating
	if err := f.opts.need(keyFloatingNetwork, keyFloatingSubnet); err != nil {
		return err
	}
	ff.networkID = n.floatingNetworkID
	if ff.networkID == "" {
		ids, err := s.externals.Get(ctx, s.entry.region, s.externalNetworks)
		if err != nil {
			f.known.warn(reasonNetworkSearch, "cannot list the external networks: %v", err)
		}
		if len(ids) == 0 {
			return err
		}
		if ff.networkID, err = s.detected("floating-network-id", ids); err != nil {
			return err
		}
	}
	if n.floatingSubnetID != "" {
		ff.subnetIDs = []string{n.floatingSubnetID}
	}
	if n.floatingSubnetID != "" || n.floatingSubnet+n.floatingSubnetTags == "" {
		return nil
	}
	subnets, err := s.network.SubnetsOf(ctx, ff.networkID)
	for _, subnet := range subnets {
		if named, _ := matchName(n.floatingSubnet, subnet.Name); named && matchTags(n.floatingSubnetTags, subnet.Tags) && subnet.CIDR.Addr().Is4() {
			ff.subnetIDs = append(ff.subnetIDs, subnet.ID)
		}
	}
	if err == nil && len(ff.subnetIDs) == 0 {
		err = errors.New("no IPv4 subnet of network " + ff.networkID + " that the project can see fits floating-subnet and floating-subnet-tags: correct them, or use floating-subnet-id")
	}
	return err
}

// externalNetworks returns those with a subnet that is IPv4, or that we cannot see.
func (s *site) externalNetworks(ctx context.Context) (ids []string, err error) {
	networks, err := s.network.ExternalNetworks(ctx)
	if err != nil {
		return nil, err
	}
	for _, n := range networks {
		visible, err := s.network.SubnetsOf(ctx, n.ID)
		if err != nil {
			return nil, err
		}
		if len(visible) < len(n.Subnets) || slices.ContainsFunc(visible, func(n neutron.Subnet) bool { return n.CIDR.Addr().Is4() }) {
			ids = append(ids, n.ID)
		}
	}
	return ids, nil
}

func (s *site) subnet(ctx context.Context, id string) (neutron.Subnet, error) {
	return s.subnets.Get(ctx, s.entry.region+"/"+id, func(ctx context.Context) (neutron.Subnet, error) { return s.network.Subnet(ctx, id) })
}
