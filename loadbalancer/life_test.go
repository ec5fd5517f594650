package loadbalancer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
)

func TestLifeOfAServiceInTwoRegions(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		t := w.t
		w.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = true })
		w.start()

		w.create(service("web"))
		east := w.cloud.Region("east").FloatingIPs()
		require.Len(t, east, 1, w.events("web"))
		assert.Equal(t, []string{east[0].Address.String()}, w.Addresses("web"))
		assert.Equal(t, []string{"east-1", "east-2"}, memberNames(w.balancer("east").Listeners[0]))
		assert.Equal(t, "east="+w.balancer("east").ID, w.Service("web").Annotations[prefix+"placed-in"])

		w.edit("web", func(svc *corev1.Service) {
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 443})
			annotated("region=east,west")(svc)
		})
		west := w.cloud.Region("west").FloatingIPs()
		require.Len(t, west, 1, w.events("web"))
		assert.Equal(t, []string{east[0].Address.String(), west[0].Address.String()}, w.Addresses("web"))
		assert.Len(t, w.balancer("east").Listeners, 2)

		w.join("west", "west-3")
		w.settle()
		assert.Equal(t, []string{"west-1", "west-2", "west-3"}, memberNames(w.balancer("west").Listeners[1]))
		w.assertSilent()

		w.edit("web", annotated("region=west"))
		assert.Equal(t, []string{west[0].Address.String()}, w.Addresses("web"))
		assert.Empty(t, w.leftovers("east"), w.events("web"))
		assert.Equal(t, map[string]string{
			prefix + "region":                "west",
			prefix + "placed-in":             "west=" + w.balancer("west").ID,
			prefix + "load-balancer-id":      w.balancer("west").ID,
			prefix + "load-balancer-address": west[0].Address.String(),
		}, w.Service("web").Annotations)

		w.remove("web")
		w.assertNothingLeft()
	})
}
