package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/multierr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
)

// MaxMessage is the length at which the message of a condition or an event is cut.
const MaxMessage = 1024

// faultTexts complete the sentence "… cannot serve:".
var faultTexts = map[health.Fault]string{
	health.NoBalancer:           "it has no complete load balancer with an address; see " + conditions.Synced,
	health.NoMembers:            "its pools are empty; add a Node there, or check node-selector and the Service's node ports",
	health.SecurityGroupPending: "its security group is not in place yet; see " + conditions.Synced,
	health.NodePortBlocked:      "the Nodes' security groups keep its balancer from a node port; see the Service's events",
	health.BalancerInError:      "its load balancer or one of its ports stays in ERROR, or left that less than 30 seconds ago",
	health.Deleting:             "its load balancer is being removed",
	health.NodesNotReady:        "its members' Nodes are not Ready, or became Ready less than 30 seconds ago",
	health.SiteSilent:           "its Nodes have stopped renewing their Leases and answering probes, or came back less than 30 seconds ago",
	health.ExternalCheckFailed:  "the external check fails, or recovered less than 30 seconds ago",
	health.NoEndpoints:          "traffic is Local, and its members' Nodes have no ready endpoint, or got one less than 30 seconds ago",
	health.MembersDown:          "a health monitor finds every member of a port down, or did so less than 30 seconds ago",
}

// conditions returns those that the Service is to have.
func (r *round) conditions() []metav1.Condition {
	var all []metav1.Condition
	if r.place.HasHome() {
		all = r.readyConditions()
	} else { // Nothing is known of any region yet.
		all = slices.DeleteFunc(conditions.Ours(r.Service), func(c metav1.Condition) bool { return c.Type == conditions.Synced })
	}
	if synced, isKnown := r.syncedCondition(); isKnown {
		all = append(all, synced)
	} else if last := conditions.Find(r.Service, conditions.Synced); last != nil {
		all = append(all, *last)
	}
	return conditions.Stamp(r.Service, all, r.Now)
}

func (r *round) condition(conditionType string, isTrue bool, reason, message string) metav1.Condition {
	c := metav1.Condition{
		Type: conditionType, Status: metav1.ConditionFalse, ObservedGeneration: r.Service.Generation,
		Reason: reason, Message: ownership.Truncate(message, MaxMessage),
	}
	if isTrue {
		c.Status = metav1.ConditionTrue
	}
	return c
}

// balancerRegions returns the configured regions in which the Service has a balancer, or asks for one.
func (r *round) balancerRegions() []string {
	return slices.DeleteFunc(r.place.RegionsByPreference(), func(region string) bool {
		state := r.regions[region]
		hasBalancer := r.place.Entry(region).HasServed() || len(state.ingress) > 0
		// The condition stands in for placed-in after a wipe, so it stays for as long as the region may have a new balancer.
		_, hasCondition := r.shownFault(region)
		isReleased := state.last != nil && state.last.Released
		mayHaveBalancer := hasBalancer || (r.place.Entry(region).Stored && hasCondition && !isReleased)
		return !r.isConfigured(region) || (!r.place.Wants(region) && !mayHaveBalancer)
	})
}

func (r *round) readyConditions() []metav1.Condition {
	regions := r.balancerRegions()
	all := []metav1.Condition{r.readyCondition(regions)}
	if r.hasSeveralRegions() {
		for _, region := range regions {
			all = append(all, r.regionCondition(region))
		}
	}
	return all
}

func (r *round) regionCondition(region string) metav1.Condition {
	state := r.regions[region]
	fault := r.faultIn(region)
	reason, text := conditions.Standby, "can serve, and is not published"
	switch {
	case fault != health.None:
		reason, text = string(fault), "cannot serve: "+faultTexts[fault]
	case state.isPublished:
		reason, text = conditions.Serving, "can serve, and is published"
	case state.settings.Drain:
		reason, text = conditions.Drained, "can serve, and is drained"
	}
	message := r.place.Describe(region) + " " + text
	if r.isUnwanted(region) && !state.isPublished && fault != health.Deleting && r.mayLeaveAnyRegion() {
		message += placement.DescribeWithdrawal(r.withdrawnAt(region))
	}
	if region == r.place.Home() {
		hasBalancer := r.balancerRegions()
		hasOnlyGroup := func(other string) bool {
			return r.place.Entry(other).Stored && r.isConfigured(other) && !slices.Contains(hasBalancer, other)
		}
		message += placement.DescribeGroupRegions(where(r.place.Regions(), hasOnlyGroup))
	}
	return r.condition(conditions.ReadyIn(region), fault == health.None, reason, message)
}

func (r *round) readyCondition(regions []string) metav1.Condition {
	published := slices.DeleteFunc(slices.Clone(regions), func(region string) bool { return !r.regions[region].isPublished })
	serving := slices.DeleteFunc(slices.Clone(published), func(region string) bool { return r.faultIn(region) != health.None })
	if len(serving) == 0 {
		return r.notReadyCondition(regions, published)
	}
	if isUndrained := func(region string) bool { return !r.regions[region].settings.Drain }; !slices.ContainsFunc(serving, isUndrained) {
		return r.condition(conditions.Ready, true, conditions.OnlyDrainedRegions,
			"every region that can serve is drained, and the status must not be empty, so its last addresses stay: end a drain, or add a region")
	}
	if !r.hasSeveralRegions() {
		return r.condition(conditions.Ready, true, conditions.Serving, r.place.Describe(serving[0])+" can serve")
	}
	return r.condition(conditions.Ready, true, conditions.Serving, "published and able to serve: "+strings.Join(serving, ", "))
}

// notReadyCondition takes its reason from the first published region or, if there is none, from the first region.
func (r *round) notReadyCondition(regions, published []string) metav1.Condition {
	var sentences []string
	if len(published) > 0 && !r.goal.IsDeletion {
		regions = published
		sentences = append(sentences, "no published region can serve, and the status is never left empty")
	}
	reason := health.None
	for _, region := range regions {
		if fault := r.faultIn(region); fault != health.None {
			reason = cmp.Or(reason, fault)
			sentences = append(sentences, r.inRegion(region, r.place.Describe(region)+" cannot serve: "+faultTexts[fault]))
		}
	}
	if reason == health.None {
		return r.condition(conditions.Ready, false, string(health.NoBalancer), "no region of the config is published; see "+conditions.Synced)
	}
	return r.condition(conditions.Ready, false, string(reason), strings.Join(sentences, ". "))
}

// syncProblem is one reason why a region does not match the Service.
type syncProblem struct{ reason, message string }

// syncReasons has the gravest first.
var syncReasons = []string{conditions.Invalid, conditions.Stuck, conditions.Failed, conditions.Unreachable, conditions.Creating, conditions.Updating}

// syncedCondition returns false if a region has yet to answer, and nothing is known to be wrong. The last condition then stands.
func (r *round) syncedCondition() (_ metav1.Condition, isKnown bool) {
	var problems []syncProblem
	if err := multierr.Append(r.HookErr, r.goalErr()); err != nil {
		problems = append(problems, syncProblem{conditions.Invalid, err.Error()})
	}
	if r.SaveErr != nil && len(r.annotationChanges()) > 0 {
		problems = append(problems, syncProblem{conditions.Failed, r.SaveErr.Error()})
	}
	allHaveAnswered := r.goal.Hooks.AreComplete()
	for _, region := range r.activeRegions() {
		if problem, exists := r.syncProblemIn(region); exists {
			problems = append(problems, problem)
		}
		allHaveAnswered = allHaveAnswered && r.hasEnded(region)
	}
	if len(problems) == 0 {
		return r.condition(conditions.Synced, true, conditions.InSync, "every region matches the Service"), allHaveAnswered
	}
	slices.SortStableFunc(problems, func(a, b syncProblem) int {
		return slices.Index(syncReasons, a.reason) - slices.Index(syncReasons, b.reason)
	})
	var messages []string
	for _, problem := range problems {
		messages = append(messages, problem.message)
	}
	return r.condition(conditions.Synced, false, problems[0].reason, strings.Join(messages, ". ")), true
}

func (r *round) syncProblemIn(name string) (_ syncProblem, exists bool) {
	region := r.regions[name]
	last := cmp.Or(r.latest(name), &outcome{})
	balancer := "the load balancer"
	if last.seenID != "" {
		balancer = "load balancer " + last.seenID
	}
	problem := func(reason, format string, args ...any) (syncProblem, bool) {
		return syncProblem{reason, r.inRegion(name, fmt.Sprintf(format, args...))}, true
	}

	switch err := r.errorIn(name); {
	case region.pending.IsStuck():
		return problem(conditions.Stuck, "%v", r.stuckError(name))
	case err == nil:
	case last.IsUnreachable && r.whyNotLeft(name) == nil:
		// The error itself differs from try to try, and each new message would cost a patch.
		return problem(conditions.Unreachable, "OpenStack does not answer, so %s stays as it is: this is retried, and the Service's events have the error", balancer)
	case last.IsInvalid:
		return syncProblem{conditions.Invalid, err.Error()}, true
	default:
		return syncProblem{conditions.Failed, err.Error()}, true
	}

	// A change of Nodes alone does not show, or it would cost two patches of every Service. Nor does a restart that finds nothing to do.
	hasNewSettings := region.settledRevision != region.settings.revision
	followsEdit := hasNewSettings && region.settledRevision > 0
	isChanging := hasNewSettings && last.State == pass.Waiting
	switch malformed := region.settings.Malformed(); {
	case len(malformed) > 0 && !r.goal.IsDeletion:
		return problem(conditions.Invalid, "%q cannot be used, and the last values stay: see the Service's events", malformed)
	case r.hasEnded(name), r.isSearching(), r.HookErr != nil:
	case r.taskFor(name) == pass.Converge && !r.place.Entry(name).HasServed():
		return problem(conditions.Creating, "the load balancer is being created")
	case followsEdit, isChanging, r.goal.IsDeletion:
		return problem(conditions.Updating, "the load balancer is being changed")
	}
	return syncProblem{}, false
}
