package regionstack_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

const (
	routePass = 10 * time.Second
	podsA     = "10.244.1.0/24"
	podsB     = "10.244.2.0/24"
)

// routed is a world of one region, whose router joins the dual-stack network
// "private" and the network "other".
type routed struct {
	*world
	region   *openstacktest.Region
	routerID string
}

// withRouter runs a test with atomic calls, and again with whole lists.
func withRouter(t *testing.T, maxRoutes int, test func(*testing.T, *routed)) {
	for name, disabled := range map[string][]string{"atomic": nil, "whole list": {"extraroute-atomic"}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newRouted(t, maxRoutes)
				w.region.DisableExtensions(disabled...)
				test(t, w)
			})
		})
	}
}

func newRouted(t *testing.T, maxRoutes int) *routed {
	w := &routed{world: newWorld(t, openstacktest.Options{Latency: time.Millisecond})}
	w.region = w.openstack.Region("RegionOne")
	w.region.AddSubnet("private", openstacktest.Subnet{Prefix: netip.MustParsePrefix("fd00:1::/64")})
	w.region.AddSubnet("other", openstacktest.Subnet{Prefix: netip.MustParsePrefix("192.168.0.0/24")})
	w.routerID = w.region.AddRouter(openstacktest.Router{Networks: []string{"private", "other"}, MaxRoutes: maxRoutes}).ID
	return w
}

func (w *routed) cloud() *regionstack.Cloud {
	cfg := w.openstack.Config()
	cfg.Regions[0].Route.RouterID = w.routerID
	cloud, err := regionstack.New(cfg, regionstack.Options{Regions: regions.Options{Transport: w.openstack.Transport()}})
	require.NoError(w.t, err)
	return cloud
}

// run starts a controller manager, and returns halfway between two passes.
func (w *routed) run() (stop func()) {
	stop = w.Start(w.cloud(), kubesim.Options{ClusterCIDRs: []string{"10.244.0.0/16", "fd00:244::/56"}})
	w.t.Cleanup(func() {
		stop()
		pass(2 * time.Minute)
	})
	pass(routePass * 3 / 2)
	return stop
}

// join adds a server and its initialised Node.
func (w *routed) join(name, network string, podCIDRs ...string) openstacktest.Server {
	s := w.region.AddServer(name, func(s *openstacktest.Server) { s.Ports[0].Network = network })
	w.register(s, podCIDRs...)
	return s
}

func (w *routed) register(s openstacktest.Server, podCIDRs ...string) {
	node := kubesim.Joined(s.Name, "openstack:///"+s.ID)
	node.Spec.PodCIDRs, node.Status.Addresses = podCIDRs, internalAddresses(s)
	w.AddNode(node)
}

func internalAddresses(s openstacktest.Server) (all []corev1.NodeAddress) {
	for _, p := range s.Ports {
		for _, a := range p.FixedIPs {
			all = append(all, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: a.String()})
		}
	}
	return all
}

func (w *routed) leave(name string) {
	require.NoError(w.t, w.Client.CoreV1().Nodes().Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

func route(cidr, nextHop string) openstacktest.Route {
	return openstacktest.Route{Destination: netip.MustParsePrefix(cidr), NextHop: netip.MustParseAddr(nextHop)}
}

func routeTo(cidr string, s openstacktest.Server) openstacktest.Route {
	ips := s.Ports[0].FixedIPs
	i := slices.IndexFunc(ips, func(a netip.Addr) bool { return a.Is6() == strings.Contains(cidr, ":") })
	return route(cidr, ips[i].String())
}

func (w *routed) hasRoutes(want ...openstacktest.Route) {
	w.t.Helper()
	assert.ElementsMatch(w.t, want, w.region.Routers()[0].Routes)
}

func (w *routed) hasPairs(s openstacktest.Server, want ...string) {
	w.t.Helper()
	ports := w.region.Ports()
	i := slices.IndexFunc(ports, func(p openstacktest.Port) bool { return p.ID == s.Ports[0].ID })
	assert.ElementsMatch(w.t, prefixes(want), ports[i].AddressPairs)
}

func (w *routed) addRoutes(routes ...openstacktest.Route) {
	w.region.UpdateRouter(w.routerID, func(r *openstacktest.Router) { r.Routes = append(r.Routes, routes...) })
}

func (w *routed) addPairs(s openstacktest.Server, cidrs ...string) {
	w.region.UpdatePort(s.Ports[0].ID, func(p *openstacktest.Port) { p.AddressPairs = append(p.AddressPairs, prefixes(cidrs)...) })
}

func prefixes(cidrs []string) (all []netip.Prefix) {
	for _, cidr := range cidrs {
		all = append(all, netip.MustParsePrefix(cidr))
	}
	return all
}

func (w *routed) reachable(name string) bool {
	return slices.ContainsFunc(w.Node(name).Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionFalse
	})
}

// routeFailures returns the text of the events about routes that were not made.
func (w *routed) routeFailures() (text string) {
	events, err := w.Client.CoreV1().Events("").List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	for _, e := range events.Items {
		if e.Reason == "FailedToCreateRoute" {
			text += e.Message + "\n"
		}
	}
	return text
}

// nextPass returns the requests of one pass, as method and resource.
func (w *routed) nextPass() map[string]int {
	w.openstack.ResetRequests()
	pass(routePass)
	counts := map[string]int{}
	for _, r := range w.requests() {
		counts[r.Method+" "+strings.Split(r.Path, "/")[1]]++
	}
	return counts
}

func TestRoutesNeedARouterAndSyncedNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newRouted(t, 0)
		cloud := w.cloud()
		routes, ok := cloud.Routes()
		require.True(t, ok)
		_, err := routes.ListRoutes(t.Context(), "kubernetes")
		require.ErrorContains(t, err, "Nodes are not known yet")
		cloud.SetInformers(informers.NewSharedInformerFactory(w.Client, 0))
		_, err = routes.ListRoutes(t.Context(), "kubernetes")
		require.ErrorContains(t, err, "Nodes are not known yet")
		assert.Empty(t, w.openstack.Requests())

		w.routerID = ""
		routes, ok = w.cloud().Routes()
		assert.False(t, ok)
		assert.Nil(t, routes)
	})
}

func TestRoutesExplainACloudThatCannotHoldThem(t *testing.T) {
	for want, spoil := range map[string]func(*routed){
		"router-id must be the ID of a router": func(w *routed) { w.routerID = "router" },
		"have the CNI route pods":              func(w *routed) { w.region.DisableExtensions("extraroute", "extraroute-atomic") },
	} {
		synctest.Test(t, func(t *testing.T) {
			w := newRouted(t, 0)
			spoil(w)
			cloud := w.cloud()
			defer w.Start(cloud, kubesim.Options{})()
			pass(time.Second)
			routes, _ := cloud.Routes()
			_, err := routes.ListRoutes(t.Context(), "kubernetes")
			assert.ErrorContains(t, err, want)
		})
	}
}

func TestRoutesFollowNodesAndSpareStrangers(t *testing.T) {
	withRouter(t, 0, func(t *testing.T, w *routed) {
		const podsA6 = "fd00:244:0:1::/64"
		a, b := w.join("a", "private", podsA, podsA6), w.join("b", "private", podsB)
		w.addPairs(a, "10.1.0.200/32")
		strangers := []openstacktest.Route{
			route("10.244.77.0/24", "192.168.0.9"), // a cluster with our range, on its own subnet
			route("10.245.1.0/24", "10.1.0.99"),    // a cluster with its own range, on our subnet
			route("10.244.0.0/14", "10.1.0.98"),    // a VPN, which starts where our range does
			route("10.244.9.5/24", "10.1.0.98"),
			routeTo("10.244.128.0/17", a),
		}
		w.addRoutes(append(strangers, route("10.244.3.0/24", "10.1.0.97"))...)
		w.run()
		w.hasRoutes(append(strangers, routeTo(podsA, a), routeTo(podsA6, a), routeTo(podsB, b))...)
		w.hasPairs(a, "10.1.0.200/32", podsA, podsA6)
		w.hasPairs(b, podsB)
		assert.True(t, w.reachable("a"))
		assert.False(t, slices.ContainsFunc(w.requests(), func(r openstacktest.Request) bool { return r.Status == http.StatusPreconditionFailed }),
			"the two families of a Node take turns at its port")
		assert.Equal(t, map[string]int{"GET routers": 1, "GET ports": 1}, w.nextPass())

		w.leave("a")
		w.region.DeleteServer(b.ID)
		w.SetReady("b", corev1.ConditionUnknown)
		pass(2 * routePass)
		w.hasRoutes(strangers...)
		w.hasPairs(a, "10.1.0.200/32")
		assert.Empty(t, w.routeFailures())
	})
}

func TestRouteFollowsAChangedAddress(t *testing.T) {
	for name, change := range map[string]func(*openstacktest.Server){
		"same port":    func(s *openstacktest.Server) { s.Ports[0].FixedIPs = nil },
		"other subnet": func(s *openstacktest.Server) { s.Ports = append([]openstacktest.Port{{Network: "other"}}, s.Ports...) },
		"added address": func(s *openstacktest.Server) {
			s.Ports[0].FixedIPs = append([]netip.Addr{netip.MustParseAddr("10.1.9.9")}, s.Ports[0].FixedIPs...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRouter(t, 1, func(t *testing.T, w *routed) {
				a := w.join("a", "private", podsA)
				w.run()
				moved, node := w.region.UpdateServer(a.ID, change), w.Node("a")
				node.Status.Addresses = internalAddresses(moved)
				_, err := w.Client.CoreV1().Nodes().UpdateStatus(t.Context(), node, metav1.UpdateOptions{})
				require.NoError(t, err)
				pass(routePass)
				require.NotEqual(t, routeTo(podsA, a), routeTo(podsA, moved))
				w.hasRoutes(routeTo(podsA, moved))
				w.hasPairs(moved, podsA)
				if len(moved.Ports) > 1 {
					w.hasPairs(a)
				}
				assert.Empty(t, w.routeFailures())
			})
		})
	}
}

func TestRoutesAreMendedAfterAStopAtAnyWrite(t *testing.T) {
	// A range passes from one living server to another in four writes.
	for done := range 4 {
		for _, joinerStays := range []bool{true, false} {
			t.Run(fmt.Sprint(done, " writes, the new Node stays: ", joinerStays), func(t *testing.T) {
				withRouter(t, 0, func(t *testing.T, w *routed) {
					old, b := w.join("old", "private", podsA), w.join("b", "private", podsB)
					stop := w.run()
					w.leave("old")
					joiner := w.join("new", "private", podsA)
					w.region.Fail(openstacktest.Fault{Method: http.MethodPut, Skip: done, Status: http.StatusForbidden})
					pass(routePass)
					require.False(t, w.reachable("new"))
					stop()
					w.region.Recover()

					routes, pairs := []openstacktest.Route{routeTo(podsB, b), routeTo(podsA, joiner)}, []string{podsA}
					if !joinerStays {
						w.leave("new")
						routes, pairs = routes[:1], nil
					}
					w.run()
					w.hasRoutes(routes...)
					w.hasPairs(joiner, pairs...)
					w.hasPairs(old)
				})
			})
		}
	}
}

func TestTwoHundredRoutesAtOnce(t *testing.T) {
	withRouter(t, 200, func(t *testing.T, w *routed) {
		var want []openstacktest.Route
		for i := range 200 {
			cidr := fmt.Sprintf("10.244.%d.0/24", i)
			want = append(want, routeTo(cidr, w.join(fmt.Sprint("node-", i), "private", cidr)))
		}
		w.run()
		w.hasRoutes(want...)
		assert.Empty(t, w.routeFailures())
		writes := slices.DeleteFunc(w.requests(), func(r openstacktest.Request) bool { return r.Method == http.MethodGet })
		assert.Len(t, writes, 2*200, "no write was repeated")
		assert.Equal(t, map[string]int{"GET routers": 1, "GET ports": 3}, w.nextPass())
	})
}

func TestRoutesAndPairsSurviveARivalWriter(t *testing.T) {
	withRouter(t, 0, func(t *testing.T, w *routed) {
		w.run()
		a, vpn := w.join("a", "private", podsA), route("172.16.0.0/12", "10.1.0.98")
		releaseRouter := w.region.Fail(openstacktest.Fault{Method: http.MethodPut, Path: "/routers", Frozen: true})
		releasePort := w.region.Fail(openstacktest.Fault{Method: http.MethodPut, Path: "/ports", Frozen: true})
		pass(routePass)
		w.addRoutes(vpn)
		releaseRouter()
		pass(time.Second)
		w.addPairs(a, "10.1.0.200/32")
		releasePort()
		pass(time.Second)
		w.hasRoutes(vpn, routeTo(podsA, a))
		w.hasPairs(a, "10.1.0.200/32", podsA)
	})
}

func TestRoutesWithoutPairs(t *testing.T) {
	for _, portSecurity := range []bool{false, true} {
		withRouter(t, 0, func(t *testing.T, w *routed) {
			a := w.region.AddServer("a", func(s *openstacktest.Server) { s.Ports[0].NoPortSecurity = !portSecurity })
			if portSecurity {
				w.region.DisableExtensions("allowed-address-pairs")
			}
			w.register(a, podsA)
			w.run()
			w.hasRoutes(routeTo(podsA, a))
			assert.Empty(t, w.routeFailures())
			assert.Equal(t, 1, w.nextPass()["GET routers"], "the route counts as complete")
		})
	}
}

func TestRoutesLeaveUnmanagedNodesAlone(t *testing.T) {
	withRouter(t, 0, func(t *testing.T, w *routed) {
		a := w.join("a", "private", podsA)
		metal, optedOut := kubesim.Joined("metal", "metal3://m"), kubesim.Joined("out", "openstack:///"+w.region.AddServer("out").ID)
		metal.Spec.PodCIDRs, optedOut.Spec.PodCIDRs = []string{podsB}, []string{"10.244.3.0/24"}
		optedOut.Labels = map[string]string{instances.LabelUnmanaged: "true"}
		w.AddNode(metal)
		w.AddNode(optedOut)
		byHand := route(podsB, "10.1.0.98")
		w.addRoutes(byHand)
		w.run()
		w.hasRoutes(byHand, routeTo(podsA, a))
		assert.True(t, w.reachable("metal") && w.reachable("out"))
		assert.Equal(t, map[string]int{"GET routers": 1, "GET ports": 1}, w.nextPass())
	})
}

func TestRouteThatCannotBeMadeSaysWhy(t *testing.T) {
	for want, add := range map[string]func(w *routed){
		"raise Neutron's max_routes": func(w *routed) {
			var full []openstacktest.Route
			for i := range 29 {
				full = append(full, route(fmt.Sprintf("172.16.%d.0/24", i), "10.1.0.98"))
			}
			w.addRoutes(full...)
			w.join("b", "private", podsB)
		},
		"raise Neutron's max_allowed_address_pair": func(w *routed) {
			var full []string
			for i := range 10 {
				full = append(full, fmt.Sprintf("172.16.0.%d/32", i))
			}
			w.addPairs(w.join("b", "private", podsB), full...)
		},
		"already sends this range to 192.168.0.9": func(w *routed) {
			w.addRoutes(route(podsB, "192.168.0.9"))
			w.join("b", "private", podsB)
		},
		"attach the Node's subnet to the router": func(w *routed) { w.join("b", "unrouted", podsB) },
		`"a" has the same pod range`:             func(w *routed) { w.join("b", "private", podsA) },
		"has no port with the Node's address": func(w *routed) {
			b := w.region.AddServer("b")
			b.Ports = w.region.AddServer("a stranger's").Ports
			w.register(b, podsB)
		},
	} {
		t.Run(want, func(t *testing.T) {
			withRouter(t, 0, func(t *testing.T, w *routed) {
				a := w.join("a", "private", podsA)
				w.run()
				add(w)
				before := w.region.Routers()[0].Routes
				pass(2 * routePass)
				assert.Contains(t, w.routeFailures(), want)
				assert.False(t, w.reachable("b"))
				assert.True(t, w.reachable("a"))
				assert.Subset(t, w.region.Routers()[0].Routes, append(before, routeTo(podsA, a)))
			})
		})
	}
}
