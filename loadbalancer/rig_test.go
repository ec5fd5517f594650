package loadbalancer_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// rig is a world without controllers: the test makes the framework's calls itself.
type rig struct {
	*world
	lb   *loadbalancer.LoadBalancer
	wire *tripwire
	// kube is the process's client, which goes through wire.
	kube *fake.Clientset
}

// onRig runs a test twice: with Run, and without it.
func onRig(t *testing.T, opts openstacktest.Options, test func(*rig)) {
	t.Helper()
	inWorld(t, opts, asRig(test))
}

// onRigWithRun is for what only Run does.
func onRigWithRun(t *testing.T, opts openstacktest.Options, test func(*rig)) {
	t.Helper()
	inWorldWithRun(t, opts, asRig(test))
}

// onRigWithoutRun is for what calls do by themselves, and for tests that start Run on their own.
func onRigWithoutRun(t *testing.T, opts openstacktest.Options, test func(*rig)) {
	t.Helper()
	runWorld(t, opts, false, asRig(test))
}

func asRig(test func(*rig)) func(*world) {
	return func(w *world) {
		w.cluster = "kubernetes"
		r := &rig{world: w}
		r.boot()
		test(r)
	}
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

// isCut reports whether the process has stopped.
func (w *tripwire) isCut() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stopAt > 0 && w.count >= w.stopAt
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
	r.lb.SetClient(r.kube)
	if r.usesRun {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		lb := r.lb
		running.Go(func() { lb.Run(ctx) })
		r.stop = func() {
			cancel()
			running.Wait()
		}
		synctest.Wait()
	}
}

func (r *rig) nodes() (all []*corev1.Node) {
	for _, n := range r.Nodes() {
		all = append(all, &n)
	}
	return all
}

// callEnsure makes one call. It also checks that what it passes in stays as it is.
func (r *rig) callEnsure(svc *corev1.Service) (*corev1.LoadBalancerStatus, error) {
	defer r.guard(svc)()
	nodes := r.nodes()
	before := r.nodes()
	status, err := r.lb.EnsureLoadBalancer(r.t.Context(), r.cluster, svc, nodes)
	assert.Equal(r.t, before, nodes, "the Nodes were changed")
	return status, err
}

// ensure makes one call. With Run, that may only start the work, so it also makes the call that collects the result.
func (r *rig) ensure(svc *corev1.Service) (status *corev1.LoadBalancerStatus, err error) {
	name := svc.Name
	err = r.repeat(name, func(err error) bool { return r.usesRun && isWaiting(err) }, func() error {
		status, err = r.callEnsure(cmp.Or(svc, r.Service(name)))
		svc = nil
		return err
	})
	return status, err
}

// callUpdate is like callEnsure.
func (r *rig) callUpdate(svc *corev1.Service) error {
	defer r.guard(svc)()
	nodes := r.nodes()
	before := r.nodes()
	err := r.lb.UpdateLoadBalancer(r.t.Context(), r.cluster, svc, nodes)
	assert.Equal(r.t, before, nodes, "the Nodes were changed")
	return err
}

// update makes one call. With Run, it follows one that is still waiting with an Ensure, as the framework does.
func (r *rig) update(svc *corev1.Service) error {
	err := r.callUpdate(svc)
	if r.usesRun && isWaiting(err) {
		_, err = r.ensure(r.Service(svc.Name))
	}
	return err
}

// isWaiting reports whether a call has failed only because the work is not done yet.
func isWaiting(err error) bool {
	return err != nil && err.Error() == "waiting for OpenStack to finish a change of the load balancer"
}

// repeat makes a call, and makes it again as the framework would for as long as again says so, but only promptly.
func (r *rig) repeat(name string, again func(error) bool, call func() error) error {
	deadline := time.Now().Add(promptly)
	for {
		before := r.annotationsOf(name)
		if err := call(); !again(err) || !r.awaitNextCall(name, before, err, deadline) {
			return err
		}
	}
}

func (r *rig) annotationsOf(name string) map[string]string {
	return cmp.Or(r.Service(name), &corev1.Service{}).Annotations
}

// awaitNextCall waits until the framework would call again after an error: when
// an annotation has changed, or when its retry is due. It returns false if that is after the deadline.
func (r *rig) awaitNextCall(name string, before map[string]string, err error, deadline time.Time) bool {
	retryAt := time.Now().Add(5 * time.Second)
	if retry, ok := errors.AsType[*api.RetryError](err); ok {
		retryAt = time.Now().Add(retry.RetryAfter())
	}
	for time.Now().Before(deadline) && !r.wire.isCut() {
		pause := time.Until(retryAt)
		if r.usesRun {
			pause = min(pause, time.Second)
		}
		time.Sleep(pause)
		if !time.Now().Before(retryAt) || !maps.Equal(before, r.annotationsOf(name)) {
			return true
		}
	}
	return false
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
		status, err = r.callEnsure(svc)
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

// try retries after any error, as the framework does, and returns the error that stays.
func (r *rig) try(name string) error {
	return r.repeat(name, func(err error) bool { return err != nil }, func() error { return r.sync(name) })
}

// converge expects the work to be done promptly, and with no error on the way that a retry would hide.
func (r *rig) converge(name string) {
	r.t.Helper()
	require.NoError(r.t, r.repeat(name, isWaiting, func() error { return r.sync(name) }))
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
