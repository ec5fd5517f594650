//go:build e2e

package conformance_test

import (
	"cmp"
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"

	"github.com/regionstack/regionstack/internal/rigs/lab"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestLabScaling(t *testing.T) {
	l := lab.Open(t)
	auth, _ := addProject(t, l)
	nova, neutron := l.Compute(t, "west-admin"), l.Network(t, "west-admin")
	octavia := must(openstack.NewLoadBalancerV2(l.Provider(t, "west-admin"), gophercloud.EndpointOpts{Region: "west"}))(t)
	project := auth.ProjectID
	deleteLater(t, neutron, "quotas", project)
	deleteLater(t, octavia, "lbaas/quotas", project)

	s := &scaling{hugeFlavor: create(t, nova, "flavors", "flavor", object{"name": "huge-" + project, "vcpus": 1, "ram": hugeRAM, "disk": 1})}
	s.region, s.projectID, s.image = "west", project, l.IDs(t, "west").Image
	s.flavor = create(t, nova, "flavors", "flavor", object{"name": "sized-" + project, "vcpus": sizedCPUs, "ram": sizedRAM, "disk": sizedDisk})
	request(t, nova, http.MethodPost, "flavors/"+s.flavor+"/os-extra_specs", object{"extra_specs": object{"hw:cpu_sockets": "1"}})

	set := func(q openstacktest.Quota) {
		request(t, nova, http.MethodPut, "os-quota-sets/"+project, object{"quota_set": object{
			"instances": cmp.Or(q.Servers, -1), "cores": cmp.Or(q.Cores, -1), "ram": cmp.Or(q.RAMMiB, -1),
			"server_group_members": cmp.Or(q.ServerGroupMembers, -1),
		}})
		request(t, neutron, http.MethodPut, "quotas/"+project, object{"quota": object{"port": cmp.Or(q.Ports, -1), "force": true}})
		request(t, octavia, http.MethodPut, "lbaas/quotas/"+project, object{"quota": object{"loadbalancer": cmp.Or(q.LoadBalancers, -1)}})
	}
	set(openstacktest.Quota{})
	s.limit = func(t *testing.T, q openstacktest.Quota) {
		set(q)
		t.Cleanup(func() { set(openstacktest.Quota{}) })
	}
	s.run(t, auth, l.Region(t, "west-other").Auth)
}
