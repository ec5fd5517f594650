package planner_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

func TestMembers(t *testing.T) {
	lastNodeIs := func(location planner.Location) edit {
		return func(o *planner.Observed) { o.Nodes[len(o.Nodes)-1].Location = location }
	}
	remoteMember := func(o *planner.Observed) {
		o.Balancer.Listeners[0].Pool.Members[0] = lbaas.Member{ID: "remote", Name: "west-1", Address: netip.MustParseAddr("10.1.0.1"), Port: 30080}
	}
	for _, c := range []struct {
		name  string
		edits edits
		want  string
	}{
		{"the region's own Nodes", edits{joins("east-3", "10.0.0.3"), leaves("east-1")}, "east-2 east-3"},
		{"all regions", edits{allRegions}, "east-1 east-2 west-1"},
		{"the balancer has remote members already", edits{remoteMember}, "east-1 east-2 west-1"},
		{"local drops them", edits{remoteMember, set(settings.KeyMemberRegions, "local")}, "east-1 east-2"},
		{"a selector", edits{set(settings.KeyNodeSelector, "name=east-2")}, "east-2"},
		{"a malformed selector", edits{set(settings.KeyNodeSelector, "a!=b"), joins("east-3", "10.0.0.3")}, "east-1 east-2"},
		{"a Node of unknown region does not join", edits{lastNodeIs(planner.Unknown)}, "east-1 east-2"},
		{"nor does it leave", edits{leaves("west-1"), lastNodeIs(planner.Unknown)}, "east-1 east-2"},
		{"no Node is left in the region", edits{leaves("east-1"), leaves("east-2")}, "east-1 east-2"},
	} {
		var names []string
		for _, m := range planner.Decide(observe(c.edits...)).Balancer.Listeners[0].Pool.Members {
			names = append(names, m.Name)
			assert.Equal(t, 30080, m.Port, c.name)
		}
		assert.ElementsMatch(t, strings.Fields(c.want), names, c.name)
	}
}

func TestListenersOfANewBalancer(t *testing.T) {
	udp := func(o *planner.Observed) { o.Service.Spec.Ports[0].Protocol = corev1.ProtocolUDP }
	for _, c := range []struct {
		edits edits
		// want has the protocols of the listener and the pool, and the type of the monitor if there is one.
		want string
	}{
		{nil, "TCP TCP"},
		{edits{set(settings.KeyForwardedFor, "true")}, "HTTP HTTP"},
		{edits{set(settings.KeyTLS, "https://barbican.example/v1/secrets/a")}, "TERMINATED_HTTPS HTTP"},
		{edits{set(settings.KeyProxy, "v2")}, "TCP PROXYV2"},
		{edits{set(settings.KeyProxy, "v2"), udp}, "UDP UDP"},
		{edits{set(settings.KeyMonitor, "true")}, "TCP TCP TCP"},
		{edits{localTraffic}, "TCP TCP HTTP"},
		{edits{localTraffic, ovn}, "TCP TCP TCP"},
		{edits{localTraffic, udp, octavia(16)}, "UDP UDP HTTP"},
		{edits{localTraffic, udp, octavia(15)}, "UDP UDP UDP-CONNECT"},
	} {
		l := planner.Decide(observe(append(c.edits, noBalancer)...)).Balancer.Listeners[0]
		got := l.Protocol + " " + l.Pool.Protocol
		if l.Pool.Monitor != nil {
			got += " " + l.Pool.Monitor.Type
		}
		assert.Equal(t, c.want, got)
	}
}

func TestErrors(t *testing.T) {
	asksToShare := func(o *planner.Observed) {
		o.Balancer.Labels = lbaas.Labels{Name: otherName, Tags: []string{otherName, otherName + "2"}}
		o.Balancer.Listeners = nil
	}
	for _, c := range []struct {
		edits edits
		want  string
	}{
		{edits{newPort(81, corev1.ProtocolSCTP), octavia(22)}, "Octavia 2.22 (amphora) does not support SCTP"},
		{edits{set(settings.KeyProxy, "true"), ovn}, "(ovn) does not support " + settings.KeyProxy},
		{edits{set(settings.KeyTimeoutClientData, "1"), neutronLBaaS}, "Neutron-LBaaS does not support timeouts"},
		{edits{restricted, octavia(11)}, "source ranges cannot be enforced"},
		{edits{restricted, ovn}, "manage-security-groups"},
		{edits{restricted, neutronLBaaS}, "manage-security-groups"},
		{edits{set(settings.KeySourceRanges, "2001:db8::/32")}, "source ranges cannot be enforced"},
		{edits{shared, newPort(443, corev1.ProtocolTCP)}, "port 443/TCP"},
		{edits{shared, internal}, "is shared"},
		{edits{asksToShare}, "max-shared-lb is 2"},
	} {
		assert.ErrorContains(t, planner.Decide(observe(c.edits...)).Findings.Err, c.want)
	}
}

func TestWarnings(t *testing.T) {
	noExternalNetwork := func(o *planner.Observed) { o.Floating.Sources = nil }
	for reason, all := range map[string]edits{
		findings.CannotChange:   {set(settings.KeySubnet, "another")},
		findings.SettingIgnored: {set(settings.KeyTimeoutClientData, "1"), ovn},
		findings.ZonesIgnored:   {set(settings.KeyZone, "az2"), octavia(13), noBalancer},
		findings.MonitorMissing: {allRegions},
		findings.MembersSkipped: {leaves("east-1"), leaves("east-2")},
		findings.ForcedInternal: {noFloatingIP, noExternalNetwork},
	} {
		found := planner.Decide(observe(all...)).Findings
		assert.NoError(t, found.Err, reason)
		require.Len(t, found.Warnings, 1, reason)
		assert.Equal(t, reason, found.Warnings[0].Reason)
	}
}

func TestSourceRangesOfANewPort(t *testing.T) {
	for _, c := range []struct{ ranges, want string }{
		{"", "[]"},
		{"192.0.2.7/24, 2001:db8::/32", "[192.0.2.0/24]"},
		{"malformed", "[10.0.0.0/8]"},
	} {
		d := planner.Decide(observe(wasRestricted, newPort(81, corev1.ProtocolTCP), set(settings.KeySourceRanges, c.ranges)))
		require.Len(t, d.Balancer.Listeners, 2, c.ranges)
		assert.Equal(t, c.want, fmt.Sprint(d.Balancer.Listeners[1].AllowedCIDRs), c.ranges)
	}
}

func TestAFloatingIPThatIsLeftOverIsUsedAgain(t *testing.T) {
	o := observe(noBalancer)
	o.Floating.Previous = &neutron.FloatingIP{ID: "previous"}
	assert.Equal(t, planner.DesiredFloating{Use: o.Floating.Previous}, planner.Decide(o).Floating)
}

func TestANewBalancerIsPublishedOnlyWhenItIsComplete(t *testing.T) {
	for _, c := range []struct {
		name                string
		edits               edits
		hasServed, complete bool
		want                string
	}{
		{"complete", nil, false, true, "[192.0.2.1] true"},
		{"incomplete", nil, false, false, "[] false"},
		{"during a later change", nil, true, false, "[192.0.2.1] false"},
		{"internal", edits{internal, noFloatingIP}, false, true, "[10.0.0.100] true"},
		{"an error holds up the floating IP", edits{hasError, noFloatingIP}, false, true, "[] false"},
	} {
		o := observe(c.edits...)
		publication := planner.PublicationOf(o, planner.Decide(o), c.hasServed)
		assert.Equal(t, c.want, fmt.Sprint(publication.Addresses(planner.FamiliesOf(o.Service), planner.PlanState{Complete: c.complete})), c.name)
	}
}
