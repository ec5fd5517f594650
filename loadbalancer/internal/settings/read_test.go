package settings_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

func Example() {
	svc := &corev1.Service{}
	svc.Annotations = map[string]string{settings.KeyConnectionLimit: "1000", settings.KeyConnectionLimit + ".west": "200"}
	var found findings.Findings
	annotations := settings.Parse(svc, []string{"east", "west"}, &found)
	fmt.Println(annotations.For(settings.Region{Name: "east", IsHome: true}, &found).ConnectionLimit)
	fmt.Println(annotations.For(settings.Region{Name: "west"}, &found).ConnectionLimit)
	// Output:
	// 1000
	// 200
}

var (
	east = settings.Region{Name: "east", IsHome: true}
	west = settings.Region{Name: "west"}
)

// service takes annotations as "key=value key=value". A key without a slash is under our prefix.
func service(annotations string) *corev1.Service {
	svc := &corev1.Service{}
	svc.Annotations = map[string]string{}
	for _, item := range strings.Fields(annotations) {
		key, text, _ := strings.Cut(item, "=")
		if !strings.Contains(key, "/") {
			key = settings.Prefix + key
		}
		svc.Annotations[key] = text
	}
	return svc
}

func read(svc *corev1.Service, region settings.Region) (settings.Settings, findings.Findings) {
	var found findings.Findings
	s := settings.Parse(svc, []string{"east", "west"}, &found).For(region, &found)
	return s, found
}

func TestPrecedence(t *testing.T) {
	region := east
	region.Config = config.LoadBalancer{
		Method: "SOURCE_IP", FlavorID: new("config"), NodeSelector: "config",
		Networks: config.Networks{SubnetID: new("config"), FloatingNetworkID: new("config")},
		Classes:  map[string]config.Networks{"dmz": {SubnetID: new("class"), FloatingNetworkID: new("class"), FloatingSubnet: "class"}},
	}
	fields := map[string]func(settings.Settings) string{
		"method":           func(s settings.Settings) string { return s.Method },
		"flavor":           func(s settings.Settings) string { return s.FlavorID },
		"selector":         func(s settings.Settings) string { return fmt.Sprint(s.NodeSelector) },
		"ranges":           func(s settings.Settings) string { return fmt.Sprint(s.SourceRanges) },
		"subnet":           func(s settings.Settings) string { return s.Networks.SubnetID },
		"member subnet":    func(s settings.Settings) string { return s.Networks.MemberSubnetID },
		"floating network": func(s settings.Settings) string { return s.Networks.FloatingNetworkID },
		"floating subnet":  func(s settings.Settings) string { return s.Networks.FloatingSubnetID + s.Networks.FloatingSubnetName },
	}
	for _, c := range []struct{ annotations, field, want string }{
		{"", "method", "SOURCE_IP"},
		{"lb-method=", "method", "SOURCE_IP"},
		{"lb-method=ROUND_ROBIN", "method", "ROUND_ROBIN"},
		{"lb-method=ROUND_ROBIN lb-method.east=LEAST_CONNECTIONS", "method", "LEAST_CONNECTIONS"},
		{"lb-method=ROUND_ROBIN lb-method.west=LEAST_CONNECTIONS", "method", "ROUND_ROBIN"},
		{"lb-method=ROUND_ROBIN lb-method.east=", "method", "ROUND_ROBIN"},
		{settings.KeySourceRanges + "=10.0.0.0/8 " + settings.KeySourceRanges + ".east=", "ranges", "[10.0.0.0/8]"},
		{"", "flavor", "config"},
		{"flavor-id=plain flavor-id.east=", "flavor", ""},
		{"node-selector=plain", "selector", "map[plain:]"},
		{"", "subnet", "config"},
		{"class=dmz", "subnet", "class"},
		{"class=dmz subnet-id=plain", "subnet", "plain"},
		{"class=dmz subnet-id=plain", "member subnet", "config"},
		{"member-subnet-id=plain", "member subnet", "plain"},
		{"", "floating network", "config"},
		{"floating-network-id=plain", "floating network", "plain"},
		{"floating-network-id.east=suffix class=dmz", "floating network", "class"},
		{"floating-subnet-id=plain", "floating subnet", "plain"},
		{"floating-subnet-id=plain class=dmz", "floating subnet", "class"},
	} {
		s, found := read(service(c.annotations), region)
		assert.Zero(t, found, c.annotations)
		assert.Equal(t, c.want, fields[c.field](s), "the %s with %q", c.field, c.annotations)
	}
}

func TestTheSpecReplacesOnlyTheFormWithoutARegion(t *testing.T) {
	svc := service("load-balancer-ip=192.0.2.1 load-balancer-ip.west=192.0.2.2 " + settings.KeySourceRanges + "=10.0.0.0/8")
	svc.Spec.LoadBalancerIP = "192.0.2.3"
	svc.Spec.LoadBalancerSourceRanges = []string{"172.16.0.0/12"}
	s, _ := read(svc, east)
	assert.Equal(t, "192.0.2.3 [172.16.0.0/12]", fmt.Sprint(s.Address, s.SourceRanges))
	s, _ = read(svc, west)
	assert.Equal(t, "192.0.2.2 [172.16.0.0/12]", fmt.Sprint(s.Address, s.SourceRanges))
}

func TestErrorsNameTheKey(t *testing.T) {
	for annotations, want := range map[string]string{
		"subnet-id=a":                            settings.KeySubnet + ".west",
		"hostname.north=a.example":               settings.KeyHostname + ".north",
		"adopt.west=a":                           settings.KeyAdopt + ".west",
		"class=gold":                             settings.KeyClass,
		"x-forwarded-for=true proxy-protocol=v1": settings.KeyProxy,
	} {
		_, found := read(service(annotations), west)
		assert.ErrorContains(t, found.Err, want, annotations)
	}
}

func TestABoundConfigKeyNeedsAValueInEachRegion(t *testing.T) {
	region := west
	region.DefaultConfig.FlavorID = new("of east")
	s, _ := read(service(""), region)
	assert.ErrorContains(t, s.Require(settings.KeyFlavor), `[LoadBalancer "west"]`)
	s, _ = read(service("flavor-id.west="), region)
	assert.NoError(t, s.Require(settings.KeyFlavor))
	region.Config.FlavorID = new("")
	s, _ = read(service(""), region)
	assert.NoError(t, s.Require(settings.KeyFlavor))
}

func TestMalformedValuesGiveAWarningThatNamesTheKey(t *testing.T) {
	for _, c := range []struct {
		annotation, key, hint string
		guards                bool
	}{
		{"connection-limit=-2", settings.KeyConnectionLimit, "from -1 to 2147483647", false},
		{"health-monitor-max-retries.east=11", settings.KeyMonitorRetries, "from 1 to 10", false},
		{"keep-floatingip=True", settings.KeyKeepFloatingIP, "`true` or `false`", false},
		{"hostname=192.0.2.1", settings.KeyHostname, "a DNS name", false},
		{"connection-lmit=7", settings.KeyConnectionLimit, "did you mean", false},
		{"load-balancer-ip=192.0.2", settings.KeyIP, "an IP address", true},
		{"floating-subnet=~(", settings.KeyFloatingSubnetName, "a regular expression", true},
		{settings.KeyInternal + "=yes", settings.KeyInternal, "`true` or `false`", true},
		{settings.KeySourceRanges + "=10.0.0.0/8,10.1", settings.KeySourceRanges, "CIDRs", true},
	} {
		s, found := read(service(c.annotation), east)
		require.Len(t, found.Warnings, 1, c.annotation)
		assert.Contains(t, found.Warnings[0].Message, c.key)
		assert.Contains(t, found.Warnings[0].Message, c.hint)
		assert.True(t, s.IsMalformed(c.key), c.annotation)
		assert.Equal(t, -1, s.ConnectionLimit, c.annotation)
		assert.Equal(t, c.key == settings.KeyKeepFloatingIP, s.KeepFloatingIP, c.annotation)
		s.CheckAccessSettings(&found)
		assert.Equal(t, c.guards, found.Err != nil, "whether %s stops a new balancer", c.annotation)
	}
}

func TestFloatingSubnetsByNameAndTag(t *testing.T) {
	subnet := neutron.Subnet{Name: "public/v4", Tags: []string{"a", "b"}}
	for option, want := range map[string]bool{
		"=pub*": true, "=pub": false, "=!pub*": false, "=~v[46]$": true, "=!~v6": true,
		"-tags=a,x": true, "-tags=x,y": false, "-tags=&a,b": true, "-tags=&a,x": false,
		"-tags=!a,x": true, "-tags=!a,b": false, "-tags=!&x,y": true, "-tags=!&a,x": false,
	} {
		s, _ := read(service("floating-subnet"+option), east)
		assert.Equal(t, want, s.Networks.FitsFloatingSubnet(subnet), "floating-subnet%s", option)
	}
}
