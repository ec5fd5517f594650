package loadbalancer_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

var slowAnswers = openstacktest.Fault{Delay: 9 * time.Second}

// balancerRequests returns the requests since ResetRequests to a region's Octavia. It leaves out
// the version document and the poll for balancers in ERROR, which all Services share.
func (w *world) balancerRequests(region string) []openstacktest.Request {
	return slices.DeleteFunc(w.cloud.Requests(), func(r openstacktest.Request) bool {
		return r.Region != region || r.Service != openstacktest.LoadBalancing || r.Kind != openstacktest.KindAPI || isPoll(r)
	})
}

func isPoll(r openstacktest.Request) bool {
	return strings.Contains(r.String(), "provisioning_status=ERROR")
}

func TestAChangeThatBreaksTheBalancerAfterTheCallIsReported(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.ChangeTime = 20 * time.Second
	inWorld(t, opts, func(w *world) {
		w.start()
		w.createSlowly(service("web"))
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
			opts.ChangeTime = 5 * time.Second
			inWorld(t, opts, func(w *world) {
				w.start()
				w.createSlowly(serviceWithPorts(2, append(c.annotations, "region=east,west")...))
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
	inWorld(t, in("east"), func(w *world) {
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
	inWorld(t, in("east", "west"), func(w *world) {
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

func TestARegionThatFailsIsRetried(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		undo := w.east.Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Method: http.MethodPost, Status: http.StatusInternalServerError})
		w.AddService(service("web"))
		pass(40 * time.Second)
		assert.Regexp(w.t, "SyncLoadBalancerFailed: .*500", w.events("web"))
		assert.Equal(w.t, 4, w.count(http.MethodPost, "/loadbalancers"), "after 0, 5, 15 and 35 s")
		undo()
		pass(time.Minute)
		assert.Equal(w.t, "east", w.published())
	})
}

func TestANodeJoinsThreePoolsWithOnePlan(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.create(serviceWithPorts(3))
		w.cloud.ResetRequests()
		w.Client.ClearActions()
		w.join("east", "east-3")
		pass(promptly)
		assert.Len(w.t, w.writes(), 3)
		assert.Zero(w.t, w.patches(), "there was nothing to tell")
		requests := slices.DeleteFunc(w.cloud.Requests(), func(r openstacktest.Request) bool {
			return r.Kind != openstacktest.KindAPI || r.Service == openstacktest.Compute
		})
		assert.Len(w.t, requests, 9+3+3+1, "one look, a write and a poll for each pool, and the children's statuses")
	})
}

func TestDriftIsRepairedBesideAStuckRegion(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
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
		inWorld(t, in("east", "west"), func(w *world) {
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
	inWorld(t, opts, func(w *world) {
		w.configure(withoutCascade)
		w.start()
		w.createSlowly(service("web"))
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
