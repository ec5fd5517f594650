package loadbalancer_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestWithRunNoCallWaitsForOpenStack(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.startRun()
		defer r.east.Fail(slowAnswers)()
		r.submit(service("web"))
		start := time.Now()
		assert.Equal(r.t, cloudprovider.ImplementedElsewhere, r.sync("web"), "the framework compares it with ==")
		assert.Equal(r.t, cloudprovider.ImplementedElsewhere, r.update(r.Service("web")))
		assert.Zero(r.t, time.Since(start))
		pass(5 * time.Minute)
		assert.Equal(r.t, "east", r.published())

		r.DeleteService("web")
		leaving := r.Service("web")
		start = time.Now()
		assert.ErrorContains(r.t, r.sync("web"), "waiting for OpenStack")
		assert.Zero(r.t, time.Since(start))
		pass(5 * time.Minute)
		assert.Nil(r.t, r.Service("web"), "the finalizer waits for no further call")

		r.cloud.ResetRequests()
		_, exists, err := r.lb.GetLoadBalancer(r.t.Context(), r.cluster, leaving)
		require.NoError(r.t, err)
		assert.False(r.t, exists)
		assert.NoError(r.t, r.lb.EnsureLoadBalancerDeleted(r.t.Context(), r.cluster, leaving))
		assert.Empty(r.t, r.apiRequests())
	})
}

func TestRunLeavesAServiceAloneUntilItIsCalledFor(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.submit(service("web"))
		r.startRun()
		pass(time.Hour)
		assert.Empty(r.t, r.cloud.Requests())
	})
}

func TestRunNamesTheCallThatIsMissing(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		pool, err := regions.New(r.cfg, regions.Options{Transport: r.wire})
		require.NoError(r.t, err)
		r.lb = loadbalancer.New(pool, loadbalancer.Options{})
		go r.lb.Run(r.t.Context())
		pass(time.Minute)
		r.submit(service("web"))
		assert.ErrorContains(r.t, r.sync("web"), "call SetClient")
		r.lb.SetClient(r.kube)
		assert.EqualError(r.t, r.sync("web"), "loadbalancer: Run has no informers: call SetInformers")

		factory := r.NewInformerFactory()
		r.lb.SetInformers(factory)
		factory.Start(r.t.Context().Done())
		assert.Equal(r.t, cloudprovider.ImplementedElsewhere, r.sync("web"))
		pass(promptly)
		assert.Equal(r.t, "east", r.published())
	})
}

func TestNoCallAfterStartIsHandledDirectly(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		pool, err := regions.New(r.cfg, regions.Options{Transport: r.wire})
		require.NoError(r.t, err)
		lb := loadbalancer.New(pool, loadbalancer.Options{})
		lb.Start(r.t.Context())
		_, err = lb.EnsureLoadBalancer(r.t.Context(), "kubernetes", service("web"), nil)
		assert.ErrorContains(r.t, err, "Run has no")
		assert.Empty(r.t, r.east.LoadBalancers())
	})
}

func TestWorkPassesBetweenRunAndDirectCalls(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.CreateTime = time.Minute
	for name, finish := range map[string]func(*rig){
		"a direct call": func(r *rig) { require.NoError(r.t, r.sync("web")) },
		"a second Run":  func(r *rig) { r.startRun(); pass(2 * time.Minute) },
		"Run starts during a direct call": func(r *rig) {
			done := make(chan error)
			go func() { done <- r.sync("web") }()
			pass(time.Second)
			r.startRun()
			require.NoError(r.t, <-done)
		},
	} {
		onRig(t, opts, func(r *rig) {
			r.startRun()
			r.submit(service("web"))
			require.Error(r.t, r.sync("web"))
			pass(10 * time.Second)
			r.stop()
			finish(r)
			assert.Equal(r.t, "east", r.published(), name)
			assert.Equal(r.t, 1, r.count(http.MethodPost, "/loadbalancers"), name)
		})
	}
}

func TestWhenADirectCallReturns(t *testing.T) {
	t.Parallel()
	opts := in("east", "west")
	opts.CreateTime = 5 * time.Minute
	onRig(t, opts, func(r *rig) {
		timed := func(call func() error) (time.Duration, error) {
			start := time.Now()
			err := call()
			return time.Since(start), err
		}
		sync := func() error { return r.sync("web") }
		r.submit(service("web", "region=east,west"))
		took, err := timed(func() error { return r.syncFor(time.Minute, "web") })
		assert.ErrorIs(r.t, err, context.DeadlineExceeded)
		assert.Equal(r.t, time.Minute, took)

		undo := r.cloud.Region("west").Fail(openstacktest.Fault{Status: http.StatusForbidden})
		assert.ErrorContains(r.t, sync(), `region "west"`)
		assert.Equal(r.t, "east", r.published(), "one region's failure does not end the work in another")
		undo()
		pass(time.Minute)
		require.NoError(r.t, sync())

		r.setStatus("east", "PENDING_UPDATE")
		took, err = timed(sync)
		assert.ErrorContains(r.t, err, "has been in PENDING_UPDATE for over 15 minutes")
		assert.InDelta(r.t, 15, took.Minutes(), 1)
		assert.Equal(r.t, 1, r.warningCount("web", loadbalancer.ReasonStuck))
		took, err = timed(sync)
		assert.Error(r.t, err)
		assert.Zero(r.t, took, "it is known to be stuck")
	})
}

func TestTheFrameworkCanDoWithoutRun(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.startWithoutRun()
		w.web("region=east,west")
		w.join("west", "west-3")
		w.settle()
		assert.Equal(t, "east west", w.published())
		assert.Len(t, w.balancer("west").Listeners[0].Pool.Members, 3)
		assert.Empty(t, w.events("web"))
		w.remove("web")
		w.assertNothingLeft()
	})
}
