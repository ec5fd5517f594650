package loadbalancer_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestRangesStayWhileThePublicAddressDoes(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		edit   []string
		refuse bool
	}{
		"another fault":        {[]string{internalAnnotation + "=true", "class=typo"}, false},
		"internal is misspelt": {[]string{internalAnnotation + "=True"}, false},
		"a refused release":    {[]string{internalAnnotation + "=true"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				r.create(service("web", rangesAnnotation+"=192.0.2.0/24"))
				if tc.refuse {
					r.cloud.Region("east").Fail(openstacktest.Fault{Method: http.MethodDelete, Status: http.StatusForbidden})
				}
				r.EditService("web", annotated(append(tc.edit, rangesAnnotation)...))
				_ = r.try("web")
				assert.Equal(r.t, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, r.balancer("east").Listeners[0].AllowedCIDRs)
			})
		})
	}
}

func TestAnIDIsNeverTakenForALock(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.submit(service("web"))
		r.EditService("web", annotated("load-balancer-id=service/"+string(r.Service("web").UID)))
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Hour)
		defer cancel()
		_, err := r.lb.EnsureLoadBalancer(ctx, r.cluster, r.Service("web"), r.nodes())
		assert.ErrorContains(r.t, err, "no such balancer")
	})
}

func TestBalancersAreFoundAgainWithoutOurAnnotations(t *testing.T) {
	t.Parallel()
	onRig(t, in("east", "west"), func(r *rig) {
		r.create(service("web", "region=east,west"))
		west := r.Addresses("web")[1:]
		r.edit("web", func(svc *corev1.Service) { svc.Annotations = map[string]string{prefix + "region": "west"} })
		assert.Equal(r.t, west, r.Addresses("web"))
		assert.Empty(r.t, r.leftovers("east"))
	})
}

func TestANovaOutageCostsNoSecurityGroup(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = true })
		for _, n := range r.nodes() {
			r.dropNode(n.Name)
			n.Spec.ProviderID, n.ResourceVersion = "", ""
			r.AddNode(n)
		}
		r.boot()
		r.create(service("web"))
		require.Len(r.t, r.cloud.Region("east").SecurityGroups(), 2)
		r.cloud.Region("east").Fail(openstacktest.Fault{Service: openstacktest.Compute, Status: http.StatusServiceUnavailable})
		r.boot()
		r.cloud.ResetRequests()
		require.ErrorContains(r.t, r.sync("web"), "a Node's server cannot be found")
		assert.Empty(r.t, r.writes())
	})
}

func TestWorkThatANovaOutageHeldUpFollowsItsEnd(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		regions []string
		id      func(server string) string
	}{
		"an ID without a region": {[]string{"east", "west"}, func(server string) string { return "openstack:///" + server }},
		"no ID, in one region":   {[]string{"east"}, func(string) string { return "" }},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, in(tc.regions...), func(w *world) {
				east := w.cloud.Region("east")
				server := east.AddServer("old")
				node := kubesim.Joined("old", tc.id(server.ID))
				node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
				w.AddNode(node)
				groups := func() []string {
					ports := east.Ports()
					return ports[slices.IndexFunc(ports, func(p openstacktest.Port) bool { return p.ID == server.Ports[0].ID })].SecurityGroups
				}
				w.start()
				w.create(service("web"))
				before := groups()

				end := east.Fail(openstacktest.Fault{Service: openstacktest.Compute, Down: true})
				w.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = true })
				w.stop()
				w.EditNode("old", func(n *corev1.Node) { n.Labels = nil }) // As before an upgrade.
				w.start()
				require.Equal(t, before, groups())
				assert.Contains(t, memberNames(w.balancer("east").Listeners[0]), "old")
				end()
				outlastBackOff()
				assert.Len(t, groups(), len(before)+1)
			})
		})
	}
}

func TestNodesThatAreNoServersAreNotSoughtForEachService(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		for i := range 20 {
			n := kubesim.Joined(fmt.Sprint("metal-", i), "")
			n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprint("10.9.0.", i+1)}}
			r.AddNode(n)
		}
		r.create(service("web"))
		require.NoError(r.t, r.sync("web"))
		r.cloud.ResetRequests()
		require.NoError(r.t, r.sync("web"))
		assert.LessOrEqual(r.t, len(r.cloud.Requests()), 8)
	})
}

func TestTheOldAddressReturnsIfTheNewIsRefused(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(service("web"))
		east := r.cloud.Region("east")
		wanted := east.AddFloatingIP(openstacktest.FloatingIP{})
		before := east.FloatingIPs()
		east.Fail(openstacktest.Fault{Path: "/floatingips/" + wanted.ID, Method: http.MethodPut, Status: http.StatusBadRequest})
		r.EditService("web", func(svc *corev1.Service) { svc.Spec.LoadBalancerIP = wanted.Address.String() })
		assert.ErrorContains(r.t, r.try("web"), wanted.Address.String())
		assert.Equal(r.t, before, east.FloatingIPs())
	})
}

func TestAdoptCanBeRemovedOnceItHasWorked(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = true })
		r.boot()
		r.create(service("web"))
		old, restored := r.Service("web"), service("web")
		r.changeCluster()
		restored.Annotations, restored.Spec = maps.Clone(old.Annotations), old.Spec
		annotated("adopt=" + string(old.UID))(restored)
		r.create(restored)
		r.edit("web", annotated("adopt"))
		r.remove("web")
		assert.Empty(r.t, r.leftovers("east"))
	})
}

func TestOvnMembersOutsideTheBalancersSubnetFollowTheNodes(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.configure(func(c *config.LoadBalancer) { c.Provider = new("ovn") })
		r.boot()
		front := r.cloud.Region("east").AddNetwork(openstacktest.Network{Name: "front", Subnets: []openstacktest.Subnet{{Prefix: netip.MustParsePrefix("10.50.0.0/24")}}})
		svc := kubesim.Balanced("web", 80, 443)
		annotated("subnet-id=" + front.Subnets[0].ID)(svc)
		r.create(svc)
		r.join("east", "east-3")
		require.NoError(r.t, r.try("web"))
		assert.Len(r.t, r.balancer("east").Listeners[1].Pool.Members, 3)
	})
}

func TestAFailedCreateIsReplacedAtOnceAndThenWithPauses(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		east := w.cloud.Region("east")
		w.start()
		// An outage first, so that the framework's back-off is at its longest.
		undo := east.Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Method: http.MethodPost, Status: http.StatusInternalServerError})
		w.create(service("web"))
		undo()
		east.FailCreates(1)
		for len(east.LoadBalancers()) == 0 {
			pass(time.Second)
		}
		pass(time.Minute)
		assert.Len(w.t, w.Addresses("web"), 1)

		east.FailCreates(1000)
		w.cloud.ResetRequests()
		w.AddService(service("doomed"))
		pass(time.Hour)
		assert.Less(w.t, len(w.writes()), 2*20, "a create and a delete each")
	})
}

func TestOctavia11GetsNoRangesOnADualStackBalancer(t *testing.T) {
	t.Parallel()
	onRig(t, onOctavia("2.26"), func(r *rig) {
		r.cloud.Region("east").AddSubnet("private", openstacktest.Subnet{Prefix: netip.MustParsePrefix("2001:db8::/64")})
		dual := func(name string, policy corev1.IPFamilyPolicy, ranges ...string) *corev1.Service {
			svc := service(name)
			svc.Spec.IPFamilies, svc.Spec.IPFamilyPolicy = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}, &policy
			svc.Spec.LoadBalancerSourceRanges = ranges
			return svc
		}
		r.submit(dual("required", corev1.IPFamilyPolicyRequireDualStack, "192.0.2.0/24"))
		assert.ErrorContains(r.t, r.try("required"), "source ranges on a dual-stack balancer")

		r.create(dual("web", corev1.IPFamilyPolicyPreferDualStack))
		require.Len(r.t, r.Addresses("web"), 2)
		r.EditService("web", annotated(rangesAnnotation+"=192.0.2.0/24"))
		assert.ErrorContains(r.t, r.try("web"), "cannot be enforced")
		assert.Empty(r.t, r.balancer("east").Listeners[0].AllowedCIDRs)

		r.create(dual("preferred", corev1.IPFamilyPolicyPreferDualStack, "192.0.2.0/24"))
		assert.Len(r.t, r.Addresses("preferred"), 1)
	})
}
