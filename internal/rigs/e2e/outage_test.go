//go:build e2e && linux

package e2e_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// The controller has its default timeouts here, because the 30 s are promised with those.
func TestRegionOutage(t *testing.T) {
	c := newCluster(t)
	if c.SharedKeystone() {
		t.Skip("a region can fail alone only if it has its own Keystone")
	}
	serverIn := map[string]string{"east": c.server(t, "east").ID, "west": c.server(t, "west").ID}

	for _, tc := range []struct {
		name     string
		fail     func(*lab.Lab, testing.TB, string, ...string)
		atStart  bool
		down, up string
	}{
		{"stopped at start", (*lab.Lab).Stop, true, "east", "west"},
		{"stopped later", (*lab.Lab).Stop, false, "west", "east"},
		{"frozen at start", (*lab.Lab).Freeze, true, "west", "east"},
		{"frozen later", (*lab.Lab).Freeze, false, "east", "west"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := newCluster(t)
			c.create(t, notReady("old", "openstack:///"+serverIn[tc.down]))
			if tc.atStart {
				tc.fail(c.Lab, t, tc.down)
			}
			ccm := c.start(t, launch{conf: c.bothRegions(t)})
			if !tc.atStart {
				c.awaitLifecyclePass(t) // logs in to the region, and finds the old Node's server there
				tc.fail(c.Lab, t, tc.down)
			}

			// The orphan's server is gone, but only the failed region could say so.
			// The stranded Node is ahead of the new one in the controller's queue.
			c.create(t, notReady("orphan", "openstack:///"+uuid.NewString()), joining("stranded", serverIn[tc.down]))
			registered := time.Now()
			c.create(t, joining("new", serverIn[tc.up]))
			joined := c.awaitInitialised(t, "new")
			took := time.Since(registered)
			t.Logf("a Node of %s joined in %v", tc.up, took.Round(time.Millisecond))
			assert.Less(t, took, 30*time.Second)
			assert.Regexp(t, "^openstack://("+tc.up+")?/"+serverIn[tc.up]+"$", joined.Spec.ProviderID) // The old Node may set the form.

			assert.Contains(t, ccm.awaitExistenceError(t, "orphan"), tc.down)
			assert.Contains(t, ccm.awaitExistenceError(t, "old"), tc.down)
			c.awaitLifecyclePass(t)
			assert.ElementsMatch(t, []string{"old", "orphan", "stranded", "new"}, c.nodeNames(t))
			assert.False(t, hasTaint(c.node(t, "old"), cloudapi.TaintNodeShutdown))

			c.Start(t, tc.down)
			returned := time.Now()
			c.awaitRemoved(t, "orphan")
			t.Logf("%s rejoined in %v", tc.down, time.Since(returned).Round(time.Millisecond))
			c.reportReady(t, "stranded", corev1.ConditionTrue)
			assert.Regexp(t, "^openstack://("+tc.down+")?/"+serverIn[tc.down]+"$", c.awaitInitialised(t, "stranded").Spec.ProviderID)
			c.awaitLifecyclePass(t)
			assert.ElementsMatch(t, []string{"old", "stranded", "new"}, c.nodeNames(t))
		})
	}
}
