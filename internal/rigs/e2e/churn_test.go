//go:build e2e && linux

package e2e_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

var churnFor = flag.Duration("churn", 0, "run TestChurn for this long")

const (
	churnPause   = 2 * time.Second
	mostNodes    = 6
	mostServices = 4
	// settling is above the five minutes for which the framework may put a Service off.
	settling = 7 * time.Minute
	// abandoned is how long a balancer may stay pending, with all APIs up, before Octavia is taken to have lost it.
	abandoned = 90 * time.Second
)

var (
	regionNames    = []string{"east", "west"}
	privatePrefix  = map[string]string{"east": eastPrefix, "west": westPrefix}
	floatingPrefix = map[string]netip.Prefix{"east": netip.MustParsePrefix("203.0.113.0/24"), "west": netip.MustParsePrefix("198.51.100.0/24")}
)

// churn is a cluster that keeps changing, and what it should come to.
type churn struct {
	*cluster
	ccm   *controller
	rand  *rand.Rand
	began time.Time
	sites map[string]*site
	// down is the region that is out, if any.
	down string
	// machines are the live Nodes. The first in each region stays for good.
	machines []machine
	// everything stands for all Services at once: its name starts each of theirs.
	everything *service
	tenants    []*tenant
	made       int
	// pendingSince is by balancer ID.
	pendingSince map[string]time.Time
}

type machine struct {
	*servers.Server
	region, address string
}

// tenant is a Service. It never returns to a region that it has left, so that an address in a region that it lists is never meant to go.
type tenant struct {
	*service
	regions  []string
	narrowed bool
}

func TestChurn(t *testing.T) {
	if *churnFor <= 0 {
		t.Skip("give -churn=DURATION to run it: see CONTRIBUTING.md")
	}
	c := newCluster(t)
	require.False(t, c.SharedKeystone(), "a region can fail alone only if it has its own Keystone")
	east, west := c.site(t, "east"), c.site(t, "west")
	h := &churn{
		cluster: c, rand: rand.New(rand.NewPCG(1, uint64(*churnFor))), began: time.Now(),
		sites: map[string]*site{"east": east, "west": west}, everything: c.service(t, "churn", east, west),
		pendingSince: map[string]time.Time{},
	}
	h.ccm = c.start(t, launch{
		conf:  c.bothRegions(t) + "[LoadBalancer]\nmanage-security-groups = true\nresync-period = 1m\n",
		flags: []string{"--concurrent-service-syncs=3"},
	})
	h.guardAddresses(t)
	for _, region := range regionNames {
		h.addNode(t, region)
	}
	h.addService(t, regionNames...) // It stays for good, so every outage has an address at stake.
	h.settle(t)

	outages := []struct {
		region, how string
		fail        func(*lab.Lab, testing.TB, string, ...string)
	}{
		{"east", "stopped", (*lab.Lab).Stop}, {"west", "frozen", (*lab.Lab).Freeze},
		{"west", "stopped", (*lab.Lab).Stop}, {"east", "frozen", (*lab.Lab).Freeze},
	}
	phase := min(*churnFor/time.Duration(2*len(outages)), 50*time.Second)
	for i, end := 0, time.Now().Add(*churnFor); i < len(outages) || time.Now().Before(end); i++ {
		outage := outages[i%len(outages)]
		h.stir(t, phase)
		h.note(t, "%s is %s", outage.region, outage.how)
		outage.fail(c.Lab, t, outage.region)
		h.down = outage.region
		h.stir(t, phase)
		c.Start(t, outage.region)
		h.down = ""
		h.note(t, "%s is back", outage.region)
	}

	h.settle(t)
	for len(h.tenants) > 0 {
		h.deleteService(t, 0)
	}
	h.settle(t)
}

func (h *churn) note(t *testing.T, format string, args ...any) {
	t.Helper()
	t.Logf("%6s %s", time.Since(h.began).Round(time.Second), fmt.Sprintf(format, args...))
}

// guardAddresses fails the test if any version of a Service lacks an address that the one before had in a region that it still lists.
func (h *churn) guardAddresses(t *testing.T) {
	t.Helper()
	factory := informers.NewSharedInformerFactory(h.kube, 0)
	_, err := factory.Core().V1().Services().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(a, b any) {
		before, now := a.(*corev1.Service), b.(*corev1.Service)
		for region := range strings.SplitSeq(now.Annotations[lbPrefix+"region"], ",") {
			if had := addressIn(before, region); had != "" && now.DeletionTimestamp == nil {
				assert.Equal(t, had, addressIn(now, region), "%s lost its address in %s", now.Name, region)
			}
		}
	}})
	require.NoError(t, err)
	factory.Start(t.Context().Done())
	factory.WaitForCacheSync(t.Context().Done())
	t.Cleanup(factory.Shutdown)
}

func addressIn(svc *corev1.Service, region string) string {
	for _, ingress := range svc.Status.LoadBalancer.Ingress {
		if ip, err := netip.ParseAddr(ingress.IP); err == nil && floatingPrefix[region].Contains(ip) {
			return ingress.IP
		}
	}
	return ""
}

// requireLiveNodes need not catch the moment: nothing here registers a Node twice.
func (h *churn) requireLiveNodes(t *testing.T) {
	t.Helper()
	h.ccm.requireRunning(t)
	require.Subset(t, h.nodeNames(t), h.liveNames(), "a live Node was removed")
}

func (h *churn) liveNames() (names []string) {
	for _, m := range h.machines {
		names = append(names, m.Name)
	}
	return names
}

// stir makes random changes for a while. Servers come and go only in a region that is up.
func (h *churn) stir(t *testing.T, duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(churnPause) {
		region, m, s := regionNames[h.rand.IntN(len(regionNames))], h.rand.IntN(len(h.machines)), h.rand.IntN(len(h.tenants))
		switch dice := h.rand.IntN(10); {
		case dice < 2 && len(h.machines) < mostNodes && region != h.down:
			h.addNode(t, region)
		case dice < 3 && m >= len(regionNames) && h.machines[m].region != h.down:
			h.killServer(t, m)
		case dice < 4:
			ready := []corev1.ConditionStatus{corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown}[h.rand.IntN(3)]
			h.note(t, "%s reports Ready=%s", h.machines[m].Name, ready)
			h.reportReady(t, h.machines[m].Name, ready)
		case dice < 6 && len(h.tenants) < mostServices:
			h.addService(t, region)
		case dice < 7 && s > 0:
			h.deleteService(t, s)
		case dice < 9 && s > 0:
			h.move(t, h.tenants[s], region)
		default:
			ports := []corev1.ServicePort{tcp(80), tcp(81 + h.rand.Int32N(3))}[:1+h.rand.IntN(2)]
			h.note(t, "%s listens on %d ports", h.tenants[s].name, len(ports))
			h.tenants[s].write(t, listening(ports...))
		}
		h.requireLiveNodes(t)
	}
}

// addNode registers a Node that is not Ready, and so is at risk from the start.
func (h *churn) addNode(t *testing.T, region string) {
	server := h.server(t, region)
	h.machines = append(h.machines, machine{server, region, h.port(t, region, server.ID).FixedIPs[0].IPAddress})
	node := joining(server.Name, server.ID)
	if region == "west" {
		node.Spec.ProviderID = "openstack:///" + server.ID // Without a region, east's "no" could be taken for the answer.
	}
	h.note(t, "%s joins in %s", server.Name, region)
	h.create(t, node)
}

// killServer leaves the Node for the controller to remove.
func (h *churn) killServer(t *testing.T, i int) {
	m := h.machines[i]
	h.note(t, "%s dies in %s", m.Name, m.region)
	h.machines = slices.Delete(h.machines, i, i+1)
	h.reportReady(t, m.Name, corev1.ConditionUnknown)
	h.DeleteServer(t, m.region, m.ID)
}

func (h *churn) addService(t *testing.T, regions ...string) {
	h.made++
	s := &tenant{service: &service{
		name: fmt.Sprintf("%s-%04d", h.everything.name, h.made), api: h.everything.api, vipPorts: map[string]string{},
	}, regions: regions}
	h.tenants = append(h.tenants, s)
	h.note(t, "%s is created in %s", s.name, regions)
	// The Nodes are often not Ready. By default that would keep them out of new pools, and their region's address out of the status.
	s.write(t, listening(tcp(80)), annotated("region", strings.Join(regions, ",")),
		annotated("publish", "all"), annotated("drain-nodes", "false"))
}

func (h *churn) deleteService(t *testing.T, i int) {
	s := h.tenants[i]
	h.tenants = slices.Delete(h.tenants, i, i+1)
	h.note(t, "%s is deleted", s.name)
	require.NoError(t, s.api.Delete(t.Context(), s.name, metav1.DeleteOptions{}))
}

// move takes the next of the two steps of a move, the second only once both regions serve.
func (h *churn) move(t *testing.T, s *tenant, to string) {
	switch {
	case len(s.regions) == 1 && !s.narrowed:
		s.regions = regionNames
	case len(s.regions) > 1 && len(s.get(t).Status.LoadBalancer.Ingress) == len(s.regions):
		s.regions, s.narrowed = []string{to}, true
	default:
		return
	}
	h.note(t, "%s is now in %s", s.name, s.regions)
	s.write(t, annotated("region", strings.Join(s.regions, ",")))
}

// settle waits, with all regions up, until the cluster and the clouds hold what they should and no more.
func (h *churn) settle(t *testing.T) {
	for end := time.Now().Add(settling); ; time.Sleep(churnPause) {
		h.requireLiveNodes(t)
		h.mendCloud(t)
		difference := h.difference(t)
		if difference == "" {
			break
		}
		require.True(t, time.Now().Before(end), "after %v, %s", settling, difference)
	}
	for _, s := range h.tenants {
		for _, region := range s.regions {
			s.awaitOpening(t, h.sites[region], opening{admitting(t, s.service, privatePrefix[region]), h.addresses(region)})
		}
	}
	h.awaitLifecyclePass(t)
	h.requireLiveNodes(t)
	h.note(t, "converged, with %d Nodes and %d Services", len(h.machines), len(h.tenants))
}

func (h *churn) addresses(region string) (all []string) {
	for _, m := range h.machines {
		if m.region == region {
			all = append(all, m.address)
		}
	}
	return all
}

// difference returns the first thing that is not yet as it should be, or "".
func (h *churn) difference(t *testing.T) string {
	if names := h.nodeNames(t); len(names) != len(h.machines) {
		return fmt.Sprintf("the Nodes are %q, of which only %q live", names, h.liveNames())
	}
	list, err := h.everything.api.List(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name!=kubernetes"})
	require.NoError(t, err)
	if len(list.Items) != len(h.tenants) {
		return fmt.Sprintf("%d deleted Services have not gone", len(list.Items)-len(h.tenants))
	}
	due := map[string]int{}
	for _, s := range h.tenants {
		svc := s.get(t)
		if len(svc.Status.LoadBalancer.Ingress) != len(s.regions) {
			return fmt.Sprintf("%s is in %s, with the status %v", s.name, s.regions, svc.Status.LoadBalancer.Ingress)
		}
		for _, region := range s.regions {
			due[region] += 3 // a balancer, a floating IP and a security group
			in := h.sites[region]
			all := s.balancers(t, in)
			if len(all) != 1 {
				return fmt.Sprintf("%s has %d balancers in %s", s.name, len(all), region)
			}
			if want, got := s.plain(t, h.addresses(region)...), in.frontends(t, &all[0]); !assert.ObjectsAreEqual(want, got) {
				return fmt.Sprintf("%s in %s is %s with %v, not %v", s.name, region, all[0].ProvisioningStatus, got, want)
			}
			if want, got := addressIn(svc, region), in.floatingIPAt(t, all[0].VipPortID); want != got || got == "" {
				return fmt.Sprintf("%s in %s is at %q, and its status says %q", s.name, region, got, want)
			}
		}
	}
	for region, in := range h.sites {
		if all := h.everything.leftovers(t, in); len(all) != due[region] {
			return fmt.Sprintf("%s should hold %d things, and holds %q", region, due[region], all)
		}
	}
	return ""
}

// mendCloud does, and logs, the two things that only an operator can do after
// an outage. A balancer that Octavia has left pending takes no request at all,
// so it is set to ERROR. One in ERROR that has served is deleted, as the
// controller's event advises. All the rest is up to the controller, such as
// replacing one that never served.
func (h *churn) mendCloud(t *testing.T) {
	for region, in := range h.sites {
		for _, b := range in.balancers(t, h.everything.name) {
			switch since, seen := h.pendingSince[b.ID]; {
			case !strings.HasPrefix(b.ProvisioningStatus, "PENDING_"):
				delete(h.pendingSince, b.ID)
			case !seen || b.UpdatedAt.After(since):
				h.pendingSince[b.ID] = time.Now()
			case time.Since(since) > abandoned:
				h.note(t, "the cloud's fault: %s in %s is stuck in %s, so it is set to ERROR", b.Name, region, b.ProvisioningStatus)
				h.Abandon(t, region, b.ID)
			}
			wanted := slices.ContainsFunc(h.tenants, func(s *tenant) bool {
				return strings.HasSuffix(b.Name, s.name) && slices.Contains(s.regions, region)
			})
			if wanted && b.ProvisioningStatus == "ERROR" && strings.Contains(h.ccm.log(t), "load balancer "+b.ID+" is in ERROR and takes no change") &&
				b.VipPortID != "" && in.floatingIPAt(t, b.VipPortID) != "" {
				h.note(t, "the cloud's fault: %s in %s has served and is in ERROR, so it is deleted", b.Name, region)
				in.deleteBalancer(t, b.ID)
			}
		}
	}
}
