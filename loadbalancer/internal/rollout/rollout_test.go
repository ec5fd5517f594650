package rollout_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

var inBoth = then(annotated("region=east,west", "publish=healthy"), serves("east"), serves("west"))

// After a restart, a dead site leaves the status before any region has answered.
func Example() {
	s := tell(inBoth, restart, dies("west"))
	fmt.Println("published:", s.published())
	fmt.Println("due:", s.due())
	// Output:
	// published: east
	// due: east:Converge west:Converge
}

type rule struct {
	name           string
	story          step
	due, published string
}

func check(t *testing.T, rules []rule) {
	t.Helper()
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			s := tell(r.story)
			assert.Equal(t, r.due, s.due(), "the passes that are due")
			assert.Equal(t, r.published, s.published(), "the regions that are published")
			assert.Equal(t, s.last, rollout.Next(s.last.State, s.Snapshot), "another call decides the same")
		})
	}
}

func TestWhenAPassIsDue(t *testing.T) {
	created := annotated("region=east,west")
	check(t, []rule{
		{"a new Service", created, "east:Converge west:Converge", ""},
		{"one region serves first", then(created, serves("west")), "east:Converge", "west"},
		{"nothing has changed", inBoth, "", "east west"},
		{"an edit", then(inBoth, annotated("anything=1")), "east:Converge west:Converge", "east west"},
		{"a Node joins one region", then(inBoth, nodeIs("west", "west-2", true)), "west:Converge", "east west"},
		{"a pending balancer waits for its poll", then(created, waits("east"), waits("west"), nodeIs("west", "west-2", true)), "", ""},
		{"its poll", then(created, waits("east"), after(time.Second), waits("west"), after(4*time.Second)), "east:Converge", ""},
		{"a failure waits for its retry", then(created, fails("east"), serves("west"), after(4*time.Second)), "", "west"},
		{"not yet time to look for drift", then(inBoth, after(50*time.Minute)), "", "east west"},
		{"time to look for drift", then(inBoth, after(time.Hour)), "east:Converge west:Converge", "east west"},
		{"the Nodes are not located yet", then(created, func(s *story) { s.AwaitsLocations = true }), "", ""},
		{"a deletion", then(inBoth, deleted), "east:Release west:Release", "east west"},
	})
}

func TestAFailoverWaitsForNothing(t *testing.T) {
	lacks := func(missing rollout.Missing) step {
		return newGoal(func(g *rollout.Goal) { g.Hooks.Missing = missing })
	}
	inEastOnly := then(annotated("region=east"), serves("east"))
	const both = "east:Converge west:Converge"
	check(t, []rule{
		{"a site dies", then(inBoth, dies("west")), "", "east"},
		{"no region has answered", then(inBoth, restart, dies("west")), both, "east"},
		{"the Service is wiped", then(inBoth, refuseWrites, wiped, restart, dies("west"), func(s *story) { s.refusesWrites = false }), both, "east"},
		{"a wiped Service is searched elsewhere", then(inEastOnly, wiped), "west:Search", "east"},
		{"a hook fails", then(inBoth, restart, lacks(rollout.MissingNameOrTags), dies("west")), "", "east"},
		{"the defaults are not known", then(inBoth, restart, lacks(rollout.MissingDefaults), dies("west")), "", "east"},
		{"publish is malformed", then(inBoth, annotated("publish=Healthy"), dies("west")), both, "east"},
		{"the last address stays", then(inBoth, dies("west"), dies("east")), "", "east"},
		{"a site that returns must last", then(inBoth, dies("west"), returns("west"), after(29*time.Second)), "", "east"},
		{"it has lasted", then(inBoth, dies("west"), returns("west"), after(30*time.Second)), "", "east west"},
		{"after a blip", then(inBoth, dies("west"), dies("east"), returns("west"), after(10*time.Second), returns("east"), after(25*time.Second)), "", "east west"},
	})
}

func TestLeavingARegion(t *testing.T) {
	omitsEast := then(inBoth, annotated("region=west", "release-delay=0s"))
	mayLeave := then(omitsEast, serves("west"))
	check(t, []rule{
		{"the wanted region goes first", omitsEast, "west:Converge", "east west"},
		{"it serves", mayLeave, "east:Release", "west"},
		{"it fails", then(omitsEast, fails("west")), "east:Keep", "east west"},
		{"its Nodes are dead", then(omitsEast, dies("west"), serves("west")), "east:Keep", "east"},
		{"the status cannot be written", then(omitsEast, refuseWrites, serves("west")), "", "east west"},
		{"a hook hides the last edit", then(mayLeave, func(s *story) { s.HookErr = errors.New("unavailable") }), "", "west"},
		{"a retry needs new proof", then(mayLeave, fails("east"), after(5*time.Second)), "west:Converge", "west"},
		{"it gets that", then(mayLeave, fails("east"), after(5*time.Second), serves("west")), "east:Release", "west"},
		{"it does not", then(mayLeave, fails("east"), after(5*time.Second), fails("west")), "east:Keep", "west"},
		{"a poll needs none while that is recent", then(mayLeave, waits("east"), after(5*time.Second)), "east:Release", "west"},
		{"a poll after a long wait", then(mayLeave, waits("east"), after(3*time.Minute), waits("east"), after(5*time.Second)), "west:Converge", "west"},
		{"the region is wanted again", then(mayLeave, isReleased("east"), annotated("region=east,west")), "west:Converge east:Converge", "west"},
	})
	assert.Equal(t, "west=lb-west", tell(mayLeave, isReleased("east")).Service.Annotations[settings.KeyPlacedIn])
}

func TestARegionThatIsLeftServesWhileDNSFollows(t *testing.T) {
	isWithdrawn := then(inBoth, annotated("region=west"), serves("west"), serves("east"))
	check(t, []rule{
		{"its address has left the status", then(isWithdrawn, after(9*time.Minute)), "", "west"},
		{"it still follows its Nodes", then(isWithdrawn, nodeIs("east", "east-2", true)), "east:Keep", "west"},
		{"the delay has ended", then(isWithdrawn, after(10*time.Minute), serves("west")), "east:Release", "west"},
		{"a restart does not shorten it", then(isWithdrawn, after(9*time.Minute), restart, serves("west")), "east:Keep", "west"},
		{"nor lengthen it", then(isWithdrawn, after(10*time.Minute), restart, serves("west")), "east:Release", "west"},
		{"the other site dies meanwhile", then(isWithdrawn, dies("west")), "", "east"},
		{"a deletion does not wait", then(isWithdrawn, deleted), "west:Release east:Release", "west"},
	})
}

func TestSecurityGroupsInAnotherRegion(t *testing.T) {
	needsWest := func(hasLocalMembers bool) step {
		result := serving("east")
		result.HasLocalMembers = hasLocalMembers
		result.GroupNeeds.Openings = map[string]*planner.Opening{"west": {}}
		return then(annotated("region=east", "member-regions=all"), answers("east", result))
	}
	hasGroup := answers("west", pass.Result{State: pass.Absent, Released: true, Group: pass.GroupResult{InPlace: true}, GroupNeeds: planner.NoGroupNeeds()})
	check(t, []rule{
		{"the address waits for the group", needsWest(true), "west:Keep", ""},
		{"the group is in place", then(needsWest(true), hasGroup), "", "east"},
		{"that region is down, and there are local members", then(needsWest(true), fails("west")), "west:Release", "east"},
		{"that region is down, and has all members", then(needsWest(false), fails("west")), "", ""},
	})
	assert.Equal(t, "east=lb-east,west", tell(needsWest(true), hasGroup).Service.Annotations[settings.KeyPlacedIn])
}

func TestReport(t *testing.T) {
	created := annotated("region=east,west")
	for name, c := range map[string]struct {
		story     step
		isWaiting bool
		err       string
	}{
		"done":                          {inBoth, false, ""},
		"waiting is no failure":         {then(created, waits("east"), serves("west")), true, ""},
		"one waits, and one has failed": {then(created, waits("east"), fails("west")), true, "west is down"},
		"a deletion is half done":       {then(inBoth, deleted, isReleased("east")), true, ""},
		"a deletion is done":            {then(inBoth, deleted, isReleased("east"), isReleased("west")), false, ""},
		"a deletion meets an outage":    {then(inBoth, deleted, isReleased("east"), fails("west")), false, "west is down"},
		"nothing was written there":     {then(created, serves("east"), deleted, isReleased("east"), fails("west")), false, ""},
		"a hook has failed":             {then(inBoth, func(s *story) { s.HookErr = errors.New("no team") }), false, "no team"},
	} {
		report := tell(c.story).last.Report
		assert.Equal(t, c.isWaiting, report.IsWaiting, name)
		if c.err == "" {
			assert.NoError(t, report.Err, name)
		} else {
			assert.EqualError(t, report.Err, c.err, name)
		}
	}
}

func TestAResultForAnEarlierGoalIsDropped(t *testing.T) {
	s := tell(annotated("region=east"))
	old := s.last.Passes[0]
	then(func(s *story) { s.last.State = s.last.State.Started(old) }, annotated("anything=1"))(s)
	assert.Empty(t, s.due(), "passes in one region never overlap")
	then(func(s *story) { s.last.State = s.last.State.Finished(old, serving("east"), s.Now) })(s)
	assert.Equal(t, "east:Converge", s.due())
	assert.Empty(t, s.published())
}

func TestAnAddressThatReplacesAnotherIsRecordedFirst(t *testing.T) {
	s := tell(annotated("region=east", "publish=failover"), serves("east"), annotated("region=west,east"), refuseWrites, serves("west"))
	assert.True(t, s.last.Status.Withdraws())
	assert.True(t, s.last.Status.PublishesRegion)
	assert.NotEmpty(t, s.last.Annotations)
	assert.False(t, tell(inBoth, refuseWrites, dies("west")).last.Status.PublishesRegion)
}

func TestAPassCanOutlastADeletion(t *testing.T) {
	s := tell(annotated("region=east"))
	p := s.last.Passes[0]
	s.last.State = s.last.State.Started(p).Emptied()
	s.sync()
	assert.Empty(t, s.due(), "passes in one region must not overlap")
	s.last.State = s.last.State.Emptied().Finished(p, serving("east"), s.Now)
	s.sync()
	assert.Equal(t, "east:Converge", s.due())
}
