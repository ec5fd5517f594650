package loadbalancer_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

const vendor = "vendor.example/"

// vendorHooks take their results from annotations of the vendor, so that a test chooses them by Service. The text "error" gives one.
func vendorHooks() loadbalancer.Options {
	read := func(svc *corev1.Service, key, unset string) (string, error) {
		text, ok := svc.Annotations[vendor+key]
		svc.Annotations = nil // It is a copy.
		switch {
		case !ok:
			return unset, nil
		case text == "error":
			return "", errors.New("the vendor says no")
		}
		return text, nil
	}
	return loadbalancer.Options{
		Name: func(_ string, svc *corev1.Service) (string, error) { return read(svc, "name", "acme") },
		Tags: func(_ string, svc *corev1.Service) ([]string, error) {
			tags, err := read(svc, "tags", "billed")
			return strings.Split(tags, ","), err
		},
		DefaultAnnotations: func(_ string, svc *corev1.Service) (map[string]string, error) {
			list, err := read(svc, "defaults", "")
			return service("", strings.FieldsFunc(list, func(r rune) bool { return r == ';' })...).Annotations, err
		},
	}
}

func TestBalancersWithCustomNamesAreKeptApartAndDeleted(t *testing.T) {
	t.Parallel()
	for _, backend := range interruptedBackends {
		t.Run(backend.name, func(t *testing.T) {
			inWorld(t, backend.cloud("east"), func(w *world) {
				names := func() (all []string) {
					for _, b := range w.east.LoadBalancers() {
						all = append(all, b.Name)
					}
					return all
				}
				w.configure(backend.configure)
				w.start()
				w.create(service("old"))
				address := w.Addresses("old")

				w.hooks = vendorHooks()
				w.start()
				w.create(service("web"))
				assert.Equal(w.t, []string{"acme", "acme"}, names())
				assert.Equal(w.t, address, w.Addresses("old"))
				assert.NotEqual(w.t, address, w.Addresses("web"))
				w.assertSilent()

				w.edit("web", func(svc *corev1.Service) { svc.Annotations = map[string]string{vendor + "name": "shop & more?"} })
				assert.Equal(w.t, []string{"acme", "shop & more?"}, names(), "it is found without our annotations, under another name")

				w.edit("web", annotated(vendor+"name=error"))
				w.remove("web")
				w.hooks = loadbalancer.Options{}
				w.start()
				w.remove("old")
				w.assertNothingLeft()
			})
		})
	}
}

// asForkLeftIt stops the controller, and gives the balancer the labels that a fork would. names has that of each listener's Service.
func (w *world) asForkLeftIt(names ...string) openstacktest.LoadBalancer {
	w.stop()
	w.stop = func() {}
	for _, name := range []string{"web", "guest"}[:len(names)] {
		w.EditService(name, func(svc *corev1.Service) {
			delete(svc.Annotations, loadbalancer.AnnotationPlacedIn)
			svc.Status.Conditions = nil
		})
	}
	w.hooks = vendorHooks()
	return w.east.UpdateLoadBalancer(w.balancer("east").ID, func(b *openstacktest.LoadBalancer) {
		b.Name, b.Tags = names[0], names
		for i, name := range names {
			b.Listeners[i].Name, b.Listeners[i].Tags = "listener_0_"+name, []string{name}
		}
	})
}

func listenerIDs(b openstacktest.LoadBalancer) (ids []string) {
	for _, l := range b.Listeners {
		ids = append(ids, l.ID)
	}
	return ids
}

func TestABalancerOfAForkIsTakenOver(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"acme", "kube_service_web-default"} {
		withNetworks(t, name, in("east"), func(w *world) {
			w.start()
			w.web(vendor + "name=" + name)
			before := w.asForkLeftIt(name)
			w.EditService("web", wiped)
			w.start()
			assert.Equal(w.t, listenerIDs(before), listenerIDs(w.balancer("east")), w.events("web"))
			assert.Contains(w.t, w.balancer("east").Tags, "billed")
			w.assertSilent()
			w.remove("web")
			w.assertNothingLeft()
		})
	}
}

func TestTheFounderOfAForksSharedBalancerSparesItsGuest(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web(vendor + "name=acme-a")
		guest := service("guest", "load-balancer-id="+w.balancer("east").ID, vendor+"name=error")
		guest.Spec.Ports[0].Port = 8080
		w.create(guest)
		before := w.asForkLeftIt("acme-a", "acme-b")

		w.start() // The guest is not taken over yet, so only the fork's tags show it.
		assert.Equal(w.t, listenerIDs(before), listenerIDs(w.balancer("east")))
		w.remove("web")
		assert.Equal(w.t, listenerIDs(before)[1:], listenerIDs(w.balancer("east")))

		w.edit("guest", annotated(vendor+"name=acme-b"))
		outlastBackOff()
		assert.Equal(w.t, listenerIDs(before)[1:], listenerIDs(w.balancer("east")), w.events("guest"))
		w.remove("guest")
		assert.Empty(w.t, w.east.LoadBalancers())
	})
}

func TestAnotherClustersBalancerWithTheCustomNameIsSpared(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		before := w.asForkLeftIt("acme")
		w.cluster = "other"
		w.start()
		w.remove("web")
		assert.Equal(w.t, before.Listeners, w.balancer("east").Listeners)
		assert.Len(w.t, w.east.FloatingIPs(), 1)
	})
}

func TestABalancerThatOnlyItsNameProvesKeepsIt(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		before := w.east.UpdateLoadBalancer(w.balancer("east").ID, func(b *openstacktest.LoadBalancer) { b.Description = "edited" })
		w.hooks = vendorHooks()
		w.start()
		assert.Equal(w.t, before.Name, w.balancer("east").Name)
		w.remove("web")
		w.assertNothingLeft()
	})
}

func TestAGuestDoesNotRenameASharedBalancer(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.hooks = vendorHooks()
		w.start()
		w.create(service("web"))
		guest := service("guest", "load-balancer-id="+w.balancer("east").ID, vendor+"name=guest")
		guest.Spec.Ports[0].Port = 8080
		w.create(guest)
		assert.Equal(w.t, "acme", w.balancer("east").Name)
		w.assertSilent()
		w.remove("web")
		require.Len(w.t, w.balancer("east").Listeners, 1)
		w.remove("guest")
		w.assertNothingLeft()
	})
}

func TestAHookThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	for bad, want := range map[string]string{
		"name=error":                        "no name for the load balancer: the vendor says no",
		"name=":                             "the name is empty",
		"name=" + strings.Repeat("x", 256):  "at most 255 bytes",
		"tags=error":                        "no tags for the load balancer: the vendor says no",
		"tags=a,kube_service_k_default_web": `"kube_service_k_default_web" cannot be one`,
		"tags=regionstack_keep":             `"regionstack_keep" cannot be one`,
		"defaults=error":                    "no default annotations for the Service: the vendor says no",
		"defaults=colour=red":               "colour is unknown",
		"defaults=load-balancer-id=1":       "can have no default",
		"defaults=drain.north=true":         `no form for the region "north"`,
		"defaults=connection-limit=many":    "it must be a whole number",
	} {
		withNetworks(t, bad, in("east"), func(w *world) {
			w.hooks = vendorHooks()
			w.run()
			w.web(vendor + "defaults=" + rangesAnnotation + "=10.0.0.0/8")
			status := w.Service("web").Status.LoadBalancer
			w.cloud.ResetRequests()
			w.annotate(vendor+bad, "timeout-client-data=7")
			assert.Equal(w.t, "False/Invalid", w.condition(loadbalancer.ConditionSynced))
			patches := w.patches()
			pass(time.Hour)
			assert.Equal(w.t, patches, w.patches(), "the Service is not woken again and again")
			w.create(service("new", vendor+bad))
			w.run()
			assert.Empty(w.t, w.writes())
			assert.Equal(w.t, status, w.Service("web").Status.LoadBalancer)
			assert.Contains(w.t, w.events("web"), want)
			assert.Contains(w.t, w.events("new"), want)

			w.create(service("other"))
			assert.NotEmpty(w.t, w.Addresses("other"))
			for _, name := range []string{"web", "new", "other"} {
				w.remove(name)
			}
			if strings.HasPrefix(bad, "defaults") {
				require.Len(w.t, w.east.FloatingIPs(), 1, "the defaults might have said to keep it")
				assert.Contains(w.t, w.events("web"), "any floating IP is kept")
				w.east.DeleteFloatingIP(w.east.FloatingIPs()[0].ID)
			}
			w.assertNothingLeft()
		})
	}
}

func TestDefaultAnnotationsYieldToTheServicesOwn(t *testing.T) {
	t.Parallel()
	withNetworks(t, "defaults", in("east", "west"), func(w *world) {
		limits := func() []int {
			return []int{w.balancer("east").Listeners[0].ConnectionLimit, w.balancer("west").Listeners[0].ConnectionLimit}
		}
		w.hooks = vendorHooks()
		w.run()
		w.web(vendor + "defaults=region=east,west;connection-limit=1;connection-limit.west=2")
		assert.Equal(w.t, []int{1, 2}, limits())
		assert.NotContains(w.t, w.Service("web").Annotations, loadbalancer.AnnotationRegion)
		w.assertSilent()

		w.annotate("connection-limit=3")
		assert.Equal(w.t, []int{3, 3}, limits())
		w.annotate("connection-limit", "connection-limits=3")
		assert.Equal(w.t, []int{3, 3}, limits(), "a typo does not bring the default back")

		w.annotate(vendor + "defaults=region=east,west;hostname=web.example.com")
		require.Equal(w.t, "web.example.com", w.ingress())
		w.edit("web", func(svc *corev1.Service) { svc.Annotations[loadbalancer.AnnotationHostname] = "" })
		assert.Len(w.t, w.Addresses("web"), 2, "an empty value turns the default off")
		w.remove("web")
		w.assertNothingLeft()
	})
}

func TestTheCheckForDriftAsksTheHooksAgain(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		changesAt := time.Now().Add(10 * time.Minute)
		w.hooks.Tags = func(string, *corev1.Service) ([]string, error) {
			if time.Now().After(changesAt) {
				return []string{"new"}, nil
			}
			return []string{"old"}, nil
		}
		w.start()
		w.create(service("web"))
		require.Equal(w.t, "old", userTags(w.balancer("east").Tags))
		pass(2 * time.Hour)
		assert.Equal(w.t, "new", userTags(w.balancer("east").Tags))
	})
}
