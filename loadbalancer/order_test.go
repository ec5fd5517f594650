package loadbalancer_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

func withoutCascade(c *config.LoadBalancer) { c.CascadeDelete = new(false) }

// groupFaults are ways in which a region's Nodes do not get their security group.
var groupFaults = map[string]openstacktest.Fault{
	"the group is refused": {Method: http.MethodPost, Path: "/security-groups", Status: http.StatusForbidden},
	"a rule is refused":    {Method: http.MethodPost, Path: "/security-group-rules", Status: http.StatusForbidden},
	"a port fails":         {Method: http.MethodPut, Path: "/ports/", Status: http.StatusInternalServerError},
}

func TestAMoveWaitsForTheSecurityGroup(t *testing.T) {
	t.Parallel()
	for name, fault := range groupFaults {
		t.Run(name, func(t *testing.T) {
			inWorld(t, in("east", "west"), func(w *world) {
				w.configure(manageGroups)
				w.start()
				w.create(service("web"))
				east := w.Addresses("web")
				undo := w.cloud.Region("west").Fail(fault)
				for _, regions := range []string{"east,west", "west"} {
					w.edit("web", annotated("region="+regions))
					assert.Equal(w.t, east, w.Addresses("web"))
					assert.Len(w.t, w.east.LoadBalancers(), 1)
				}
				undo()
				outlastBackOff()
				assert.Equal(w.t, []string{w.cloud.Region("west").FloatingIPs()[0].Address.String()}, w.Addresses("web"))
				assert.Empty(w.t, w.leftovers("east"))
			})
		})
	}
}

// hasServiceGroup reports whether a Node's port has a Service's group.
func (w *world) hasServiceGroup(region, node string) bool {
	r := w.cloud.Region(region)
	ports := r.Ports()
	port := ports[slices.IndexFunc(ports, func(p openstacktest.Port) bool { return p.ID == w.servers[node].Ports[0].ID })]
	return slices.ContainsFunc(r.SecurityGroups(), func(g openstacktest.SecurityGroup) bool {
		return strings.HasPrefix(g.Name, "lb-sg-") && slices.Contains(port.SecurityGroups, g.ID)
	})
}

func TestAnAddressIsPublishedOnlyOnceEveryMemberHasItsGroup(t *testing.T) {
	t.Parallel()
	for _, annotations := range [][]string{{"region=east"}, {"region=east", "member-regions=all"}, {"region=east,west", "member-regions=all"}} {
		inWorld(t, in("east", "west"), func(w *world) {
			w.configure(manageGroups)
			w.start()
			w.east.Fail(openstacktest.Fault{Method: http.MethodPut, Path: "/ports/", Delay: 3 * time.Second})
			w.cloud.Region("west").Fail(openstacktest.Fault{Method: http.MethodPut, Path: "/ports/", Delay: 20 * time.Second})
			w.AddService(service("web", annotations...))
			for start := time.Now(); len(w.Addresses("web")) == 0; pass(100 * time.Millisecond) {
				require.Less(w.t, time.Since(start), 2*time.Minute)
			}
			for _, member := range memberNames(w.balancer("east").Listeners[0]) {
				region, _, _ := strings.Cut(member, "-")
				assert.True(w.t, w.hasServiceGroup(region, member), "%s, with %s", member, annotations)
			}
		})
	}
}

func TestADeadRegionWithMembersDoesNotKeepABalancerFromServing(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.configure(manageGroups)
		w.start()
		w.cloud.Region("west").Fail(openstacktest.Fault{Service: openstacktest.Networking, Down: true})
		w.create(service("web", "member-regions=all"))
		assert.Len(w.t, w.Addresses("web"), 1)

		w.create(service("remote", "member-regions=all", "node-selector=topology.kubernetes.io/region=west", "subnet-id="+w.east.Network("private").Subnets[0].ID))
		assert.Empty(w.t, w.Addresses("remote"), "it can reach none of its members")
	})
}

func TestANodeHasTheGroupForAsLongAsItIsAMember(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.reconfigure(manageGroups)
		r.create(serviceWithPorts(2))
		r.join("east", "east-3")
		r.dropNode("east-1")
		r.cloud.ResetRequests()
		require.NoError(r.t, r.update(r.Service("web")))
		writes := r.writes()
		require.Len(r.t, writes, 4)
		assert.Equal(r.t, "PUT /ports/"+r.servers["east-3"].Ports[0].ID, writes[0])
		assert.Equal(r.t, "PUT /ports/"+r.servers["east-1"].Ports[0].ID, writes[3])
	})
}

func TestTheGroupAdmitsNoMoreUntilThePublicAddressHasGone(t *testing.T) {
	t.Parallel()
	onOvn(t, "the release is refused", func(r *rig) {
		r.create(service("web", rangesAnnotation+"=192.0.2.0/24"))
		r.east.Fail(openstacktest.Fault{Method: http.MethodDelete, Path: "/floatingips", Status: http.StatusForbidden})
		r.EditService("web", annotated(internalAnnotation+"=true", rangesAnnotation))
		require.ErrorContains(r.t, r.try("web"), "floating IP")
		assert.Equal(r.t, []string{"192.0.2.0/24"}, r.admitted())
	})
}

func TestARegionIsNotLeftOnOldEvidence(t *testing.T) {
	t.Parallel()
	onRig(t, in("east", "west"), func(r *rig) {
		r.create(service("web", "region=east,west"))
		r.manage()
		end := r.outage("east")
		r.EditService("web", annotated("region=west"))
		pass(promptly)
		require.Equal(r.t, "False/Unreachable", r.condition(synced))
		r.setStatus("west", "ERROR")
		end()
		outlastBackOff()
		assert.Len(r.t, r.east.LoadBalancers(), 1, "the only balancer that works was deleted")
	})
}

func TestARegionIsNotLeftOnOldEvidenceAfterALongWait(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.start()
		w.create(service("web", "region=east,west"))
		w.setStatus("east", "PENDING_UPDATE")
		w.EditService("web", annotated("region=west"))
		pass(5 * time.Minute)
		w.setStatus("west", "ERROR")
		pass(20 * time.Minute)
		w.setStatus("east", "ACTIVE")
		pass(5 * time.Minute)
		assert.Len(w.t, w.east.LoadBalancers(), 1, "the only balancer that works was deleted")
		assert.Len(w.t, w.east.FloatingIPs(), 1)

		w.setStatus("west", "ACTIVE")
		outlastBackOff()
		assert.Empty(w.t, w.east.LoadBalancers())
	})
}

// The controller stops halfway through leaving east, and its successor cannot see that west serves.
func TestARegionThatIsHalfLeftIsNotRebuilt(t *testing.T) {
	t.Parallel()
	onRig(t, in("east", "west"), func(r *rig) {
		r.create(service("web", "region=east,west"))
		r.east.DeleteFloatingIP(r.east.FloatingIPs()[0].ID)
		r.outage("west")
		r.boot()
		r.EditService("web", annotated("region=west"))
		require.ErrorContains(r.t, r.try("web"), "its balancer stays")
		assert.Empty(r.t, r.east.FloatingIPs())
		assert.NotContains(r.t, r.Addresses("web"), r.balancer("east").VIP.String())
	})
}

func TestARegionWithOnlyAGroupGetsBackIntoPlacedIn(t *testing.T) {
	t.Parallel()
	onRig(t, in("east", "west"), func(r *rig) {
		r.configure(manageGroups)
		r.boot()
		r.create(service("web", "member-regions=all"))
		placedIn := r.note("placed-in")
		require.Contains(r.t, placedIn, ",west")
		r.edit("web", annotated("placed-in="+strings.TrimSuffix(placedIn, ",west")))
		assert.Equal(r.t, placedIn, r.note("placed-in"))
	})
}
