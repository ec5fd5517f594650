package loadbalancer_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

func TestAServiceServesWithoutItsMetricsListener(t *testing.T) {
	t.Parallel()
	const ranges = " metrics-allow-cidrs=10.0.0.0/8"
	for annotations, reason := range map[string]string{
		"":                               "it is public, so say who may read them",
		rangesAnnotation + "=10.0.0.0/8": "it is public, so say who may read them",
		"metrics-allow-cidrs=fd00::/8":   "in the balancer's address family",
		"metrics-allow-cidrs=fd00::/8 " + internalAnnotation + "=true": "is in the address family of the balancer",
		"metrics-port=80" + ranges:                                     "port 80 is taken",
		"lb-provider=ovn" + ranges:                                     "(ovn) does not support",
	} {
		withNetworks(t, annotations, in("east"), func(w *world) {
			w.run()
			w.web(append(strings.Fields(annotations), "metrics-enable=true")...)
			assert.Equal(w.t, "80:TCP/TCP", w.ports())
			assert.NotEmpty(w.t, w.Addresses("web"))
			assert.Contains(w.t, w.events("web"), reason)
		})
	}
}

func TestMetricsAreNeverPublicWithoutRanges(t *testing.T) {
	t.Parallel()
	for _, edit := range []string{"", "metrics-enable=maybe", "metrics-allow-cidrs=nonsense"} {
		withNetworks(t, "made public with "+edit, in("east"), func(w *world) {
			w.run()
			w.web("metrics-enable=true", internalAnnotation+"=true")
			require.Equal(w.t, "80:TCP/TCP 9100:PROMETHEUS[]", w.ports())

			undo := w.east.Fail(openstacktest.Fault{Method: http.MethodDelete, Status: http.StatusForbidden})
			w.annotate(append(strings.Fields(edit), internalAnnotation)...)
			assert.Empty(w.t, w.east.FloatingIPs(), "the open listener could not be deleted")
			undo()
			outlastBackOff()
			assert.Equal(w.t, "80:TCP/TCP", w.ports())
			assert.Equal(w.t, "public", w.reachedAt())
		})
	}
}

func TestTheMetricsListenerIsNoPortOfTheService(t *testing.T) {
	t.Parallel()
	withNetworks(t, "ports", in("east"), func(w *world) {
		w.run("internal-lb=true", "manage-security-groups=true")
		w.web("metrics-enable=true", rangesAnnotation+"=10.0.0.0/8")
		assert.Equal(w.t, "80:TCP/TCP 9100:PROMETHEUS[10.0.0.0/8]", w.ports(), "an internal balancer's metrics follow the source ranges")
		w.assertSilent()

		w.edit("web", func(svc *corev1.Service) { svc.Spec.Ports[0].Port = 9100 })
		assert.Equal(w.t, "9100:TCP/TCP", w.ports())
		w.remove("web")
		w.assertNothingLeft()
	})
}
