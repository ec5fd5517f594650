package bench_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

// limitedClient holds the patches of Services, and the events, to the rate that the framework gives each of its clients.
type limitedClient struct {
	kubernetes.Interface
	limiter *rate.Limiter
}

type limitedCore struct {
	typedcorev1.CoreV1Interface
	limiter *rate.Limiter
}

type limitedServices struct {
	typedcorev1.ServiceInterface
	limiter *rate.Limiter
}

func (c limitedClient) CoreV1() typedcorev1.CoreV1Interface {
	return limitedCore{c.Interface.CoreV1(), c.limiter}
}

func (c limitedCore) Services(namespace string) typedcorev1.ServiceInterface {
	return limitedServices{c.CoreV1Interface.Services(namespace), c.limiter}
}

func (c limitedServices) Patch(
	ctx context.Context, name string, kind types.PatchType, data []byte, opts metav1.PatchOptions, subresources ...string,
) (*corev1.Service, error) {
	if err := c.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	return c.ServiceInterface.Patch(ctx, name, kind, data, opts, subresources...)
}

type limitedEvents struct {
	typedcorev1.EventInterface
	limiter *rate.Limiter
}

func (c limitedCore) Events(namespace string) typedcorev1.EventInterface {
	return limitedEvents{c.CoreV1Interface.Events(namespace), c.limiter}
}

func (c limitedEvents) Create(ctx context.Context, event *corev1.Event, opts metav1.CreateOptions) (*corev1.Event, error) {
	if err := c.limiter.Wait(ctx); err != nil {
		return nil, err
	}
	return c.EventInterface.Create(ctx, event, opts)
}

func (r *rig) limitRate() {
	balancers, _ := r.cloud.LoadBalancer()
	balancers.(*loadbalancer.LoadBalancer).SetClient(limitedClient{r.Client, rate.NewLimiter(20, 30)})
}

// silenceWest is for a rig with ten Nodes in two regions.
func (r *rig) silenceWest() {
	for i := 1; i < 10; i += 2 {
		r.SetReady(fmt.Sprint("node-", i), corev1.ConditionUnknown)
	}
}

func (r *rig) awaitWithdrawals() {
	for i := range r.services {
		r.until(func() bool { return len(r.Addresses(fmt.Sprint("service-", i))) == 1 })
	}
}

// inBothRegions adds Nodes and Services in east and west, and lets them converge.
func (r *rig) inBothRegions(nodes, services int, publish string) {
	r.addNodes(nodes, nil)
	for i := range services {
		svc := kubesim.Balanced(fmt.Sprint("service-", i), 80)
		svc.Annotations["loadbalancer.openstack.org/region"] = "east,west"
		svc.Annotations["loadbalancer.openstack.org/publish"] = publish
		r.AddService(svc)
		r.services++
	}
	r.converge()
}

func (r *rig) patches() int {
	return len(slices.DeleteFunc(r.Client.Actions(), func(a clienttesting.Action) bool { return !a.Matches("patch", "services") }))
}

func TestWithdrawingARegion(t *testing.T) {
	services := 100
	if *full {
		services = 1000
	}
	patches := 0
	c := measured(t, threeRegions[:2], openstacktest.Options{}, func(r *rig) cost {
		r.inBothRegions(10, services, "healthy")
		r.limitRate()
		r.openstack.Region("west").Fail(openstacktest.Fault{Frozen: true})
		r.Client.ClearActions()
		c := r.during(func() {
			r.silenceWest()
			r.awaitWithdrawals()
		})
		time.Sleep(time.Minute)
		patches = r.patches()
		return c
	})
	row(fmt.Sprintf("A frozen region is withdrawn from %d Services, at 20 patches a second", services), "60 s for 1,000, no write",
		fmt.Sprintf("%v, %d patches, %d writes", c.elapsed.Round(100*time.Millisecond), patches, c.writes))
	assert.Less(t, c.elapsed, time.Duration(services)*60*time.Millisecond)
	assert.Equal(t, services, patches)
	assert.Zero(t, c.writes)
}

func TestANewLeaderWithdrawsADeadSite(t *testing.T) {
	services, goal := 100, 10*time.Second
	if *full {
		services, goal = 1000, 55*time.Second
	}
	c := measured(t, threeRegions[:2], openstacktest.Options{}, func(r *rig) cost {
		r.inBothRegions(10, services, "healthy")
		r.stop()
		for i, n := range r.Nodes() { // Otherwise only a region itself could say that a Node is in it.
			r.EditNode(n.Name, func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelTopologyRegion: r.names[i%2]} })
		}
		r.openstack.Region("west").Fail(openstacktest.Fault{Frozen: true})
		r.openstack.Region("east").Fail(openstacktest.Fault{Delay: 250*time.Millisecond - latency})
		r.silenceWest()
		return r.during(func() {
			r.restart()
			r.limitRate()
			r.awaitWithdrawals()
		})
	})
	row(fmt.Sprintf("A new leader withdraws a dead site from %d Services, at 20 patches a second; the other region answers in 250 ms", services),
		"55 s for 1,000", c.elapsed.Round(100*time.Millisecond))
	assert.LessOrEqual(t, c.elapsed, goal)
}

func TestAnIdleHourCostsNoMoreWithPublishHealthy(t *testing.T) {
	patches := 0
	idleHour := func(publish string) cost {
		return measured(t, threeRegions[:2], openstacktest.Options{}, func(r *rig) cost {
			r.inBothRegions(4, 1, publish)
			r.becomeIdle()
			r.Client.ClearActions()
			defer func() { patches += r.patches() }()
			return r.during(func() { time.Sleep(time.Hour) })
		})
	}
	all, healthy := idleHour("all"), idleHour("healthy")
	row("An idle hour in two regions, with `publish: healthy`", "no more than with `all`, no patch",
		fmt.Sprintf("%d requests against %d, %d patches", healthy.requests, all.requests, patches))
	assert.LessOrEqual(t, healthy.requests, all.requests)
	assert.Zero(t, patches)
}
