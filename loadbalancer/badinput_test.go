package loadbalancer_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

type badInputCase struct {
	// good is what the Service has, and bad the edit, whose last key the event must name.
	good, bad, allowed string
	// refused says that a new Service with the edit gets no balancer.
	refused bool
}

func badInputCases() []badInputCase {
	const number, truth, regions = "a whole number from", "`true` or `false`", `the config has ["east" "west"]`
	const metered = "metrics-enable=true metrics-port=9200 metrics-allow-cidrs=10.0.0.0/8"
	const monitored = "enable-health-monitor=true "
	return []badInputCase{
		{"connection-limit=7", "connection-limit=-2", number, false},
		{"timeout-client-data=7", "timeout-client-data=5s", number, false},
		{"timeout-member-data=7", "timeout-member-data=1.5", number, false},
		{"timeout-member-connect=7", "timeout-member-connect=-1", number, false},
		{"timeout-tcp-inspect=7", "timeout-tcp-inspect=99999999999999999999", number, false},
		{monitored + "health-monitor-delay=7", "health-monitor-delay=5s", number, false},
		{monitored + "health-monitor-timeout=2", "health-monitor-timeout=0", number, false},
		{monitored + "health-monitor-max-retries=7", "health-monitor-max-retries=11", number, false},
		{monitored + "health-monitor-max-retries-down=7", "health-monitor-max-retries-down=x", number, false},
		{monitored, "enable-health-monitor=True", truth, false},
		{"x-forwarded-for=true", "x-forwarded-for=yes", truth, false},
		{"x-forwarded-proto=true", "x-forwarded-proto=yes", truth, false},
		{"x-forwarded-for=true x-forwarded-port=true", "x-forwarded-port=80", truth, false},
		{"proxy-protocol=true enable-ingress-hostname=true", "enable-ingress-hostname=True", truth, false},
		{"load-balancer-tags=a,b", "load-balancer-tags=a,kube_service_kubernetes_default_other", "not starting with", false},
		{"listener-tags=a,b", "listener-tags=Kube_Service_x", "not starting with", false},
		{"pool-tags=a,b", "pool-tags=" + strings.Repeat("x", 256), "at most 255 bytes", false},
		{"load-balancer-tags=a", "load-balancer-tags=regionstack_cluster_1", "not starting with", false},
		{metered, "metrics-enable=1", truth, false},
		{metered, "metrics-port=0", number, false},
		{metered, "metrics-allow-cidrs=10.0.0.0", "CIDRs", false},
		{"proxy-protocol=v2", "proxy-protocol=V2", "`v1`, `v2`", false},
		{"lb-method=SOURCE_IP", "lb-method=random", "`ROUND_ROBIN` or", false},
		{"hostname=web.example.com", "hostname=Web_1", "a DNS name", false},
		{"node-selector=kubernetes.io/hostname=east-1", "node-selector=a!=b", "`key=value`", false},
		{"publish=healthy", "publish=best", "`all` or `healthy` or `failover`", false},
		{"drain=true", "drain=1", truth, false},
		{"drain-nodes=true", "drain-nodes=on", truth, false},
		{"release-delay=1m", "release-delay=60", "a duration", false},
		{"member-regions=local", "member-regions=near", "`local` or `all`", false},
		{"member-regions=all", "member-regions=All", "`local` or `all`", false},
		{"proxy-protocol=true proxy-protocol-ports=80", "proxy-protocol-ports=http", "TCP ports", true},
		{"default-tls-container-ref=<secret> tls-ports=80", "tls-ports=http", "TCP ports", true},
		{internalAnnotation + "=true", internalAnnotation + "=True", truth, true},
		{"", internalAnnotation + "=1", truth, true},
		{rangesAnnotation + "=10.0.0.0/8", rangesAnnotation + "=10.0.0.0/8,10.1", "CIDRs", true},
		{"", "load-balancer-ip=300.1.1.1", "an IP address", true},
		{"", "floating-subnet=~(", "a glob", true},

		{"connection-limit=7", "connection-limit connection-limits=7", "did you mean " + prefix + "connection-limit", false},
		{"hostname=web.example.com", "hostname host-name=web.example.com", "did you mean " + prefix + "hostname", false},
		{rangesAnnotation + "=10.0.0.0/8", rangesAnnotation + " service.beta.kubernetes.io/load-balancer-source-range=10.0.0.0/8", "did you mean " + rangesAnnotation, true},
		{internalAnnotation + "=true", internalAnnotation + " openstack-internal-load-balancer=true", "did you mean " + internalAnnotation, true},
		{"", "load-balancer-name=web", "is unknown", false},
		{"", "colour=red", "correct or remove it", false},
		{"", "x-forwarded-prot=true", "did you mean " + prefix + "x-forwarded-proto", false},
		{"", "metrics-enabled=true", "did you mean " + prefix + "metrics-enable", false},
		{"x-forwarded-for=true", "x-forwarded-for x-forwarded-por=true", "is unknown", false},
		{"proxy-protocol=true", "x-forwarded-proto=true", "is ignored beside", false},
		{"", "lb-provider=ovn", "cannot change", false},

		{"x-forwarded-for=true", "proxy-protocol=true", "exclude each other", true},
		{"proxy-protocol=true", "x-forwarded-for=true", "exclude each other", true},
		{"", "class=gold", "the config has the classes", true},
		{"default-tls-container-ref=<secret>", "default-tls-container-ref=cert.pem", "containers/ID or secrets/ID", true},
		{"default-tls-container-ref=<secret>", "default-tls-container-ref=https://barbican.example/v1/secrets/<port>", "Barbican does not confirm", true},

		{"region=east", "region=east,north", regions, true},
		{"", "region.east=east", "has no form for one region", true},
		{"", "load-balancer-id.north=<port>", regions, true},
		{rangesAnnotation + ".east=10.0.0.0/8", rangesAnnotation + ".east " + rangesAnnotation + ".eats=10.0.0.0/8", regions, true},
		{"hostname=web.example.com", "hostname.eats=east.example.com", regions, true},
		{"hostname=web.example.com hostname.east=east.example.com", "hostname.east hostname.eats=east.example.com", regions, true},
		{"connection-limit=9 connection-limit.east=7", "connection-limit.east connection-limit.eats=7", regions, true},
	}
}

func TestBadInputLeavesALiveServiceAlone(t *testing.T) {
	t.Parallel()
	for _, c := range badInputCases() {
		bad := strings.Fields(c.bad)
		key, _, _ := strings.Cut(bad[len(bad)-1], "=")
		withNetworks(t, c.bad, in("east", "west"), func(s *world) {
			s.run("member-regions=all")
			s.web(strings.Fields(c.good)...)
			status := s.Service("web").Status.LoadBalancer
			require.NotEmpty(s.t, status.Ingress, s.events("web"))
			s.cloud.ResetRequests()
			s.annotate(bad...)
			assert.Empty(s.t, s.writes(), "a malformed value must change nothing: does its row in internal/settings/table.go need copyFrom?")
			assert.Equal(s.t, status, s.Service("web").Status.LoadBalancer)
			assert.Contains(s.t, s.events("web"), key)
			assert.Contains(s.t, s.events("web"), c.allowed)
			s.remove("web")
			s.assertNothingLeft()

			s.web(append(strings.Fields(c.good), bad...)...)
			assert.Equal(s.t, c.refused, len(s.east.LoadBalancers()) == 0, "whether a new Service is refused")
			s.remove("web")
			s.assertNothingLeft()
		})
	}
}

// badKeepFloatingIP has cases of its own, because the address outlives the Service.
var badKeepFloatingIP = []string{"keep-floatingip=True", "keep-floating-ip=true", "keep-floatingip.eats=true"}

func TestEachAnnotationThatCanBeMalformedHasACase(t *testing.T) {
	t.Parallel()
	// hasMalformedValue takes one annotation as "key=value".
	hasMalformedValue := func(annotation string) bool {
		svc := service("web", annotation)
		var found findings.Findings
		s := settings.Parse(svc, nil, &found).For(settings.Region{IsHome: true}, &found)
		return slices.ContainsFunc(slices.Collect(maps.Keys(svc.Annotations)), s.IsMalformed)
	}
	edits := slices.Clone(badKeepFloatingIP)
	for _, c := range badInputCases() {
		edits = append(edits, c.bad)
	}
	tested := map[string]bool{}
	for _, edit := range edits {
		if key, _, _ := strings.Cut(edit, "="); hasMalformedValue(edit) {
			tested[key] = true
		}
	}
	for _, key := range documentedAnnotations(t) {
		// Only an annotation that takes any text accepts both values.
		canBeMalformed := hasMalformedValue(key+"=~(") || hasMalformedValue(key+"=kube_service_")
		assert.Equal(t, canBeMalformed, tested[key], "add a malformed value of %s to badInputCases in badinput_test.go", key)
	}
}

func TestBadInput(t *testing.T) {
	t.Parallel()
	for _, bad := range badKeepFloatingIP {
		withNetworks(t, bad+" keeps the address", in("east"), func(s *world) {
			s.run()
			s.web()
			s.annotate(bad)
			s.remove("web")
			assert.Len(s.t, s.east.FloatingIPs(), 1)
		})
	}
	withNetworks(t, "a new port follows its siblings", in("east"), func(s *world) {
		s.run()
		s.webWith(annotated("proxy-protocol=v2", rangesAnnotation+"=10.0.0.0/8"), func(svc *corev1.Service) { svc.Spec.Ports[0].Protocol = corev1.ProtocolUDP })
		s.edit("web", withPort(81, corev1.ProtocolTCP))
		s.annotate("proxy-protocol=2", rangesAnnotation+"=10.0.0.0")
		s.edit("web", withPort(82, corev1.ProtocolTCP))
		assert.Equal(s.t, "80:UDP/UDP 81:TCP/PROXYV2 82:TCP/PROXYV2", s.ports())
		assert.Equal(s.t, s.port(80).AllowedCIDRs, s.port(82).AllowedCIDRs)
	})
	withNetworks(t, "an empty value is unset", in("east"), func(s *world) {
		s.run("lb-provider=ovn")
		s.web("timeout-client-data=", "timeout-member-data=", "timeout-member-connect=", "timeout-tcp-inspect=")
		assert.Equal(s.t, "public", s.reachedAt())
		assert.NotContains(s.t, s.events("web"), "SettingIgnored")
	})
	withNetworks(t, "other controllers' annotations are no concern", in("east"), func(s *world) {
		s.run()
		s.web("external-dns.alpha.kubernetes.io/hostname=web.example.com", "service.beta.kubernetes.io/azure-load-balancer-internal=true",
			"service.beta.kubernetes.io/azure-load-balancer-ipv4=192.0.2.1", "service.beta.kubernetes.io/aws-load-balancer-internal=true")
		assert.Equal(s.t, "public", s.reachedAt())
		assert.NotContains(s.t, s.events("web"), "AnnotationInvalid")
	})
	withNetworks(t, "a bound value needs one for each region", in("east", "west"), func(s *world) {
		s.run()
		s.web("region=east,west", "subnet-id=<front4>", "connection-limit=9", "connection-limit.west=7")
		assert.Empty(s.t, s.leftovers("west"))
		assert.Contains(s.t, s.events("web"), "set "+prefix+"subnet-id.west too")
		s.annotate("subnet-id.west=")
		assert.Equal(s.t, []int{9, 7}, []int{s.port(80).ConnectionLimit, s.balancer("west").Listeners[0].ConnectionLimit})
	})
}
