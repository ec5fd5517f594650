package planner_test

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

func balancerSteps(o *planner.Observed) []planner.Step {
	plan := planner.BalancerSteps(o, planner.Decide(o), nil)
	return slices.Concat(plan.Prepare, plan.Balancer, plan.Expose)
}

func TestStepsAndTheirOrder(t *testing.T) {
	port81 := newPort(81, corev1.ProtocolTCP)
	east3 := joins("east-3", "10.0.0.3")
	newAddress := func(o *planner.Observed) {
		o.Service.Spec.LoadBalancerIP = "192.0.2.2"
		o.Floating.Requested = &neutron.FloatingIP{ID: "requested", Address: netip.MustParseAddr("192.0.2.2")}
	}
	hadLimit := func(o *planner.Observed) { o.Balancer.Listeners[0].ConnectionLimit = new(7) }
	hadTCPMonitor := func(o *planner.Observed) {
		o.Balancer.Listeners[0].Pool.Monitor = &lbaas.Monitor{ID: "monitor", Type: "TCP"}
	}
	for _, c := range []struct {
		name  string
		edits edits
		want  string
	}{
		{"converged", nil, ""},
		{"converged and shared", edits{shared}, ""},
		{"new", edits{noBalancer}, "CreateBalancer CreateListener CreatePool SetMembers AllocateFloatingIP"},
		{"new and internal", edits{noBalancer, internal}, "CreateBalancer CreateListener CreatePool SetMembers"},
		{"new, one call at a time", edits{noBalancer, serialCalls}, "CreateBalancer CreateListener CreatePool CreateMember CreateMember AllocateFloatingIP"},
		{"taken over from OCCM", edits{unmarked}, "RelabelBalancer"},

		{"Nodes change", edits{east3, leaves("east-1")}, "SetMembers"},
		{"members are added before any is removed", edits{east3, leaves("east-1"), serialCalls}, "CreateMember DeleteMember"},
		{"ports are added before any is removed", edits{port81, firstPortRemoved}, "CreateListener CreatePool SetMembers DeletePool DeleteListener"},
		{"PROXY replaces the pool", edits{set(settings.KeyProxy, "true")}, "DeletePool CreatePool SetMembers"},
		{"X-Forwarded-For replaces the listener", edits{set(settings.KeyForwardedFor, "true")}, "DeletePool DeleteListener CreateListener CreatePool SetMembers"},
		{"an HTTP monitor is enabled last", edits{hadTCPMonitor, localTraffic}, "DeleteMonitor CreateMonitor SetMembers UpdateMonitor"},
		{"a pool that serves gets no monitor by default", edits{localTraffic}, ""},
		{"a removed setting goes back to its default", edits{hadLimit}, "UpdateListener"},
		{"a malformed one stays", edits{hadLimit, set(settings.KeyConnectionLimit, "many")}, ""},

		{"restricted before it is exposed", edits{noFloatingIP, restricted}, "UpdateListener AllocateFloatingIP"},
		{"internal before it gains a port", edits{internal, port81}, "ReleaseFloatingIP CreateListener CreatePool SetMembers"},
		{"ranges of another family are left out", edits{wasRestricted, set(settings.KeySourceRanges, "10.0.0.0/8,2001:db8::/32")}, ""},
		{"ranges go after the public address", edits{wasRestricted, internal}, "ReleaseFloatingIP UpdateListener"},
		{"and stay if an error keeps that", edits{wasRestricted, internal, hasError}, ""},
		{"the user's address is only detached", edits{internal, usersAddress}, "DetachFloatingIP"},
		{"a kept address is described as such", edits{internal, keepsIP}, "DescribeFloatingIP DetachFloatingIP"},
		{"an old address is released last", edits{newAddress}, "DetachFloatingIP AttachFloatingIP ReleaseFloatingIP"},
		{"a shared balancer keeps its address", edits{newAddress, shared}, ""},

		{"with an error, only members change", edits{hasError, east3, port81, internal}, "SetMembers"},
		{"with an error, a port is still removed", edits{hasError, firstPortRemoved}, "DeletePool DeleteListener"},
		{"with an error, no balancer is made", edits{hasError, noBalancer}, ""},
		{"nor with malformed source ranges", edits{set(settings.KeySourceRanges, "10.1"), noBalancer}, ""},
	} {
		o := observe(c.edits...)
		assert.Equal(t, c.want, kinds(balancerSteps(o)), c.name)
		assert.Equal(t, observe(c.edits...), o, "%s: planning has changed its input", c.name)
	}
}

func TestABalancerThatWasJustMadeNeedsNoStep(t *testing.T) {
	for i, all := range []edits{
		{localTraffic}, {ovn, localTraffic}, {neutronLBaaS, localTraffic}, {octavia(0)}, {restricted, allRegions},
		{set(settings.KeyForwardedFor, "true"), newPort(80, corev1.ProtocolUDP)},
	} {
		made := planner.Decide(observe(append(all, noBalancer)...)).Balancer
		for _, l := range made.Listeners {
			l.ID = "listener"
			l.Pool.ID = "pool"
			if l.Pool.Monitor != nil {
				l.Pool.Monitor.ID = "monitor"
			}
			for j := range l.Pool.Members {
				l.Pool.Members[j].ID = fmt.Sprint("member-", j)
			}
		}
		o := observe(append(all, func(o *planner.Observed) { o.Balancer = made })...)
		assert.Empty(t, balancerSteps(o), "case %d", i)
	}
}

func TestTheMostOutdatedPoolGoesFirst(t *testing.T) {
	o := observe(servedPort(81), servedPort(82), joins("east-3", "10.0.0.3"))
	o.Listeners[1].Pool.Members = o.Listeners[1].Pool.Members[:1]
	o.Listeners[2].Pool.Members = nil
	var pools []string
	for _, step := range balancerSteps(o) {
		require.IsType(t, planner.SetMembers{}, step.Op)
		pools = append(pools, step.Op.(planner.SetMembers).PoolID)
	}
	assert.Equal(t, []string{"pool-82", "pool-81", "pool-80"}, pools)
}
