//go:build e2e && linux

package e2e_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

const monitored = "[LoadBalancer]\ncreate-monitor = true\n"

// operating is what the steps of TestOperations share.
type operating struct {
	*cluster
	east *site
	// old is the Node that the earlier provider initialised, so it has no project label.
	old *corev1.Node
	// served has the balancer of each Service. None may ever change.
	served map[*service]balancer
	// ccm is the replica that outlives the leader.
	ccm     *controller
	metrics endpoint
}

// A cluster is taken over, gains a region, and loses its leader, its credential
// and a region in turn. This is one story, whose steps cannot run alone.
func TestOperations(t *testing.T) {
	c := newCluster(t)
	o := &operating{cluster: c, east: c.site(t, "east"), served: map[*service]balancer{}}
	inEast := c.servers(t, "east", 2)
	first, second := inEast[0], inEast[1]
	o.old = notReady(first.Name, "openstack:///"+first.ID)
	o.old.Status.Addresses = slices.Insert(o.old.Status.Addresses, 0,
		corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: c.port(t, "east", first.ID).FixedIPs[0].IPAddress})
	c.create(t, o.old)
	for prefix, f := range map[string]form{"in-tree": inTreeForm, "untagged": untaggedForm} {
		s := c.service(t, prefix, o.east)
		o.served[s] = s.inherit(t, o.east, f, o.old)
	}
	fresh := c.service(t, "fresh", o.east)
	remote := c.server(t, "west")
	u := c.newUser(t, "east")
	expiring, next := u.newCredential(t), u.newCredential(t)

	step(t, "the DaemonSet takes over as preflight foretold", func(t *testing.T) { o.takeOver(t, expiring) })

	rest := global("west", c.Region(t, "west")) + monitored
	lease := []string{
		"--leader-elect=true", "--leader-elect-resource-name=" + unique("lease"), "--concurrent-service-syncs=3",
		"--leader-elect-lease-duration=8s", "--leader-elect-renew-deadline=7s", "--leader-elect-retry-period=500ms",
	}
	leader := c.spawn(t, launch{conf: expiring.global() + rest, flags: lease})
	leader.awaitLog(t, `Started "service-lb-controller"`)
	o.metrics = freeEndpoint(t)
	o.ccm = c.spawn(t, launch{
		conf:  expiring.global() + rest,
		flags: append(lease, o.metrics.flag(), "--authorization-always-allow-paths=/metrics"),
	})
	step(t, "the leader dies during a create", func(t *testing.T) { o.failOver(t, leader, fresh) })
	step(t, "the credential is replaced as a Node joins and leaves", func(t *testing.T) { o.rotate(t, expiring, next.global()+rest, second) })
	step(t, "another project's login is refused", func(t *testing.T) { o.refuse(t, global("", c.Region(t, "east-other"))+rest) })
	step(t, "metrics show a region go and return", func(t *testing.T) { o.watchOutage(t, remote) })
	step(t, "deletions leave nothing", o.deleteServices)
	o.ccm.requireRunning(t)
	o.ccm.stop(t)
}

// awaitServing waits for every Service to be on its balancer, with the old Node and these as members.
func (o *operating) awaitServing(t *testing.T, others ...string) {
	t.Helper()
	for s, b := range o.served {
		assert.Equal(t, b, s.awaitBalancer(t, o.east, o.frontends(t, s, others...)))
		s.awaitStatus(t, b.FloatingIP)
	}
}

func (o *operating) frontends(t *testing.T, s *service, others ...string) frontends {
	t.Helper()
	return s.plain(t, append(others, o.old.Status.Addresses[0].Address)...).with(func(f *frontend) { f.Monitor = "TCP" }, 80)
}

func (o *operating) takeOver(t *testing.T, login credential) {
	conf := login.global() + monitored
	var inherited []*loadbalancers.LoadBalancer
	want, foretold := map[string]string{}, map[string]string{}
	for s, b := range o.served {
		inherited = append(inherited, o.east.awaitActive(t, b.ID))
		want["default/"+s.name] = fmt.Sprintf("%s at [%s]", b.ID, b.FloatingIP)
	}
	forecast := o.preflight(t, conf, login.user.id)
	assert.Equal(t, []struct{ Name, Fate string }{{o.old.Name, "kept"}}, forecast.Nodes)
	for _, svc := range forecast.Services {
		require.Len(t, svc.Regions, 1)
		foretold[svc.Name] = fmt.Sprintf("%s at %s", svc.Regions[0].BalancerID, svc.Regions[0].Addresses)
	}
	assert.Equal(t, want, foretold)

	// An earlier run's Lease would only make this one wait.
	if err := o.kube.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(t.Context(), "cloud-controller-manager", metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		require.NoError(t, err)
	}
	account, port := o.accountKubeconfig(t), freeEndpoint(t)
	container := o.pod(t).Containers[0]
	require.Contains(t, container.Args, "--bind-address=127.0.0.1", "a test must listen on loopback only")
	requests := o.record(t, "octavia", "neutron", "nova", "barbican")
	ccm := o.start(t, launch{
		conf: conf, base: container.Args[1:],
		// In a pod, these two are the service account's as well.
		flags: []string{port.flag(), "--authentication-kubeconfig=" + account, "--authorization-kubeconfig=" + account},
	})
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		status, body := port.get(t, probe.HTTPGet.Path)
		assert.Equal(t, http.StatusOK, status, body)
		assert.Equal(t, corev1.URISchemeHTTPS, probe.HTTPGet.Scheme)
		assert.EqualValues(t, cloudprovider.CloudControllerManagerPort, probe.HTTPGet.Port.IntVal)
	}
	for s := range o.served {
		ccm.awaitEvents(t, 0, s, "EnsuredLoadBalancer")
	}
	o.awaitServing(t)
	ccm.stop(t)

	t.Logf("foretold: %q", forecast.steps())
	assert.NotEmpty(t, forecast.steps())
	assert.ElementsMatch(t, forecast.steps(), asSteps(writes(by(login.user.id, requests(t))), inherited...))
	assert.Empty(t, o.preflight(t, conf, login.user.id).steps())
}

func (o *operating) failOver(t *testing.T, leader *controller, fresh *service) {
	o.ccm.awaitLog(t, `(?i)attempting to acquire leader lease`)
	requests := o.record(t, "octavia")
	fresh.write(t, listening(tcp(80)))
	// Octavia makes the balancer's port before it replies, so the leader is unlikely to learn the ID.
	neutron := o.tail(t, "east", "neutron")
	await(t, "Octavia to make a port", func() bool { return strings.Contains(neutron(t), `"POST /v2.0/ports`) })
	assert.NotContains(t, o.ccm.log(t), "service-lb-controller", "only the leader may work")
	require.NoError(t, leader.cmd.Process.Kill())
	leader.awaitExit(t)
	left := fresh.get(t)
	require.Empty(t, left.Status.LoadBalancer.Ingress, "the leader had finished")
	t.Logf("the leader left placed-in = %q", left.Annotations[lbPrefix+"placed-in"])

	o.ccm.awaitEvents(t, 0, fresh, "EnsuredLoadBalancer")
	o.served[fresh] = fresh.awaitBalancer(t, o.east, o.frontends(t, fresh))
	o.awaitServing(t)
	assert.Len(t, o.east.floatingIPs(t, fresh.name), 1)
	creates := slices.DeleteFunc(writes(requests(t)), func(r request) bool { return !strings.HasSuffix(r.URL, "/loadbalancers") })
	assert.Len(t, creates, 1, "only the old leader should have created a balancer")
}

func (o *operating) rotate(t *testing.T, old credential, conf string, server *servers.Server) {
	refused := old.watch(t, o.east)
	address := o.join(t, server) // which sets off a change of every balancer
	mount(t, o.ccm.dir, conf)
	old.revoke(t)
	o.ccm.awaitLog(t, `New credentials or certificates took effect.*east`)
	o.awaitServing(t, address)

	awaitEqual(t, "the old credential's tokens to be refused", true, refused)
	require.NoError(t, o.kube.CoreV1().Nodes().Delete(t.Context(), server.Name, metav1.DeleteOptions{}))
	o.awaitServing(t)
	o.awaitOnlyOrphanRemoved(t)
	assert.NotContains(t, o.ccm.log(t), old.Secret)
}

// awaitOnlyOrphanRemoved shows that Nova is being asked, with a login that can see the old Node's server.
func (o *operating) awaitOnlyOrphanRemoved(t *testing.T) {
	t.Helper()
	before := o.nodeNames(t)
	require.Contains(t, before, o.old.Name)
	orphan := notReady("orphan", "openstack://east/"+uuid.NewString())
	orphan.Labels = map[string]string{"node.openstack.org/project-id": o.east.ids.Project}
	o.create(t, orphan)
	o.awaitRemoved(t, "orphan")
	o.awaitLifecyclePass(t)
	assert.Equal(t, before, o.nodeNames(t))
}

// refuse leaves the wrong login mounted, so the later steps too show that it is not in use.
func (o *operating) refuse(t *testing.T, conf string) {
	mount(t, o.ccm.dir, conf)
	unseen := o.server(t, "east") // No cache can hold it.
	assert.Contains(t, o.ccm.awaitLog(t, `The new cloud config is not in use.*\n`), "not "+o.east.ids.Project)
	o.create(t, notReady(unseen.Name, "openstack:///"+unseen.ID))
	o.awaitOnlyOrphanRemoved(t)
	o.node(t, unseen.Name)
	require.NoError(t, o.kube.CoreV1().Nodes().Delete(t.Context(), unseen.Name, metav1.DeleteOptions{}))
	assert.Subset(t, o.metrics.scrape(t), map[string]float64{
		`regionstack_config_reloads_total{outcome="success"}`: 1,
		`regionstack_config_reloads_total{outcome="error"}`:   1,
		`regionstack_config_not_in_use{reason="error"}`:       1,
	})
}

func (o *operating) watchOutage(t *testing.T, remote *servers.Server) {
	awaitReachable := func(west float64) {
		t.Helper()
		const series = `regionstack_service_reachable{region=%q,service="compute"}`
		want := map[string]float64{fmt.Sprintf(series, "east"): 1, fmt.Sprintf(series, "west"): west}
		awaitEqual(t, "the gauges", want, func() map[string]float64 {
			got := o.metrics.scrape(t)
			maps.DeleteFunc(got, func(name string, _ float64) bool { _, ok := want[name]; return !ok })
			return got
		})
	}
	o.create(t, notReady(remote.Name, "openstack://west/"+remote.ID)) // It keeps the controller asking.
	awaitReachable(1)
	o.Stop(t, "west", "nova")
	awaitReachable(0)
	o.Start(t, "west", "nova")
	awaitReachable(1)
	o.node(t, remote.Name)

	values := o.metrics.scrape(t)
	for _, series := range []string{
		`regionstack_requests_total{outcome="unreachable",region="west",service="compute"}`,
		`openstack_api_requests_total{request="server_get"}`,
		`openstack_api_requests_total{request="floating_ip_create"}`,
		`openstack_api_request_errors_total{request="server_get"}`,
		`openstack_api_request_duration_seconds_count{request="server_get"}`,
		`cloudprovider_openstack_reconcile_total{operation="loadbalancer_ensure"}`,
		`cloudprovider_openstack_reconcile_total{operation="loadbalancer_update"}`,
		`cloudprovider_openstack_reconcile_duration_seconds_count{operation="loadbalancer_ensure"}`,
	} {
		assert.Positive(t, values[series], series)
	}
	assert.Contains(t, slices.Collect(maps.Keys(values)), `cloudprovider_openstack_reconcile_errors_total{operation="loadbalancer_ensure"}`)
}

func (o *operating) deleteServices(t *testing.T) {
	for s := range o.served {
		require.NoError(t, s.api.Delete(t.Context(), s.name, metav1.DeleteOptions{}))
	}
	for s, b := range o.served {
		s.awaitGone(t)
		assert.True(t, lab.IsNotFound(loadbalancers.Get(t.Context(), o.east.octavia, b.ID).Err), "the balancer of %s is left", s.name)
		assert.Empty(t, s.leftovers(t, o.east))
	}
}
