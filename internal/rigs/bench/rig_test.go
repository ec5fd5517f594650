package bench_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	clienttesting "k8s.io/client-go/testing"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

const latency = 20 * time.Millisecond

var threeRegions = []string{"east", "west", "edge"}

// cost is what one piece of work took.
type cost struct {
	requests, writes, lists, bytes int
	// elapsed is on the fake clock: latency and waiting, but no computing.
	elapsed time.Duration
	// allocated covers the whole process, and heap is what only regionstack keeps alive.
	allocated, heap uint64
}

func (c cost) String() string {
	text := fmt.Sprintf("%d requests, %d writes, %s, %v", c.requests, c.writes, size(uint64(c.bytes)), c.elapsed.Round(10*time.Millisecond))
	if c.heap > 0 {
		text += ", heap " + size(c.heap)
	}
	return text
}

func size(bytes uint64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

// counting tells when a controller has finished a Node.
type counting struct {
	*regionstack.Cloud
	informers informers.SharedInformerFactory
	described atomic.Int64
}

func (c *counting) SetInformers(factory informers.SharedInformerFactory) {
	c.informers = factory
	c.Cloud.SetInformers(factory)
}

func (c *counting) InstancesV2() (cloudprovider.InstancesV2, bool) {
	inner, ok := c.Cloud.InstancesV2()
	return countingInstances{inner, &c.described}, ok
}

type countingInstances struct {
	cloudprovider.InstancesV2
	done *atomic.Int64
}

func (c countingInstances) InstanceMetadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	metadata, err := c.InstancesV2.InstanceMetadata(ctx, node)
	if err == nil {
		c.done.Add(1)
	}
	return metadata, err
}

// rig is a cluster on separate installations, on a fake clock.
type rig struct {
	*kubesim.Cluster
	t         *testing.T
	names     []string
	openstack *openstacktest.Cloud
	cloud     *counting
	stop      func()
	// services counts those that were added.
	services int
	// ensuredUIDs holds the Services that have had the event EnsuredLoadBalancer since the last restart.
	ensuredUIDs  sync.Map
	ensuredCount atomic.Int64
}

// measured runs work in a bubble, and returns its cost.
func measured(t *testing.T, names []string, opts openstacktest.Options, work func(*rig) cost) (c cost) {
	if testing.Short() {
		t.Skip("thousands of objects are slow under the race detector")
	}
	synctest.Test(t, func(t *testing.T) {
		opts.InMemory, opts.Latency = true, cmp.Or(opts.Latency, latency)
		for _, name := range names {
			opts.Regions = append(opts.Regions, openstacktest.RegionOptions{Name: name, Installation: name})
		}
		r := &rig{Cluster: kubesim.New(), t: t, names: names, openstack: openstacktest.NewWithOptions(t, opts), stop: func() {}}
		for _, name := range names { // The node ports are open, so no Service needs a security group.
			r.openstack.Region(name).AddSecurityGroup(openstacktest.SecurityGroup{Name: "default", Rules: []openstacktest.SecurityGroupRule{{}}})
		}
		r.Client.PrependReactor("create", "events", r.noteEvent)
		t.Cleanup(func() {
			r.stop()
			time.Sleep(2 * time.Minute) // Requests that outlive their callers time out.
		})
		c = work(r)
	})
	return c
}

func (r *rig) noteEvent(action clienttesting.Action) (handled bool, _ kruntime.Object, _ error) {
	if e := action.(clienttesting.CreateAction).GetObject().(*corev1.Event); e.Reason == loadbalancer.ReasonEnsured {
		if _, wasKnown := r.ensuredUIDs.Swap(e.InvolvedObject.UID, true); !wasKnown {
			r.ensuredCount.Add(1)
		}
	}
	return false, nil, nil
}

func (r *rig) ensured() int { return int(r.ensuredCount.Load()) }

func (r *rig) newCloud() *regionstack.Cloud {
	cloud, err := regionstack.New(r.openstack.Config(), regionstack.Options{Regions: regions.Options{Transport: r.openstack.Transport()}})
	require.NoError(r.t, err)
	return cloud
}

// restart gives a controller manager with cold caches.
func (r *rig) restart() {
	r.stop()
	r.cloud = &counting{Cloud: r.newCloud()}
	r.ensuredUIDs.Clear()
	r.ensuredCount.Store(0)
	r.stop = r.Start(r.cloud, kubesim.Options{})
}

// addNodes spreads servers over the regions. Their Nodes have addresses, and IDs without a region.
func (r *rig) addNodes(n int, edit func(node *corev1.Node, server openstacktest.Server, region string)) {
	for i := range n {
		region := r.names[i%len(r.names)]
		server := r.openstack.Region(region).AddServer(fmt.Sprint("node-", i))
		node := kubesim.Joined(server.Name, "openstack:///"+server.ID)
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
		if edit != nil {
			edit(node, server, region)
		}
		r.AddNode(node)
	}
}

// addServices spreads Services of one port over the regions.
func (r *rig) addServices(n int) {
	for i := range n {
		r.addService(fmt.Sprint("service-", i), r.names[i%len(r.names)], 80)
	}
}

func (r *rig) addServicesIn(region string, n int, ports ...int32) {
	for i := range n {
		r.addService(fmt.Sprint(region, "-", i), region, ports...)
	}
}

func (r *rig) addService(name, region string, ports ...int32) {
	svc := kubesim.Balanced(name, ports...)
	svc.Annotations["loadbalancer.openstack.org/region"] = region
	r.AddService(svc)
	r.services++
}

// converge starts the controller, and returns once all Services are ensured and nothing more follows.
func (r *rig) converge() {
	r.restart()
	r.until(func() bool { return r.ensured() == r.services })
	time.Sleep(time.Minute)
}

// becomeIdle waits so long that the next hour holds exactly one check for drift.
func (r *rig) becomeIdle() { time.Sleep(90 * time.Minute) }

// join boots a server, and registers its Node as a kubelet does.
func (r *rig) join(region, name string) openstacktest.Server {
	server := r.openstack.Region(region).AddServer(name)
	r.AddNode(kubesim.Joining(name, server.ID))
	return server
}

func (r *rig) pools(region string) (all []*openstacktest.Pool) {
	for _, b := range r.openstack.Region(region).LoadBalancers() {
		for _, l := range b.Listeners {
			all = append(all, l.Pool)
		}
	}
	return all
}

func hasMember(pool *openstacktest.Pool, server openstacktest.Server) bool {
	return slices.ContainsFunc(pool.Members, func(m openstacktest.Member) bool { return m.Address == server.Ports[0].FixedIPs[0] })
}

// joinAllPools measures from a new Node's registration until it is in every pool of its region.
func (r *rig) joinAllPools(region string) cost {
	return r.during(func() {
		server := r.join(region, "new")
		r.until(func() bool {
			return !slices.ContainsFunc(r.pools(region), func(pool *openstacktest.Pool) bool { return !hasMember(pool, server) })
		})
	})
}

func (r *rig) until(done func() bool) {
	for start := time.Now(); !done(); synctest.Wait() {
		require.Less(r.t, time.Since(start), 2*time.Hour, "the work does not end")
		time.Sleep(max(latency/2, time.Since(start)/200))
	}
}

// during counts every request, logins and version documents too.
func (r *rig) during(work func()) (c cost) {
	r.openstack.ResetRequests()
	start, allocated := time.Now(), read("/gc/heap/allocs:bytes")
	work()
	c.elapsed, c.allocated = time.Since(start), read("/gc/heap/allocs:bytes")-allocated
	for _, request := range r.openstack.Requests() {
		c.requests++
		c.bytes += request.RequestBytes + request.ResponseBytes
		if request.Method != http.MethodGet && request.Kind == openstacktest.KindAPI {
			c.writes++
		}
		if request.Path == "/servers/detail" || request.Query.Has("project_id") {
			c.lists++
		}
	}
	return c
}

// ourHeap ends the controller, and returns the live heap that goes with the
// Cloud. The informers' objects are the framework's, so they are kept.
func (r *rig) ourHeap() uint64 {
	r.stop()
	synctest.Wait()
	nodes, _ := r.cloud.informers.Core().V1().Nodes().Lister().List(labels.Everything())
	services, _ := r.cloud.informers.Core().V1().Services().Lister().List(labels.Everything())
	with := liveHeap()
	r.cloud.Cloud, r.cloud.informers, r.cloud, r.stop = nil, nil, nil, func() {}
	without := liveHeap()
	runtime.KeepAlive([]any{nodes, services})
	require.Greater(r.t, with, without, "something still holds the Cloud")
	return with - without
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	return read("/gc/heap/live:bytes")
}

func read(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
