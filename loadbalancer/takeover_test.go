package loadbalancer_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

// convergeAsPlanned expects Plan to write nothing, and to foretell each write in order. It returns them.
func (r *rig) convergeAsPlanned(name string) []string {
	r.t.Helper()
	r.cloud.ResetRequests()
	svc := r.Service(name)
	plan, err := r.lb.Plan(r.t.Context(), r.cluster, svc, r.nodes())
	require.NoError(r.t, err)
	require.Empty(r.t, r.writes())
	require.Equal(r.t, svc, r.Service(name))
	assert.Equal(r.t, r.balancer("east").ID, plan.Regions[0].BalancerID)

	r.converge(name)
	methods := map[loadbalancer.Action]string{loadbalancer.Create: "POST", loadbalancer.Update: "PUT", loadbalancer.Detach: "PUT", loadbalancer.Delete: "DELETE"}
	writes, steps := r.writes(), plan.Regions[0].Steps
	require.Len(r.t, writes, len(steps), "planned: %v", steps)
	for i, step := range steps {
		if strings.Contains(writes[i], "/tags/") {
			assert.Contains(r.t, step.Detail, "tag")
			continue
		}
		assert.Regexp(r.t, "^"+methods[step.Action]+" .*/"+strings.ReplaceAll(strings.ToLower(step.Resource), " ", "-?")+"s(/[^/]+)?$", writes[i])
	}
	return writes
}

// takeOver expects the Service to keep all that it has, but for labels and an explicit "everyone".
func (r *rig) takeOver(name string) {
	r.t.Helper()
	east := r.cloud.Region("east")
	state := func() []any {
		b := r.balancer("east")
		b.Name, b.Tags = "", nil
		b.Description, _, _ = strings.Cut(b.Description, " regionstack_")
		for i := range b.Listeners {
			l := &b.Listeners[i]
			l.Tags = nil
			if len(l.AllowedCIDRs) == 1 && l.AllowedCIDRs[0].Bits() == 0 {
				l.AllowedCIDRs = nil
			}
		}
		return []any{b, east.FloatingIPs(), east.SecurityGroups(), east.Ports(), r.Addresses(name)}
	}
	before := state()
	for _, write := range r.convergeAsPlanned(name) {
		assert.Regexp(r.t, "^PUT /lbaas/(loadbalancers|listeners)/", write)
	}
	assert.Equal(r.t, before, state())
	r.assertConverged(name)
}

// assertOnlyUsersAddressLeft expects a floating IP without our description to outlive its Service.
func (r *rig) assertOnlyUsersAddressLeft(g generation, address string) {
	r.t.Helper()
	var want []string
	if g.name == "{A}" {
		want = []string{"floating IP " + address + " ()"}
	}
	assert.Equal(r.t, want, r.leftovers("east"))
	assert.Empty(r.t, admittedBy(r.groupIn("default")))
	for _, p := range r.cloud.Region("east").Ports() {
		assert.Empty(r.t, p.Tags)
	}
}

func TestEveryGenerationIsTakenOver(t *testing.T) {
	t.Parallel()
	for name, groups := range map[string]bool{"plain": false, "groups": true} {
		t.Run(name, func(t *testing.T) {
			inEachGeneration(t, func(r *rig, g generation) {
				r.cfg.Regions[0].LoadBalancer.ManageSecurityGroups = groups
				old := r.inherit(g, "web")
				addresses := r.Addresses("web")
				r.takeOver("web")
				assert.Equal(r.t, old.Name, r.balancer("east").Name)
				assert.Empty(r.t, r.events("web"))

				r.join("east", "east-3")
				r.dropNode("east-1")
				r.EditService("web", func(svc *corev1.Service) { svc.Spec.Ports[0] = corev1.ServicePort{Port: 8080} })
				r.convergeAsPlanned("web")
				b := r.balancer("east")
				require.Len(r.t, b.Listeners, 2)
				assert.Equal(r.t, old.Listeners[1].ID, b.Listeners[0].ID)
				assert.Equal(r.t, 8080, b.Listeners[1].Port)
				assert.Empty(r.t, b.LoosePools)
				for _, l := range b.Listeners {
					require.Len(r.t, l.Pool.Members, 2)
					assert.Equal(r.t, "east-3", l.Pool.Members[1].Name)
				}
				if groups {
					assert.Len(r.t, admittedBy(r.groupIn("lb-sg-")), 2)
				}
				assert.Equal(r.t, addresses, r.Addresses("web"))
				r.assertConverged("web")

				r.remove("web")
				r.assertOnlyUsersAddressLeft(g, addresses[0])
			})
		})
	}
}

func TestAnInheritedServiceIsDeletedFirstThing(t *testing.T) {
	t.Parallel()
	inEachGeneration(t, func(r *rig, g generation) {
		r.configure(manageGroups)
		r.inherit(g, "web")
		address := r.Addresses("web")[0]
		r.remove("web")
		r.assertOnlyUsersAddressLeft(g, address)
	})
}

func TestAnInheritedServiceTurnsInternal(t *testing.T) {
	t.Parallel()
	inEachGeneration(t, func(r *rig, g generation) {
		b := r.inherit(g, "web")
		address := r.Addresses("web")[0]
		r.takeOver("web")
		r.edit("web", annotated("service.beta.kubernetes.io/openstack-internal-load-balancer=true"))
		assert.Equal(r.t, []string{b.VIP.String()}, r.Addresses("web"))
		r.remove("web")
		r.assertOnlyUsersAddressLeft(g, address)
	})
}

func TestARenamedClusterKeepsItsBalancers(t *testing.T) {
	t.Parallel()
	inEachGeneration(t, func(r *rig, g generation) {
		r.inherit(g, "web")
		address := r.Addresses("web")[0]
		for _, r.cluster = range []string{"new_name", "third"} {
			r.takeOver("web")
			b, name := r.balancer("east"), "kube_service_"+r.cluster+"_default_web"
			assert.Equal(r.t, g.name != "{A}", b.Name == name, b.Name)
			if !b.NeutronLBaaS {
				assert.Len(r.t, b.Tags, 2)
				assert.Contains(r.t, b.Tags, name)
			}
		}
		r.remove("web")
		r.assertOnlyUsersAddressLeft(g, address)
	})
}

func TestAnInheritedSharedBalancer(t *testing.T) {
	t.Parallel()
	for _, order := range [][]string{{"web", "guest"}, {"guest", "web"}} {
		for _, cluster := range []string{"kubernetes", "renamed"} {
			t.Run(order[0]+" first/"+cluster, func(t *testing.T) {
				onRig(t, in("east"), func(r *rig) {
					east, b := r.cloud.Region("east"), r.inherit(currentForm, "web")
					guest := service("guest")
					guest.Spec.Ports[0].Port = 8080
					r.submit(guest)
					share := r.balancerByHand(currentForm, r.Service("guest"))
					east.UpdateLoadBalancer(b.ID, func(b *openstacktest.LoadBalancer) {
						b.Tags, b.Listeners = append(b.Tags, share.Tags...), append(b.Listeners, share.Listeners...)
					})
					r.publishByHand(currentForm, "guest", b.ID, east.FloatingIPs()[0].Address)

					r.cluster = cluster
					r.takeOver(order[0])
					r.takeOver(order[1])
					assert.Equal(r.t, "kube_service_"+cluster+"_default_web", r.balancer("east").Name)
					r.remove(order[0])
					assert.Len(r.t, r.balancer("east").Listeners, len(r.Service(order[1]).Spec.Ports))
					r.assertConverged(order[1])
					r.remove(order[1])
					r.assertNothingLeft()
				})
			})
		}
	}
}

func TestADoubtfulTakeoverChangesNothing(t *testing.T) {
	t.Parallel()
	const nowhere = "00000000-0000-4000-8000-000000000000"
	for name, c := range map[string]struct {
		spoil func(*rig, openstacktest.LoadBalancer)
		says  string
	}{
		"two fit": {says: "both fit the Service", spoil: func(r *rig, _ openstacktest.LoadBalancer) {
			r.cloud.Region("east").AddLoadBalancer(r.balancerByHand(untaggedForm, r.Service("web")))
		}},
		"being deleted": {says: "is being deleted", spoil: func(r *rig, b openstacktest.LoadBalancer) {
			r.cloud.Region("east").UpdateLoadBalancer(b.ID, func(b *openstacktest.LoadBalancer) { b.Status = "PENDING_DELETE" })
		}},
		"half deleted": {says: "may be half deleted", spoil: func(r *rig, b openstacktest.LoadBalancer) {
			east := r.cloud.Region("east")
			east.DeleteFloatingIP(east.FloatingIPs()[0].ID)
			east.UpdateLoadBalancer(b.ID, func(b *openstacktest.LoadBalancer) { b.Listeners = nil })
		}},
		"the ID of one that is gone": {says: "no such balancer", spoil: func(r *rig, b openstacktest.LoadBalancer) {
			r.cloud.Region("east").DeleteLoadBalancer(b.ID)
			r.EditService("web", annotated("load-balancer-id="+b.ID))
		}},
		"an ID that leads nowhere": {says: nowhere, spoil: func(r *rig, _ openstacktest.LoadBalancer) {
			r.EditService("web", annotated("load-balancer-id="+nowhere))
		}},
		"the ID of another project's": {says: "load-balancer-id", spoil: func(r *rig, _ openstacktest.LoadBalancer) {
			other := r.cloud.Region("east").AddLoadBalancer(openstacktest.LoadBalancer{ProjectID: "other"})
			r.EditService("web", annotated("load-balancer-id="+other.ID))
		}},
		"the ID of another cluster's": {says: "is taken by a listener that is not this Service's", spoil: func(r *rig, _ openstacktest.LoadBalancer) {
			other := r.cloud.Region("east").AddLoadBalancer(openstacktest.LoadBalancer{
				Name: "kube_service_other_default_web",
				Listeners: []openstacktest.Listener{{Port: 80, Pool: &openstacktest.Pool{
					Members: []openstacktest.Member{{Address: netip.MustParseAddr("10.1.7.7"), Port: 30001}},
				}}},
			})
			r.EditService("web", annotated("load-balancer-id="+other.ID))
		}},
	} {
		test := func(r *rig) {
			c.spoil(r, r.inherit(untaggedForm, "web"))
			addresses := r.Addresses("web")
			plan, err := r.lb.Plan(r.t.Context(), r.cluster, r.Service("web"), r.nodes())
			require.Error(r.t, err)
			assert.Contains(r.t, fmt.Sprint(plan.Warnings, err), c.says)
			r.start()
			assert.Contains(r.t, r.events("web"), c.says)
			assert.Empty(r.t, slices.DeleteFunc(r.writes(), func(w string) bool { return strings.HasPrefix(w, "PUT /lbaas/") }))
			assert.Equal(r.t, addresses, r.Addresses("web"))
		}
		t.Run(name, func(t *testing.T) { onEachBackend(t, in("east"), test) })
	}
}

// TestOCCMWouldFindAllThatWeMake looks each thing up by the keys that OCCM uses.
func TestOCCMWouldFindAllThatWeMake(t *testing.T) {
	t.Parallel()
	test := func(r *rig) {
		r.reconfigure(manageGroups)
		r.create(service("web", "enable-health-monitor=true"))
		r.edit("web", func(svc *corev1.Service) { svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 443}) })
		const name = "kube_service_kubernetes_default_web"
		b, svc, ip := r.balancer("east"), r.Service("web"), r.cloud.Region("east").FloatingIPs()[0]
		assert.Equal(r.t, b.ID, r.note("load-balancer-id"))
		assert.Equal(r.t, name, b.Name, "the name makes the Service the owner")
		var users []string
		if !b.NeutronLBaaS {
			users = []string{name}
		}
		assert.ElementsMatch(r.t, users, slices.DeleteFunc(b.Tags, func(tag string) bool { return !strings.HasPrefix(tag, "kube_service_") }),
			"another such tag would keep the balancer from being deleted")
		require.Len(r.t, b.Listeners, 2)
		for i, l := range b.Listeners {
			assert.Equal(r.t, []any{"TCP", int(svc.Spec.Ports[i].Port), users}, []any{l.Protocol, l.Port, l.Tags})
			assert.Equal(r.t, "TCP", l.Pool.Monitor.Type)
			assert.Equal(r.t, []string{"east-1", "east-2"}, memberNames(l))
		}
		assert.Equal(r.t, b.PortID, ip.PortID)
		assert.Equal(r.t, "Floating IP for Kubernetes external service default/web from cluster kubernetes", ip.Description)
		assert.Equal(r.t, ip.Address.String(), r.note("load-balancer-address"))
		assert.Equal(r.t, "lb-sg-"+string(svc.UID)+"-default-web", r.groupIn("lb-sg-").Name)
	}
	onEachBackend(t, in("east"), test)
}
