package bench_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/openstacktest"
)

// These goals are for slow regions and busy balancers.

var eastAndWest = threeRegions[:2]

// joinBesideWest lets a Node join a region, with 200 Services in east and 20 in west.
func joinBesideWest(t *testing.T, region string, westDelay time.Duration) cost {
	return measured(t, eastAndWest, openstacktest.Options{}, func(r *rig) cost {
		r.addNodes(6, nil)
		r.addServicesIn("east", 200, 80)
		r.addServicesIn("west", 20, 80)
		r.converge()
		if westDelay > 0 {
			r.openstack.Region("west").Fail(openstacktest.Fault{Delay: westDelay})
		}
		return r.joinAllPools(region)
	})
}

func TestANodeJoinsBesideASlowRegion(t *testing.T) {
	healthy := joinBesideWest(t, "east", 0)
	slow := joinBesideWest(t, "east", 9*time.Second)
	row("A Node joins 200 Services in east, while west answers in 9 s", "at most 10 s more than with a healthy west",
		fmt.Sprintf("%v; with a healthy west, %v", slow, healthy.elapsed.Round(10*time.Millisecond)))
	assert.LessOrEqual(t, slow.elapsed, healthy.elapsed+10*time.Second)
}

func TestANodeJoinsInASlowRegion(t *testing.T) {
	c := joinBesideWest(t, "west", 9*time.Second)
	row("A Node joins 20 Services in that slow west", "5 minutes", c)
	assert.LessOrEqual(t, c.elapsed, 5*time.Minute)
}

func TestANodeJoinsServicesOfTwoPorts(t *testing.T) {
	c := measured(t, eastAndWest[:1], openstacktest.Options{ChangeTime: 30 * time.Second}, func(r *rig) cost {
		r.addNodes(9, nil)
		r.addServicesIn("east", 100, 80, 443)
		r.converge()
		return r.joinAllPools("east")
	})
	row("A Node joins 100 Services of two ports, changes take 30 s", "1 minute; the first change alone takes 30 s", c)
	assert.LessOrEqual(t, c.elapsed, time.Minute)
	assert.Equal(t, 200, c.writes)
}

func TestAllNodesAreReplaced(t *testing.T) {
	deadPools := sets.New[string]()
	c := measured(t, eastAndWest[:1], openstacktest.Options{ChangeTime: 5 * time.Second}, func(r *rig) cost {
		var alive []openstacktest.Server
		for i := range 10 {
			alive = append(alive, r.join("east", fmt.Sprint("old-", i)))
		}
		r.addServicesIn("east", 50, 80, 443, 8080)
		r.converge()
		watchHalfAMinute := func() {
			for range 10 {
				for _, pool := range r.pools("east") {
					if !slices.ContainsFunc(alive, func(server openstacktest.Server) bool { return hasMember(pool, server) }) {
						deadPools.Insert(pool.ID)
					}
				}
				time.Sleep(3 * time.Second)
			}
		}
		return r.during(func() {
			for i := range 10 {
				alive = append(alive, r.join("east", fmt.Sprint("new-", i)))
				watchHalfAMinute()
				oldest := alive[0]
				alive = alive[1:]
				r.openstack.Region("east").DeleteServer(oldest.ID)
				require.NoError(r.t, r.Client.CoreV1().Nodes().Delete(r.t.Context(), oldest.Name, metav1.DeleteOptions{}))
				watchHalfAMinute()
			}
		})
	})
	row("Ten Nodes are replaced, one a minute, under 50 Services of three ports; changes take 5 s", "no pool has only deleted servers",
		fmt.Sprintf("%d such pools; %v", deadPools.Len(), c))
	assert.Empty(t, deadPools)
}

// stickBalancers leaves a region's balancers pending for good, and gives them a change to wait for.
func (r *rig) stickBalancers(name string) {
	region := r.openstack.Region(name)
	for _, b := range region.LoadBalancers() {
		region.UpdateLoadBalancer(b.ID, func(b *openstacktest.LoadBalancer) { b.Status = "PENDING_UPDATE" })
	}
	r.join(name, "new")
}

func TestANewServiceBesideStuckBalancers(t *testing.T) {
	c := measured(t, eastAndWest, openstacktest.Options{}, func(r *rig) cost {
		r.addNodes(6, nil)
		r.addServicesIn("west", 50, 80)
		r.converge()
		r.stickBalancers("west")
		time.Sleep(20 * time.Minute)
		return r.during(func() {
			r.addService("fresh", "east", 80)
			r.until(func() bool { return len(r.Addresses("fresh")) > 0 })
		})
	})
	row("A new Service in east, with 50 balancers stuck in west", "10 s", c)
	assert.LessOrEqual(t, c.elapsed, 10*time.Second)
}

func TestAStuckBalancerIsCheap(t *testing.T) {
	c := measured(t, eastAndWest[:1], openstacktest.Options{}, func(r *rig) cost {
		r.withServices(3, 1)
		r.stickBalancers("east")
		time.Sleep(2 * time.Hour)
		return r.during(func() { time.Sleep(time.Hour) })
	})
	row("One stuck balancer, in its third hour", "at most 120 requests", c)
	assert.LessOrEqual(t, c.requests, 120)
}

func TestALongBuildCausesNoWarning(t *testing.T) {
	warnings := 0
	c := measured(t, eastAndWest[:1], openstacktest.Options{CreateTime: 10 * time.Minute}, func(r *rig) cost {
		c := r.during(func() { r.withServices(3, 1) })
		for _, event := range r.WarningEvents("service-0") {
			warnings += int(event.Count)
		}
		return c
	})
	row("A balancer takes 10 minutes to build", "no warning event", fmt.Sprintf("%d warning events, %d requests", warnings, c.requests))
	assert.Zero(t, warnings)
}
