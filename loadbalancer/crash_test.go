package loadbalancer_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

var (
	// Each change is played some hundred times, so a plain "go test" plays only the simplest. CI plays all.
	full = flag.Bool("full", false, "also interrupt changes in two regions, with serial calls and with security groups")
	// A process that stops at a read leaves what one that stops at the next write does.
	everyRequest = flag.Bool("every-request", false, "stop the process at each read too, and in every scenario with every setting")
)

// interruptedBackends has a row for each API that serves balancers.
var interruptedBackends = []struct {
	name      string
	cloud     func(regions ...string) openstacktest.Options
	configure func(*config.LoadBalancer)
	// lacks has the changes and settings that mean nothing there.
	lacks []string
}{
	{"Octavia", in, func(*config.LoadBalancer) {}, nil},
	{"Neutron-LBaaS", inLBaaS, useLBaaS, []string{"serial", "protocol", "share", "guest leaves", "founder leaves", "last user leaves"}},
}

var interruptedSettings = map[string]func(*config.LoadBalancer){
	"plain":  func(*config.LoadBalancer) {},
	"serial": func(c *config.LoadBalancer) { c.SerialAPICalls, c.CascadeDelete = true, new(false) },
	"groups": func(c *config.LoadBalancer) { c.ManageSecurityGroups = true },
}

// interruption is a change whose reconciliation is cut short.
type interruption struct {
	name string
	// settings are those under which it takes other steps.
	settings []string
	west     bool
	// before runs undisturbed. change only edits Kubernetes.
	before, change func(*rig)
	// readdresses is true if it gives up an address.
	readdresses bool
}

func interruptions() []interruption {
	all, plain, groups := []string{"plain", "serial", "groups"}, []string{"plain"}, []string{"groups"}
	web := func(edits ...func(*corev1.Service)) func(*rig) {
		return func(r *rig) {
			svc := service("web")
			for _, edit := range edits {
				edit(svc)
			}
			r.create(svc)
		}
	}
	edit := func(edit func(*corev1.Service)) func(*rig) { return func(r *rig) { r.EditService("web", edit) } }
	remove := func(name string) func(*rig) { return func(r *rig) { r.DeleteService(name) } }
	traffic := func(policy corev1.ServiceExternalTrafficPolicy) func(*corev1.Service) {
		return func(svc *corev1.Service) { svc.Spec.ExternalTrafficPolicy = policy }
	}
	share := func(r *rig) {
		svc := service("guest", "load-balancer-id="+r.note("load-balancer-id"))
		svc.Spec.Ports[0].Port = 8080
		r.submit(svc)
	}
	shared := func(r *rig) {
		web()(r)
		share(r)
		r.converge("guest")
	}
	ownAddress := func(r *rig) {
		ip := r.cloud.Region("east").AddFloatingIP(openstacktest.FloatingIP{Description: "the user's"})
		r.EditService("web", func(svc *corev1.Service) { svc.Spec.LoadBalancerIP = ip.Address.String() })
	}
	return []interruption{
		{name: "create", settings: all, before: func(*rig) {}, change: func(r *rig) { r.submit(service("web")) }},
		{name: "ports", settings: all, before: web(), change: edit(func(svc *corev1.Service) { svc.Spec.Ports = []corev1.ServicePort{{Port: 443}} })},
		{name: "to Local", settings: all, before: web(annotated("enable-health-monitor=true")), change: edit(traffic("Local"))},
		{name: "from Local", settings: all, before: web(traffic("Local")), change: edit(traffic("Cluster"))},
		{name: "protocol", settings: all, before: web(), change: edit(func(svc *corev1.Service) { svc.Spec.Ports[0].Protocol = corev1.ProtocolUDP })},
		{name: "address", settings: plain, before: web(), change: ownAddress, readdresses: true},
		{name: "new address", settings: plain, before: web(), readdresses: true, change: func(r *rig) {
			r.EditService("web", func(svc *corev1.Service) {
				svc.Spec.LoadBalancerIP = r.cloud.Region("east").FloatingIPs()[0].Address.Next().String()
				annotated("keep-floatingip=false")(svc)
			})
		}},
		{name: "vanished", settings: groups, before: web(), change: func(r *rig) { r.cloud.Region("east").DeleteLoadBalancer(r.balancer("east").ID) }},
		{name: "to internal", settings: plain, before: web(), readdresses: true,
			change: edit(annotated("service.beta.kubernetes.io/openstack-internal-load-balancer=true"))},
		{name: "Nodes", settings: all, before: web(), change: func(r *rig) {
			r.join("east", "east-3")
			r.dropNode("east-1")
		}},
		{name: "spread", settings: plain, west: true, before: web(), change: edit(annotated("region=east,west"))},
		{name: "move", settings: groups, west: true, before: web(annotated("region=east,west")), change: edit(annotated("region=west")), readdresses: true},
		{name: "remote members", settings: groups, west: true, before: web(), change: edit(annotated("member-regions=all"))},
		{name: "local members", settings: groups, west: true, before: web(annotated("member-regions=all")), change: edit(annotated("member-regions=local"))},
		{name: "delete", settings: all, before: web(), change: remove("web"), readdresses: true},
		{name: "retype", settings: groups, before: web(), readdresses: true,
			change: edit(func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeNodePort })},
		{name: "replace", settings: groups, west: true, before: web(annotated("region=east,west")), readdresses: true, change: func(r *rig) {
			r.EditService("web", func(svc *corev1.Service) {
				wiped(svc)
				annotated("region=west")(svc)
			})
		}},
		{name: "rename", settings: plain, before: web(), change: func(r *rig) { r.cluster = "renamed" }},
		{name: "share", settings: plain, before: web(), change: share},
		{name: "guest leaves", settings: plain, before: shared, change: remove("guest")},
		{name: "founder leaves", settings: plain, before: shared, change: remove("web")},
		{name: "last user leaves", settings: plain, change: remove("guest"), readdresses: true, before: func(r *rig) {
			shared(r)
			r.remove("web")
		}},
	}
}

// cut says which request fails first, or which write loses its reply.
type cut struct {
	stopAt, loseAt int
	// thenDelete deletes the Services while the process is down.
	thenDelete bool
}

// recoveryTime allows for a new balancer, and for a retry after the interruption.
const recoveryTime = 2 * promptly

// requireDone expects each Service to be in sync, to be cleaned up, or to have gone.
func (r *rig) requireDone(services []string, msgAndArgs ...any) {
	r.t.Helper()
	for _, name := range services {
		switch svc := r.Service(name); {
		case svc == nil:
		case svc.Spec.Type == corev1.ServiceTypeLoadBalancer && svc.DeletionTimestamp == nil:
			require.Equal(r.t, "every region matches the Service", r.Condition(name, synced).Message, msgAndArgs...)
		default:
			require.Empty(r.t, svc.Finalizers, msgAndArgs...)
		}
	}
}

// play returns the picture of the world once it has recovered, and whether the wire was tripped.
func (c interruption) play(t *testing.T, opts openstacktest.Options, configure func(*config.LoadBalancer), at cut) (picture []string, tripped bool) {
	t.Helper()
	stopAt, loseAt := at.stopAt, at.loseAt
	onRig(t, opts, func(r *rig) {
		r.configure(configure)
		r.boot()
		c.before(r)
		stays := r.cloud.Region("east")
		if c.west && c.readdresses {
			stays = r.cloud.Region("west")
		}
		held := stays.FloatingIPs()
		if c.readdresses && !c.west {
			held = nil
		}
		c.change(r)

		r.wire.arm(stopAt, loseAt, stopAt > 0 && *everyRequest)
		services := []string{"web", "guest"}
		r.manage()
		pass(recoveryTime)
		if stopAt == 0 {
			r.requireDone(services, "the reply to write %d was lost", loseAt)
		}
		for _, ip := range held {
			assert.Contains(r.t, slices.Concat(r.Addresses("web"), r.Addresses("guest")), ip.Address.String())
		}
		tripped = r.wire.tripped()
		if stopAt > 0 {
			r.boot()
			for _, name := range services {
				if at.thenDelete && r.Service(name) != nil {
					r.DeleteService(name)
					held = nil
				}
			}
			r.manage()
			pass(recoveryTime)
			if at.thenDelete {
				outlastBackOff() // The last process may have sent a create.
			}
			r.requireDone(services, "stopped at %d", stopAt)
		}
		for _, ip := range held {
			assert.True(r.t, slices.ContainsFunc(stays.FloatingIPs(), func(now openstacktest.FloatingIP) bool { return now.ID == ip.ID }), "%s was lost", ip.Address)
		}
		picture = r.picture(services...)
	})
	return picture, tripped
}

func TestInterruptedChangesConverge(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("takes minutes under the race detector")
	}
	for _, backend := range interruptedBackends {
		for _, c := range interruptions() {
			for name, setting := range interruptedSettings {
				if !slices.Contains(c.settings, name) && !*everyRequest || slices.Contains(backend.lacks, name) || slices.Contains(backend.lacks, c.name) {
					continue
				}
				t.Run(fmt.Sprintf("%s/%s/%s", backend.name, c.name, name), func(t *testing.T) {
					isSimple := name == "plain" && !c.west
					if !isSimple && !*full && !*everyRequest {
						t.Skip("needs -full")
					}
					t.Parallel()
					opts := backend.cloud("east")
					if c.west {
						opts = backend.cloud("east", "west")
					}
					opts.Regions[0].ChosenFloatingIPs = true
					configure := func(lb *config.LoadBalancer) {
						backend.configure(lb)
						setting(lb)
					}
					for fault, nth := range map[string]func(n int) cut{
						"stopped at":              func(n int) cut { return cut{stopAt: n} },
						"deleted after a stop at": func(n int) cut { return cut{stopAt: n, thenDelete: true} },
						"lost the reply to write": func(n int) cut { return cut{loseAt: n} },
					} {
						want, _ := c.play(t, opts, configure, nth(math.MaxInt))
						n := 1
						for ; ; n++ {
							got, tripped := c.play(t, opts, configure, nth(n))
							require.Equal(t, want, got, "%s %d", fault, n)
							if !tripped {
								break
							}
						}
						assert.Greater(t, n, 1, "nothing was interrupted")
						t.Logf("%s 1 to %d", fault, n-1)
					}
				})
			}
		}
	}
}
