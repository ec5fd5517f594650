package placement_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

func Example() {
	svc := &corev1.Service{}
	svc.Annotations = map[string]string{settings.KeyRegion: "east,west", settings.KeyPlacedIn: "east=ID1"}
	p := placement.Read(svc, []string{"east", "west"}, &findings.Findings{})
	p.RecordBalancer("west", false, "ID2", netip.MustParseAddr("192.0.2.2"))
	fmt.Println(*p.ChangesTo(svc.Annotations)[settings.KeyPlacedIn])
	// Output: east=ID1,west=ID2
}

// service takes annotations as "name=value name=value", and the addresses in its status.
func service(annotations string, status ...string) *corev1.Service {
	svc := &corev1.Service{}
	svc.Annotations = map[string]string{}
	for _, item := range strings.Fields(annotations) {
		name, text, _ := strings.Cut(item, "=")
		svc.Annotations[settings.Prefix+name] = text
	}
	for _, ip := range status {
		svc.Status.LoadBalancer.Ingress = append(svc.Status.LoadBalancer.Ingress, corev1.LoadBalancerIngress{IP: ip})
	}
	return svc
}

var configured = []string{"east", "west", "edge"}

func read(svc *corev1.Service) *placement.Placement {
	return placement.Read(svc, configured, &findings.Findings{})
}

func TestReading(t *testing.T) {
	// regions has the home region first.
	for _, c := range []struct{ name, annotations, regions, wanted string }{
		{"an empty name is the default region", "placed-in==ID", "east", "east"},
		{"without region, a Service stays where it is", "placed-in=west=A,east=B,edge", "west east edge", "west east"},
		{"home is not the first in region", "placed-in=west=A region=east,west", "west east", "west east"},
		{"a region that was dropped", "placed-in=east=A,west=B region=west", "east west", "west"},
		{"a Service that never served starts again", "placed-in=east region=west", "west east", "west"},
	} {
		p := read(service(c.annotations))
		assert.Equal(t, strings.Fields(c.regions), p.Regions(), c.name)
		wanted := slices.DeleteFunc(p.Regions(), func(region string) bool { return !p.Wants(region) })
		assert.Equal(t, strings.Fields(c.wanted), wanted, c.name)
	}

	var found findings.Findings
	placement.Read(service("region=east,north"), configured, &found)
	assert.ErrorContains(t, found.Err, `unknown region "north"`)
}

func TestWritingAndReadingBack(t *testing.T) {
	svc := service("region=east,west,edge")
	p := read(svc)
	p.FindHome(svc, false, nil)
	assert.Empty(t, p.ChangesTo(svc.Annotations), "nothing is stored before the first write to a region")

	p.RecordBalancer("east", false, "A", netip.MustParseAddr("192.0.2.1"))
	p.RecordBalancer("west", true, "B", netip.MustParseAddr("192.0.2.2"))
	p.RecordRegion("edge", false)
	svc.Annotations = p.ChangesTo(svc.Annotations).Apply(svc.Annotations)
	assert.Equal(t, service(`region=east,west,edge placed-in=east=A,west/neutron=B,edge
		load-balancer-id=A load-balancer-address=192.0.2.1 load-balancer-id.west=B load-balancer-address.west=192.0.2.2`), svc)
	for _, region := range p.Regions() {
		assert.EqualExportedValues(t, p.Entry(region), read(svc).Entry(region))
	}
	assert.Empty(t, p.ChangesTo(svc.Annotations))

	svc.Annotations[settings.KeyID+".edge"] = "set-by-the-user"
	assert.Equal(t, service("region=east,west,edge load-balancer-id.edge=set-by-the-user").Annotations, placement.Removal(svc.Annotations).Apply(svc.Annotations))
}

func TestFindHome(t *testing.T) {
	type results = map[string]placement.SearchResult
	has := placement.SearchResult{BalancerID: "A"}
	failed := placement.SearchResult{Failed: true}
	served := service("", "192.0.2.1")
	for _, c := range []struct {
		name    string
		svc     *corev1.Service
		results results
		// regions has the home region first. It is empty while a search is needed.
		regions, searchIn string
	}{
		{"a new Service goes to the default region", service(""), nil, "east", ""},
		{"or to the first that it lists", service("region=west,east"), nil, "west east", ""},
		{"one that has served is searched for", served, nil, "", "east"},
		{"no other region is asked if the first has it", served, results{"east": has}, "east", ""},
		{"the others are asked next", served, results{"east": {}}, "", "east west edge"},
		{"home is where the balancer is", served, results{"east": failed, "west": has, "edge": {}}, "west", ""},
		{"a failed search proves nothing", served, results{"east": {}, "west": failed, "edge": {}}, "", "east west edge"},
		{"no region has it", served, results{"east": {}, "west": {}, "edge": {}}, "east", ""},
		{"placed-in was removed", service("load-balancer-id=A", "192.0.2.1", "192.0.2.2"),
			results{"east": {BalancerID: "B"}, "west": has, "edge": failed}, "west east edge", ""},
	} {
		p := read(c.svc)
		assert.Equal(t, c.searchIn, strings.Join(p.FindHome(c.svc, false, c.results), " "), c.name)
		assert.Equal(t, c.regions, strings.Join(p.Regions(), " "), c.name)
	}
}

func TestMovingTakesTwoEdits(t *testing.T) {
	assert.ErrorContains(t, read(service("placed-in=east=A region=west")).CheckTwoStepMove(), `"east,west"`)
	assert.ErrorContains(t, read(service("placed-in=east region=west", "192.0.2.1")).CheckTwoStepMove(), `"east,west"`)
	for _, annotations := range []string{"placed-in=east=A region=east,west", "placed-in=east=A,west=B region=west", "placed-in=east region=west"} {
		assert.NoError(t, read(service(annotations)).CheckTwoStepMove(), annotations)
	}
}

func TestLeaving(t *testing.T) {
	serving := placement.Move{Serving: []string{"west"}}
	bound := placement.Move{Serving: []string{"west"}, BoundToHome: []string{"subnet-id"}}
	for _, c := range []struct {
		name, region string
		move         placement.Move
		mayLeave     bool
		home         string
	}{
		{"no listed region serves", "edge", placement.Move{}, false, "east"},
		{"a listed region serves", "east", serving, true, "west"},
		{"a value holds only at home", "east", bound, false, "east"},
		{"that does not hold up another region", "edge", bound, true, "east"},
	} {
		p := read(service("placed-in=east=A,west=B,edge=C region=west"))
		assert.Equal(t, c.mayLeave, p.CheckLeaving(c.region, c.move) == nil, c.name)
		p.LeaveHome(c.move)
		assert.Equal(t, c.home, p.Home(), c.name)
	}
}

func TestStatus(t *testing.T) {
	const ip = "192.0.2.1"
	byName := settings.Settings{Proxy: "PROXY"}
	byName.Config.EnableIngressHostname = true
	for _, c := range []struct {
		settings settings.Settings
		want     corev1.LoadBalancerIngress
	}{
		{settings.Settings{}, corev1.LoadBalancerIngress{IP: ip, IPMode: new(corev1.LoadBalancerIPModeVIP)}},
		{settings.Settings{Proxy: "PROXY"}, corev1.LoadBalancerIngress{IP: ip, IPMode: new(corev1.LoadBalancerIPModeProxy)}},
		{settings.Settings{Hostname: "web.example.com"}, corev1.LoadBalancerIngress{Hostname: "web.example.com"}},
		{byName, corev1.LoadBalancerIngress{Hostname: ip + ".nip.io"}},
	} {
		part := placement.Ingress(c.settings, c.settings.Rewriting(), []netip.Addr{netip.MustParseAddr(ip)})
		assert.Equal(t, []corev1.LoadBalancerIngress{c.want}, placement.Status(part, part).Ingress, "equal parts are shown once")
	}
}

// While a region is down, the status keeps that region's part.
func TestEachRegionKnowsItsPartOfTheStatus(t *testing.T) {
	svc := service("placed-in=east=A,west=B,edge load-balancer-address=192.0.2.1 load-balancer-address.west=192.0.2.2",
		"192.0.2.1", "2001:db8::1", "192.0.2.2")
	status := svc.Status.LoadBalancer.Ingress
	for region, want := range map[string][]corev1.LoadBalancerIngress{"east": status[:2], "west": status[2:], "edge": nil} {
		assert.Equal(t, want, read(svc).CurrentIngress(svc, region, settings.Settings{}), region)
	}
}
