package loadbalancer_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// The places where a setting can be given.
const (
	asAnnotation = "annotation"
	asConfig     = "LoadBalancer"
	asClass      = "LoadBalancerClass"
)

// settingCase says what one setting does: see gives unset without it, and set with it.
type settingCase struct {
	places     []string
	key, value string
	see        func(*world) string
	unset, set string
	// live settings follow edits. The others stay as they were created.
	live bool
	// conf and annotations are what else the setting needs.
	conf, annotations []string
}

func settingCases() []settingCase {
	annotation, conf := []string{asAnnotation}, []string{asConfig}
	both, all := []string{asAnnotation, asConfig}, []string{asAnnotation, asConfig, asClass}
	of := func(field func(openstacktest.Listener) any) func(*world) string {
		return func(s *world) string { return fmt.Sprint(field(s.port(80))) }
	}
	type listener = openstacktest.Listener
	delay, timeout := of(func(l listener) any { return l.Pool.Monitor.Delay }), of(func(l listener) any { return l.Pool.Monitor.Timeout })
	rise, fall := of(func(l listener) any { return l.Pool.Monitor.MaxRetries }), of(func(l listener) any { return l.Pool.Monitor.MaxRetriesDown })
	monitored, outer, proxied := []string{"create-monitor=true"}, []string{"floating-network-id=<outer>"}, []string{"proxy-protocol=true"}
	ports, reachedAt, ingress := (*world).ports, (*world).reachedAt, (*world).ingress
	balancers := func(s *world) string {
		return fmt.Sprint(len(s.east.LoadBalancers()), len(s.cloud.Region("west").LoadBalancers()))
	}
	const plain = "80:TCP/TCP"

	return []settingCase{
		{annotation, "region", "east,west", balancers, "1 0", "1 1", false, nil, nil},
		{both, "member-regions", "all", (*world).members, "east-1 east-2", "east-1 east-2 west-1 west-2", false, nil, nil},
		{both, "node-selector", "kubernetes.io/hostname=east-2", (*world).members, "east-1 east-2", "east-2", true, nil, nil},
		{annotation, internalAnnotation, "true", reachedAt, "public", "vip", true, nil, nil},
		{conf, "internal-lb", "true", reachedAt, "public", "vip", true, nil, []string{internalAnnotation + "=false"}},
		{annotation, rangesAnnotation, "10.1.2.3/8, 192.0.2.0/24", of(func(l listener) any { return l.AllowedCIDRs }), "[]", "[10.0.0.0/8 192.0.2.0/24]", true, nil, nil},
		{annotation, "load-balancer-ip", "172.20.0.77", func(s *world) string { return fmt.Sprint(s.eastBalancer().VIP.String() == "172.20.0.77") },
			"false", "true", false, []string{"internal-lb=true", "subnet-id=<front4>"}, nil},
		{annotation, "hostname", "web.example.com", ingress, "IP VIP", "web.example.com", true, nil, nil},
		{both, "enable-ingress-hostname", "true", ingress, "IP Proxy", "IP.nip.io", true, nil, proxied},
		{annotation, "enable-ingress-hostname", "false", ingress, "IP.nip.io", "IP Proxy", true, []string{"enable-ingress-hostname=true"}, proxied},
		{conf, "ingress-hostname-suffix", "example.com", ingress, "IP.nip.io", "IP.example.com", true, []string{"enable-ingress-hostname=true"}, proxied},

		{annotation, "class", "dmz", (*world).vipSubnet, "nodes", "front4", false, []string{`[LoadBalancerClass "dmz"]`, "subnet-id=<front4>"}, nil},
		{all, "subnet-id", "<front4>", (*world).vipSubnet, "nodes", "front4", false, nil, nil},
		{all, "network-id", "<front>", (*world).vipSubnet, "nodes", "front4", false, nil, nil},
		{annotation, "port-id", "<port>", func(s *world) string { return fmt.Sprint(s.eastBalancer().PortID == s.ids["port"]) }, "false", "true", false, nil, nil},
		{all, "member-subnet-id", "<back4>", (*world).memberSubnet, "nodes", "back4", false, nil, nil},
		{all, "floating-network-id", "<outer>", reachedAt, "public", "red", false, nil, nil},
		{all, "floating-subnet-id", "<blue>", reachedAt, "red", "blue", false, outer, nil},
		{all, "floating-subnet", "gr*", reachedAt, "red", "green", false, outer, nil},
		{all, "floating-subnet-tags", "b", reachedAt, "red", "green", false, outer, nil},
		{both, "flavor-id", "<port>", func(s *world) string { return fmt.Sprint(s.eastBalancer().FlavorID == s.ids["port"]) }, "false", "true", false, nil, nil},
		{both, "availability-zone", "az2", func(s *world) string { return s.eastBalancer().AvailabilityZone }, "", "az2", false, nil, nil},
		{both, "lb-provider", "ovn", func(s *world) string { return s.eastBalancer().Provider + " " + s.port(80).Pool.Algorithm },
			"amphora ROUND_ROBIN", "ovn SOURCE_IP_PORT", false, nil, nil},

		{both, "lb-method", "LEAST_CONNECTIONS", of(func(l listener) any { return l.Pool.Algorithm }), "ROUND_ROBIN", "LEAST_CONNECTIONS", true, nil, nil},
		{annotation, "connection-limit", "70", of(func(l listener) any { return l.ConnectionLimit }), "-1", "70", true, nil, nil},
		{annotation, "timeout-client-data", "71", of(func(l listener) any { return l.TimeoutClientData }), "50000", "71", true, nil, nil},
		{annotation, "timeout-member-data", "72", of(func(l listener) any { return l.TimeoutMemberData }), "50000", "72", true, nil, nil},
		{annotation, "timeout-member-connect", "73", of(func(l listener) any { return l.TimeoutMemberConnect }), "5000", "73", true, nil, nil},
		{annotation, "timeout-tcp-inspect", "74", of(func(l listener) any { return l.TimeoutTCPInspect }), "0", "74", true, nil, nil},
		{annotation, "proxy-protocol", "v2", func(s *world) string { return s.ports() + " " + s.ingress() }, plain + " IP VIP", "80:TCP/PROXYV2 IP Proxy", true, nil, nil},
		{annotation, "x-forwarded-for", "true", func(s *world) string { return fmt.Sprint(s.ports(), s.port(80).InsertHeaders) },
			plain + "map[]", "80:HTTP/HTTPmap[X-Forwarded-For:true]", true, nil, nil},
		{annotation, "x-forwarded-proto", "true", func(s *world) string { return fmt.Sprint(s.ports(), s.port(80).InsertHeaders) },
			plain + "map[]", "80:HTTP/HTTPmap[X-Forwarded-Proto:true]", true, nil, nil},
		{annotation, "x-forwarded-port", "true", of(func(l listener) any { return l.InsertHeaders }),
			"map[X-Forwarded-For:true]", "map[X-Forwarded-For:true X-Forwarded-Port:true]", true, nil, []string{"x-forwarded-for=true"}},
		{both, "default-tls-container-ref", "<secret>", func(s *world) string { return fmt.Sprint(s.ports(), " ", s.port(80).TLSRef == s.ids["secret"]) },
			plain + " false", "80:TERMINATED_HTTPS/HTTP true", true, nil, nil},

		{annotation, "load-balancer-tags", "b, a", func(s *world) string { return userTags(s.eastBalancer().Tags) }, "", "a b", true, nil, nil},
		{annotation, "listener-tags", "b, a", func(s *world) string { return userTags(s.port(80).Tags) }, "", "a b", true, nil, nil},
		{annotation, "pool-tags", "b, a", func(s *world) string { return userTags(s.port(80).Pool.Tags) }, "", "a b", true, nil, nil},
		{annotation, "metrics-enable", "true", ports, plain, plain + " 9100:PROMETHEUS[]", true, []string{"internal-lb=true"}, nil},
		{annotation, "metrics-port", "9200", ports, plain + " 9100:PROMETHEUS[]", plain + " 9200:PROMETHEUS[]", true,
			[]string{"internal-lb=true"}, []string{"metrics-enable=true"}},
		{annotation, "metrics-allow-cidrs", "10.0.0.0/8", ports, plain, plain + " 9100:PROMETHEUS[10.0.0.0/8]", true, nil, []string{"metrics-enable=true"}},

		{annotation, "enable-health-monitor", "true", ports, plain, plain + "/TCP", true, nil, nil},
		{annotation, "enable-health-monitor", "false", ports, plain + "/TCP", plain, true, monitored, nil},
		{conf, "create-monitor", "true", ports, plain, plain + "/TCP", true, nil, nil},
		{annotation, "health-monitor-delay", "9", delay, "5", "9", true, monitored, nil},
		{annotation, "health-monitor-timeout", "2", timeout, "3", "2", true, monitored, nil},
		{annotation, "health-monitor-max-retries", "4", rise, "1", "4", true, monitored, nil},
		{annotation, "health-monitor-max-retries-down", "6", fall, "3", "6", true, monitored, nil},
		{conf, "monitor-delay", "9500ms", delay, "5", "9", true, monitored, nil},
		{conf, "monitor-timeout", "2s", timeout, "3", "2", true, monitored, nil},
		{conf, "monitor-max-retries", "4", rise, "1", "4", true, monitored, nil},
		{conf, "monitor-max-retries-down", "6", fall, "3", "6", true, monitored, nil},
		{conf, "manage-security-groups", "true", func(s *world) string { return fmt.Sprint(s.rules()) }, "[]", "[tcp 30001 nodes]", true, []string{"manage-security-groups=false"}, nil},
	}
}

// give applies a case's setting, or takes it away, and returns the Service's annotations for that.
func (c settingCase) give(s *world, place string, on bool) []string {
	conf, annotations, line := slices.Clone(c.conf), slices.Clone(c.annotations), c.key+"="+c.value
	if place == asClass {
		conf, annotations = append(conf, `[LoadBalancerClass "c"]`, "floating-subnet="), append(annotations, "class=c")
	}
	switch {
	case on && place == asAnnotation:
		annotations = append(annotations, line)
	case on:
		conf = append(conf, line)
	case place == asAnnotation:
		annotations = append(annotations, c.key)
	}
	if place != asAnnotation || s.Service("web") == nil {
		s.run(conf...)
	}
	return annotations
}

func TestEachSettingHasItsEffect(t *testing.T) {
	t.Parallel()
	for _, c := range settingCases() {
		require.NotEqual(t, c.unset, c.set, "the case of %s must show what the setting changes", c.key)
		placing := strings.Contains(c.key, "region")
		opts := in("east")
		if placing {
			opts = in("east", "west")
		}
		for _, place := range c.places {
			withNetworks(t, place+" "+c.key+" on create", opts, func(s *world) {
				s.web(c.give(s, place, true)...)
				require.Equal(s.t, c.set, c.see(s), "%s lacks its effect: does the planner use its field of Settings? Events: %s", c.key, s.events("web"))
				s.assertSilent()
				s.remove("web")
				s.assertNothingLeft()
			})
			withNetworks(t, place+" "+c.key+" edited", opts, func(s *world) {
				s.web(c.give(s, place, false)...)
				require.Equal(s.t, c.unset, c.see(s), s.events("web"))
				// What a Service has in other regions outlasts the setting that brought it.
				edited, removed := c.unset, c.unset
				if c.live || placing {
					edited = c.set
				}
				if placing {
					removed = c.set
				}
				s.annotate(c.give(s, place, true)...)
				assert.Equal(s.t, edited, c.see(s), "after the edit: %s", s.events("web"))
				s.annotate(c.give(s, place, false)...)
				assert.Equal(s.t, removed, c.see(s), "after the removal: %s", s.events("web"))
			})
		}
	}
}

// settingStories are the cases of settings whose effect takes more than a look, by "PLACE KEY".
func settingStories() map[string]func(*world) {
	inert := func(line string) func(*world) {
		return func(s *world) {
			s.run()
			s.web()
			s.cloud.ResetRequests()
			s.run(line)
			assert.Empty(s.t, s.writes())
			assert.Equal(s.t, "public", s.reachedAt())
		}
	}
	emptyPool := func(s *world) {
		s.east.UpdateLoadBalancer(s.eastBalancer().ID, func(b *openstacktest.LoadBalancer) { b.Listeners[0].Pool.Members = nil })
	}
	recorded := func(key string, want func(*world) string) func(*world) {
		return func(s *world) {
			s.run()
			s.web()
			assert.Equal(s.t, want(s), s.Service("web").Annotations[prefix+key])
			s.annotate(key)
			assert.Equal(s.t, want(s), s.Service("web").Annotations[prefix+key], "it is restored")
		}
	}
	// These have their effect between regions, and publish_test.go has the whole story.
	publishing := func(line, annotation string) func(*world) {
		return func(s *world) {
			s.run(line)
			s.web(append(strings.Fields(annotation), "region=west,east")...)
			assert.Len(s.t, s.Addresses("web"), 1)
			assert.Len(s.t, s.east.FloatingIPs(), 1)
			assert.Len(s.t, s.cloud.Region("west").FloatingIPs(), 1)
		}
	}
	drainingNodes := func(line, annotation string) func(*world) {
		return func(s *world) {
			s.run(line)
			s.web(strings.Fields(annotation)...)
			s.EditNode("east-1", cordoned)
			s.settle()
			assert.Equal(s.t, "east-2 [east-1]", s.inUse())
		}
	}
	delayingRelease := func(line, annotation string) func(*world) {
		return func(s *world) {
			s.run(line)
			s.web(append(strings.Fields(annotation), "region=east,west")...)
			s.annotate("region=east")
			pass(13 * time.Minute)
			assert.Len(s.t, s.leftovers("west"), 2)
			pass(time.Minute)
			assert.Empty(s.t, s.leftovers("west"))
		}
	}
	return map[string]func(*world){
		"annotation publish":   publishing("", "publish=failover"),
		"LoadBalancer publish": publishing("publish=failover", ""),
		"annotation drain":     publishing("", "drain.east=true"),
		"LoadBalancer drain": func(s *world) {
			s.cfg.Regions[0].LoadBalancer.Drain = true
			s.start()
			s.web("region=east,west")
			assert.Equal(s.t, "west", s.published())
		},
		"annotation release-delay":         delayingRelease("", "release-delay=20m"),
		"LoadBalancer release-delay":       delayingRelease("release-delay=20m", ""),
		"annotation drain-nodes":           drainingNodes("", "drain-nodes=true"),
		"LoadBalancer drain-nodes":         drainingNodes("drain-nodes=true", ""),
		"annotation load-balancer-id":      recorded("load-balancer-id", func(s *world) string { return s.eastBalancer().ID }),
		"annotation load-balancer-address": recorded("load-balancer-address", func(s *world) string { return s.east.FloatingIPs()[0].Address.String() }),
		"annotation placed-in":             recorded("placed-in", func(s *world) string { return "east=" + s.eastBalancer().ID }),
		"annotation keep-floatingip": func(s *world) {
			s.run()
			s.web("keep-floatingip=true")
			address := s.Addresses("web")
			s.remove("web")
			require.Len(s.t, s.east.FloatingIPs(), 1)
			assert.Equal(s.t, address[0], s.east.FloatingIPs()[0].Address.String())
		},
		"annotation resync": func(s *world) {
			s.run("resync-period=0")
			s.web()
			emptyPool(s)
			s.annotate("resync=now")
			assert.Equal(s.t, "east-1 east-2", s.members())
		},
		"annotation adopt": func(s *world) {
			const uid = "5e0c7f3a-1b2d-4c6e-8f90-a1b2c3d4e5f6"
			old := s.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: webName, Tags: []string{webName, webMark(uid)}})
			s.run()
			s.web("adopt=" + uid)
			assert.Equal(s.t, old.ID, s.eastBalancer().ID)
			assert.ElementsMatch(s.t, []string{webName, webMark(string(s.Service("web").UID))}, s.eastBalancer().Tags)
		},
		"LoadBalancer adopt-cluster": func(s *world) {
			old := s.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: webName, Tags: []string{webName, webMark("old"), clusterTag(earlierCluster)}})
			s.run("adopt-cluster=" + earlierCluster)
			s.web()
			assert.Equal(s.t, old.ID, s.eastBalancer().ID)
		},
		"LoadBalancer resync-period": func(s *world) {
			s.run("resync-period=5h")
			s.web()
			emptyPool(s)
			pass(90 * time.Minute)
			assert.Empty(s.t, s.members())
			s.run("resync-period=2m")
			emptyPool(s)
			outlastBackOff()
			assert.Equal(s.t, "east-1 east-2", s.members())
		},
		"LoadBalancer workers": func(s *world) {
			s.run("workers=2")
			s.east.Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Method: http.MethodPost, Delay: 50 * time.Second})
			for i := range 5 {
				s.AddService(service(fmt.Sprint("web-", i)))
			}
			pass(time.Minute)
			assert.Len(s.t, s.east.LoadBalancers(), 2)
		},
		"LoadBalancer enabled": func(s *world) {
			s.run("enabled=false")
			s.web()
			assert.Empty(s.t, s.east.LoadBalancers())
			s.run("enabled=true")
			assert.Equal(s.t, "public", s.reachedAt())
		},
		"LoadBalancer use-octavia": func(s *world) {
			s.run("use-octavia=false")
			s.web()
			assert.Equal(s.t, "public", s.reachedAt())
			assert.Contains(s.t, s.events("web"), "lacks the extension lbaasv2")
		},
		"LoadBalancer lb-version":          inert("lb-version=v2"),
		"LoadBalancer node-security-group": inert("node-security-group=x"),
		"LoadBalancer container-store": func(s *world) {
			s.run()
			s.east.Fail(openstacktest.Fault{Service: openstacktest.KeyManager, Status: 403})
			s.web("default-tls-container-ref=<secret>")
			assert.Empty(s.t, s.east.LoadBalancers())
			assert.Contains(s.t, s.events("web"), "Barbican does not confirm")
			s.run("container-store=external")
			assert.Equal(s.t, s.ids["secret"], s.port(80).TLSRef)
		},
		"LoadBalancer max-shared-lb": func(s *world) {
			s.run()
			s.web()
			s.share("second", 81)
			s.share("third", 82)
			assert.Len(s.t, s.eastBalancer().Listeners, 2)
			assert.Contains(s.t, s.events("third"), "max-shared-lb is 2")
			s.run("max-shared-lb=3")
			assert.Len(s.t, s.eastBalancer().Listeners, 3)
		},
		"LoadBalancer cascade-delete": func(s *world) {
			for deletes, line := range []string{"cascade-delete=true", "cascade-delete=false"} {
				s.run(line)
				s.web()
				s.cloud.ResetRequests()
				s.remove("web")
				assert.Equal(s.t, deletes, s.count("DELETE", "/listeners/"), line)
				s.assertNothingLeft()
			}
		},
		"LoadBalancer provider-requires-serial-api-calls": func(s *world) {
			s.run("provider-requires-serial-api-calls=true", "create-monitor=true")
			s.web()
			s.join("east", "east-3", func(server *openstacktest.Server) {
				server.Ports[0].FixedIPs = []netip.Addr{netip.MustParseAddr("172.22.0.5")}
			})
			s.settle()
			assert.Equal(s.t, "80:TCP/TCP/TCP", s.ports())
			assert.Contains(s.t, s.members(), "member_east-3_172.22.0.5_30001")
			assert.Equal(s.t, []int{1, 3, 0}, []int{s.count("POST", "/listeners"), s.count("POST", "/members"), s.count("PUT", "/members")})
			s.assertSilent()
		},
	}
}

// share creates a Service on the balancer of web.
func (s *world) share(name string, port int32, annotations ...string) {
	svc := kubesim.Balanced(name, port)
	annotated(append(annotations, "load-balancer-id="+s.eastBalancer().ID)...)(svc)
	s.create(svc)
}

func TestEachOtherSettingHasItsEffect(t *testing.T) {
	t.Parallel()
	for name, story := range settingStories() {
		opts := in("east")
		if strings.HasSuffix(name, " publish") || strings.HasSuffix(name, " drain") || strings.HasSuffix(name, " release-delay") {
			opts = in("east", "west")
		}
		withNetworks(t, name, opts, story)
	}
}

// keysIn returns the first group of each match of a pattern, in the part of a file after the text from.
func keysIn(t *testing.T, file, from, pattern string) (keys []string) {
	t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	_, rest, _ := strings.Cut(string(text), from)
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(rest, -1) {
		keys = append(keys, match[1])
	}
	require.NotEmpty(t, keys, "no keys were found in %s", file)
	return keys
}

func documentedAnnotations(t *testing.T) []string {
	t.Helper()
	return keysIn(t, "../docs/annotations.md", "## Reference", "(?m)^\\| `([^`]+)` \\|")
}

func TestEachDocumentedSettingHasACase(t *testing.T) {
	t.Parallel()
	var documented []string
	// These have tests of their own.
	tested := []string{
		asConfig + " health-url",               // external_test.go
		asConfig + " early-failover",           // silence_test.go
		asConfig + " default-regions",          // every_region_test.go
		asConfig + " load-balancer-class",      // class_test.go
		asAnnotation + " tls-ports",            // ports_test.go
		asAnnotation + " proxy-protocol-ports", // ports_test.go
	}
	for name := range settingStories() {
		tested = append(tested, name)
	}
	for _, c := range settingCases() {
		for _, place := range c.places {
			tested = append(tested, place+" "+c.key)
		}
	}
	const configKey = `(?m)^\t+\{"([^"]+)",`
	for place, keys := range map[string][]string{
		asAnnotation: documentedAnnotations(t),
		asConfig:     keysIn(t, "../config/keys.go", ") loadBalancerKeys(", configKey),
		asClass:      keysIn(t, "../config/keys.go", "func networkKeys(", configKey),
	} {
		for _, key := range keys {
			documented = append(documented, place+" "+key)
		}
	}
	slices.Sort(tested)
	assert.ElementsMatch(t, documented, slices.Compact(tested),
		"for an extra element in list A, add a case to settingCases in settings_test.go; for one in list B, regenerate docs/annotations.md")
}
