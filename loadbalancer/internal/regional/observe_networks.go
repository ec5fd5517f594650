package regional

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// chooseVIP decides where a new balancer's addresses go. It fills in NewVIP and VIPSubnets.
func (p *planning) chooseVIP(ctx context.Context, o *planner.Observed) error {
	families := planner.FamiliesOf(o.Service)
	main, err := p.chooseMainSubnet(ctx, o, families[0])
	if err != nil {
		return err
	}
	mainFamily := families[0]
	if main.CIDR.IsValid() {
		mainFamily = familyOf(main)
	}
	o.VIPSubnets[mainFamily] = main.ID

	canBeDualStack := o.Caps.Has(planner.DualStack) && !o.RangesPreventDualStack() && o.NewVIP.PortID == ""
	if len(families) > 1 && canBeDualStack {
		subnets, err := p.network.SubnetsOf(ctx, main.NetworkID)
		if err != nil {
			return err
		}
		if additional, exists := bestSubnet(o, subnets, otherFamily(mainFamily)); exists {
			o.VIPSubnets[familyOf(additional)] = additional.ID
			// A floating IP leads to the main port, so that must be the one with the IPv4 address.
			if mainFamily == corev1.IPv6Protocol && !o.Caps.Has(planner.OnePortForAllVIPs) {
				main, additional = additional, main
				mainFamily = corev1.IPv4Protocol
			}
			o.NewVIP.SubnetID = main.ID
			o.NewVIP.AdditionalVIPs = []lbaas.VIP{{SubnetID: additional.ID}}
		}
	}
	if asked := o.Settings.Address; o.Settings.AddressIsVIP() {
		if planner.FamilyOf(asked) != mainFamily && len(o.NewVIP.AdditionalVIPs) > 0 {
			o.NewVIP.AdditionalVIPs[0].Address = asked
		} else {
			o.NewVIP.Address = asked
		}
	}
	return nil
}

func familyOf(s neutron.Subnet) corev1.IPFamily { return planner.FamilyOf(s.CIDR.Addr()) }

func otherFamily(family corev1.IPFamily) corev1.IPFamily {
	if family == corev1.IPv4Protocol {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

// holdsAskedVIP reports whether the Service asks for an address of the balancer's own, in this subnet.
func holdsAskedVIP(o *planner.Observed, s neutron.Subnet) bool {
	return o.Settings.AddressIsVIP() && s.CIDR.Contains(o.Settings.Address)
}

// bestSubnet returns the one of a family that holds the address which the Service asks for, and else the first.
func bestSubnet(o *planner.Observed, subnets []neutron.Subnet, family corev1.IPFamily) (best neutron.Subnet, exists bool) {
	for _, s := range subnets {
		if familyOf(s) == family && (!exists || holdsAskedVIP(o, s)) {
			best = s
			exists = true
		}
	}
	return best, exists
}

// chooseMainSubnet puts the port, subnet or network of the main address in NewVIP, and returns its subnet.
func (p *planning) chooseMainSubnet(ctx context.Context, o *planner.Observed, family corev1.IPFamily) (neutron.Subnet, error) {
	if o.Settings.PortID != "" {
		return p.usePort(ctx, o, family)
	}
	if err := o.Settings.Require(settings.KeySubnet, settings.KeyNetwork); err != nil {
		return neutron.Subnet{}, err
	}
	networks := o.Settings.Networks
	if networks.SubnetID == "" && networks.NetworkID == "" {
		var err error
		if networks.SubnetID, err = p.subnetOfNodes(ctx, o, family); err != nil {
			return neutron.Subnet{}, err
		}
	}
	if networks.SubnetID != "" {
		subnet, err := p.subnet(ctx, networks.SubnetID)
		if err != nil {
			return neutron.Subnet{}, fmt.Errorf("subnet-id: %w", err)
		}
		isOverridden := networks.NetworkWins && subnet.NetworkID != networks.NetworkID
		if !isOverridden {
			o.NewVIP.SubnetID = subnet.ID
			return subnet, nil
		}
	}
	return p.useNetwork(ctx, o, networks.NetworkID, family)
}

// useNetwork lets Octavia pick among the network's IPv4 subnets. The subnet that
// it returns is then only a guess, which has no ID if the project sees none.
func (p *planning) useNetwork(ctx context.Context, o *planner.Observed, networkID string, family corev1.IPFamily) (neutron.Subnet, error) {
	subnets, err := p.network.SubnetsOf(ctx, networkID)
	if err != nil {
		return neutron.Subnet{}, err
	}
	guess := neutron.Subnet{NetworkID: networkID}
	if best, exists := bestSubnet(o, subnets, family); exists {
		guess = best
	}
	backendNeedsSubnet := family == corev1.IPv6Protocol || !o.Caps.Has(planner.VIPNetwork)
	if backendNeedsSubnet && guess.ID != "" {
		o.NewVIP.SubnetID = guess.ID
	} else {
		o.NewVIP.NetworkID = networkID
	}
	return guess, nil
}

func (p *planning) usePort(ctx context.Context, o *planner.Observed, family corev1.IPFamily) (neutron.Subnet, error) {
	if err := o.Caps.Require(planner.VIPPort); err != nil {
		return neutron.Subnet{}, err
	}
	port, err := p.network.Port(ctx, o.Settings.PortID)
	if err != nil {
		return neutron.Subnet{}, fmt.Errorf("%s: %w", settings.KeyPort, err)
	}
	i := slices.IndexFunc(port.FixedIPs, func(ip neutron.FixedIP) bool { return planner.FamilyOf(ip.Address) == family })
	if i < 0 {
		return neutron.Subnet{}, fmt.Errorf("%s: port %s has no %s address: give it one, or choose another", settings.KeyPort, port.ID, family)
	}
	o.NewVIP.PortID = o.Settings.PortID
	if len(port.FixedIPs) > 1 {
		o.NewVIP.SubnetID = port.FixedIPs[i].SubnetID
	}
	return p.subnet(ctx, port.FixedIPs[i].SubnetID)
}

// subnetOfNodes returns the ID of the subnet that the region's selected Nodes are in.
func (p *planning) subnetOfNodes(ctx context.Context, o *planner.Observed, family corev1.IPFamily) (string, error) {
	var servers []planner.ServerAddress
	for _, n := range o.Nodes {
		address := n.Address(family)
		if address.IsValid() && n.IsIn(o.Region) && o.Settings.NodeSelector.Matches(n.Labels) {
			servers = append(servers, planner.ServerAddress{ServerID: n.ServerID, Address: address})
		}
	}
	ports, err := p.portsOf(ctx, servers, o.Group)
	if err != nil {
		return "", err
	}
	var ids []string
	for _, server := range servers {
		if id := ports[server.Address].SubnetOf(server.Address); id != "" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return "", fmt.Errorf("no Node with an %s address is in this region to show the balancer's subnet: add one, or set subnet-id", family)
	}
	if len(ids) > 1 && o.Settings.AddressIsVIP() {
		for _, id := range ids {
			if subnet, err := p.subnet(ctx, id); err != nil || holdsAskedVIP(o, subnet) {
				return id, err
			}
		}
	}
	if len(ids) > 1 && !o.Settings.Internal && family == corev1.IPv4Protocol {
		if ids, err = p.preferRouted(ctx, ids); err != nil {
			return "", err
		}
	}
	return ids[0], p.checkUnambiguous("subnet-id", ids)
}

// preferRouted returns those of the subnets from which a router is known to lead to an external network, or all if there are none.
func (p *planning) preferRouted(ctx context.Context, subnetIDs []string) (routed []string, _ error) {
	for _, id := range subnetIDs {
		networkIDs, err := p.network.GatewayNetworks(ctx, id)
		if err != nil && !rest.Refused(err) {
			return nil, err
		}
		if len(networkIDs) > 0 {
			routed = append(routed, id)
		}
	}
	if len(routed) == 0 {
		return subnetIDs, nil
	}
	return routed, nil
}

// checkUnambiguous is for a key that is not set. There must be exactly one
// candidate, except in the default region, where clusters rely on getting the first.
func (p *planning) checkUnambiguous(key string, ids []string) error {
	if len(ids) > 1 && !p.reconciler.isDefault {
		return fmt.Errorf("%s could be any of %q: set it for this region", key, ids)
	}
	return nil
}

// chooseFloatingSources says where a new floating IP is allocated. It gives no source if the region has no external network.
func (p *planning) chooseFloatingSources(ctx context.Context, o *planner.Observed) error {
	if err := o.Settings.Require(settings.KeyFloatingNetwork, settings.KeyFloatingSubnet); err != nil {
		return err
	}
	networkIDs, err := p.floatingNetworks(ctx, o)
	if len(networkIDs) == 0 {
		return err
	}
	var sources []planner.FloatingSource
	var fitting []string
	for _, networkID := range networkIDs {
		subnetIDs, err := p.floatingSubnets(ctx, o.Settings.Networks, networkID)
		if err != nil {
			return err
		}
		for _, subnetID := range subnetIDs {
			sources = append(sources, planner.FloatingSource{NetworkID: networkID, SubnetID: subnetID})
			fitting = append(fitting, networkID)
		}
	}
	if len(sources) == 0 {
		return fmt.Errorf("no IPv4 subnet of network %s that the project can see fits floating-subnet and floating-subnet-tags: "+
			"correct them, or use floating-subnet-id", strings.Join(networkIDs, " or "))
	}
	o.Floating.Sources = sources
	if isOnlyInOne := o.Settings.Networks.FloatingSubnetID != ""; isOnlyInOne {
		return nil
	}
	return p.checkUnambiguous("floating-network-id", slices.Compact(fitting))
}

// floatingNetworks returns the IDs of the external networks that a floating IP may come from.
func (p *planning) floatingNetworks(ctx context.Context, o *planner.Observed) ([]string, error) {
	if id := o.Settings.Networks.FloatingNetworkID; id != "" {
		return []string{id}, nil
	}
	all, err := p.reconciler.externalNetworks.Get(ctx, "", p.listExternalNetworks)
	if err != nil {
		o.Findings.Warn(findings.NetworkSearchFailed, "cannot list the external networks: %v", err)
	}
	if len(all) < 2 {
		return all, err
	}
	reachable, err := p.network.GatewayNetworks(ctx, o.VIPSubnets[corev1.IPv4Protocol])
	if err != nil && !rest.Refused(err) {
		return nil, err
	}
	// The router can be another project's. Then only an attempt shows which network it leads to.
	if known := slices.DeleteFunc(slices.Clone(all), func(id string) bool { return !slices.Contains(reachable, id) }); len(known) > 0 {
		return known, nil
	}
	return all, nil
}

// floatingSubnets returns the IDs of those subnets of a network that the settings allow. An empty ID stands for any.
func (p *planning) floatingSubnets(ctx context.Context, networks settings.Networks, networkID string) (ids []string, err error) {
	if networks.FloatingSubnetID != "" || !networks.SelectsFloatingSubnets() {
		return []string{networks.FloatingSubnetID}, nil
	}
	subnets, err := p.network.SubnetsOf(ctx, networkID)
	for _, subnet := range subnets {
		if subnet.CIDR.Addr().Is4() && networks.FitsFloatingSubnet(subnet) {
			ids = append(ids, subnet.ID)
		}
	}
	return ids, err
}

// listExternalNetworks returns the IDs of those that may have an IPv4 subnet.
func (p *planning) listExternalNetworks(ctx context.Context) (ids []string, err error) {
	networks, err := p.network.ExternalNetworks(ctx)
	if err != nil {
		return nil, err
	}
	for _, n := range networks {
		visible, err := p.network.SubnetsOf(ctx, n.ID)
		if err != nil {
			return nil, err
		}
		hasHiddenSubnet := len(visible) < len(n.Subnets)
		if hasHiddenSubnet || slices.ContainsFunc(visible, func(s neutron.Subnet) bool { return s.CIDR.Addr().Is4() }) {
			ids = append(ids, n.ID)
		}
	}
	return ids, nil
}

func (p *planning) subnet(ctx context.Context, id string) (neutron.Subnet, error) {
	return p.reconciler.subnets.Get(ctx, id, func(ctx context.Context) (neutron.Subnet, error) { return p.network.Subnet(ctx, id) })
}
