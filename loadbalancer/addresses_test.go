package loadbalancer_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

func withAddress(address string) func(*corev1.Service) {
	return func(svc *corev1.Service) { svc.Spec.LoadBalancerIP = address }
}

func TestFloatingIPs(t *testing.T) {
	t.Parallel()
	withNetworks(t, "only ours are released", in("east"), func(s *world) {
		own := []openstacktest.FloatingIP{s.east.AddFloatingIP(openstacktest.FloatingIP{}), s.east.AddFloatingIP(openstacktest.FloatingIP{})}
		s.run()
		s.web()
		assert.Len(s.t, s.east.FloatingIPs(), 3)
		for _, ip := range own {
			s.edit("web", withAddress(ip.Address.String()))
			assert.Equal(s.t, []string{ip.Address.String()}, s.Addresses("web"))
			assert.Equal(s.t, "public", s.reachedAt())
			assert.Len(s.t, s.east.FloatingIPs(), 2)
		}
		s.annotate(internalAnnotation + "=true")
		assert.Equal(s.t, "vip", s.reachedAt())
		s.remove("web")
		assert.ElementsMatch(s.t, own, s.east.FloatingIPs())
	})
	withNetworks(t, "a kept one outlives its next Service", in("east"), func(s *world) {
		s.run()
		s.web("keep-floatingip=true")
		kept := s.Addresses("web")
		s.remove("web")
		s.webWith(withAddress(kept[0]))
		assert.Equal(s.t, kept, s.Addresses("web"))
		s.remove("web")
		assert.Len(s.t, s.east.FloatingIPs(), 1)
	})
	withNetworks(t, "one that cannot be had costs nothing", in("east"), func(s *world) {
		busy := s.east.AddFloatingIP(openstacktest.FloatingIP{PortID: s.ids["port"]})
		s.run()
		s.web()
		before, addresses := s.east.FloatingIPs(), s.Addresses("web")
		for _, address := range []string{busy.Address.String(), "203.0.113.9"} {
			s.edit("web", withAddress(address))
			assert.Equal(s.t, before, s.east.FloatingIPs())
			assert.Equal(s.t, addresses, s.Addresses("web"))
			assert.Contains(s.t, s.events("web"), address)
		}
	})
	chosen := in("east")
	chosen.Regions[0].ChosenFloatingIPs = true
	withNetworks(t, "a chosen one is allocated", chosen, func(s *world) {
		s.run("floating-network-id=<outer>")
		s.webWith(withAddress("192.0.2.140"))
		assert.Equal(s.t, []string{"192.0.2.140"}, s.Addresses("web"))
		s.annotate("keep-floatingip=false")
		s.remove("web")
		s.assertNothingLeft()
	})
	withNetworks(t, "a full subnet is passed over", in("east"), func(s *world) {
		for a := netip.MustParseAddr("192.0.2.2"); a.As4()[3] < 63; a = a.Next() {
			s.east.AddFloatingIP(openstacktest.FloatingIP{Network: "outer", Address: a})
		}
		s.run("floating-network-id=<outer>", "floating-subnet-tags=a")
		s.web()
		assert.Equal(s.t, "green", s.reachedAt())
	})
	withNetworks(t, "no external network", in("east"), func(s *world) {
		s.east.DeleteNetwork("public")
		s.east.DeleteNetwork("outer")
		s.run()
		s.web()
		assert.Equal(s.t, "vip", s.reachedAt())
		assert.Contains(s.t, s.events("web"), "LoadBalancerForcedInternal")
	})
}

func TestEditsThatCannotBeAppliedSaySo(t *testing.T) {
	t.Parallel()
	withNetworks(t, "each", in("east"), func(s *world) {
		s.run("floating-network-id=<outer>")
		s.web()
		s.cloud.ResetRequests()
		for key, value := range map[string]string{
			"subnet-id": "<front4>", "network-id": "<front>", "port-id": "<port>", "flavor-id": "<port>",
			"availability-zone": "az2", "floating-network-id": "<public>",
		} {
			s.annotate(key + "=" + value)
			assert.Contains(s.t, s.events("web"), "LoadBalancerCannotChange: "+prefix+key+" is")
			s.annotate(key)
		}
		assert.Empty(s.t, s.writes())
	})
}

func TestSharedBalancers(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{"true", "false"}, {"false", "true"}} {
		same, other := internalAnnotation+"="+c[0], internalAnnotation+"="+c[1]
		withNetworks(t, "internal "+c[0], in("east"), func(s *world) {
			s.run("max-shared-lb=5")
			s.web(same)
			s.share("mixed", 81, other)
			assert.Contains(s.t, s.events("mixed"), "exposes all its ports or none")
			s.share("clash", 80, same)
			assert.Contains(s.t, s.events("clash"), "port 80/TCP")
			s.remove("mixed")
			s.remove("clash")

			dns := service("dns", same, "load-balancer-id="+s.eastBalancer().ID)
			dns.Spec.Ports[0].Protocol = corev1.ProtocolUDP
			s.create(dns)
			address := s.Addresses("web")
			assert.Equal(s.t, "80:TCP/TCP 80:UDP/UDP", s.ports())
			s.annotate(other)
			assert.Equal(s.t, address, s.Addresses("web"), "the founder cannot change it for both")
			s.assertSilent()
			s.remove("web")
			assert.Equal(s.t, "80:UDP/UDP", s.ports())
			assert.Equal(s.t, address, s.Addresses("dns"))
			s.remove("dns")
			s.assertNothingLeft()
		})
	}
}
