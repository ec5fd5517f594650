package loadbalancer_test

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

func onOvn(t *testing.T, name string, test func(*rig)) {
	t.Run(name, func(t *testing.T) {
		onRig(t, in("east", "west"), func(r *rig) {
			r.setNodeRules()
			r.configure(func(c *config.LoadBalancer) { c.Provider, c.ManageSecurityGroups = new("ovn"), true })
			r.boot()
			test(r)
		})
	})
}

// admitted returns the sources that the Services' groups in east let in.
func (r *rig) admitted() (sources []string) {
	for _, g := range r.cloud.Region("east").SecurityGroups() {
		for _, rule := range g.Rules {
			if g.Name != "default" {
				sources = append(sources, rule.RemotePrefix.String())
			}
		}
	}
	return sources
}

func TestOvnRangesNarrowWhileSomethingIsUnknown(t *testing.T) {
	t.Parallel()
	for name, hide := range map[string]func(*rig){
		"no Node is left in the region": func(r *rig) {
			r.dropNode("east-1")
			r.dropNode("east-2")
		},
		"another region is down": func(r *rig) { r.cloud.Region("west").Fail(openstacktest.Fault{Down: true}) },
	} {
		onOvn(t, name, func(r *rig) {
			r.create(service("web", "region=east,west"))
			hide(r)
			for _, clients := range []string{"192.0.2.0/24", "198.51.100.0/24"} {
				r.EditService("web", withRanges(clients))
				_ = r.try("web")
				assert.Equal(r.t, []string{clients}, r.admitted())
			}
		})
	}
	onOvn(t, "a region that sends here is down", func(r *rig) {
		r.cfg.Regions[1].LoadBalancer.Provider = nil
		r.boot()
		r.create(service("web", "region=east,west", "member-regions.west=all", rangesAnnotation+"=192.0.2.0/24"))
		before := r.admitted()
		require.Len(r.t, before, 2)
		r.cloud.Region("west").Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Down: true})
		require.Error(r.t, r.try("web"))
		assert.Equal(r.t, before, r.admitted())
	})
	onOvn(t, "a member is no server", func(r *rig) {
		r.create(service("web"))
		metal := kubesim.Joined("metal", "")
		metal.Status.Addresses = r.Node("east-2").Status.Addresses
		r.dropNode("east-2")
		r.AddNode(metal)
		r.EditService("web", withRanges("192.0.2.0/24"))
		assert.ErrorContains(r.t, r.try("web"), "security groups do not apply to Node metal")
	})
}

func TestOvnGoesPublicOnlyOnceItIsRestricted(t *testing.T) {
	t.Parallel()
	onOvn(t, "in one edit", func(r *rig) {
		r.create(service("web", internalAnnotation+"=true"))
		r.EditService("web", annotated(internalAnnotation, rangesAnnotation+"=192.0.2.0/24"))
		r.cloud.ResetRequests()
		r.converge("web")
		assert.Equal(r.t, r.publicIn("east"), r.Addresses("web"))
		assert.Equal(r.t, "POST /floatingips", r.writes()[len(r.writes())-1])
	})
}

func TestAnEmptyValueForOneRegionUndoesNoRestriction(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(service("web", internalAnnotation+"=true", internalAnnotation+".east=", rangesAnnotation+"=192.0.2.0/24", rangesAnnotation+".east="))
		assert.Empty(r.t, r.publicIn("east"))
		assert.Equal(r.t, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, r.balancer("east").Listeners[0].AllowedCIDRs)

		r.edit("web", annotated(internalAnnotation+".east=false", "keep-floatingip=true", "keep-floatingip.east="))
		r.remove("web")
		assert.Len(r.t, r.cloud.Region("east").FloatingIPs(), 1)
	})
}

func TestADetachedAddressDoesNotComeBackOverAnInternalSharer(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		east := r.cloud.Region("east")
		r.create(service("web"))
		ip := east.FloatingIPs()[0]
		east.DeleteFloatingIP(ip.ID)
		ip.PortID = ""
		east.AddFloatingIP(ip)
		guest := service("guest", internalAnnotation+"=true", "load-balancer-id="+r.note("load-balancer-id"))
		guest.Spec.Ports[0].Port = 8080
		r.create(guest)
		assert.ErrorContains(r.t, r.try("web"), "attach "+ip.Address.String())
		assert.Equal(r.t, []openstacktest.FloatingIP{ip}, east.FloatingIPs())
	})
}

func TestANodeOfAnotherRegionAtTheSameAddressIsNoRemoteMember(t *testing.T) {
	t.Parallel()
	onRig(t, in("east", "west"), func(r *rig) {
		r.join("west", "west-3", func(s *openstacktest.Server) { s.Ports[0].FixedIPs = r.servers["east-2"].Ports[0].FixedIPs })
		r.create(service("web"))
		r.dropNode("east-2")
		r.converge("web")
		assert.Equal(r.t, []string{"east-1"}, memberNames(r.balancer("east").Listeners[0]))
	})
}

func TestAKeptAddressIsNobodysToRelease(t *testing.T) {
	t.Parallel()
	for name, giveUp := range map[string]func(*rig){
		"deleted":  func(r *rig) { r.remove("web") },
		"internal": func(r *rig) { r.edit("web", annotated(internalAnnotation+"=true")) },
		"readdressed": func(r *rig) {
			r.edit("web", withAddress(r.cloud.Region("east").AddFloatingIP(openstacktest.FloatingIP{}).Address.String()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				r.create(service("web"))
				older := r.Cluster
				r.changeCluster()
				r.create(service("web", "keep-floatingip=true"))
				kept := r.Addresses("web")[0]
				giveUp(r)

				r.Cluster = older
				r.boot()
				r.edit("web", func(svc *corev1.Service) { svc.Spec.LoadBalancerIP = kept })
				r.remove("web")
				left := r.cloud.Region("east").FloatingIPs()
				i := slices.IndexFunc(left, func(ip openstacktest.FloatingIP) bool { return ip.Address.String() == kept })
				require.GreaterOrEqual(r.t, i, 0, "it was released")
				assert.Equal(r.t, "Kept by Kubernetes Service default/web", left[i].Description)
			})
		})
	}
}
