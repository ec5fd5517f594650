package loadbalancer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

// userTags returns, sorted and joined, the tags that are not the controller's own.
func userTags(tags []string) string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(slices.Values(tags)), func(tag string) bool {
		return strings.HasPrefix(tag, "kube_service_") || strings.HasPrefix(tag, "regionstack_")
	}), " ")
}

func TestOnlyTagsThatWeAddedAreRemoved(t *testing.T) {
	t.Parallel()
	withNetworks(t, "tags", in("east"), func(w *world) {
		all := func() []string {
			return []string{userTags(w.eastBalancer().Tags), userTags(w.port(80).Tags), userTags(w.port(80).Pool.Tags)}
		}
		annotate := func(tags string) { w.annotate("load-balancer-tags="+tags, "listener-tags="+tags, "pool-tags="+tags) }
		w.run()
		w.web()
		w.east.UpdateLoadBalancer(w.eastBalancer().ID, func(b *openstacktest.LoadBalancer) {
			for _, tags := range []*[]string{&b.Tags, &b.Listeners[0].Tags, &b.Listeners[0].Pool.Tags} {
				*tags = append(*tags, "Audit", "by-hand")
			}
		})

		annotate("by-hand,audit,ours,dropped,ours")
		assert.Equal(w.t, slices.Repeat([]string{"Audit by-hand dropped ours"}, 3), all())
		w.assertSilent()
		annotate("OURS") // After the restart of assertSilent, only OpenStack knows which were ours.
		assert.Equal(w.t, slices.Repeat([]string{"Audit by-hand ours"}, 3), all())
		annotate("")
		assert.Equal(w.t, slices.Repeat([]string{"Audit by-hand"}, 3), all())
		assert.ElementsMatch(w.t, []string{"Audit", "by-hand"}, w.port(80).Pool.Tags, "the record goes with the last tag")

		var many []string
		for i := range 100 {
			many = append(many, fmt.Sprint("tag-", i))
		}
		annotate(strings.Join(many, ","))
		require.Subset(w.t, w.eastBalancer().Tags, many, w.events("web"))
		w.assertSilent()
		annotate("")
		assert.Equal(w.t, slices.Repeat([]string{"Audit by-hand"}, 3), all())
	})
}

func TestATagStaysWhileAnyServiceOfTheBalancerWantsIt(t *testing.T) {
	t.Parallel()
	withNetworks(t, "shared", in("east"), func(w *world) {
		w.run()
		w.web("load-balancer-tags=both,web")
		guest := service("guest", "load-balancer-id="+w.eastBalancer().ID, "load-balancer-tags=both,guest")
		guest.Spec.Ports[0].Port = 8080
		w.create(guest)
		assert.Equal(w.t, "both guest web", userTags(w.eastBalancer().Tags))
		w.assertSilent()

		w.remove("web")
		assert.Equal(w.t, "both guest", userTags(w.eastBalancer().Tags))
		w.edit("guest", annotated("load-balancer-tags"))
		assert.Empty(w.t, userTags(w.eastBalancer().Tags))
	})
}

func TestABackendWithoutTagsStillServes(t *testing.T) {
	t.Parallel()
	inWorld(t, inLBaaS("east"), func(w *world) {
		w.configure(useLBaaS)
		w.start()
		w.create(service("web", "pool-tags=blue"))
		assert.NotEmpty(w.t, w.Addresses("web"))
		assert.Contains(w.t, w.events("web"), `does not support the tags ["blue"]`)
	})
}

func TestAHeaderThatSomeoneElseAddedStays(t *testing.T) {
	t.Parallel()
	withNetworks(t, "header", in("east"), func(w *world) {
		w.run()
		w.web("x-forwarded-for=true")
		w.east.UpdateLoadBalancer(w.eastBalancer().ID, func(b *openstacktest.LoadBalancer) {
			b.Listeners[0].InsertHeaders["X-Forwarded-Proto"] = "true"
		})
		w.assertSilent()
		for _, edit := range []string{"x-forwarded-proto=true", "x-forwarded-proto=maybe", "x-forwarded-proto"} {
			w.annotate(edit)
			assert.Len(w.t, w.port(80).InsertHeaders, 2, edit)
		}
		w.annotate("x-forwarded-proto=false")
		assert.Equal(w.t, map[string]string{"X-Forwarded-For": "true"}, w.port(80).InsertHeaders)
	})
}

func TestOVNServesWithoutTheHeadersThatItLacks(t *testing.T) {
	t.Parallel()
	withNetworks(t, "ovn", in("east"), func(w *world) {
		w.run("lb-provider=ovn")
		w.web("x-forwarded-proto=true")
		assert.Equal(w.t, "80:TCP/TCP", w.ports())
		assert.Contains(w.t, w.events("web"), "(ovn) does not support "+prefix+"x-forwarded-proto")
	})
}
