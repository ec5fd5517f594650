package loadbalancer_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestAStarStandsForEveryRegionThatHasBalancers(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west", "edge"), func(w *world) {
		w.cfg.Regions[2].LoadBalancer.Enabled = new(false)
		w.start()
		w.web("region=*")
		assert.Equal(w.t, "east west", w.published())
		assert.Empty(w.t, w.events("web"))

		w.cfg.Regions[2].LoadBalancer.Enabled = nil
		w.start()
		assert.Equal(w.t, "east edge west", w.published())
		assert.Equal(w.t, "*", w.Service("web").Annotations[loadbalancer.AnnotationRegion])

		w.edit("web", annotated("region=west,*", "publish=failover"))
		assert.Equal(w.t, "west", w.published())
		w.remove("web")
		w.assertNothingLeft()
	})
}

func TestDefaultRegionsPlaceOnlyNewServices(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west", "edge"), func(w *world) {
		w.start()
		w.create(service("old"))
		w.cfg.DefaultRegions = []string{"west", "edge"}
		w.assertSilent()

		// A region that is down at first is not forgotten, though the controller restarts.
		w.cloud.Region("edge").Fail(openstacktest.Fault{Down: true})
		w.AddService(service("web"))
		pass(time.Minute)
		assert.Equal(w.t, "west", w.published())
		w.cloud.Region("edge").Recover()
		w.start()
		assert.Equal(w.t, "west edge", w.published())

		for _, w.cfg.DefaultRegions = range [][]string{{"*"}, {"east"}, nil} {
			w.assertSilent()
			assert.Equal(w.t, "west edge", w.published())
		}
	})
}

func TestTrafficThatCrossesRegionsGetsOneEvent(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		preferClose, local := service("close", "region=*"), service("local", "region=*")
		preferClose.Spec.TrafficDistribution = new(corev1.ServiceTrafficDistributionPreferClose)
		local.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		for _, svc := range []*corev1.Service{preferClose, local, service("single")} {
			w.AddService(svc)
		}
		pass(3 * time.Hour)
		events, err := w.Client.CoreV1().Events("").List(w.t.Context(), metav1.ListOptions{})
		require.NoError(w.t, err)
		counts := map[string]int32{}
		for _, e := range events.Items {
			if e.Reason == loadbalancer.ReasonTrafficCrossesRegions {
				counts[e.InvolvedObject.Name] += e.Count
				assert.Contains(w.t, e.Message, "trafficDistribution")
			}
		}
		assert.Equal(w.t, map[string]int32{"web": 1}, counts)
		assert.Nil(w.t, w.Service("web").Spec.TrafficDistribution)
	})
}

func TestDefaultRegionsHoldWhileAClusterIsAdopted(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.cfg.DefaultRegions = []string{"*"}
		earlier := w.AddAPIService()
		require.NoError(w.t, w.Client.CoreV1().Services("default").Delete(w.t.Context(), "kubernetes", metav1.DeleteOptions{}))
		w.AddAPIService()
		w.configure(func(lb *config.LoadBalancer) { lb.AdoptCluster = earlier })
		w.start()
		w.web()
		assert.Equal(w.t, "east west", w.published())
	})
}
