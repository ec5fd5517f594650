//go:build e2e && linux

package e2e_test

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/quotas"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// leakedPorts returns the IDs of the ports that Octavia has made in a network for balancers that do not exist.
func (s *site) leakedPorts(t *testing.T, networkID string) (ids []string) {
	t.Helper()
	balancers := s.balancers(t, "")
	for _, p := range listAll(t, ports.List(s.neutron, ports.ListOpts{NetworkID: networkID}), ports.ExtractPorts, func(p ports.Port) bool {
		isVIP := strings.HasPrefix(p.Name, "octavia-lb-") || strings.HasPrefix(p.Name, "ovn-lb-vip-")
		isOfAmphora := strings.HasPrefix(p.DeviceOwner, "compute:")
		return isVIP && !isOfAmphora && !slices.ContainsFunc(balancers, func(b loadbalancers.LoadBalancer) bool { return b.VipPortID == p.ID })
	}) {
		ids = append(ids, p.ID)
	}
	return ids
}

// limitMembers sets the project's quota of members, until the end of the test. -1 means no limit.
func (c *cluster) limitMembers(t *testing.T, region string, most int) {
	t.Helper()
	admin, err := openstack.NewLoadBalancerV2(c.Provider(t, region+"-admin"), gophercloud.EndpointOpts{Region: region})
	require.NoError(t, err)
	set := func(most int) {
		require.NoError(t, quotas.Update(context.Background(), admin, c.IDs(t, region).Project, quotas.UpdateOpts{Member: &most}).Err)
	}
	t.Cleanup(func() { set(-1) })
	set(most)
}

func TestWhatOctaviaRefusesLeaksNothing(t *testing.T) {
	const nodePort = 31200
	c := newCluster(t)
	east := c.site(t, "east")
	network := routedNetwork(t, east.neutron, east.ids.Router, map[gophercloud.IPVersion]string{4: "10.81.0.0/24", 6: "fd00:81::/64"})
	t.Cleanup(func() {
		for _, id := range east.leakedPorts(t, network) {
			assert.NoError(t, ports.Delete(context.Background(), east.neutron, id).Err)
		}
	})
	nodes := c.servers(t, "east", 2, servers.Network{UUID: network})
	both := c.service(t, "both", east)
	ovn := launch{conf: global("", c.Region(t, "east")) + "[LoadBalancer]\nlb-provider = ovn\n"}
	ccm := c.start(t, ovn)
	for _, server := range nodes {
		c.Serve(t, "east", server.Name, nodePort, nodePort+1)
		c.join(t, server)
	}

	step(t, "ovn, with ROUND_ROBIN", func(t *testing.T) {
		ccm.apply(t, both, listening(tcp(80)), withoutKubeProxy(nodePort), annotated("lb-method", "ROUND_ROBIN"))
		address := both.awaitAddress(t)
		both.awaitStatus(t, address)
		awaitAnswers(t, c.Outside(lab.ClientA), httpURL(address, 80), nodes...)
		assert.Empty(t, east.leakedPorts(t, network))
		both.delete(t)
	})

	c.limitMembers(t, "east", 1)
	octavia := c.tail(t, "east", "octavia")
	refusals := func() int { return len(regexp.MustCompile(`HTTP/1\.1" 403 `).FindAllString(octavia(t), -1)) }
	for _, provider := range []string{"amphora", "ovn"} {
		greedy := c.service(t, "greedy", east)
		// Each edit makes the controller try again at once.
		for edit := range 5 {
			before := refusals()
			greedy.write(t, annotated("lb-provider", provider), listening(tcp(80)), withoutKubeProxy(nodePort+1), func(svc *corev1.Service) {
				metav1.SetMetaDataAnnotation(&svc.ObjectMeta, "example.com/edit", strconv.Itoa(edit))
			})
			await(t, "one more refusal", func() bool { return refusals() > before })
			if edit%2 == 1 {
				ccm.stop(t)
				ccm = c.start(t, ovn)
			}
		}
		assert.Empty(t, east.leakedPorts(t, network), provider)
		if provider == "ovn" {
			c.limitMembers(t, "east", 2)
			awaitAnswers(t, c.Outside(lab.ClientA), httpURL(greedy.awaitAddress(t), 80), nodes...)
			assert.Empty(t, east.leakedPorts(t, network))
		}
		greedy.delete(t)
		assert.Empty(t, east.leakedPorts(t, network), provider)
		assert.Empty(t, greedy.leftovers(t, east), provider)
	}
}
