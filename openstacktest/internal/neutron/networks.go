package neutron

import (
	"fmt"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const (
	// DefaultNetwork is the name of the network of a port that names none.
	DefaultNetwork = "private"
	publicNetwork  = "public"

	maxMTU = 1500
)

// Network has the fields of openstacktest.Network, which documents them.
type Network struct {
	ID, Name       string
	External       bool
	NoRouter       bool
	NoMetadataPort bool
	Subnets        []Subnet
}

type network struct {
	resource
	external, noRouter bool
	noMetadataPort     bool
	// isFromAPI says that a client has created it. It then has only the subnets and routers that clients give it.
	isFromAPI                 bool
	adminDown, noPortSecurity bool
	mtu                       int
	subnets                   []*subnet
}

// AddNetwork adds a network. It panics if the name is taken.
func (n *Service) AddNetwork(spec Network) Network {
	if n.findNetwork(spec.Name) != nil {
		panic(fmt.Sprintf("openstacktest: region %q has a network %q already", n.opts.Region, spec.Name))
	}
	return n.addNetwork(spec).export()
}

// Network returns the network of that name.
func (n *Service) Network(name string) Network {
	return n.mustFindNetwork(name).export()
}

// Networks returns the networks of all projects.
func (n *Service) Networks() []Network { return api.Map(n.networks.items, (*network).export) }

// DeleteNetwork removes a network and its subnets. It panics if the network is in use.
func (n *Service) DeleteNetwork(name string) {
	nw := n.mustFindNetwork(name)
	if n.isNetworkInUse(nw) {
		panic(fmt.Sprintf("openstacktest: network %q is in use by a port or a floating IP", nw.name))
	}
	n.removeNetwork(nw)
}

func (nw *network) export() Network {
	return Network{
		ID: nw.id, Name: nw.name, External: nw.external, NoRouter: nw.noRouter, NoMetadataPort: nw.noMetadataPort,
		Subnets: api.Map(nw.subnets, (*subnet).export),
	}
}

func (n *Service) findNetwork(name string) *network {
	if i := slices.IndexFunc(n.networks.items, func(nw *network) bool { return nw.name == name }); i >= 0 {
		return n.networks.items[i]
	}
	return nil
}

func (n *Service) mustFindNetwork(name string) *network {
	nw := n.findNetwork(name)
	if nw == nil {
		panic(fmt.Sprintf("openstacktest: region %q has no network %q", n.opts.Region, name))
	}
	return nw
}

// ensureNetwork makes the network if the region lacks it.
func (n *Service) ensureNetwork(name string) *network {
	if nw := n.findNetwork(name); nw != nil {
		return nw
	}
	return n.addNetwork(Network{Name: name})
}

func (n *Service) addNetwork(spec Network) *network {
	nw := &network{resource: n.newResource(spec.ID, spec.Name, n.opts.ProjectID, 1), external: spec.External, noRouter: spec.NoRouter}
	nw.noMetadataPort, nw.mtu = spec.NoMetadataPort, maxMTU
	if nw.external {
		nw.projectID = n.adminID
	}
	n.networks.add(nw)
	for _, s := range spec.Subnets {
		n.addSubnet(nw, s)
	}
	return nw
}

func (n *Service) isNetworkInUse(nw *network) bool {
	return slices.ContainsFunc(nw.subnets, (*subnet).isInUse) ||
		slices.ContainsFunc(n.ports.items, func(p *port) bool { return p.network == nw })
}

func (n *Service) removeNetwork(nw *network) {
	for _, s := range nw.subnets {
		n.subnets.remove(s.id)
	}
	n.networks.remove(nw.id)
}

func (nw *network) visibleTo(projectID string) bool { return nw.external || nw.projectID == projectID }
