package loadbalancer_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

// inLBaaS is like in, for regions that have Neutron-LBaaS and no Octavia.
func inLBaaS(names ...string) openstacktest.Options {
	opts := in(names...)
	for i := range opts.Regions {
		opts.Regions[i].NeutronLBaaS, opts.Regions[i].NoOctavia = true, true
	}
	return opts
}

func useLBaaS(c *config.LoadBalancer) { c.UseOctavia = new(false) }

func manageGroups(c *config.LoadBalancer) { c.ManageSecurityGroups = true }

func (r *rig) reconfigure(edits ...func(*config.LoadBalancer)) {
	for _, edit := range edits {
		r.configure(edit)
	}
	r.boot()
}

func onLBaaS(t *testing.T, test func(*rig)) {
	t.Helper()
	onRig(t, inLBaaS("east"), func(r *rig) {
		r.reconfigure(useLBaaS)
		test(r)
	})
}

// onEachBackend is onRig, once with Octavia and once with Neutron-LBaaS in every region.
func onEachBackend(t *testing.T, opts openstacktest.Options, test func(*rig)) {
	t.Helper()
	t.Run("Octavia", func(t *testing.T) { onRig(t, opts, test) })
	opts.Regions = slices.Clone(opts.Regions)
	for i := range opts.Regions {
		opts.Regions[i].NeutronLBaaS, opts.Regions[i].NoOctavia = true, true
	}
	t.Run("Neutron-LBaaS", func(t *testing.T) {
		onRig(t, opts, func(r *rig) {
			r.reconfigure(useLBaaS)
			test(r)
		})
	})
}

// entryOf returns what placed-in should say of a region's only balancer.
func (r *rig) entryOf(region string) string {
	b := r.balancer(region)
	if b.NeutronLBaaS {
		region += "/neutron"
	}
	return region + "=" + b.ID
}

func bothBackendsInEast() openstacktest.Options {
	opts := in("east")
	opts.Regions[0].NeutronLBaaS = true
	return opts
}

// groupIn returns the security group of east whose name starts so.
func (r *rig) groupIn(name string) openstacktest.SecurityGroup {
	r.t.Helper()
	groups := slices.DeleteFunc(r.cloud.Region("east").SecurityGroups(), func(g openstacktest.SecurityGroup) bool { return !strings.HasPrefix(g.Name, name) })
	require.Len(r.t, groups, 1, "groups named %s", name)
	return groups[0]
}

func (r *rig) portIn(id string) openstacktest.Port {
	ports := r.cloud.Region("east").Ports()
	return ports[slices.IndexFunc(ports, func(p openstacktest.Port) bool { return p.ID == id })]
}

// admittedBy describes a group's TCP rules, each as "port from source".
func admittedBy(g openstacktest.SecurityGroup) (all []string) {
	for _, rule := range g.Rules {
		source := rule.RemoteGroupID
		if rule.RemotePrefix.IsValid() {
			source = rule.RemotePrefix.String()
		}
		if rule.Protocol == "tcp" && !rule.IPv6 {
			all = append(all, fmt.Sprintf("%d from %s", rule.PortMin, source))
		}
	}
	return all
}

func TestLifeOnNeutronLBaaS(t *testing.T) {
	t.Parallel()
	inWorld(t, inLBaaS("east"), func(w *world) {
		w.configure(useLBaaS)
		w.start()
		w.create(service("web", "enable-health-monitor=true", "connection-limit=7"))
		b, svc := w.balancer("east"), w.Service("web")
		assert.Equal(t, "haproxy", b.Provider)
		assert.Regexp(t, "^Kubernetes external service default/web from cluster kubernetes regionstack_[0-9a-f]{16}_"+string(svc.UID)+"$", b.Description)
		assert.Equal(t, "east/neutron="+b.ID, svc.Annotations[prefix+"placed-in"])
		assert.Equal(t, []string{w.cloud.Region("east").FloatingIPs()[0].Address.String()}, w.Addresses("web"))
		require.Len(t, b.Listeners, 1)
		assert.Equal(t, 7, b.Listeners[0].ConnectionLimit)
		assert.Equal(t, "TCP", b.Listeners[0].Pool.Monitor.Type)
		assert.Equal(t, []string{"east-1", "east-2"}, memberNames(b.Listeners[0]))
		w.assertSilent()

		w.join("east", "east-3")
		w.settle()
		assert.Equal(t, []string{"POST /lbaas/pools/" + b.Listeners[0].Pool.ID + "/members"}, w.writes())

		w.edit("web", func(svc *corev1.Service) {
			svc.Spec.SessionAffinity, svc.Spec.ExternalTrafficPolicy = corev1.ServiceAffinityClientIP, corev1.ServiceExternalTrafficPolicyLocal
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 443}, corev1.ServicePort{Port: 8443})
			annotated("health-monitor-delay=9", "lb-method=LEAST_CONNECTIONS")(svc)
		})
		require.Len(t, w.balancer("east").Listeners, 3)
		for _, l := range w.balancer("east").Listeners {
			p := l.Pool
			assert.Equal(t, []any{"SOURCE_IP", "LEAST_CONNECTIONS", "TCP", 9, 3}, []any{p.Persistence, p.Algorithm, p.Monitor.Type, p.Monitor.Delay, len(p.Members)})
		}
		w.assertSilent()

		w.edit("web", func(svc *corev1.Service) {
			svc.Spec.SessionAffinity, svc.Spec.ExternalTrafficPolicy, svc.Spec.Ports = corev1.ServiceAffinityNone, "", svc.Spec.Ports[1:]
			annotated("enable-health-monitor=false")(svc)
		})
		require.Len(t, w.balancer("east").Listeners, 2)
		for _, l := range w.balancer("east").Listeners {
			assert.Empty(t, l.Pool.Persistence)
			assert.Nil(t, l.Pool.Monitor)
		}
		w.assertSilent()
		w.remove("web")
		w.assertNothingLeft()
	})
}

func TestUseOctaviaChoosesTheBackend(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cloud      openstacktest.Options
		useOctavia *bool
		want       string
	}{
		"unset":                       {bothBackendsInEast(), nil, "Octavia 2.30 (amphora)"},
		"true":                        {bothBackendsInEast(), new(true), "Octavia 2.30 (amphora)"},
		"false":                       {bothBackendsInEast(), new(false), "Neutron-LBaaS"},
		"false without the extension": {in("east"), new(false), "Octavia 2.30 (amphora)"},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, c.cloud, func(r *rig) {
				r.reconfigure(func(lb *config.LoadBalancer) { lb.UseOctavia = c.useOctavia })
				backend, err := r.lb.Backend(r.t.Context(), "east")
				require.NoError(r.t, err)
				assert.Equal(r.t, c.want, backend)
				r.create(service("web"))
				assert.Equal(r.t, c.want == "Neutron-LBaaS", r.balancer("east").NeutronLBaaS)
				assert.Equal(r.t, !c.cloud.Regions[0].NeutronLBaaS, strings.Contains(r.events("web"), "lacks the extension lbaasv2"), r.events("web"))
			})
		})
	}
	t.Run("false, and the extensions cannot be read", func(t *testing.T) {
		onRig(t, bothBackendsInEast(), func(r *rig) {
			r.reconfigure(useLBaaS)
			r.cloud.Region("east").Fail(openstacktest.Fault{Path: "/extensions", ProxyNotFound: true})
			r.submit(service("web"))
			require.ErrorContains(r.t, r.try("web"), "404")
			assert.Empty(r.t, r.writes())
		})
	})
	t.Run("unset without Octavia", func(t *testing.T) {
		onRig(t, inLBaaS("east"), func(r *rig) {
			r.submit(service("web"))
			require.ErrorContains(r.t, r.try("web"), "use-octavia")
			assert.Empty(r.t, r.writes())
		})
	})
}

func TestABalancerStaysOnItsBackend(t *testing.T) {
	t.Parallel()
	for _, octavia := range []bool{true, false} {
		for _, when := range []string{"serving", "being created", "without annotations"} {
			t.Run(fmt.Sprintf("use-octavia was %t/%s", octavia, when), func(t *testing.T) {
				onRig(t, bothBackendsInEast(), func(r *rig) {
					r.reconfigure(func(c *config.LoadBalancer) { c.UseOctavia = &octavia })
					r.submit(service("web"))
					require.Error(r.t, r.syncFor(time.Second, "web"))
					if when != "being created" {
						r.converge("web")
					}
					if when == "without annotations" {
						r.EditService("web", annotated("placed-in", "load-balancer-id", "load-balancer-address"))
					}
					id := r.balancer("east").ID

					r.reconfigure(func(c *config.LoadBalancer) { c.UseOctavia = new(!octavia) })
					r.join("east", "east-3")
					r.converge("web")
					b := r.balancer("east")
					assert.Equal(r.t, id, b.ID)
					assert.Len(r.t, b.Listeners[0].Pool.Members, 3)
					assert.Equal(r.t, !octavia, strings.HasPrefix(r.note("placed-in"), "east/neutron="))

					r.create(service("later"))
					assert.Equal(r.t, octavia, r.cloud.Region("east").LoadBalancers()[1].NeutronLBaaS)
					r.remove("web")
					r.remove("later")
					r.assertNothingLeft()
				})
			})
		}
	}
}

func TestOneClusterMixesBackends(t *testing.T) {
	t.Parallel()
	opts := in("east", "west", "old")
	opts.Regions[2] = inLBaaS("old").Regions[0]
	inWorld(t, opts, func(w *world) {
		w.cfg.Regions[1].LoadBalancer.Provider = new("ovn")
		useLBaaS(&w.cfg.Regions[2].LoadBalancer)
		w.setNodeRules()
		w.configure(manageGroups)
		w.start()
		svc := service("web", "region=east,west,old")
		svc.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/24"}
		w.create(svc)
		for region, provider := range map[string]string{"east": "amphora", "west": "ovn", "old": "haproxy"} {
			b := w.balancer(region)
			assert.Equal(t, provider, b.Provider)
			assert.Equal(t, []string{region + "-1", region + "-2"}, memberNames(b.Listeners[0]))
		}
		assert.Len(t, w.Addresses("web"), 3)
		assert.Contains(t, w.Service("web").Annotations[prefix+"placed-in"], "old/neutron="+w.balancer("old").ID)
		w.assertSilent()

		w.edit("web", func(svc *corev1.Service) {
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 53, Protocol: corev1.ProtocolUDP})
		})
		assert.Regexp(t, `"old".*Neutron-LBaaS \(haproxy\) does not support UDP`, w.events("web"))
		for region, listeners := range map[string]int{"east": 2, "west": 2, "old": 1} {
			assert.Len(t, w.balancer(region).Listeners, listeners, region)
		}
		assert.Len(t, w.Addresses("web"), 3)
		w.remove("web")
		w.assertNothingLeft()
	})
}

func TestWhatNeutronLBaaSLacksIsNamed(t *testing.T) {
	t.Parallel()
	port := func(protocol corev1.Protocol) func(*corev1.Service) {
		return func(svc *corev1.Service) {
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 53, Protocol: protocol})
		}
	}
	for feature, c := range map[string]struct {
		edit    func(*corev1.Service)
		onlyNew bool
	}{
		"UDP":                       {edit: port(corev1.ProtocolUDP)},
		"SCTP":                      {edit: port(corev1.ProtocolSCTP)},
		"proxy-protocol":            {edit: annotated("proxy-protocol=true")},
		"proxy-protocol v2":         {edit: annotated("proxy-protocol=v2")},
		"x-forwarded-for":           {edit: annotated("x-forwarded-for=true")},
		"default-tls-container-ref": {edit: annotated("default-tls-container-ref=https://keys.invalid/v1/secrets/1")},
		"timeouts":                  {edit: annotated("timeout-client-data=1000")},
		"max-retries-down":          {edit: annotated("health-monitor-max-retries-down=5")},
		"SOURCE_IP_PORT":            {edit: annotated("lb-method=SOURCE_IP_PORT")},
		"source ranges":             {edit: annotated(corev1.AnnotationLoadBalancerSourceRangesKey + "=192.0.2.0/24")},
		"flavor-id":                 {edit: annotated("flavor-id=large"), onlyNew: true},
		"availability-zone":         {edit: annotated("availability-zone=az1"), onlyNew: true},
		"port-id":                   {edit: annotated("port-id=vip"), onlyNew: true},
		"dual-stack": {edit: func(svc *corev1.Service) {
			svc.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol}
			svc.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
		}},
	} {
		for _, live := range []bool{false, true} {
			if live && c.onlyNew {
				continue
			}
			t.Run(fmt.Sprintf("%s/live=%t", feature, live), func(t *testing.T) {
				onLBaaS(t, func(r *rig) {
					r.submit(service("web"))
					if live {
						r.converge("web")
					}
					r.EditService("web", c.edit)
					r.cloud.ResetRequests()
					err := r.try("web")
					require.ErrorContains(r.t, err, feature)
					require.ErrorContains(r.t, err, "Neutron-LBaaS")
					assert.Empty(r.t, r.writes())
					r.remove("web")
					r.assertNothingLeft()
				})
			})
		}
	}
	t.Run("sharing", func(t *testing.T) {
		onLBaaS(t, func(r *rig) {
			r.create(service("web"))
			guest := service("guest", "load-balancer-id="+r.note("load-balancer-id"))
			guest.Spec.Ports[0].Port = 8080
			r.submit(guest)
			r.cloud.ResetRequests()
			require.ErrorContains(r.t, r.try("guest"), "Neutron-LBaaS (haproxy) does not support sharing")
			r.remove("guest")
			assert.Empty(r.t, r.writes())
		})
	})
}

func TestAddressesOnNeutronLBaaS(t *testing.T) {
	t.Parallel()
	onLBaaS(t, func(r *rig) {
		east := r.cloud.Region("east")
		own := east.AddFloatingIP(openstacktest.FloatingIP{})
		svc := service("web", "network-id="+east.Network("private").ID)
		svc.Spec.LoadBalancerIP = own.Address.String()
		r.create(svc)
		assert.Equal(r.t, []string{own.Address.String()}, r.Addresses("web"))
		assert.Equal(r.t, r.balancer("east").PortID, east.FloatingIPs()[0].PortID)
		r.remove("web")

		svc = service("inner", "service.beta.kubernetes.io/openstack-internal-load-balancer=true")
		svc.Spec.LoadBalancerIP = "10.1.9.9"
		r.create(svc)
		assert.Equal(r.t, netip.MustParseAddr("10.1.9.9"), r.balancer("east").VIP)
		assert.Equal(r.t, []string{"10.1.9.9"}, r.Addresses("inner"))
		assert.Equal(r.t, []openstacktest.FloatingIP{own}, east.FloatingIPs())
	})
}

func TestErrorOnNeutronLBaaS(t *testing.T) {
	t.Parallel()
	onLBaaS(t, func(r *rig) {
		east := r.cloud.Region("east")
		east.FailCreates(1)
		r.submit(service("web"))
		require.Error(r.t, r.syncFor(time.Second, "web"))
		failed := r.balancer("east").ID
		r.convergeAfterErrors("web")
		id := r.balancer("east").ID
		assert.NotEqual(r.t, failed, id)

		fail := func() { east.UpdateLoadBalancer(id, func(b *openstacktest.LoadBalancer) { b.Status = "ERROR" }) }
		fail()
		r.cloud.ResetRequests()
		require.ErrorContains(r.t, r.try("web"), "ERROR")
		assert.Empty(r.t, r.writes())

		// Unlike Octavia's, it takes changes.
		r.join("east", "east-3")
		r.converge("web")
		assert.Equal(r.t, id, r.balancer("east").ID)
		assert.Len(r.t, r.balancer("east").Listeners[0].Pool.Members, 3)

		fail()
		r.remove("web")
		r.assertNothingLeft()
	})
}

func TestSourceRangesOnNeutronLBaaS(t *testing.T) {
	t.Parallel()
	onLBaaS(t, func(r *rig) {
		r.reconfigure(manageGroups)
		east, stock := r.cloud.Region("east"), r.groupIn("default")
		svc := service("web")
		svc.Spec.LoadBalancerSourceRanges, svc.Spec.Ports[0].NodePort = []string{"192.0.2.0/24"}, 31080
		r.create(svc)
		b, guard := r.balancer("east"), r.groupIn("lb-sg-")
		assert.Equal(r.t, []string{guard.ID}, r.portIn(b.PortID).SecurityGroups)
		assert.Equal(r.t, []string{"80 from 192.0.2.0/24"}, admittedBy(guard))
		assert.Equal(r.t, []string{"31080 from " + guard.ID}, admittedBy(r.groupIn("default")))
		assert.Equal(r.t, []string{stock.ID}, r.portIn(r.servers["east-1"].Ports[0].ID).SecurityGroups)
		guarded := slices.Index(r.writes(), "PUT /ports/"+b.PortID)
		assert.Subset(r.t, r.writes()[guarded:], []string{"POST /lbaas/listeners", "POST /floatingips"}, "nothing opens before the port is guarded")
		r.assertConverged("web")

		workers := east.AddSecurityGroup(openstacktest.SecurityGroup{Name: "workers"})
		r.join("east", "east-3")
		east.UpdatePort(r.servers["east-3"].Ports[0].ID, func(p *openstacktest.Port) { p.SecurityGroups = []string{workers.ID} })
		require.NoError(r.t, r.update(r.Service("web")))
		assert.Equal(r.t, []string{"31080 from " + guard.ID}, admittedBy(r.groupIn("workers")))

		r.edit("web", func(svc *corev1.Service) {
			svc.Spec.LoadBalancerSourceRanges, svc.Spec.Ports = []string{"198.51.100.0/24"}, []corev1.ServicePort{{Port: 443, NodePort: 31443}}
		})
		assert.Equal(r.t, []string{"443 from 198.51.100.0/24"}, admittedBy(r.groupIn("lb-sg-")))
		assert.Equal(r.t, []string{"31443 from " + guard.ID}, admittedBy(r.groupIn("default")))

		// Turning the key off must not open the port.
		r.reconfigure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = false })
		require.ErrorContains(r.t, r.try("web"), "manage-security-groups")
		assert.Equal(r.t, []string{guard.ID}, r.portIn(b.PortID).SecurityGroups)

		r.remove("web")
		assert.Equal(r.t, []openstacktest.SecurityGroup{stock, workers}, east.SecurityGroups())
	})
}
