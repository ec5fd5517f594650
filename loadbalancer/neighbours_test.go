package loadbalancer_test

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestEachMemberIsInTheSubnetOfItsOwnPort(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		east := r.cloud.Region("east")
		subnetOf := func(network string) string { return east.Network(network).Subnets[0].ID }
		// Three networks share a range, and the Node's port is neither the first nor the last at its address.
		at := func(network string) func(*openstacktest.Server) {
			east.AddSubnet(network, openstacktest.Subnet{Prefix: netip.MustParsePrefix("172.20.0.0/24")})
			return func(s *openstacktest.Server) {
				s.Ports[0].Network, s.Ports[0].FixedIPs = network, []netip.Addr{netip.MustParseAddr("172.20.0.9")}
			}
		}
		east.AddServer("older", at("before"))
		r.join("east", "east-3", at("own"))
		east.AddServer("newer", at("after"))

		r.create(service("web"))
		got := map[string]string{}
		for _, m := range r.balancer("east").Listeners[0].Pool.Members {
			got[m.Name] = m.SubnetID
		}
		assert.Equal(r.t, map[string]string{"east-1": subnetOf("private"), "east-2": subnetOf("private"), "east-3": subnetOf("own")}, got)
	})
}

func TestANodeWithoutAnAddressIsSkippedAndNamed(t *testing.T) {
	t.Parallel()
	withNetworks(t, "the members stay", in("east"), func(s *world) {
		s.run()
		s.web()
		before := s.port(80).Pool.Members
		portless := s.east.AddServer("mute", func(server *openstacktest.Server) { server.Ports = nil })
		s.AddNode(kubesim.Joined("mute", "openstack://east/"+portless.ID))
		s.join("east", "east-3")
		s.settle()
		assert.Equal(s.t, "east-1 east-2 east-3", s.members())
		assert.Subset(s.t, s.port(80).Pool.Members, before)
		assert.Contains(s.t, s.events("web"), `no IPv4 address, and are not added: ["mute"]`)
	})
}

func TestTagsOfOthersStay(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(service("web"))
		before := r.cloud.Region("east").UpdateLoadBalancer(r.balancer("east").ID, func(b *openstacktest.LoadBalancer) {
			b.Tags, b.Listeners[0].Tags = append(b.Tags, "billing"), append(b.Listeners[0].Tags, "audit")
		})
		r.assertConverged("web")
		guest := kubesim.Balanced("guest", 81)
		annotated("load-balancer-id=" + before.ID)(guest)
		r.create(guest)
		assert.Subset(r.t, r.balancer("east").Tags, before.Tags)
		r.remove("guest")
		assert.ElementsMatch(r.t, before.Tags, r.balancer("east").Tags)
	})
}

func TestGuestsThatJoinAtOnceKeepTheirTags(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.configure(func(c *config.LoadBalancer) { c.MaxShared = 3 })
		r.boot()
		r.create(service("web"))
		// Octavia has no revisions, so a slow write would undo a tag that came meanwhile.
		r.cloud.Region("east").Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Method: http.MethodPut, Delay: 5 * time.Second, Times: 1})
		var joining sync.WaitGroup
		for name, port := range map[string]int32{"one": 81, "two": 82} {
			guest := service(name, "load-balancer-id="+r.note("load-balancer-id"))
			guest.Spec.Ports[0].Port = port
			r.submit(guest)
			joining.Go(func() { assert.NoError(r.t, r.try(name)) })
		}
		joining.Wait()
		assert.Subset(r.t, r.balancer("east").Tags, []string{"kube_service_kubernetes_default_one", "kube_service_kubernetes_default_two"})
	})
}

func TestANewRuleComesBeforeTheOldOneGoes(t *testing.T) {
	t.Parallel()
	withNetworks(t, "on ovn", in("east"), func(s *world) {
		s.setNodeRules()
		s.run("manage-security-groups=true", "lb-provider=ovn")
		s.webWith(withRanges("192.0.2.0/24"))
		s.cloud.ResetRequests()
		s.edit("web", withRanges("192.0.2.0/23"))
		var methods []string
		for _, write := range s.writes() {
			if method, path, _ := strings.Cut(write, " "); strings.HasPrefix(path, "/security-group-rules") {
				methods = append(methods, method)
			}
		}
		assert.Equal(s.t, []string{http.MethodPost, http.MethodDelete}, methods)
	})
}

// unfiltered is a Neutron that ignores the filters of a list of floating IPs.
type unfiltered struct{ http.RoundTripper }

func (u unfiltered) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.HasSuffix(req.URL.Path, "/floatingips") {
		req = req.Clone(req.Context())
		req.URL.RawQuery = ""
	}
	return u.RoundTripper.RoundTrip(req)
}

func TestAnIgnoredFilterTakesNoStrangersAddress(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		east := r.cloud.Region("east")
		east.AddFloatingIP(openstacktest.FloatingIP{PortID: r.servers["east-1"].Ports[0].ID})
		east.AddFloatingIP(openstacktest.FloatingIP{})
		strangers := east.FloatingIPs()
		r.wire.next = unfiltered{r.wire.next}

		r.create(service("web"))
		all := east.FloatingIPs()
		own := slices.IndexFunc(all, func(ip openstacktest.FloatingIP) bool { return ip.PortID == r.balancer("east").PortID })
		require.GreaterOrEqual(r.t, own, 0, "the balancer has no floating IP")
		assert.Equal(r.t, []string{all[own].Address.String()}, r.Addresses("web"))
		r.remove("web")
		assert.Equal(r.t, strangers, east.FloatingIPs())
	})
}
