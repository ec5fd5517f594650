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

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

const prefix = "loadbalancer.openstack.org/"

// world is a cluster under the framework's real controllers, on a fake clock.
type world struct {
	*kubesim.Cluster
	t     *testing.T
	cloud *openstacktest.Cloud
	// cfg and cluster are what the next start uses.
	cfg     *config.Config
	cluster string
	stop    func()
	servers map[string]openstacktest.Server
}

// inWorld runs a test in a bubble, on separate installations that each have the
// Nodes REGION-1 and REGION-2. No controller runs until start.
func inWorld(t *testing.T, opts openstacktest.Options, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		opts.InMemory = true
		w := &world{Cluster: kubesim.New(), t: t, cloud: openstacktest.NewWithOptions(t, opts), stop: func() {}, servers: map[string]openstacktest.Server{}}
		w.cfg = w.cloud.Config()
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

// configure edits the load-balancer settings of every region, for the next start.
func (w *world) configure(edit func(*config.LoadBalancer)) {
	for i := range w.cfg.Regions {
		edit(&w.cfg.Regions[i].LoadBalancer)
	}
}

// start replaces the controller manager by a new one, and lets it settle.
func (w *world) start() {
	w.t.Helper()
	w.stop()
	cloud, err := regionstack.New(w.cfg, regionstack.Options{Regions: regions.Options{Transport: w.cloud.Transport()}})
	require.NoError(w.t, err)
	w.stop = w.Start(cloud, kubesim.Options{ClusterName: w.cluster})
	settle()
}

// pass moves the fake clock on, and lets all that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// settle outlasts the framework's longest back-off.
func settle() { pass(6 * time.Minute) }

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
	w.AddService(svc)
	settle()
}

func (w *world) edit(name string, edit func(*corev1.Service)) {
	w.EditService(name, edit)
	settle()
}

// remove deletes a Service, and expects it to go.
func (w *world) remove(name string) {
	w.t.Helper()
	w.DeleteService(name)
	settle()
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
		if r.Kind == openstacktest.KindAPI && r.Method != http.MethodGet {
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
