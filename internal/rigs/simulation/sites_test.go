package simulation_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

const (
	conditionReady  = "LoadBalancerReady"
	conditionSynced = "LoadBalancerSynced"
	// conditionLag is how long a condition may be out of date. It allows for a restart, and for calls that wait their turn.
	conditionLag = 45 * time.Second
)

var foreignCondition = metav1.Condition{Type: "example.com/Audited", Status: metav1.ConditionTrue, Reason: "Yes"}

// mayWithdraw reports whether the status may rightly lack the Service's address in a region.
func (s *service) mayWithdraw(r *region) bool {
	return s.publish != config.PublishAll || s.isDrained(r)
}

func (s *service) isDrained(r *region) bool { return r.isDrained || s.drained == r }

func (w *world) isAtRest() bool {
	isUndisturbed := len(w.faults) == 0 && w.oldLeader == nil && w.lateCommitsUnderWay.Load() == 0
	// An edit that only drops a monitor is no difference, so the controller must have had time to begin it.
	return isUndisturbed && w.pause >= 3*time.Second && len(w.differences()) == 0
}

// withdrawal makes a step that may change which addresses are published and which members
// are drained, and nothing else. If the world was at rest, OpenStack must get no other write.
func (w *world) withdrawal(step func() bool) func() bool {
	return func() bool {
		wasAtRest := w.isAtRest()
		before := w.process
		writes := len(before.written())
		if !step() {
			return false
		}
		if !wasAtRest {
			return true
		}
		w.pass(5 * time.Second)
		for _, write := range before.written()[writes:] {
			isForDrain := strings.Contains(write, "/members") || strings.Contains(write, "/security-group-rules")
			if !strings.HasPrefix(write, "patch ") && !isForDrain {
				w.fail("withdrawal wrote to OpenStack", write)
			}
		}
		return true
	}
}

func (w *world) choosePublish() bool {
	return w.edit(func(s *service) string {
		if s.hadSlip {
			return ""
		}
		s.publish = pick(w, config.PublishAll, config.PublishHealthy, config.PublishHealthy, config.PublishFailover)
		s.forgetStatus()
		return "publishes " + string(s.publish)
	})
}

func (w *world) drainForService() bool {
	return w.edit(func(s *service) string {
		if s.hadSlip {
			return ""
		}
		s.forgetStatus()
		if s.drained != nil {
			s.drained = nil
			return "ends its drain"
		}
		s.drained = pick(w, s.regions...)
		return "drains " + s.drained.Name()
	})
}

// drainRegion changes the config of the running controller.
func (w *world) drainRegion() bool {
	if w.oldLeader != nil {
		return false
	}
	r := pick(w, w.regions...)
	w.setDrained(r, !r.isDrained)
	return true
}

func (w *world) setDrained(r *region, isDrained bool) {
	r.isDrained = isDrained
	for _, s := range w.services {
		clear(s.shown)
	}
	w.logf("the config has drain = %t for %s", isDrained, r.Name())
	_, err := w.process.Regions().Reload(w.t.Context(), w.config())
	require.NoError(w.t, err)
}

// slipInConfig makes every balancer internal for a while. No Service was edited, so each must get its address back.
func (w *world) slipInConfig() bool {
	if !w.isAtRest() {
		return false
	}
	w.process.spare()
	for _, w.isInternal = range []bool{true, false} {
		w.logf("the config has internal-lb = %t", w.isInternal)
		_, err := w.process.Regions().Reload(w.t.Context(), w.config())
		require.NoError(w.t, err)
		time.Sleep(time.Minute)
	}
	return true
}

// flipSite makes all Nodes of a region stop reporting, or report again.
func (w *world) flipSite() bool {
	r := pick(w, w.regions...)
	w.setSiteReady(r, !slices.ContainsFunc(w.liveNodes(), func(n *node) bool { return n.region == r && !n.notReady }))
	return true
}

func (w *world) setSiteReady(r *region, isReady bool) {
	for _, n := range where(w.liveNodes(), func(n *node) bool { return n.region == r }) {
		n.notReady = !isReady
		n.server = r.UpdateServer(n.server.ID, func(s *openstacktest.Server) { s.Status = "ACTIVE" })
		w.kube.SetReady(n.server.Name, either(isReady, corev1.ConditionTrue, corev1.ConditionUnknown))
	}
	w.logf("all Nodes of %s are Ready=%t", r.Name(), isReady)
}

func (w *world) movePods() bool {
	s := pick(w, w.services...)
	if s == nil {
		return false
	}
	w.placePods(s, where(w.liveNodes(), func(*node) bool { return w.oneIn(2) }))
	return true
}

// setPods gives a Service a Pod on the lasting Node of each of these regions.
func (w *world) setPods(s *service, regions []*region) {
	w.placePods(s, where(w.nodes, func(n *node) bool { return n.lasting && slices.Contains(regions, n.region) }))
}

func (w *world) placePods(s *service, nodes []*node) {
	s.pods = nil
	for _, n := range nodes {
		s.pods = append(s.pods, n.server.Name)
	}
	w.kube.SetEndpoints(s.name, s.pods...)
	w.logf("%s has Pods on %q", s.name, s.pods)
}

// unblockMoves does what the error tells a user whose Service cannot leave a region.
func (w *world) unblockMoves() {
	for _, s := range w.services {
		if !s.balanced() || !strings.Contains(w.kube.Condition(s.name, conditionSynced).Message, "is published and can serve") {
			continue
		}
		w.setPods(s, w.regions)
		for _, r := range s.regions {
			w.setSiteReady(r, true)
			w.setDrained(r, false)
		}
		s.drained = nil
		s.forgetStatus()
		w.kube.EditService(s.name, s.render)
	}
}

func (s *service) worksOn(n *node) bool {
	return !n.notReady && (!s.local || slices.Contains(s.pods, n.server.Name))
}

// checkStatus checks what must hold of a Service's status at every moment.
func (w *world) checkStatus(s *service) {
	if !s.balanced() {
		clear(s.falseSince)
		return
	}
	published := w.kube.Addresses(s.name)
	if len(published) == 0 && s.hasHadAddress {
		w.fail("status emptied", s.name)
	}
	s.hasHadAddress = s.hasHadAddress || (len(published) > 0 && w.leadersHaveSeen(s))
	if w.kube.Condition(s.name, foreignCondition.Type) != foreignCondition {
		w.fail("foreign condition touched", s.name)
	}

	falsehoods := w.falseConditions(s, published)
	maps.DeleteFunc(s.falseSince, func(text string, _ time.Time) bool { return !slices.Contains(falsehoods, text) })
	for _, text := range falsehoods {
		s.falseSince[text] = cmp.Or(s.falseSince[text], time.Now())
		if time.Since(s.falseSince[text]) > conditionLag {
			w.fail("false condition", s.name+": "+text)
		}
	}
}

// falseConditions returns those that no outage of OpenStack can excuse. describeStatus checks the rest, once all is calm.
func (w *world) falseConditions(s *service, published []string) (all []string) {
	svc := w.kube.Service(s.name)
	if isBeingCleanedUp := !w.leadersHaveSeen(s); isBeingCleanedUp {
		return nil
	}
	if meta.IsStatusConditionTrue(svc.Status.Conditions, conditionReady) && len(published) == 0 {
		all = append(all, "it is ready without an address")
	}
	for _, r := range s.regions {
		c := w.kube.Condition(s.name, w.conditionOf(r))
		isPublished := slices.ContainsFunc(published, func(address string) bool { return strings.Contains(c.Message, " at "+address+" ") })
		// With one region, a wipe leaves the message without an address until the balancer has been found again.
		if len(w.regions) == 1 && !strings.Contains(c.Message, " at ") {
			isPublished = len(published) > 0
		}
		if c.Reason == "Serving" && !isPublished {
			all = append(all, r.Name()+" is serving, and not published")
		}
		regionLabel := func(n *node) string { return w.kube.Node(n.server.Name).Labels[corev1.LabelTopologyRegion] }
		mayHaveWorkingMember := slices.ContainsFunc(w.liveNodes(), func(n *node) bool {
			return s.worksOn(n) && (n.region == r || s.hadAllMembers || regionLabel(n) == "")
		})
		// After a restart, a region that is not known to have Nodes of its own may have members elsewhere.
		hasKnownNode := slices.ContainsFunc(w.liveNodes(), func(n *node) bool { return regionLabel(n) == r.Name() })
		if c.Status == metav1.ConditionTrue && !mayHaveWorkingMember && hasKnownNode && w.hasUsableNode(r) {
			all = append(all, r.Name()+" is ready without a Node that works")
		}
	}
	return all
}

func (w *world) conditionOf(r *region) string {
	return either(len(w.regions) > 1, conditionReady+"."+r.Name(), conditionReady)
}

// describeStatus says what a Service's status is to be when all is calm, and what it is.
func (w *world) describeStatus(s *service, holdingsIn map[*region]holdings, want, have *facts) {
	canServe := func(r *region) bool { return slices.ContainsFunc(w.members(s, r), s.worksOn) }
	published := w.kube.Addresses(s.name)
	isPublished := func(r *region) bool { return slices.Contains(published, holdingsIn[r].addressOf(s)) }

	chosen := where(s.regions, func(r *region) bool { return !s.isDrained(r) && (s.publish == config.PublishAll || canServe(r)) })
	if s.publish == config.PublishFailover {
		chosen = chosen[:min(len(chosen), 1)]
	}
	if len(chosen) == 0 { // The last addresses stay, whichever they were.
		chosen = where(s.regions, isPublished)
	}
	want.add("%s has an address: true", s.name)
	have.add("%s has an address: %t", s.name, len(published) > 0)
	for _, r := range chosen {
		want.add("%s publishes %s", s.name, holdingsIn[r].addressOf(s))
	}
	for _, address := range published {
		have.add("%s publishes %s", s.name, address)
	}

	wanted := map[string]bool{conditionSynced: true, foreignCondition.Type: true, conditionReady: slices.ContainsFunc(chosen, canServe)}
	for _, r := range s.regions {
		wanted[w.conditionOf(r)] = canServe(r)
	}
	for kind, isTrue := range wanted {
		want.add("%s has %s=%t", s.name, kind, isTrue)
	}
	for _, c := range w.kube.Service(s.name).Status.Conditions {
		have.add("%s has %s=%t", s.name, c.Type, c.Status == metav1.ConditionTrue)
	}
}
