package openstacktest

import (
	"net/http"
	"slices"
)

// This file holds where Neutron-LBaaS v2 differs from Octavia 2.0, which grew out of it.

const (
	lbaasProvider = "haproxy"
	lbaasVIPOwner = "neutron:LOADBALANCERV2"
)

// lbaasLacks lists the plain fields and the values of Octavia 2.0 that Neutron-LBaaS
// lacks, or has only with further extensions.
var lbaasLacks = []string{
	"vip_network_id", "vip_qos_policy_id", "insert_headers", "monitor_port", "monitor_address", "max_retries_down",
	"UDP", "PROXY", "UDP-CONNECT", "TLS-HELLO",
}

// serveLBaaS adds the extension to a region's Neutron.
func (r *Region) serveLBaaS() {
	o, e := &octavia{balancers: r.balancers, lbaas: true}, r.endpoint(Networking)
	missing := func(*call) reply { return e.malformed }
	r.neutron.extensions = append(r.neutron.extensions, "lbaasv2")
	e.routes = slices.Concat(e.routes, o.routes(), []route{
		{http.MethodGet, "/lbaas/loadbalancers/*/status", missing},
		{http.MethodPut, "/lbaas/pools/*/members", missing},
	})
}

func lbaasError(d *denial) reply {
	kind := d.kind
	if kind == "" {
		kind = map[int]string{
			http.StatusBadRequest: "HTTPBadRequest", http.StatusForbidden: "PolicyNotAuthorized", http.StatusNotFound: "EntityNotFound",
			http.StatusConflict: "Conflict", http.StatusNotImplemented: "NotImplemented", http.StatusInternalServerError: "DriverError",
		}[d.status]
	}
	return networkError(d.status, kind, d.message)
}

// as gives a denial its type in a NeutronError.
func (d *denial) as(kind string) *denial {
	d.kind = kind
	return d
}

func lbaasFields(fields []lbField) []lbField {
	for i, f := range fields {
		switch f.name {
		case "subnet_id":
			fields[i].flags |= lbRequired
		case "vip_port_id":
			fields[i].valid = func(any) bool { return false }
		}
	}
	return slices.DeleteFunc(fields, func(f lbField) bool { return slices.Contains(lbaasLacks, f.name) })
}

// lbaasView trims Octavia's view. The status of a child is in the status tree alone.
func lbaasView(kind partKind, v object) object {
	for _, key := range []string{"project_id", "created_at", "updated_at"} {
		delete(v, key)
	}
	if kind != balancerKind {
		delete(v, "provisioning_status")
		delete(v, "operating_status")
	}
	return v
}

// inUse refuses to delete a part before its children. Members go with their pool.
func inUse(p part) *denial {
	for child := range p.children {
		if child.kind != memberKind {
			return deny(http.StatusConflict, "%s %s is using this %s", octaviaKeys[child.kind], child.id(), octaviaKeys[p.kind]).as("EntityInUse")
		}
	}
	return nil
}

// addPort makes the VIP port of a balancer. Those of Neutron-LBaaS and of ovn are the project's to secure.
func (s *balancers) addPort(t *tree, ips []vipRequest) (*port, error) {
	n := s.region.neutron
	p, err := n.addVIPPort(t.PortID, t.ProjectID, t.ID, vipOwner, ips)
	if err != nil {
		return nil, err
	}
	switch {
	case t.NeutronLBaaS:
		p.name, p.deviceID, p.deviceOwner = "loadbalancer-"+t.ID, t.ID, lbaasVIPOwner
		p.securityGroups = []string{n.defaultGroup(t.ProjectID).id}
	case t.Provider == ovnProvider:
		p.name, p.deviceID, p.deviceOwner, p.adminDown = ovnPortPrefix+t.ID, "", "", false
		p.securityGroups = []string{n.defaultGroup(t.ProjectID).id}
	}
	t.ownPortIDs = append(t.ownPortIDs, p.id)
	return p, nil
}
