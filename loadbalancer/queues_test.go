package loadbalancer_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

var slowAnswers = openstacktest.Fault{Delay: 9 * time.Second}

// balancerRequests returns the requests since ResetRequests to a region's Octavia.
func (w *world) balancerRequests(region string) []openstacktest.Request {
	return slices.DeleteFunc(w.cloud.Requests(), func(r openstacktest.Request) bool {
		return r.Region != region || r.Service != openstacktest.LoadBalancing
	})
}

func TestACallDoesNotWaitForANewBalancerAndIsWokenOnce(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.CreateTime = 10 * time.Minute
	onRigWithRun(t, opts, func(r *rig) {
		r.submit(service("web"))
		start := time.Now()
		var retry *api.RetryError
		require.ErrorAs(r.t, r.sync("web"), &retry)
		assert.GreaterOrEqual(r.t, retry.RetryAfter(), time.Hour, "the framework must not poll")
		require.Error(r.t, r.callUpdate(r.Service("web")))
		assert.Less(r.t, time.Since(start), 250*time.Millisecond)

		annotations := r.Service("web").Annotations
		pass(10*time.Minute - time.Second)
		assert.Equal(r.t, annotations, r.Service("web").Annotations, "it was woken while there was no news")
		pass(35 * time.Second)
		assert.NotEqual(r.t, annotations, r.Service("web").Annotations)
		r.cloud.ResetRequests()
		require.NoError(r.t, r.sync("web"))
		assert.Empty(r.t, r.apiRequests(), "the call that collects a result needs no request")
		assert.Equal(r.t, r.publicIn("east"), r.Addresses("web"))
	})
}

func TestNilMeansThatTheWorkIsDoneInASlowRegion(t *testing.T) {
	t.Parallel()
	onRigWithRun(t, in("east"), func(r *rig) {
		r.create(service("web"))
		defer r.east.Fail(slowAnswers)()
		r.EditService("web", annotated("connection-limit=5"))
		for r.balancer("east").Listeners[0].ConnectionLimit != 5 || r.balancer("east").Status != "ACTIVE" {
			start := time.Now()
			require.True(r.t, isWaiting(r.sync("web")))
			assert.LessOrEqual(r.t, time.Since(start), 2*time.Second)
			pass(5 * time.Second)
		}
		r.converge("web")

		// The work stays done while the region is looked at again.
		pass(time.Minute)
		assert.NoError(r.t, r.sync("web"))
	})
}

func TestCallsStopWaitingForASlowRegionAndStartAgain(t *testing.T) {
	t.Parallel()
	onRigWithRun(t, in("east", "west"), func(r *rig) {
		undo := r.cloud.Region("west").Fail(slowAnswers)
		start := time.Now()
		for i := range 30 {
			name := fmt.Sprint("web-", i)
			r.submit(service(name, "region=west"))
			require.True(r.t, isWaiting(r.sync(name)))
		}
		assert.Equal(r.t, 6*time.Second, time.Since(start))

		undo()
		pass(time.Minute)
		r.EditService("web-0", annotated("connection-limit=5"))
		assert.NoError(r.t, r.sync("web-0"))
	})
}

func TestAnUpdateEndsWithItsLastWrite(t *testing.T) {
	t.Parallel()
	onRigWithRun(t, in("east"), func(r *rig) {
		r.create(serviceWithPorts(3))
		r.join("east", "east-3")
		r.cloud.ResetRequests()
		require.NoError(r.t, r.callUpdate(r.Service("web")))
		assert.Len(r.t, r.writes(), 3)
		assert.Equal(r.t, "PENDING_UPDATE", r.balancer("east").Status)
		annotations := r.Service("web").Annotations
		pass(time.Minute)
		assert.Equal(r.t, annotations, r.Service("web").Annotations, "there was nothing to tell")
		assert.Len(r.t, r.apiRequests(), 7+3+3+1, "one look, a write and a poll for each pool, and the children's statuses")
	})
}

func TestAChangeThatBreaksTheBalancerAfterTheCallIsReported(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.ChangeTime = 20 * time.Second
	inWorldWithRun(t, opts, func(w *world) {
		w.start()
		w.create(service("web"))
		w.join("east", "east-3")
		pass(10 * time.Second)
		w.east.UpdateLoadBalancer(w.balancer("east").ID, func(b *openstacktest.LoadBalancer) { b.Status = "ERROR" })
		pass(promptly)
		assert.Contains(w.t, w.events("web"), "is in ERROR")
	})
}

func TestAChangeOfNodesCostsNoRequestWhereItHasNoEffect(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		annotations []string
		change      func(*world)
		asked       []string
	}{
		"a Node joins":  {nil, func(w *world) { w.join("east", "east-3") }, []string{"east"}},
		"a Node leaves": {nil, func(w *world) { w.dropNode("west-1") }, []string{"west"}},
		"a Node is not selected": {[]string{"node-selector.east=kubernetes.io/hostname=east-1"},
			func(w *world) { w.join("east", "east-3") }, nil},
		"a balancer takes all Nodes": {[]string{"member-regions.west=all"}, func(w *world) { w.join("east", "east-3") }, []string{"east", "west"}},
	} {
		t.Run(name, func(t *testing.T) {
			opts := in("east", "west")
			opts.ChangeTime = 5 * time.Second // The Update fails, and an Ensure follows.
			inWorldWithRun(t, opts, func(w *world) {
				w.start()
				w.create(serviceWithPorts(2, append(c.annotations, "region=east,west")...))
				w.cloud.ResetRequests()
				c.change(w)
				w.settle()
				asked := slices.DeleteFunc([]string{"east", "west"}, func(region string) bool { return len(w.balancerRequests(region)) == 0 })
				assert.ElementsMatch(w.t, c.asked, asked)
			})
		})
	}
}

func TestANodeThatIsInitialisedJoinsInOnePass(t *testing.T) {
	t.Parallel()
	inWorldWithRun(t, in("east"), func(w *world) {
		w.start()
		w.create(service("web"))
		w.cloud.ResetRequests()
		w.AddNode(kubesim.Joining("new", w.east.AddServer("new").ID))
		pass(time.Second)
		assert.Equal(w.t, []string{"east-1", "east-2", "new"}, memberNames(w.balancer("east").Listeners[0]))
		w.settle()
		assert.Len(w.t, w.balancerRequests("east"), 4+1+1+1, "one look, the write, a poll, and the children's statuses")
	})
}

func TestAFailingRegionBacksOffBesideOneThatWaits(t *testing.T) {
	t.Parallel()
	inWorldWithRun(t, in("east", "west"), func(w *world) {
		w.start()
		w.create(service("web"))
		w.setStatus("east", "PENDING_UPDATE")
		w.cloud.Region("west").SetQuota(openstacktest.Quota{LoadBalancers: -1})
		w.cloud.ResetRequests()
		w.EditService("web", annotated("region=east,west"))
		pass(time.Hour)
		assert.LessOrEqual(w.t, w.count(http.MethodPost, "/loadbalancers"), 25)

		w.cloud.Region("west").SetQuota(openstacktest.Quota{})
		outlastBackOff()
		assert.Len(w.t, w.Addresses("web"), 2, "west is published although east never ends its change")
	})
}

func TestARegionIsRetriedWithoutTheFramework(t *testing.T) {
	t.Parallel()
	onRigWithRun(t, in("east"), func(r *rig) {
		undo := r.east.Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Method: http.MethodPost, Status: http.StatusInternalServerError})
		r.submit(service("web"))
		require.ErrorContains(r.t, r.sync("web"), "500")
		pass(40 * time.Second)
		assert.Equal(r.t, 4, r.count(http.MethodPost, "/loadbalancers"), "after 0, 5, 15 and 35 s")
		undo()
		pass(time.Minute)
		assert.Equal(r.t, r.publicIn("east"), []string{r.note("load-balancer-address")})
	})
}

func TestDriftIsRepairedBesideAStuckRegion(t *testing.T) {
	t.Parallel()
	inWorldWithRun(t, in("east", "west"), func(w *world) {
		w.cfg.ResyncPeriod = new(5 * time.Minute)
		w.start()
		w.create(service("web", "region=east,west"))
		w.setStatus("west", "PENDING_UPDATE")
		pass(10 * time.Minute)
		w.loseAMember("east")
		pass(5*time.Minute + promptly)
		assert.Equal(w.t, []string{"east-1", "east-2"}, memberNames(w.balancer("east").Listeners[0]))
	})
}

func TestAServiceThatIsDeletedDuringASlowPassLeavesNothing(t *testing.T) {
	t.Parallel()
	// The deletion comes at each point of the first passes: before the placement is stored, during the create, and after it.
	for delay := time.Second; delay < 150*time.Second; delay += 9 * time.Second {
		inWorldWithRun(t, in("east", "west"), func(w *world) {
			w.start()
			defer w.cloud.Region("west").Fail(slowAnswers)()
			w.AddService(service("web", "region=east,west"))
			pass(delay)
			w.DeleteService("web")
			pass(10 * time.Minute)
			assert.Nil(w.t, w.Service("web"), "deleted after %v", delay)
			w.assertNothingLeft()
		})
	}
}

func TestAPlanIsNotFollowedOnceAnotherServiceHasJoined(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.ChangeTime = 20 * time.Second
	inWorldWithRun(t, opts, func(w *world) {
		w.configure(withoutCascade)
		w.start()
		w.create(service("web"))
		w.DeleteService("web")
		pass(10 * time.Second) // The plan ends in deleting the balancer.
		const guest = "kube_service_other_default_guest"
		w.east.UpdateLoadBalancer(w.balancer("east").ID, func(b *openstacktest.LoadBalancer) { b.Tags = append(b.Tags, guest) })
		outlastBackOff()
		assert.Nil(w.t, w.Service("web"))
		assert.Equal(w.t, []string{guest}, w.balancer("east").Tags)
	})
}

func TestTheMostOutdatedPoolGoesFirst(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(serviceWithPorts(3))
		b := r.east.UpdateLoadBalancer(r.balancer("east").ID, func(b *openstacktest.LoadBalancer) {
			slices.SortFunc(b.Listeners, func(x, y openstacktest.Listener) int { return x.Port - y.Port })
			b.Listeners[2].Pool.Members = nil
		})
		r.join("east", "east-3")
		r.cloud.ResetRequests()
		require.NoError(r.t, r.update(r.Service("web")))
		last := slices.IndexFunc(b.Listeners, func(l openstacktest.Listener) bool { return l.Port == 82 })
		assert.Contains(r.t, r.writes()[0], b.Listeners[last].Pool.ID)
	})
}

func TestCallsDoTheirOwnWorkAgainOnceRunHasEnded(t *testing.T) {
	t.Parallel()
	onRigWithoutRun(t, in("east"), func(r *rig) {
		ctx, cancel := context.WithTimeout(r.t.Context(), 5*time.Second)
		defer cancel()
		go r.lb.Run(ctx)
		pass(time.Second)
		r.submit(service("web"))
		require.Error(r.t, r.sync("web"))
		pass(time.Minute)
		assert.Empty(r.t, r.publicIn("east"))
		r.converge("web")
		assert.Len(r.t, r.publicIn("east"), 1)
	})
}

func TestASecondRunWakesAServiceWithUnfinishedWork(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.CreateTime = time.Minute
	onRigWithRun(t, opts, func(r *rig) {
		r.submit(service("web"))
		require.True(r.t, isWaiting(r.sync("web")))
		pass(10 * time.Second)
		before := r.annotationsOf("web")
		r.stop()
		go r.lb.Run(r.t.Context())
		pass(time.Second)
		assert.NotEqual(r.t, before, r.annotationsOf("web"), "the Service was not woken")
	})
}

func TestGetDoesNotWaitForASlowRegionBeforeADeletion(t *testing.T) {
	t.Parallel()
	onRigWithRun(t, in("east"), func(r *rig) {
		r.create(service("web"))
		r.DeleteService("web")
		leaving := r.Service("web")
		r.boot()
		undo := r.east.Fail(slowAnswers)
		start := time.Now()
		for range 10 {
			_, exists, err := r.lb.GetLoadBalancer(r.t.Context(), r.cluster, leaving)
			require.NoError(r.t, err)
			assert.True(r.t, exists)
		}
		assert.Equal(r.t, 6*time.Second, time.Since(start))

		undo()
		pass(time.Minute)
		r.converge("web")
		_, exists, err := r.lb.GetLoadBalancer(r.t.Context(), r.cluster, leaving)
		require.NoError(r.t, err)
		assert.False(r.t, exists)
	})
}

// warningCount counts repeats too, which Kubernetes folds into one event.
func (w *world) warningCount(name, text string) (count int) {
	for _, e := range w.WarningEvents(name) {
		if strings.Contains(e.Reason+": "+e.Message, text) {
			count += int(e.Count)
		}
	}
	return count
}

func (w *world) setStatus(region, status string) {
	for _, b := range w.cloud.Region(region).LoadBalancers() {
		w.cloud.Region(region).UpdateLoadBalancer(b.ID, func(b *openstacktest.LoadBalancer) { b.Status = status })
	}
}
