package openstacktest

import (
	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
	"github.com/regionstack/regionstack/openstacktest/internal/nova"
	"github.com/regionstack/regionstack/openstacktest/internal/octavia"
)

// The exported types are declared in this package, so that its documentation shows their fields.
// Each service has twins of them. Go converts those that hold no other such type, and this file the rest.

func (n Network) internal() neutron.Network {
	return neutron.Network{
		ID: n.ID, Name: n.Name, External: n.External, NoRouter: n.NoRouter, NoMetadataPort: n.NoMetadataPort,
		Subnets: api.Map(n.Subnets, func(s Subnet) neutron.Subnet { return neutron.Subnet(s) }),
	}
}

func exportNetwork(n neutron.Network) Network {
	return Network{
		ID: n.ID, Name: n.Name, External: n.External, NoRouter: n.NoRouter, NoMetadataPort: n.NoMetadataPort,
		Subnets: api.Map(n.Subnets, func(s neutron.Subnet) Subnet { return Subnet(s) }),
	}
}

func (p Port) internal() neutron.Port {
	return neutron.Port{
		ID: p.ID, Network: p.Network, Status: p.Status, MAC: p.MAC, FixedIPs: p.FixedIPs, FloatingIP: p.FloatingIP,
		SecurityGroups: p.SecurityGroups, NoPortSecurity: p.NoPortSecurity, AddressPairs: p.AddressPairs, Tags: p.Tags,
		Subports: api.Map(p.Subports, Port.internal),
	}
}

func exportPort(p neutron.Port) Port {
	return Port{
		ID: p.ID, Network: p.Network, Status: p.Status, MAC: p.MAC, FixedIPs: p.FixedIPs, FloatingIP: p.FloatingIP,
		SecurityGroups: p.SecurityGroups, NoPortSecurity: p.NoPortSecurity, AddressPairs: p.AddressPairs, Tags: p.Tags,
		Subports: api.Map(p.Subports, exportPort),
	}
}

func (r Router) internal() neutron.Router {
	return neutron.Router{
		ID: r.ID, Name: r.Name, Networks: r.Networks, Gateway: r.Gateway,
		Routes:    api.Map(r.Routes, func(route Route) neutron.Route { return neutron.Route(route) }),
		MaxRoutes: r.MaxRoutes,
	}
}

func exportRouter(r neutron.Router) Router {
	return Router{
		ID: r.ID, Name: r.Name, Networks: r.Networks, Gateway: r.Gateway,
		Routes:    api.Map(r.Routes, func(route neutron.Route) Route { return Route(route) }),
		MaxRoutes: r.MaxRoutes,
	}
}

func (g SecurityGroup) internal() neutron.SecurityGroup {
	return neutron.SecurityGroup{
		ID: g.ID, Name: g.Name, Description: g.Description,
		Rules:     api.Map(g.Rules, func(rule SecurityGroupRule) neutron.SecurityGroupRule { return neutron.SecurityGroupRule(rule) }),
		Stateless: g.Stateless, Tags: g.Tags,
	}
}

func exportSecurityGroup(g neutron.SecurityGroup) SecurityGroup {
	return SecurityGroup{
		ID: g.ID, Name: g.Name, Description: g.Description,
		Rules:     api.Map(g.Rules, func(rule neutron.SecurityGroupRule) SecurityGroupRule { return SecurityGroupRule(rule) }),
		Stateless: g.Stateless, Tags: g.Tags,
	}
}

func (s Server) internal() nova.Server {
	return nova.Server{
		ID: s.ID, Name: s.Name, ProjectID: s.ProjectID, Status: s.Status, TaskState: s.TaskState, Zone: s.Zone, Host: s.Host,
		Group: s.Group, Fault: s.Fault, Flavor: s.Flavor, Metadata: s.Metadata, Tags: s.Tags, AccessIPv4: s.AccessIPv4,
		AccessIPv6: s.AccessIPv6,
		Ports:      api.Map(s.Ports, Port.internal),
		CellDown:   s.CellDown,
	}
}

func exportServer(s nova.Server) Server {
	return Server{
		ID: s.ID, Name: s.Name, ProjectID: s.ProjectID, Status: s.Status, TaskState: s.TaskState, Zone: s.Zone, Host: s.Host,
		Group: s.Group, Fault: s.Fault, Flavor: s.Flavor, Metadata: s.Metadata, Tags: s.Tags, AccessIPv4: s.AccessIPv4,
		AccessIPv6: s.AccessIPv6,
		Ports:      api.Map(s.Ports, exportPort),
		CellDown:   s.CellDown,
	}
}

func (lb LoadBalancer) internal() octavia.LoadBalancer {
	return octavia.LoadBalancer{
		ID: lb.ID, ProjectID: lb.ProjectID, Name: lb.Name, Description: lb.Description, NeutronLBaaS: lb.NeutronLBaaS,
		Provider: lb.Provider, FlavorID: lb.FlavorID, AvailabilityZone: lb.AvailabilityZone, Tags: lb.Tags, Status: lb.Status,
		SubnetID: lb.SubnetID, PortID: lb.PortID, VIP: lb.VIP, AdditionalVIPs: lb.AdditionalVIPs, VIPGroupIDs: lb.VIPGroupIDs,
		Listeners:  api.Map(lb.Listeners, Listener.internal),
		LoosePools: api.Map(lb.LoosePools, Pool.internal),
		Created:    lb.Created,
	}
}

func exportLoadBalancer(lb octavia.LoadBalancer) LoadBalancer {
	return LoadBalancer{
		ID: lb.ID, ProjectID: lb.ProjectID, Name: lb.Name, Description: lb.Description, NeutronLBaaS: lb.NeutronLBaaS,
		Provider: lb.Provider, FlavorID: lb.FlavorID, AvailabilityZone: lb.AvailabilityZone, Tags: lb.Tags, Status: lb.Status,
		SubnetID: lb.SubnetID, PortID: lb.PortID, VIP: lb.VIP, AdditionalVIPs: lb.AdditionalVIPs, VIPGroupIDs: lb.VIPGroupIDs,
		Listeners:  api.Map(lb.Listeners, exportListener),
		LoosePools: api.Map(lb.LoosePools, exportPool),
		Created:    lb.Created,
	}
}

func (l Listener) internal() octavia.Listener {
	out := octavia.Listener{
		ID: l.ID, Name: l.Name, Protocol: l.Protocol, Port: l.Port, Tags: l.Tags, ConnectionLimit: l.ConnectionLimit,
		InsertHeaders: l.InsertHeaders, TLSRef: l.TLSRef, TimeoutClientData: l.TimeoutClientData,
		TimeoutMemberData: l.TimeoutMemberData, TimeoutMemberConnect: l.TimeoutMemberConnect,
		TimeoutTCPInspect: l.TimeoutTCPInspect, AllowedCIDRs: l.AllowedCIDRs, Status: l.Status,
	}
	if l.Pool != nil {
		out.Pool = new(l.Pool.internal())
	}
	return out
}

func exportListener(l octavia.Listener) Listener {
	out := Listener{
		ID: l.ID, Name: l.Name, Protocol: l.Protocol, Port: l.Port, Tags: l.Tags, ConnectionLimit: l.ConnectionLimit,
		InsertHeaders: l.InsertHeaders, TLSRef: l.TLSRef, TimeoutClientData: l.TimeoutClientData,
		TimeoutMemberData: l.TimeoutMemberData, TimeoutMemberConnect: l.TimeoutMemberConnect,
		TimeoutTCPInspect: l.TimeoutTCPInspect, AllowedCIDRs: l.AllowedCIDRs, Status: l.Status,
	}
	if l.Pool != nil {
		out.Pool = new(exportPool(*l.Pool))
	}
	return out
}

func (p Pool) internal() octavia.Pool {
	return octavia.Pool{
		ID: p.ID, Name: p.Name, Description: p.Description, Protocol: p.Protocol, Algorithm: p.Algorithm,
		Persistence: p.Persistence, Status: p.Status, Tags: p.Tags,
		Members: api.Map(p.Members, func(m Member) octavia.Member { return octavia.Member(m) }),
		Monitor: (*octavia.Monitor)(p.Monitor),
	}
}

func exportPool(p octavia.Pool) Pool {
	return Pool{
		ID: p.ID, Name: p.Name, Description: p.Description, Protocol: p.Protocol, Algorithm: p.Algorithm,
		Persistence: p.Persistence, Status: p.Status, Tags: p.Tags,
		Members: api.Map(p.Members, func(m octavia.Member) Member { return Member(m) }),
		Monitor: (*Monitor)(p.Monitor),
	}
}
