package loadbalancer_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

const prefix = "loadbalancer.openstack.org/"

// world is a cluster and its clouds, on a fake clock. Its controller manager has
// the framework's real controllers. A rig is a world whose test makes their calls itself.
type world struct {
	*kubesim.Cluster
	t     *testing.T
	cloud *openstacktest.Cloud
	// east is the first region.
	east *openstacktest.Region
	// cfg, cluster and hooks are what the next start uses.
	cfg     *config.Config
	cluster string
	hooks   loadbalancer.Options
	// provider is the cloud provider of the last start.
	provider *regionstack.Cloud
	stop     func()
	servers  map[string]openstacktest.Server
	// ids has the ID of each network, subnet, port and certificate of withNetworks, by name.
	ids map[string]string
}

// inWorld runs a test in a bubble, on separate installations that each have the
// Nodes REGION-1 and REGION-2. No controller runs until start. The node ports
// are open to everyone, as many installers leave them, and release-delay is 0.
func inWorld(t *testing.T, opts openstacktest.Options, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		opts.InMemory = true
		w := &world{
			Cluster: kubesim.New(), t: t, cloud: openstacktest.NewWithOptions(t, opts),
			stop: func() {}, servers: map[string]openstacktest.Server{},
		}
		w.cfg = w.cloud.Config()
		w.east = w.cloud.Region(opts.Regions[0].Name)
		w.configure(func(lb *config.LoadBalancer) { lb.ReleaseDelay = new(time.Duration(0)) })
		w.setNodeRules(openstacktest.SecurityGroupRule{PortMin: 30000, PortMax: 32767, Protocol: "6"}, openstacktest.SecurityGroupRule{Protocol: "udp"},
			openstacktest.SecurityGroupRule{Protocol: "sctp"}, openstacktest.SecurityGroupRule{IPv6: true})
		for _, r := range w.cfg.Regions {
			w.join(r.Name(), r.Name()+"-1")
			w.join(r.Name(), r.Name()+"-2")
		}
		t.Cleanup(func() {
			w.stop()
			pass(2 * time.Minute) // Requests that outlive their callers time out.
		})
		test(w)
	})
}

// setNodeRules replaces the rules of the Nodes' own security group, in every region.
func (w *world) setNodeRules(rules ...openstacktest.SecurityGroupRule) {
	for _, r := range w.cloud.Config().Regions {
		w.cloud.Region(r.Name()).AddSecurityGroup(openstacktest.SecurityGroup{Name: "default", Rules: rules})
	}
}

// in describes regions that each have their own Keystone, and balancers that take a while.
func in(names ...string) openstacktest.Options {
	opts := openstacktest.Options{CreateTime: 10 * time.Second, ChangeTime: 400 * time.Millisecond}
	for _, name := range names {
		opts.Regions = append(opts.Regions, openstacktest.RegionOptions{Name: name, Installation: name})
	}
	return opts
}

// join adds a server, and its Node as the node controller leaves it.
func (w *world) join(region, name string, edit ...func(*openstacktest.Server)) {
	server := w.cloud.Region(region).AddServer(name, edit...)
	w.servers[name] = server
	node := kubesim.Joined(name, "openstack://"+region+"/"+server.ID)
	node.Labels = map[string]string{corev1.LabelTopologyRegion: region, corev1.LabelHostname: name}
	for _, ip := range server.Ports[0].FixedIPs {
		node.Status.Addresses = append(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: ip.String()})
	}
	w.AddNode(node)
}

func (w *world) dropNode(name string) {
	require.NoError(w.t, w.Client.CoreV1().Nodes().Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

// configure edits the load-balancer settings of every region, for the next start.
func (w *world) configure(edit func(*config.LoadBalancer)) {
	for i := range w.cfg.Regions {
		edit(&w.cfg.Regions[i].LoadBalancer)
	}
}

// start replaces the controller manager by a new one, and lets it settle.
func (w *world) start() {
	w.t.Helper()
	w.startAndGoOn()
	w.settle()
}

// startAndGoOn is start without the wait.
func (w *world) startAndGoOn() {
	w.t.Helper()
	w.startAs(func(cloud *regionstack.Cloud) cloudprovider.Interface { return cloud })
}

func (w *world) startAs(wrap func(*regionstack.Cloud) cloudprovider.Interface) {
	w.t.Helper()
	w.stop()
	var err error
	w.provider, err = regionstack.New(w.cfg, regionstack.Options{Regions: regions.Options{Transport: w.cloud.Transport()}, LoadBalancer: w.hooks})
	require.NoError(w.t, err)
	w.stop = w.Start(wrap(w.provider), kubesim.Options{ClusterName: w.cluster})
}

// startWithoutRun is start for a program that never calls Run, so that the framework's calls do the work.
func (w *world) startWithoutRun() {
	w.t.Helper()
	w.startAs(func(cloud *regionstack.Cloud) cloudprovider.Interface { return withoutRun{cloud} })
	w.settle()
}

// withoutRun is a cloud provider that never calls Run.
type withoutRun struct{ *regionstack.Cloud }

func (c withoutRun) Initialize(clients cloudprovider.ControllerClientBuilder, _ <-chan struct{}) {
	if lb, enabled := c.LoadBalancer(); enabled {
		lb.(*loadbalancer.LoadBalancer).SetClient(clients.ClientOrDie("test"))
	}
}

// pass moves the fake clock on, and lets all that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// promptly is the time in which a change must be done. A new balancer takes 10 s of it.
const promptly = 30 * time.Second

// outlastBackOff is for work that rightly waits for a retry, or for the check for drift.
func outlastBackOff() { pass(6 * time.Minute) }

// settle lets a change be done, and fails if any of it is left to a late retry.
func (w *world) settle() {
	w.t.Helper()
	pass(promptly)
	early := w.progress()
	outlastBackOff()
	assert.Equal(w.t, early, w.progress(), "work was done more than %v after the change", promptly)
}

// progress describes the writes that OpenStack has accepted, and the Services' addresses.
func (w *world) progress() (lines []string) {
	for _, r := range w.cloud.Requests() {
		if isWrite(r) && r.Status > 0 && r.Status < http.StatusBadRequest {
			lines = append(lines, r.Method+" "+r.Path)
		}
	}
	services, err := w.Client.CoreV1().Services("").List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	for _, svc := range services.Items {
		lines = append(lines, fmt.Sprint(svc.Name, w.Addresses(svc.Name)))
	}
	slices.Sort(lines)
	return lines
}

func isWrite(r openstacktest.Request) bool {
	return r.Kind == openstacktest.KindAPI && r.Method != http.MethodGet
}

// service returns a Service with port 80, and annotations given as "key=value".
// A key without a slash is under our prefix.
func service(name string, annotations ...string) *corev1.Service {
	svc := kubesim.Balanced(name, 80)
	annotated(annotations...)(svc)
	return svc
}

// annotated returns an edit that sets each "key=value", and removes each "key".
func annotated(annotations ...string) func(*corev1.Service) {
	return func(svc *corev1.Service) {
		for _, a := range annotations {
			key, text, set := strings.Cut(a, "=")
			if !strings.Contains(key, "/") {
				key = prefix + key
			}
			delete(svc.Annotations, key)
			if set {
				svc.Annotations[key] = text
			}
		}
	}
}

func (w *world) create(svc *corev1.Service) {
	w.t.Helper()
	w.AddService(svc)
	w.settle()
}

// createSlowly is create for a cloud whose changes are slow. A balancer takes three for each port.
func (w *world) createSlowly(svc *corev1.Service) {
	w.t.Helper()
	w.AddService(svc)
	for deadline := time.Now().Add(24 * time.Hour); w.Condition(svc.Name, synced).Status != metav1.ConditionTrue; pass(promptly) {
		require.True(w.t, time.Now().Before(deadline), w.events(svc.Name))
	}
}

func (w *world) edit(name string, edit func(*corev1.Service)) {
	w.t.Helper()
	w.EditService(name, edit)
	w.settle()
}

// remove deletes a Service, and expects it to go.
func (w *world) remove(name string) {
	w.t.Helper()
	w.DeleteService(name)
	w.settle()
	require.Nil(w.t, w.Service(name), "the Service is stuck: %s", w.events(name))
}

// balancer returns a region's only one.
func (w *world) balancer(region string) openstacktest.LoadBalancer {
	w.t.Helper()
	all := w.cloud.Region(region).LoadBalancers()
	require.Len(w.t, all, 1, "balancers in %s; the Service web has: %s", region, w.events("web"))
	return all[0]
}

// events returns a Service's warnings, a line each.
func (w *world) events(name string) string { return strings.Join(w.Warnings(name), "\n") }

// writes returns the requests since ResetRequests that could change something, as "METHOD /path".
func (w *world) writes() (all []string) {
	for _, r := range w.cloud.Requests() {
		if isWrite(r) {
			all = append(all, r.Method+" "+r.Path)
		}
	}
	return all
}

// memberNames returns the sorted names of a listener's members.
func memberNames(l openstacktest.Listener) (names []string) {
	for _, m := range l.Pool.Members {
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return names
}

// leftovers describes what Services have left in a region.
func (w *world) leftovers(region string) (all []string) {
	r := w.cloud.Region(region)
	for _, b := range r.LoadBalancers() {
		all = append(all, "balancer "+b.Name)
	}
	for _, ip := range r.FloatingIPs() {
		all = append(all, fmt.Sprintf("floating IP %s (%s)", ip.Address, ip.Description))
	}
	for _, g := range r.SecurityGroups() {
		if g.Name != "default" {
			all = append(all, "security group "+g.Name)
		}
	}
	return all
}

func (w *world) assertNothingLeft() {
	w.t.Helper()
	for _, r := range w.cloud.Config().Regions {
		assert.Empty(w.t, w.leftovers(r.Name()), "in %s", r.Name())
	}
}

// assertSilent restarts the controller, and expects no write.
func (w *world) assertSilent() {
	w.t.Helper()
	w.cloud.ResetRequests()
	w.start()
	assert.Empty(w.t, w.writes())
}
