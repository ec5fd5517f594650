package simulation_test

import (
	"fmt"
	"net/http"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestNoGoroutineOutlivesTheController(t *testing.T) {
	kube, openstack := kubesim.New(), openstacktest.NewWithOptions(t, openstacktest.Options{
		Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}, CreateTime: time.Millisecond, ChangeTime: time.Millisecond,
	})
	before := goleak.IgnoreCurrent()
	cfg := openstack.Config()
	for i := range cfg.Regions {
		// A login or a probe serves many callers, and so may outlive them by this much.
		cfg.Regions[i].ReadTimeout = time.Second
	}
	transport := openstack.Transport().(*http.Transport)
	cloud, err := regionstack.New(cfg, regionstack.Options{Regions: regions.Options{Transport: transport}})
	require.NoError(t, err)
	for i := range 8 {
		server := openstack.Region(cfg.Regions[i%2].Name()).AddServer(fmt.Sprint("worker-", i))
		kube.AddNode(kubesim.Joining(server.Name, server.ID))
	}
	stop := kube.Start(cloud, kubesim.Options{MonitorPeriod: 10 * time.Millisecond})
	svc := kubesim.Balanced("web", 80)
	svc.Annotations[keyRegion] = "east,west"
	kube.AddService(svc)
	require.Eventually(t, func() bool { return len(kube.Addresses("web")) == 2 }, time.Minute, 10*time.Millisecond)

	// The controller stops in the middle of calls that would never be answered.
	openstack.Region("west").Fail(openstacktest.Fault{Frozen: true})
	openstack.ResetRequests()
	kube.DeleteService("web")
	kube.AddNode(kubesim.Joining("late", ""))
	require.Eventually(t, func() bool {
		return len(where(openstack.Requests(), func(r openstacktest.Request) bool { return r.Region == "west" })) >= 2
	}, time.Minute, time.Millisecond)
	stop()
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		transport.CloseIdleConnections()
		assert.NoError(t, goleak.Find(before, goleak.IgnoreAnyFunction("github.com/stretchr/testify/assert.EventuallyWithT"),
			goleak.IgnoreAnyFunction("testing.tRunner")))
	}, 20*time.Second, 10*time.Millisecond)
}

// quietCluster has a lasting Node and Service in east. The rest come and go in west.
type quietCluster struct {
	*kubesim.Cluster
	*regionstack.Cloud
	t         *testing.T
	west      *openstacktest.Region
	informers informers.SharedInformerFactory
	stop      func()
}

func (c *quietCluster) SetInformers(factory informers.SharedInformerFactory) {
	c.informers = factory
	c.Cloud.SetInformers(factory)
}

func inQuietCluster(t *testing.T, test func(*quietCluster)) {
	synctest.Test(t, func(t *testing.T) {
		openstack := openstacktest.NewWithOptions(t, openstacktest.Options{InMemory: true, Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}})
		cfg := openstack.Config()
		cfg.ResyncPeriod, cfg.Regions[1].LoadBalancer.ManageSecurityGroups = new(time.Duration(0)), true
		cloud, err := regionstack.New(cfg, regionstack.Options{Regions: regions.Options{Transport: openstack.Transport()}})
		require.NoError(t, err)
		c := &quietCluster{Cluster: kubesim.New(), Cloud: cloud, t: t, west: openstack.Region("west")}
		c.AddNode(kubesim.Joining("lasting", openstack.Region("east").AddServer("lasting").ID))
		c.AddService(kubesim.Balanced("lasting", 80))
		c.stop = c.Start(c, kubesim.Options{MonitorPeriod: time.Minute})
		defer func() { c.stop() }()
		test(c)
	})
}

func wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// generation brings Nodes and Services, lets them go in every way, and returns their names and IDs.
func (c *quietCluster) generation(number, nodes int) (traces []string) {
	name := func(kind any) string { return fmt.Sprint("passing-", number, "-", kind) }
	var servers []openstacktest.Server
	for i := range nodes {
		server := c.west.AddServer(name(i))
		servers, traces = append(servers, server), append(traces, server.Name, server.ID, server.Ports[0].ID)
		c.AddNode(kubesim.Joining(server.Name, server.ID))
	}
	wait(10 * time.Second)
	for _, fate := range []string{"deleted", "retyped", "forced"} {
		svc := kubesim.Balanced(name(fate), 80)
		svc.Annotations[keyRegion] = "west"
		traces = append(traces, svc.Name, string(c.AddService(svc).UID))
	}
	wait(time.Minute)
	require.Len(c.t, c.west.FloatingIPs(), 3+number, "each forced Service has left one")

	c.DeleteService(name("deleted"))
	c.EditService(name("retyped"), func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeNodePort })
	// Without its finalizer a Service goes at once, and the framework makes no call.
	_, err := c.Client.CoreV1().Services(metav1.NamespaceDefault).Patch(c.t.Context(), name("forced"), types.MergePatchType,
		[]byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	require.NoError(c.t, err)
	c.DeleteService(name("forced"))
	wait(time.Minute)
	c.DeleteService(name("retyped"))
	for _, server := range servers {
		c.west.DeleteServer(server.ID)
		c.SetReady(server.Name, corev1.ConditionUnknown)
	}
	wait(3 * time.Minute)
	require.Len(c.t, c.Nodes(), 1)
	return traces
}

// forgetting outlasts the longest cache, an hour, and its sweep.
const forgetting = 80 * time.Minute

func TestNothingIsRememberedOfWhatHasGone(t *testing.T) {
	// The search takes no locks, so no time may pass after it.
	after := func(d time.Duration) (paths []string) {
		inQuietCluster(t, func(c *quietCluster) {
			traces := c.generation(0, 6)
			wait(d)
			paths = mentions(c.Cloud, traces)
		})
		return paths
	}
	require.NotEmpty(t, after(0), "the search must see into the caches")
	assert.Empty(t, after(forgetting))
}

func TestOldVersionsOfANodeAreNotKeptAlive(t *testing.T) {
	inQuietCluster(t, func(c *quietCluster) {
		wait(time.Minute)
		c.AddNode(kubesim.Joining("worker", c.west.AddServer("worker").ID))
		wait(time.Minute)
		// The framework itself keeps the Nodes of its last calls, so a Service of our own gets these.
		var given []weak.Pointer[corev1.Node]
		var nodes []*corev1.Node
		listed, err := c.informers.Core().V1().Nodes().Lister().List(labels.Everything())
		require.NoError(c.t, err)
		for _, n := range listed {
			n = n.DeepCopy()
			nodes, given = append(nodes, n), append(given, weak.Make(n))
			_, err := must(c.InstancesV2()).InstanceMetadata(c.t.Context(), n)
			require.NoError(c.t, err)
		}
		_, err = must(c.LoadBalancer()).EnsureLoadBalancer(c.t.Context(), "kubernetes", c.Service("lasting"), nodes)
		require.Equal(c.t, cloudprovider.ImplementedElsewhere, err)
		synctest.Wait()
		runtime.GC()
		require.Len(c.t, given, 2)
		for _, n := range given {
			assert.True(c.t, n.Value() == nil, "a Node that was passed in is still held")
		}
	})
}

func TestTheHeapDoesNotGrowWithGenerations(t *testing.T) {
	heapAfter := func(generations, nodes int) (held int64) {
		inQuietCluster(t, func(c *quietCluster) {
			for i := range generations {
				c.generation(i, nodes)
			}
			wait(forgetting)
			c.stop()
			wait(time.Minute)
			// The informers are the framework's, but their handlers hold the Cloud.
			c.informers, c.stop = nil, func() {}
			with := liveHeap()
			c.Cloud = nil
			held = with - liveHeap()
		})
		return held
	}
	one, many := heapAfter(1, 6), heapAfter(8, 12)
	t.Logf("the Cloud holds %d bytes after one generation, and %d after eight", one, many)
	require.Positive(t, one, "something else holds the Cloud")
	assert.Less(t, many, one+16<<10)
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // The second empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func must[T any](value T, _ bool) T { return value }

// mentions returns the paths from root to the strings that hold one of traces.
// It does not look into closures, nor into what belongs to client-go or net/http.
func mentions(root any, traces []string) (paths []string) {
	type place struct {
		address uintptr
		kind    reflect.Type
	}
	seen := map[place]bool{}
	var walk func(v reflect.Value, path string)
	walk = func(v reflect.Value, path string) {
		switch v.Kind() {
		case reflect.String:
			if slices.ContainsFunc(traces, func(trace string) bool { return strings.Contains(v.String(), trace) }) {
				paths = append(paths, path)
			}
		case reflect.Pointer:
			if at := (place{v.Pointer(), v.Type()}); !seen[at] {
				seen[at] = true
				walk(v.Elem(), path)
			}
		case reflect.Interface:
			walk(v.Elem(), path)
		case reflect.Struct:
			if from := v.Type().PkgPath(); !strings.HasPrefix(from, "k8s.io/client-go") && from != "net/http" {
				for i := range v.NumField() {
					walk(v.Field(i), path+"."+v.Type().Field(i).Name)
				}
			}
		case reflect.Slice, reflect.Array:
			for i := range v.Len() {
				walk(v.Index(i), path)
			}
		case reflect.Map:
			for key, value := range v.Seq2() {
				walk(key, path)
				walk(value, path)
			}
		default:
		}
	}
	walk(reflect.ValueOf(root), "Cloud")
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}
