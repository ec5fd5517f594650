package planner_test

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// This file builds the input of the other tests. Each case starts from a Service
// that has all it needs, and lists the edits that make it differ.

// The names of the Service default/web, as in testdata/stored.golden.
const (
	uid         = "5e7f98ba-91bf-4a27-8683-519531131640"
	markPrefix  = "regionstack_82b3ade9d00cd164_"
	name        = "kube_service_kubernetes_default_web"
	description = "Kubernetes external service default/web from cluster kubernetes"
	groupName   = "lb-sg-" + uid + "-default-web"
)

// otherName is that of a Service which shares the balancer.
const otherName = "kube_service_kubernetes_default_other"

type (
	edit  func(*planner.Observed)
	edits []edit
)

// observe returns the Service default/web in the region east, after some edits.
// Without any, it has port 80, a floating IP, and the members east-1 and east-2.
func observe(all ...edit) *planner.Observed {
	o := &planner.Observed{
		Service: &corev1.Service{},
		Region:  "east",
		Caps:    planner.Capabilities{API: lbaas.API{Minor: 27}, Provider: "amphora"},
		Nodes:   []planner.Node{node("east-1", "10.0.0.1"), node("east-2", "10.0.0.2"), node("west-1", "10.1.0.1")},
		Balancer: &lbaas.Balancer{
			ID: "balancer", Status: lbaas.Active, Address: netip.MustParseAddr("10.0.0.100"), PortID: "vip", SubnetID: "subnet",
			Labels: lbaas.Labels{Name: name, Description: description, Tags: []string{name, markPrefix + uid}},
		},
		Floating: planner.ObservedFloating{Sources: []planner.FloatingSource{{NetworkID: "public"}}, Attached: []neutron.FloatingIP{
			{ID: "current", Address: netip.MustParseAddr("192.0.2.1"), PortID: "vip", Description: "Floating IP for " + description},
		}},
	}
	o.Service.Namespace = "default"
	o.Service.Name = "web"
	o.Service.UID = uid
	o.Service.Annotations = map[string]string{}
	o.VIPSubnets = planner.VIPSubnetsOf(o.Balancer)
	servedPort(80)(o)
	for _, change := range all {
		change(o)
	}

	region := settings.Region{Name: "east", IsHome: true, Config: o.Settings.Config}
	o.Settings = settings.Parse(o.Service, []string{"east", "west"}, &o.Findings).For(region, &o.Findings)
	o.Identity = ownership.Identify(ownership.Cluster{Name: "kubernetes"}, o.Service)
	if o.Balancer != nil {
		o.Listeners = o.Identity.Listeners(o.Balancer)
	}
	return o
}

// node takes the region from a name such as east-1.
func node(name, address string) planner.Node {
	region, _, _ := strings.Cut(name, "-")
	return planner.Node{
		Name: name, Labels: map[string]string{"name": name}, Addresses: []netip.Addr{netip.MustParseAddr(address)},
		Location: planner.InConfiguredRegion, Region: region, ServerID: name,
	}
}

// servedPort adds a port to the Service, and its listener to the balancer.
func servedPort(port int) edit {
	return func(o *planner.Observed) {
		newPort(port, corev1.ProtocolTCP)(o)
		o.Balancer.Listeners = append(o.Balancer.Listeners, &lbaas.Listener{
			ID: fmt.Sprint("listener-", port), Protocol: "TCP", Port: port,
			ListenerSettings: lbaas.ListenerSettings{
				Tags: []string{name}, ConnectionLimit: new(-1),
				TimeoutClientData: new(50000), TimeoutMemberData: new(50000), TimeoutMemberConnect: new(5000), TimeoutTCPInspect: new(0),
			},
			Pool: &lbaas.Pool{ID: fmt.Sprint("pool-", port), Protocol: "TCP", Algorithm: "ROUND_ROBIN", Members: []lbaas.Member{
				{ID: "member-1", Name: "east-1", Address: netip.MustParseAddr("10.0.0.1"), Port: 30000 + port},
				{ID: "member-2", Name: "east-2", Address: netip.MustParseAddr("10.0.0.2"), Port: 30000 + port},
			}},
		})
	}
}

func newPort(port int, protocol corev1.Protocol) edit {
	return func(o *planner.Observed) {
		o.Service.Spec.Ports = append(o.Service.Spec.Ports, corev1.ServicePort{Protocol: protocol, Port: int32(port), NodePort: int32(30000 + port)})
	}
}

func set(key, text string) edit {
	return func(o *planner.Observed) { o.Service.Annotations[key] = text }
}

func joins(name, address string) edit {
	return func(o *planner.Observed) { o.Nodes = append(o.Nodes, node(name, address)) }
}

func leaves(name string) edit {
	return func(o *planner.Observed) {
		o.Nodes = slices.DeleteFunc(o.Nodes, func(n planner.Node) bool { return n.Name == name })
	}
}

func octavia(minor int) edit { return func(o *planner.Observed) { o.Caps.API.Minor = minor } }

func ovn(o *planner.Observed)          { o.Caps.Provider = "ovn" }
func neutronLBaaS(o *planner.Observed) { o.Caps = planner.Capabilities{API: lbaas.API{Neutron: true}} }
func managedGroups(o *planner.Observed) {
	o.Settings.Config.ManageSecurityGroups, o.ManagesGroup = true, true
}
func serialCalls(o *planner.Observed)      { o.Settings.Config.SerialAPICalls = true }
func noFloatingIP(o *planner.Observed)     { o.Floating.Attached = nil }
func usersAddress(o *planner.Observed)     { o.Floating.Attached[0].Description = "made by hand" }
func unmarked(o *planner.Observed)         { o.Balancer.Tags = []string{name} }
func inError(o *planner.Observed)          { o.Balancer.Status = lbaas.Failed }
func firstPortRemoved(o *planner.Observed) { o.Service.Spec.Ports = o.Service.Spec.Ports[1:] }

func noBalancer(o *planner.Observed) {
	o.Balancer = nil
	noFloatingIP(o)
}

// shared puts another Service on the balancer, at port 443.
func shared(o *planner.Observed) {
	theirs := &lbaas.Listener{ID: "theirs", Protocol: "TCP", Port: 443}
	theirs.Tags = []string{otherName}
	o.Balancer.Listeners = append(o.Balancer.Listeners, theirs)
	o.Balancer.Tags = append(o.Balancer.Tags, otherName)
}

func wasRestricted(o *planner.Observed) {
	o.Balancer.Listeners[0].AllowedCIDRs = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
}

func localTraffic(o *planner.Observed) {
	o.Service.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	o.Service.Spec.HealthCheckNodePort = 32000
}

var (
	internal   = set(settings.KeyInternal, "true")
	restricted = set(settings.KeySourceRanges, "198.51.100.0/24")
	allRegions = set(settings.KeyMemberRegions, "all")
	keepsIP    = set(settings.KeyKeepFloatingIP, "true")
	hasError   = set(settings.KeyClass, "unknown")
)

// kinds returns the names of the steps' types, with spaces between them.
func kinds(phases ...[]planner.Step) string {
	var names []string
	for _, step := range slices.Concat(phases...) {
		names = append(names, reflect.TypeOf(step.Op).Name())
	}
	return strings.Join(names, " ")
}
