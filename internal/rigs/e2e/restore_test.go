//go:build e2e && linux

package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/loadbalancer/inventory"
)

// estate is a cluster with five Services in two regions. guest shares the balancer of web.
type estate struct {
	*cluster
	conf       string
	east, west *site
	servers    []*servers.Server

	web, guest, wide, inner, kept *service
}

func newEstate(t *testing.T) *estate {
	c := newCluster(t)
	e := &estate{cluster: c, east: c.site(t, "east"), west: c.site(t, "west"), servers: []*servers.Server{c.server(t, "east"), c.server(t, "west")}}
	e.conf = c.bothRegions(t) + "[LoadBalancer]\nmanage-security-groups = true\n"
	name := func(prefix string) *service { return c.service(t, prefix, e.east, e.west) }
	e.web = name("web")
	e.guest = name("guest")
	e.wide = name("wide")
	e.inner = name("inner")
	e.kept = name("kept")
	return e
}

func (e *estate) services() []*service { return []*service{e.web, e.guest, e.wide, e.inner, e.kept} }

// create returns once a controller that is running has served all five.
func (e *estate) create(t *testing.T, ccm *controller) {
	t.Helper()
	for _, server := range e.servers {
		e.join(t, server)
	}
	e.web.write(t, listening(tcp(80)))
	e.wide.write(t, listening(tcp(80), tcp(443)), annotated("region", "west,east"))
	e.inner.write(t, listening(tcp(80)), annotated("region", "west"), func(svc *corev1.Service) {
		svc.Annotations["service.beta.kubernetes.io/openstack-internal-load-balancer"] = "true"
	})
	e.kept.write(t, listening(tcp(80)), annotated("keep-floatingip", "true"))
	ccm.awaitEvents(t, 0, e.web, "EnsuredLoadBalancer")
	e.guest.write(t, listening(tcp(81)), annotated("load-balancer-id", e.web.recorded(t)["load-balancer-id"]))
	e.awaitEnsured(t, ccm)
}

func (e *estate) awaitEnsured(t *testing.T, ccm *controller) {
	t.Helper()
	for _, s := range e.services() {
		ccm.awaitEvents(t, 0, s, "EnsuredLoadBalancer")
	}
}

// whereabouts is what a Service records and publishes.
type whereabouts struct {
	Recorded map[string]string
	Status   corev1.LoadBalancerStatus
}

func (e *estate) whereabouts(t *testing.T) map[string]whereabouts {
	t.Helper()
	all := map[string]whereabouts{}
	for _, s := range e.services() {
		all[s.name] = whereabouts{s.recorded(t), s.get(t).Status.LoadBalancer}
	}
	return all
}

func (e *estate) leftovers(t *testing.T) (all []string) {
	t.Helper()
	for _, s := range e.services() {
		all = append(all, s.leftovers(t, e.east, e.west)...)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func (c *cluster) id(t *testing.T) string {
	t.Helper()
	api := &service{name: "kubernetes", api: c.kube.CoreV1().Services(metav1.NamespaceDefault)}
	await(t, "the API server's Service", func() bool {
		_, err := api.api.Get(t.Context(), api.name, metav1.GetOptions{})
		return err == nil
	})
	return string(api.get(t).UID)
}

// replaceKubernetes goes on with an empty API server.
func (e *estate) replaceKubernetes(t *testing.T) {
	t.Helper()
	e.cluster.replaceKubernetes(t)
	for _, s := range e.services() {
		s.api = e.kube.CoreV1().Services(metav1.NamespaceDefault)
	}
}

// swept is the part of sweep's JSON that the tests read.
type swept struct {
	Regions []struct {
		Items, Deleted []inventory.Item
		Plan           struct{ Delete, Keep []inventory.Item }
	}
}

func (e *estate) sweep(t *testing.T, wantCode int, args ...string) (s swept) {
	t.Helper()
	cmd := exec.Command(built("sweep"), append([]string{"--cloud-config", mount(t, t.TempDir(), e.conf), "-o", "json"}, args...)...)
	cmd.Env = []string{}
	cmd.Stderr = t.Output()
	out, _ := cmd.Output() // The exit code is checked.
	require.Equal(t, wantCode, cmd.ProcessState.ExitCode(), "%s", out)
	require.NoError(t, json.Unmarshal(out, &s))
	return s
}

// TestRestoreAndSweep restores a cluster into an empty API server, and then tears it down without deleting its Services.
func TestRestoreAndSweep(t *testing.T) {
	e := newEstate(t)
	stranger := e.east.createBalancer(t, loadbalancers.CreateOpts{Name: "kube_service_kubernetes_default_" + unique("stranger")})
	e.east.allocate(t, floatingips.CreateOpts{PortID: stranger.VipPortID, Description: "Floating IP for Kubernetes external service default/web from cluster kubernetes"})
	ccm := e.start(t, launch{conf: e.conf})
	e.create(t, ccm)
	before := e.whereabouts(t)
	ccm.stop(t)

	// A backup has the annotations, and a Git repository does not.
	var backup []*corev1.Service
	for _, s := range e.services() {
		svc := s.get(t)
		if s == e.wide || s == e.kept {
			for key := range s.recorded(t) {
				delete(svc.Annotations, lbPrefix+key)
			}
		}
		backup = append(backup, svc)
	}
	old := e.id(t)
	e.replaceKubernetes(t)
	require.NotEqual(t, old, e.id(t))

	step(t, "adopt-cluster keeps every address", func(t *testing.T) {
		ccm := e.start(t, launch{conf: e.conf + "adopt-cluster = " + old + "\n"})
		for _, server := range e.servers {
			e.join(t, server)
		}
		for i, s := range e.services() {
			s.write(t, func(svc *corev1.Service) {
				svc.Annotations = backup[i].Annotations
				for _, port := range backup[i].Spec.Ports {
					svc.Spec.Ports = append(svc.Spec.Ports, tcp(port.Port))
				}
			})
		}
		e.awaitEnsured(t, ccm)
		assert.Equal(t, before, e.whereabouts(t))
	})
	step(t, "a sweep of the old cluster deletes nothing", func(t *testing.T) {
		inUse := e.leftovers(t)
		for _, region := range e.sweep(t, 0, "--cluster", old, "--delete").Regions {
			assert.Empty(t, slices.Concat(region.Plan.Delete, region.Plan.Keep))
		}
		for _, region := range e.sweep(t, 0, "--cluster", e.id(t), "--kubeconfig", e.Kubeconfig(), "--delete").Regions {
			assert.Empty(t, region.Plan.Delete)
			assert.NotEmpty(t, region.Plan.Keep)
		}
		assert.Equal(t, inUse, e.leftovers(t))
	})
	step(t, "a cluster that was torn down is swept", func(t *testing.T) {
		id := e.id(t)
		inUse := e.leftovers(t)
		for _, region := range e.sweep(t, 1, "--cluster", id, "--delete").Regions {
			assert.Empty(t, region.Plan.Delete, "the servers still run")
		}
		require.Equal(t, inUse, e.leftovers(t))

		e.StopServer(t, "west", e.servers[1].ID)
		plans := e.sweep(t, 1, "--cluster", id).Regions
		assert.Empty(t, plans[0].Plan.Delete, "east's server still runs")
		assert.NotEmpty(t, plans[1].Plan.Delete, "west's server is off")

		result := e.sweep(t, 0, "--cluster", id, "--delete", "--even-if-serving")
		t.Logf("deleted %d resources in east, and %d in west", len(result.Regions[0].Deleted), len(result.Regions[1].Deleted))
		kept := e.east.floatingIPs(t, e.kept.name)
		require.Len(t, kept, 1)
		assert.Equal(t, []string{"floating IP " + kept[0].ID + " in east"}, e.leftovers(t))
		assert.NotEmpty(t, e.east.floatingIPAt(t, e.east.awaitActive(t, stranger.ID).VipPortID))
	})
}

// TestTakingOverFromAnEarlierRelease needs the controller of an earlier release. `internal/rigs/e2e/run -from=COMMIT` builds one.
func TestTakingOverFromAnEarlierRelease(t *testing.T) {
	earlier := os.Getenv("REGIONSTACK_EARLIER_CCM")
	if earlier == "" {
		t.Skip("run internal/rigs/e2e/run -from=COMMIT")
	}
	e := newEstate(t)
	ccm := e.start(t, launch{conf: e.conf, program: earlier})
	e.create(t, ccm)
	before := e.whereabouts(t)
	resources := e.leftovers(t)

	ccm.stop(t)
	requests := e.record(t, "octavia", "neutron")
	ccm = e.start(t, launch{conf: e.conf})
	e.awaitEnsured(t, ccm)
	made := writes(requests(t))
	t.Logf("this release takes over with %d writes: %v", len(made), made)
	for _, r := range made {
		assert.Equal(t, http.MethodPut, r.Method, "%v", r)
	}
	assert.Equal(t, before, e.whereabouts(t))
	assert.Equal(t, resources, e.leftovers(t))
	for _, s := range e.services() {
		assert.NotContains(t, s.get(t).Annotations, lbPrefix+"resync")
	}
	e.kept.write(t, annotated("keep-floatingip", ""))
	deleteAll(t, e.services(), e.east, e.west)
}
