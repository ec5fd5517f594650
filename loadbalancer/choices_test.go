package loadbalancer_test

import (
	"io"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

func external(name, cidr string, isReachable bool) openstacktest.Network {
	return openstacktest.Network{Name: name, External: true, NoRouter: !isReachable, Subnets: []openstacktest.Subnet{{Prefix: netip.MustParsePrefix(cidr)}}}
}

func TestTheFloatingIPComesFromANetworkThatCanBeReached(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		west := w.cloud.Region("west")
		for _, region := range []*openstacktest.Region{w.east, west} {
			region.DeleteNetwork("public")
			region.AddNetwork(external("campus", "198.51.100.0/24", false))
		}
		w.start()
		w.web()
		assert.Contains(w.t, w.events("web"), "choose others with floating-network-id and subnet-id")

		w.east.AddNetwork(external("internet", "203.0.113.0/24", true))
		west.AddNetwork(external("internet", "192.0.2.0/24", true))
		outlastBackOff()
		assert.Equal(w.t, "internet", w.east.FloatingIPs()[0].Network, "the default region tries them in turn")

		w.annotate("region=east,west")
		assert.Contains(w.t, w.events("web"), "floating-network-id could be any of")
		west.AddRouter(openstacktest.Router{Gateway: "internet"})
		outlastBackOff()
		assert.Equal(w.t, "internet", west.FloatingIPs()[0].Network, "a router shows which it is")
	})
}

func TestTheSubnetOfTheAddressThatIsAskedForIsChosen(t *testing.T) {
	t.Parallel()
	withNetworks(t, "among the Nodes' subnets", in("east"), func(w *world) {
		w.join("east", "front-1", func(s *openstacktest.Server) { s.Ports = []openstacktest.Port{{Network: "front"}} })
		w.start()
		w.web(internalAnnotation+"=true", "load-balancer-ip=172.20.0.77")
		assert.Equal(w.t, []string{"172.20.0.77"}, w.Addresses("web"))
	})
}

func TestAPublicBalancerGoesInTheNodesSubnetThatHasARouter(t *testing.T) {
	t.Parallel()
	withNetworks(t, "the second of two", in("east"), func(w *world) {
		w.join("east", "front-1", func(s *openstacktest.Server) { s.Ports = []openstacktest.Port{{Network: "front"}} })
		w.east.AddRouter(openstacktest.Router{Networks: []string{"front"}, Gateway: "public"})
		w.start()
		w.web()
		assert.Equal(w.t, "front4", w.vipSubnet())
	})
}

// joinOnTwoNetworks adds a Node whose second address is in front.
func (w *world) joinOnTwoNetworks(name string) (first, second string) {
	w.join("east", name, func(s *openstacktest.Server) { s.Ports = append(s.Ports, openstacktest.Port{Network: "front"}) })
	ports := w.servers[name].Ports
	w.EditNode(name, func(n *corev1.Node) {
		n.Status.Addresses = append(n.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ports[1].FixedIPs[0].String()})
	})
	return ports[0].FixedIPs[0].String() + " nodes", ports[1].FixedIPs[0].String() + " front4"
}

// memberAt describes a member of port 80 as ADDRESS SUBNET.
func (w *world) memberAt(name string) string {
	for _, m := range w.port(80).Pool.Members {
		if m.Name == name {
			return m.Address.String() + " " + w.subnetName(m.SubnetID)
		}
	}
	return ""
}

func TestAMembersAddressAndSubnetBelongTogether(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config     []string
		annotation string
		isOnFront  bool
	}{
		"member-subnet-id":                        {nil, "member-subnet-id=<front4>", true},
		"the config's subnet-id":                  {[]string{"subnet-id=<front4>"}, "class=", true},
		"the subnet of an ovn balancer":           {[]string{"lb-provider=ovn"}, "subnet-id=<front4>", true},
		"an amphora plugs into the Node's subnet": {nil, "subnet-id=<front4>", false},
	} {
		withNetworks(t, name, in("east"), func(w *world) {
			first, second := w.joinOnTwoNetworks("both")
			w.run(c.config...)
			w.web(c.annotation)
			want := first
			if c.isOnFront {
				want = second
			}
			assert.Equal(w.t, want, w.memberAt("both"))
			w.assertSilent()
		})
	}
	withNetworks(t, "a member moves only for member-subnet-id", in("east"), func(w *world) {
		first, second := w.joinOnTwoNetworks("both")
		w.start()
		w.web()
		w.EditNode("both", func(n *corev1.Node) { slices.Reverse(n.Status.Addresses) })
		w.run("subnet-id=<front4>")
		assert.Equal(w.t, first, w.memberAt("both"))
		w.annotate("member-subnet-id=<front4>")
		assert.Equal(w.t, second, w.memberAt("both"))
	})
}

func TestNoWorkIsSkippedInSilence(t *testing.T) {
	t.Parallel()
	for says, prepare := range map[string]func(*world, *corev1.Service){
		`1 Nodes get no security group, since no port of a known server has their address: ["east-1"]`: func(w *world, _ *corev1.Service) {
			w.configure(manageGroups)
			w.EditNode("east-1", func(n *corev1.Node) { n.Spec.ProviderID = "rke2://east-1" })
		},
		`1 Nodes are not added, since no region has their server: ["east-1"]`: func(w *world, _ *corev1.Service) {
			w.east.DeleteServer(w.servers["east-1"].ID)
			w.EditNode("east-1", func(n *corev1.Node) {
				n.Labels = nil
				n.Spec.ProviderID = ""
			})
		},
		"port 80/TCP has no node port": func(_ *world, svc *corev1.Service) { svc.Spec.AllocateLoadBalancerNodePorts = new(false) },
		"no Node fits node-selector": func(w *world, svc *corev1.Service) {
			annotated("node-selector=role=edge", "subnet-id="+w.east.Network("private").Subnets[0].ID)(svc)
		},
		"proxy-protocol holds only for TCP ports": func(_ *world, svc *corev1.Service) {
			annotated("proxy-protocol=true")(svc)
			svc.Spec.Ports[0].Protocol = corev1.ProtocolUDP
		},
		"health-monitor-delay has no effect without a health monitor": func(_ *world, svc *corev1.Service) { annotated("health-monitor-delay=9")(svc) },
		"no balancer has that Service's mark":                         func(_ *world, svc *corev1.Service) { annotated("adopt=nobody")(svc) },
	} {
		t.Run(says, func(t *testing.T) {
			inWorld(t, in("east", "west"), func(w *world) {
				svc := service("web")
				prepare(w, svc)
				w.start()
				w.create(svc)
				assert.Contains(w.t, w.events("web"), says)
			})
		})
	}
}

func TestAServiceThatNeverGotABalancerGoesWithoutOctavia(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.Regions[0].NoOctavia = true
	inWorld(t, opts, func(w *world) {
		w.start()
		w.web()
		require.Contains(w.t, w.Condition("web", synced).Message, "use-octavia")
		w.remove("web")
	})
}

func TestAnInternalServiceNeedsNoFloatingIPsInNeutron(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.east.DisableExtensions("router")
		w.east.Fail(openstacktest.Fault{Path: "/floatingips", Status: http.StatusNotFound})
		w.start()
		w.web(internalAnnotation + "=true")
		assert.Equal(w.t, []string{w.eastBalancer().VIP.String()}, w.Addresses("web"))
		w.remove("web")
	})
}

// frugalLBaaS is a Neutron-LBaaS that does no more than it must.
type frugalLBaaS struct {
	next   http.RoundTripper
	region *openstacktest.Region
}

func (f frugalLBaaS) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := func(status int, body string) (*http.Response, error) {
		return &http.Response{StatusCode: status, Request: req, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
	switch {
	case strings.HasSuffix(req.URL.Path, "/statuses"):
		return reply(http.StatusOK, `{"statuses": null}`)
	case req.URL.Query().Has("loadbalancer_id"):
		return reply(http.StatusBadRequest, `{}`)
	case req.Method == http.MethodDelete && f.isInUse(path.Base(req.URL.Path)):
		return reply(http.StatusConflict, `{}`)
	}
	return f.next.RoundTrip(req)
}

// isInUse is true for a pool with members, and for a balancer with a floating IP.
func (f frugalLBaaS) isInUse(id string) bool {
	for _, b := range f.region.LoadBalancers() {
		hasAddress := slices.ContainsFunc(f.region.FloatingIPs(), func(ip openstacktest.FloatingIP) bool { return ip.PortID == b.PortID })
		hasMembers := slices.ContainsFunc(b.Listeners, func(l openstacktest.Listener) bool {
			return l.Pool != nil && l.Pool.ID == id && len(l.Pool.Members) > 0
		})
		if hasMembers || (b.ID == id && hasAddress) {
			return true
		}
	}
	return false
}

func TestNeutronLBaaSNeedsOnlyWhatEveryVendorHas(t *testing.T) {
	t.Parallel()
	onLBaaS(t, func(r *rig) {
		r.wire.next = frugalLBaaS{r.wire.next, r.east}
		svc := service("web", "keep-floatingip=true")
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 443})
		r.create(svc)
		r.join("east", "east-3")
		r.converge("web")
		assert.Len(r.t, r.port(443).Pool.Members, 3)
		r.remove("web")
		assert.Empty(r.t, r.east.LoadBalancers())
		assert.Len(r.t, r.east.FloatingIPs(), 1)
	})
}
