//go:build e2e

package conformance_test

import (
	"net/http"
	"testing"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

func TestLabRouting(t *testing.T) {
	l := lab.Open(t)
	neutron := l.Network(t, "east")
	network := create(t, neutron, "networks", "network", object{"name": "routed"})
	c := &routing{cloud: cloud{region: "east"}, routerID: create(t, neutron, "routers", "router", object{"name": "routed"})}
	// Not a clean-up, which would run after the test's context has ended.
	defer func() {
		request(t, neutron, http.MethodPut, "routers/"+c.routerID, object{"router": object{"routes": []any{}}})
		for _, subnet := range at(request(t, neutron, http.MethodGet, "networks/"+network, nil), "network/subnets").([]any) {
			request(t, neutron, http.MethodPut, "routers/"+c.routerID+"/remove_router_interface", object{"subnet_id": subnet})
		}
	}()
	for version, cidr := range map[int]string{4: routedV4, 6: routedV6} {
		subnet := create(t, neutron, "subnets", "subnet", object{"network_id": network, "ip_version": version, "cidr": cidr})
		request(t, neutron, http.MethodPut, "routers/"+c.routerID+"/add_router_interface", object{"subnet_id": subnet})
	}
	c.portID = create(t, neutron, "ports", "port", object{"network_id": network})
	c.run(t, l.Region(t, "east").Auth)
}
