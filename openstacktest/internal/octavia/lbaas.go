package octavia

import (
	"net/http"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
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

// LBaaSRoutes returns the calls that the extension "lbaasv2" adds to Neutron.
func (s *Service) LBaaSRoutes() []api.Route {
	o := &dialect{Service: s, lbaas: true}
	missing := func(*api.Call) api.Reply { return neutron.NoSuchPath() }
	return append(o.routes(), api.Get("/lbaas/loadbalancers/*/status", missing), api.Put("/lbaas/pools/*/members", missing))
}

func lbaasError(d *denial) api.Reply {
	kind := d.kind
	if kind == "" {
		kind = map[int]string{
			http.StatusBadRequest: "HTTPBadRequest", http.StatusForbidden: "PolicyNotAuthorized", http.StatusNotFound: "EntityNotFound",
			http.StatusConflict: "Conflict", http.StatusNotImplemented: "NotImplemented", http.StatusInternalServerError: "DriverError",
		}[d.status]
	}
	return neutron.Error(d.status, kind, d.message)
}

// withNeutronType gives a denial its type in a NeutronError.
func (d *denial) withNeutronType(kind string) *denial {
	d.kind = kind
	return d
}

func lbaasFields(fields []field) []field {
	for i, f := range fields {
		switch f.name {
		case "subnet_id":
			fields[i].flags |= required
		case "vip_port_id":
			fields[i].valid = func(any) bool { return false }
		}
	}
	return slices.DeleteFunc(fields, func(f field) bool { return slices.Contains(lbaasLacks, f.name) })
}

// lbaasView trims Octavia's view. The status of a child is in the status tree alone.
func lbaasView(kind partKind, v api.Object) api.Object {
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
			return deny(http.StatusConflict, "%s %s is using this %s", bodyKeys[child.kind], child.id(), bodyKeys[p.kind]).withNeutronType("EntityInUse")
		}
	}
	return nil
}
