package loadbalancer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// rig is a world without controllers: the test makes the framework's calls itself, and Run is not running.
type rig struct {
	*world
	lb   *loadbalancer.LoadBalancer
	wire *tripwire
	// kube is the process's client, which goes through wire.
	kube *fake.Clientset
}

func onRig(t *testing.T, opts openstacktest.Options, test func(*rig)) {
	t.Helper()
	inWorld(t, opts, func(w *world) {
		w.cluster = "kubernetes"
		r := &rig{world: w}
		r.boot()
		test(r)
	})
}

var errTripped = errors.New("the wire is cut")

// tripwire carries a process's requests, to OpenStack and to Kubernetes.
type tripwire struct {
	next http.RoundTripper
	// From the request numbered stopAt none arrives. The write numbered loseAt gets no reply.
	stopAt, loseAt int
	// everyRequest numbers reads too.
	everyRequest bool

	mu    sync.Mutex
	count int
}

func (w *tripwire) admit(write bool) (arrives, answered bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if write || w.everyRequest {
		w.count++
	}
	return w.stopAt == 0 || w.count < w.stopAt, !write || w.count != w.loseAt
}

// arm starts the count again.
func (w *tripwire) arm(stopAt, loseAt int, everyRequest bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count = 0
	w.stopAt = stopAt
	w.loseAt = loseAt
	w.everyRequest = everyRequest
}

func (w *tripwire) tripped() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.count >= max(w.stopAt, w.loseAt)
}

func (w *tripwire) RoundTrip(req *http.Request) (*http.Response, error) {
	arrives, answered := w.admit(req.Method != http.MethodGet && !strings.Contains(req.URL.Path, "/auth/"))
	if !arrives {
		return nil, errTripped
	}
	resp, err := w.next.RoundTrip(req)
	if err != nil || answered {
		return resp, err
	}
	return nil, errors.Join(errTripped, resp.Body.Close())
}

// boot replaces the process by a new one, which remembers nothing.
func (r *rig) boot() {
	r.stop()
	wire := &tripwire{next: r.cloud.Transport()}
	pool, err := regions.New(r.cfg, regions.Options{Transport: wire})
	require.NoError(r.t, err)
	r.wire, r.kube, r.lb = wire, &fake.Clientset{}, loadbalancer.New(pool, r.hooks)
	r.kube.AddReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		arrives, answered := wire.admit(action.GetVerb() == "patch")
		if !arrives {
			return true, nil, errTripped
		}
		obj, err := r.Client.Invokes(action, nil)
		if !answered {
			return true, nil, errTripped
		}
		return true, obj, err
	})
	r.kube.AddWatchReactor("*", func(action clienttesting.Action) (bool, watch.Interface, error) {
		watcher, err := r.Client.InvokesWatch(action)
		return true, watcher, err
	})
	r.lb.SetClient(r.kube)
}

// manage runs a controller manager in the process, with the framework's controllers and with Run.
func (r *rig) manage() {
	cloud, err := regionstack.New(r.cfg, regionstack.Options{Regions: regions.Options{Transport: r.wire}, LoadBalancer: r.hooks})
	require.NoError(r.t, err)
	r.stop = sync.OnceFunc((&kubesim.Cluster{Client: r.kube}).Start(cloud, kubesim.Options{ClusterName: r.cluster}))
}

// startRun starts Run with informers, and none of the framework's controllers.
func (r *rig) startRun() {
	ctx, cancel := context.WithCancel(context.Background())
	factory := r.NewInformerFactory()
	r.lb.SetInformers(factory)
	factory.Start(ctx.Done())
	var running sync.WaitGroup
	lb := r.lb
	running.Go(func() { lb.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
		factory.Shutdown()
	}
	pass(time.Second)
}

func (r *rig) nodes() (all []*corev1.Node) {
	for _, n := range r.Nodes() {
		all = append(all, &n)
	}
	return all
}

// ensure makes one call. It also checks that what it passes in stays as it is.
func (r *rig) ensure(svc *corev1.Service) (*corev1.LoadBalancerStatus, error) {
	defer r.guard(svc)()
	nodes := r.nodes()
	before := r.nodes()
	status, err := r.lb.EnsureLoadBalancer(r.t.Context(), r.cluster, svc, nodes)
	assert.Equal(r.t, before, nodes, "the Nodes were changed")
	return status, err
}

// update is like ensure.
func (r *rig) update(svc *corev1.Service) error {
	defer r.guard(svc)()
	nodes := r.nodes()
	before := r.nodes()
	err := r.lb.UpdateLoadBalancer(r.t.Context(), r.cluster, svc, nodes)
	assert.Equal(r.t, before, nodes, "the Nodes were changed")
	return err
}

func (r *rig) guard(svc *corev1.Service) (check func()) {
	before := svc.DeepCopy()
	return func() { assert.Equal(r.t, before, svc, "the Service was changed") }
}

// sync is one turn of the framework's service controller.
func (r *rig) sync(name string) (err error) {
	svc, ctx, status := r.Service(name), r.t.Context(), &corev1.LoadBalancerStatus{}
	if svc == nil {
		return nil
	}
	defer r.guard(svc)()
	if svc.DeletionTimestamp == nil && svc.Spec.Type == corev1.ServiceTypeLoadBalancer {
		status, err = r.ensure(svc)
	} else if _, exists, failure := r.lb.GetLoadBalancer(ctx, r.cluster, svc); exists {
		err = r.lb.EnsureLoadBalancerDeleted(ctx, r.cluster, svc)
	} else {
		err = failure
	}
	if err != nil {
		return err
	}
	ingress, err := json.Marshal(status.Ingress)
	require.NoError(r.t, err)
	patch := fmt.Sprintf(`{"status":{"loadBalancer":{"ingress":%s}}}`, ingress)
	if svc.DeletionTimestamp != nil {
		patch = `{"metadata":{"finalizers":null}}`
	}
	_, err = r.kube.CoreV1().Services(svc.Namespace).Patch(ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	return err
}

// try retries after any error, as the framework does but only promptly, and returns the error that stays.
func (r *rig) try(name string) error {
	for deadline := time.Now().Add(promptly); ; time.Sleep(5 * time.Second) {
		if err := r.sync(name); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// converge expects the work to be done promptly, and with no error that a retry would hide.
func (r *rig) converge(name string) {
	r.t.Helper()
	start := time.Now()
	require.NoError(r.t, r.sync(name))
	require.LessOrEqual(r.t, time.Since(start), promptly)
}

// syncFor makes a call that is given up after a time.
func (r *rig) syncFor(limit time.Duration, name string) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), limit)
	defer cancel()
	_, err := r.lb.EnsureLoadBalancer(ctx, r.cluster, r.Service(name), r.nodes())
	return err
}

// convergeAfterErrors is converge for work that is expected to fail first.
func (r *rig) convergeAfterErrors(name string) {
	r.t.Helper()
	require.NoError(r.t, r.try(name))
}

// submit creates a Service, with the framework's finalizer.
func (r *rig) submit(svc *corev1.Service) {
	svc.Finalizers = []string{"service.kubernetes.io/load-balancer-cleanup"}
	r.AddService(svc)
}

func (r *rig) create(svc *corev1.Service) {
	r.t.Helper()
	r.submit(svc)
	r.converge(svc.Name)
}

func (r *rig) edit(name string, edit func(*corev1.Service)) {
	r.t.Helper()
	r.EditService(name, edit)
	r.converge(name)
}

func (r *rig) remove(name string) {
	r.t.Helper()
	r.DeleteService(name)
	r.converge(name)
	require.Nil(r.t, r.Service(name))
}

// note returns one of our annotations of the Service web.
func (r *rig) note(key string) string { return r.Service("web").Annotations[prefix+key] }

var anyUUID = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// picture describes the clouds and the Services' addresses, in words that are
// equal for equal worlds: without IDs, and with addresses by what they belong to.
func (r *rig) picture(services ...string) (lines []string) {
	add := func(format string, args ...any) {
		lines = append(lines, anyUUID.ReplaceAllString(fmt.Sprintf(format, args...), "ID"))
	}
	owners := map[string]string{}
	for name, server := range r.servers {
		owners[server.Ports[0].ID] = name
	}
	for _, c := range r.cloud.Config().Regions {
		region := r.cloud.Region(c.Name())
		for _, b := range region.LoadBalancers() {
			at := c.Name() + " " + b.Name
			owners[b.ID], owners[b.PortID], owners[b.VIP.String()] = at, at, "VIP of "+at
			add("%s: %s %q, %d loose pools", at, b.Status, slices.Sorted(slices.Values(b.Tags)), len(b.LoosePools))
			for _, l := range b.Listeners {
				port, pool := fmt.Sprintf("%s %d/%s", at, l.Port, l.Protocol), l.Pool
				l.ID, l.Name, l.Pool = "", "", nil
				add("%s: %+v", port, l)
				if pool == nil {
					continue
				}
				add("%s: pool %s %s %s", port, pool.Protocol, pool.Algorithm, pool.Persistence)
				for _, m := range pool.Members {
					add("%s: member %s:%d, probed at %d", port, m.Address, m.Port, m.MonitorPort)
				}
				if m := pool.Monitor; m != nil {
					m.Name = ""
					add("%s: monitor %+v", port, *m)
				}
			}
		}
		for _, ip := range region.FloatingIPs() {
			owners[ip.Address.String()] = fmt.Sprintf("%s floating IP %q on %q", c.Name(), ip.Description, owners[ip.PortID])
			add("%s", owners[ip.Address.String()])
		}
		for _, g := range region.SecurityGroups() {
			add("%s group %s", c.Name(), g.Name)
			for _, rule := range g.Rules {
				add("%s group %s: %+v", c.Name(), g.Name, rule)
			}
			for _, p := range region.Ports() {
				if slices.Contains(p.SecurityGroups, g.ID) {
					add("%s group %s: on %q", c.Name(), g.Name, owners[p.ID])
				}
			}
		}
	}
	for _, name := range services {
		for _, address := range r.Addresses(name) {
			add("%s is at %s", name, owners[address])
		}
		if svc := r.Service(name); svc != nil {
			for key, text := range svc.Annotations {
				if strings.Contains(key, "load-balancer-id") || strings.Contains(key, "load-balancer-address") {
					add("%s records %s", name, owners[text])
				}
			}
			for item := range strings.SplitSeq(svc.Annotations[prefix+"placed-in"], ",") {
				add("%s is placed in %s", name, item)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// assertConverged expects a new process to find nothing to do.
func (r *rig) assertConverged(services ...string) {
	r.t.Helper()
	r.boot()
	r.cloud.ResetRequests()
	for _, name := range services {
		before := r.Service(name)
		assert.NoError(r.t, r.sync(name))
		assert.Equal(r.t, before, r.Service(name))
	}
	assert.Empty(r.t, r.writes())
}
