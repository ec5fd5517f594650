package loadbalancer_test

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

const webName = "kube_service_kubernetes_default_web"

func webMark(uid string) string {
	return "regionstack_" + fmt.Sprintf("%x", sha256.Sum256([]byte("default/web")))[:16] + "_" + uid
}

// onOctavia describes the region east with this version of the API.
func onOctavia(version string) openstacktest.Options {
	opts := in("east")
	opts.Regions[0].OctaviaVersion = version
	return opts
}

// webWith creates the Service web after these edits.
func (s *world) webWith(edits ...func(*corev1.Service)) {
	svc := service("web")
	for _, edit := range edits {
		edit(svc)
	}
	s.create(svc)
}

func withLocalTraffic(svc *corev1.Service) {
	svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
}

func withPort(port int32, protocol corev1.Protocol) func(*corev1.Service) {
	return func(svc *corev1.Service) {
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: port, Protocol: protocol})
	}
}

func withRanges(cidrs ...string) func(*corev1.Service) {
	return func(svc *corev1.Service) { svc.Spec.LoadBalancerSourceRanges = cidrs }
}

func withFamilies(policy corev1.IPFamilyPolicy, families ...corev1.IPFamily) func(*corev1.Service) {
	return func(svc *corev1.Service) { svc.Spec.IPFamilyPolicy, svc.Spec.IPFamilies = &policy, families }
}

func TestPortsOnEachBackend(t *testing.T) {
	t.Parallel()
	type edits = []func(*corev1.Service)
	udp, sctp, monitored := withPort(80, corev1.ProtocolUDP), withPort(90, corev1.ProtocolSCTP), annotated("enable-health-monitor=true")
	dual := func(policy corev1.IPFamilyPolicy) edits { return edits{withFamilies(policy, "IPv4", "IPv6")} }
	const ovn = "lb-provider=ovn"
	for _, c := range []struct {
		name, version, conf string
		edits               edits
		// ports is empty if no balancer may be made.
		ports, event string
	}{
		{"mixed", "", "", edits{udp, sctp, monitored}, "80:TCP/TCP/TCP 80:UDP/UDP/UDP-CONNECT 90:SCTP/SCTP/SCTP", ""},
		{"mixed on ovn", "", ovn, edits{udp, sctp, monitored}, "80:TCP/TCP/TCP 80:UDP/UDP/UDP-CONNECT 90:SCTP/SCTP", ""},
		{"mixed in serial mode", "", "provider-requires-serial-api-calls=true", edits{udp, withLocalTraffic}, "80:TCP/TCP/HTTP 80:UDP/UDP/HTTP", ""},
		{"PROXY spares UDP", "", "", edits{udp, annotated("proxy-protocol=true")}, "80:TCP/PROXY 80:UDP/UDP", ""},
		{"X-Forwarded-For spares UDP", "", "", edits{udp, monitored, annotated("x-forwarded-for=true")}, "80:HTTP/HTTP/TCP 80:UDP/UDP/UDP-CONNECT", ""},
		{"TLS with PROXY", "", "default-tls-container-ref=<container>", edits{udp, annotated("proxy-protocol=v1")}, "80:TERMINATED_HTTPS/PROXY 80:UDP/UDP", ""},
		{"TLS turned off", "", "default-tls-container-ref=<container>", edits{annotated("default-tls-container-ref=")}, "80:TCP/TCP", ""},
		{"Local", "", "", edits{udp, sctp, withLocalTraffic}, "80:TCP/TCP/HTTP 80:UDP/UDP/HTTP 90:SCTP/SCTP/HTTP", ""},
		{"Local on 2.15", "2.15", "", edits{udp, withLocalTraffic}, "80:TCP/TCP/HTTP 80:UDP/UDP/UDP-CONNECT", ""},
		{"Local on ovn", "", ovn, edits{withLocalTraffic}, "80:TCP/TCP/TCP", ""},
		{"Local without monitors", "", "create-monitor=false", edits{withLocalTraffic}, "80:TCP/TCP", ""},
		{"the cloud's provider", "", `lb-provider=""`, nil, "80:TCP/TCP", ""},
		{"timeouts on 2.0", "2.0", "", edits{annotated("timeout-client-data=1")}, "80:TCP/TCP", "does not support timeouts"},
		{"timeouts on ovn", "", ovn, edits{annotated("timeout-client-data=1")}, "80:TCP/TCP", "does not support timeouts"},
		{"flavor on 2.5", "2.5", "flavor-id=<port>", nil, "80:TCP/TCP", "flavor-id: that takes Octavia 2.6"},
		{"zone on 2.13", "2.13", "availability-zone=az2", nil, "80:TCP/TCP", "LoadBalancerAvailabilityZonesIgnored"},
		{"UDP on 2.0", "2.0", "", edits{udp}, "", "does not support UDP"},
		{"SCTP on 2.22", "2.22", "", edits{sctp}, "", "does not support SCTP"},
		{"PROXY v2 on 2.21", "2.21", "", edits{annotated("proxy-protocol=v2")}, "", "takes Octavia 2.22"},
		{"PROXY on ovn", "", ovn, edits{annotated("proxy-protocol=true")}, "", "proxy-protocol"},
		{"X-Forwarded-For on ovn", "", ovn, edits{annotated("x-forwarded-for=true")}, "", "x-forwarded-for"},
		{"ranges on 2.11", "2.11", "", edits{withRanges("10.0.0.0/8")}, "", "takes Octavia 2.12"},
		{"open ranges on 2.11", "2.11", "", edits{withRanges("0.0.0.0/0")}, "80:TCP/TCP", ""},
		{"ranges on ovn", "", ovn, edits{withRanges("10.0.0.0/8")}, "", `of security group "default" admits more clients`},
		{"ranges on ovn without groups", "", ovn + "\nmanage-security-groups=false", edits{withRanges("10.0.0.0/8")}, "", "manage-security-groups = true"},
		{"ranges of another family", "", "", edits{withRanges("2001:db8::/32")}, "", "address family"},
		{"dual-stack preferred", "", "", dual(corev1.IPFamilyPolicyPreferDualStack), "80:TCP/TCP", ""},
		{"dual-stack required", "", "", dual(corev1.IPFamilyPolicyRequireDualStack), "", "no IPv6 subnet"},
		{"dual-stack on 2.25", "2.25", "", dual(corev1.IPFamilyPolicyRequireDualStack), "", "takes Octavia 2.26"},
	} {
		withNetworks(t, c.name, onOctavia(c.version), func(s *world) {
			s.run(c.conf)
			s.webWith(c.edits...)
			assert.Contains(s.t, s.events("web"), c.event)
			if c.ports == "" {
				s.assertNothingLeft()
			} else {
				assert.Equal(s.t, c.ports, s.ports())
				assert.Equal(s.t, "public", s.reachedAt())
				s.assertSilent()
			}
			s.remove("web")
			s.assertNothingLeft()
		})
	}
}

func TestPrecedenceOfNetworks(t *testing.T) {
	t.Parallel()
	const class, outer = `[LoadBalancerClass "c"] `, "floating-network-id=<outer> "
	for _, c := range []struct{ name, conf, annotations, want string }{
		{"class over config", "subnet-id=<front4> " + class + "subnet-id=<back4>", "class=c", "back4 front4 public"},
		{"annotation over class", class + "subnet-id=<back4>", "class=c subnet-id=<front4>", "front4 nodes public"},
		{"empty annotation is unset", "subnet-id=<front4>", "subnet-id=", "front4 front4 public"},
		{"network over a lower subnet", "subnet-id=<front4>", "network-id=<back>", "back4 front4 public"},
		{"port over subnet", "", "port-id=<port> subnet-id=<back4>", "front4 nodes public"},
		{"member subnet", "member-subnet-id=<nodes> " + class + "member-subnet-id=<back4>", "class=c member-subnet-id=<front4>", "nodes front4 public"},
		{"suffix over plain", "", "subnet-id=<front4> subnet-id.east=<back4>", "back4 nodes public"},
		{"floating network of class", class + outer, "class=c floating-network-id=<public>", "nodes nodes red"},
		{"empty floating network detects", outer, "floating-network-id=", "nodes nodes public"},
		{"floating subnet of class", outer + class + "floating-subnet=blue", "class=c floating-subnet-id=<green>", "nodes nodes blue"},
		{"a level counts as a whole", outer + "floating-subnet-id=<blue>", "floating-subnet-tags=b", "nodes nodes green"},
		{"ID over pattern", outer, "floating-subnet-id=<blue> floating-subnet=green", "nodes nodes blue"},
		{"pattern and tags combine", outer, "floating-subnet=!red floating-subnet-tags=a", "nodes nodes green"},
		{"regular expression", outer, "floating-subnet=~^b.*e$", "nodes nodes blue"},
		{"negated expression", outer, "floating-subnet=!~re", "nodes nodes blue"},
		{"all tags", outer, "floating-subnet-tags=&a,b", "nodes nodes green"},
		{"not all tags", outer, "floating-subnet-tags=!a,b floating-subnet=*r*", "nodes nodes red"},
		{"none of the tags", outer, "floating-subnet-tags=!&a,b", "nodes nodes blue"},
	} {
		withNetworks(t, c.name, in("east"), func(s *world) {
			s.run(strings.NewReplacer(` "`, ` "`, " ", "\n").Replace(c.conf))
			s.web(strings.Fields(c.annotations)...)
			assert.Equal(s.t, c.want, s.vipSubnet()+" "+s.memberSubnet()+" "+s.reachedAt())
			assert.NotContains(s.t, s.events("web"), "CannotChange")
		})
	}
}

func TestNamesAndTags(t *testing.T) {
	t.Parallel()
	const description = "Kubernetes external service default/web from cluster kubernetes"
	opts := in("east")
	opts.PageSize = 2
	withNetworks(t, "in pages of two", opts, func(s *world) {
		for _, name := range []string{"east-3", "east-4", "east-5"} {
			s.join("east", name)
		}
		s.run("manage-security-groups=true", "create-monitor=true")
		s.create(kubesim.Balanced("web", 80, 81, 82, 83, 84))
		t, b, uid := s.t, s.eastBalancer(), string(s.Service("web").UID)
		assert.Equal(t, []string{webName, description}, []string{b.Name, b.Description})
		assert.ElementsMatch(t, []string{webName, webMark(uid)}, b.Tags)
		for i := range 5 {
			l, suffix := s.port(80+i), fmt.Sprintf("_%d_%s", i, webName)
			assert.Equal(t, []string{"listener" + suffix, "pool" + suffix, "monitor" + suffix}, []string{l.Name, l.Pool.Name, l.Pool.Monitor.Name})
			assert.Equal(t, []string{webName}, l.Tags)
			assert.Equal(t, []string{"east-1", "east-2", "east-3", "east-4", "east-5"}, memberNames(l))
		}
		assert.Equal(t, "Floating IP for "+description, s.east.FloatingIPs()[0].Description)
		groups := map[string]string{}
		for _, g := range s.east.SecurityGroups() {
			groups[g.Name] = g.Description
		}
		assert.Equal(t, "Security Group for default/web Service LoadBalancer in cluster kubernetes", groups["lb-sg-"+uid+"-default-web"])
		s.assertSilent()
		s.remove("web")
		s.assertNothingLeft()
	})
	withNetworks(t, "without tags", onOctavia("2.4"), func(s *world) {
		s.run()
		s.web()
		assert.Equal(s.t, description+" "+webMark(string(s.Service("web").UID)), s.eastBalancer().Description)
		s.share("guest", 81)
		assert.Contains(s.t, s.events("guest"), "does not support sharing")
		assert.Len(s.t, s.eastBalancer().Listeners, 1)
	})
	withNetworks(t, "cut to 255 bytes", in("east"), func(s *world) {
		s.cluster = strings.Repeat("c", 240)
		s.run()
		s.web()
		assert.Equal(s.t, ("kube_service_" + s.cluster + "_default_web")[:255], s.eastBalancer().Name)
		assert.Equal(s.t, ("listener_0_" + s.eastBalancer().Name)[:255], s.port(80).Name)
		s.assertSilent()
		s.remove("web")
		s.assertNothingLeft()
	})
}

func TestLocalTraffic(t *testing.T) {
	t.Parallel()
	for _, serial := range []string{"false", "true"} {
		withNetworks(t, "no probe ever takes a member down, serial "+serial, in("east"), func(s *world) {
			s.run("create-monitor=true", "provider-requires-serial-api-calls="+serial)
			s.web()
			for _, policy := range []corev1.ServiceExternalTrafficPolicy{"Local", "Cluster", "Local"} {
				s.EditService("web", func(svc *corev1.Service) { svc.Spec.ExternalTrafficPolicy = policy })
				for range 300 {
					pass(100 * time.Millisecond) // Each change takes longer.
					if pool := s.port(80).Pool; pool.Monitor != nil && !pool.Monitor.Disabled {
						for _, m := range pool.Members {
							require.Equal(s.t, pool.Monitor.Type == "HTTP", m.MonitorPort != 0)
						}
					}
				}
				pool := s.port(80).Pool
				assert.False(s.t, pool.Monitor.Disabled)
				assert.Equal(s.t, policy == "Local", pool.Monitor.URLPath == "/healthz")
				assert.EqualValues(s.t, s.Service("web").Spec.HealthCheckNodePort, pool.Members[0].MonitorPort)
			}
		})
	}
	withNetworks(t, "a pool that serves gets only a warning, if the role may not read endpoints", in("east"), func(s *world) {
		s.Client.PrependReactor("list", "endpointslices", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", nil)
		})
		s.run()
		s.web()
		s.edit("web", withLocalTraffic)
		assert.Equal(s.t, "80:TCP/TCP", s.ports())
		assert.Contains(s.t, s.events("web"), "LoadBalancerMonitorMissing")
	})
}

func TestSpecFields(t *testing.T) {
	t.Parallel()
	withNetworks(t, "affinity", in("east"), func(s *world) {
		s.run()
		s.webWith(func(svc *corev1.Service) { svc.Spec.SessionAffinity = "ClientIP" })
		assert.Equal(s.t, "SOURCE_IP", s.port(80).Pool.Persistence)
		s.edit("web", func(svc *corev1.Service) { svc.Spec.SessionAffinity = "None" })
		assert.Empty(s.t, s.port(80).Pool.Persistence)
	})
	withNetworks(t, "no node ports", in("east"), func(s *world) {
		s.run()
		s.webWith(func(svc *corev1.Service) { svc.Spec.AllocateLoadBalancerNodePorts = new(false) })
		assert.Empty(s.t, s.members())
	})
	withNetworks(t, "ranges win over their annotation", in("east"), func(s *world) {
		s.run()
		s.webWith(withRanges(" 10.0.0.0/8 ", "2001:db8::/32"), annotated(rangesAnnotation+"=192.0.2.0/24"))
		assert.Equal(s.t, "[10.0.0.0/8]", fmt.Sprint(s.port(80).AllowedCIDRs))
	})
	withNetworks(t, "unenforceable ranges add no port", onOctavia("2.11"), func(s *world) {
		s.run()
		s.web()
		s.edit("web", withRanges("10.0.0.0/8"))
		s.edit("web", withPort(81, corev1.ProtocolTCP))
		s.join("east", "east-3")
		s.settle()
		assert.Equal(s.t, "80:TCP/TCP", s.ports())
		assert.Equal(s.t, "east-1 east-2 east-3", s.members())
	})
	withNetworks(t, "a selector replaces the config's", in("east"), func(s *world) {
		s.run("node-selector=kubernetes.io/hostname=east-1")
		s.web("node-selector=kubernetes.io/hostname,topology.kubernetes.io/region=")
		assert.Equal(s.t, "east-1 east-2", s.members())
		s.annotate("node-selector=absent")
		assert.Empty(s.t, s.members())
	})
	withNetworks(t, "a new certificate keeps the listener", in("east"), func(s *world) {
		s.run()
		s.web("default-tls-container-ref=<secret>")
		id := s.port(80).ID
		s.annotate("default-tls-container-ref=<container>", "x-forwarded-for=true")
		l := s.port(80)
		assert.Equal(s.t, []string{id, s.ids["container"], "true"}, []string{l.ID, l.TLSRef, l.InsertHeaders["X-Forwarded-For"]})
	})
	withNetworks(t, "overlapping subnets", in("east"), func(s *world) {
		s.noteNetwork(s.east.AddNetwork(openstacktest.Network{Name: "twin", Subnets: []openstacktest.Subnet{{Name: "twin4", Prefix: s.east.Network("private").Subnets[0].Prefix}}}))
		s.east.AddServer("stranger", func(server *openstacktest.Server) {
			server.Ports = []openstacktest.Port{{Network: "twin", FixedIPs: s.servers["east-1"].Ports[0].FixedIPs}}
		})
		s.join("east", "east-3", func(server *openstacktest.Server) { server.Ports[0].Network = "back" })
		s.run()
		s.web()
		subnets := map[string]string{"vip": s.vipSubnet()}
		for _, m := range s.port(80).Pool.Members {
			subnets[m.Name] = s.subnetName(m.SubnetID)
		}
		assert.Equal(s.t, map[string]string{"vip": "nodes", "east-1": "nodes", "east-2": "nodes", "east-3": "back4"}, subnets)
	})
}

func TestAddressFamilies(t *testing.T) {
	t.Parallel()
	for _, families := range [][]corev1.IPFamily{{"IPv6"}, {"IPv4", "IPv6"}, {"IPv6", "IPv4"}} {
		opts := in("east")
		opts.Regions[0].OctaviaVersion = "2.27"
		withNetworks(t, fmt.Sprint(families), opts, func(s *world) {
			s.east.AddSubnet("private", openstacktest.Subnet{Prefix: netip.MustParsePrefix("fd00::/64")})
			s.join("east", "dual")
			s.run("manage-security-groups=true", "node-selector=kubernetes.io/hostname=dual")
			s.webWith(withFamilies(corev1.IPFamilyPolicyRequireDualStack, families...), withRanges("10.0.0.0/8", "2001:db8::/32"))
			for what, got := range map[string]int{
				"addresses": len(s.Addresses("web")), "members": len(s.port(80).Pool.Members), "ranges": len(s.port(80).AllowedCIDRs),
				"rules": len(s.rules()), "floating IPs, and one": len(s.east.FloatingIPs()) + 1,
			} {
				assert.Equal(s.t, len(families), got, "%s: %s", what, s.events("web"))
			}
			assert.Contains(s.t, s.rules(), "tcp 30001 fd00::/64")
			assert.Contains(s.t, strings.Join(s.Addresses("web"), " "), "fd00::")
			s.edit("web", withRanges())
			s.edit("web", withPort(81, corev1.ProtocolTCP))
			for _, l := range s.eastBalancer().Listeners {
				assert.Empty(s.t, l.AllowedCIDRs, "everyone is an empty list")
			}
			s.assertSilent()
			s.remove("web")
			s.assertNothingLeft()
		})
	}
}

func TestManagedSecurityGroups(t *testing.T) {
	t.Parallel()
	groupsOf := func(s *world, node string) []string {
		for _, p := range s.east.Ports() {
			if p.ID == s.servers[node].Ports[0].ID {
				return p.SecurityGroups
			}
		}
		return nil
	}
	withNetworks(t, "ovn admits the clients", in("east"), func(s *world) {
		s.setNodeRules()
		s.run("manage-security-groups=true", "lb-provider=ovn")
		s.webWith(withRanges("192.0.2.0/24"))
		s.join("east", "east-3")
		s.settle()
		assert.Equal(s.t, []string{"tcp 30001 192.0.2.0/24"}, s.rules())
		assert.Len(s.t, groupsOf(s, "east-3"), 2)
		s.edit("web", withRanges("203.0.113.0/24"))
		assert.Equal(s.t, []string{"tcp 30001 203.0.113.0/24"}, s.rules())
		s.edit("web", withRanges("203.0.113.0"))
		assert.Equal(s.t, []string{"tcp 30001 203.0.113.0/24"}, s.rules(), "a malformed range opens nothing")
	})
	withNetworks(t, "ovn cannot filter an open port", in("east"), func(s *world) {
		s.join("east", "open", func(server *openstacktest.Server) { server.Ports[0].NoPortSecurity = true })
		s.run("manage-security-groups=true", "lb-provider=ovn")
		s.webWith(withRanges("192.0.2.0/24"))
		assert.Contains(s.t, s.events("web"), "do not apply to Node open")
		s.assertNothingLeft()
	})
	withNetworks(t, "a group that is added meanwhile stays", in("east"), func(s *world) {
		port, added := s.servers["east-1"].Ports[0].ID, s.east.AddSecurityGroup(openstacktest.SecurityGroup{Name: "added"})
		s.run("manage-security-groups=true")
		thaw := s.east.Fail(openstacktest.Fault{Method: "PUT", Path: "/ports/" + port, Frozen: true})
		s.AddService(service("web"))
		pass(40 * time.Second)
		require.Equal(s.t, 1, s.count("PUT", port))
		s.east.UpdatePort(port, func(p *openstacktest.Port) { p.SecurityGroups = append(p.SecurityGroups, added.ID) })
		thaw()
		s.settle()
		assert.Contains(s.t, groupsOf(s, "east-1"), added.ID)
		assert.Len(s.t, groupsOf(s, "east-1"), 3)
	})
	withNetworks(t, "others' groups stay", in("east"), func(s *world) {
		own := groupsOf(s, "east-1")
		s.run("manage-security-groups=true")
		s.webWith(withLocalTraffic)
		assert.Equal(s.t, []string{"tcp 30001 nodes", "tcp 30002 nodes"}, s.rules())
		s.create(service("other"))
		assert.Len(s.t, groupsOf(s, "east-1"), 3)
		s.annotate("node-selector=kubernetes.io/hostname=east-2")
		assert.Len(s.t, groupsOf(s, "east-1"), 2)
		s.remove("other")
		assert.Equal(s.t, own, groupsOf(s, "east-1"))
	})
}
