package rollout_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/nodes"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

var addressIn = map[string]string{"east": "203.0.113.1", "west": "198.51.100.1"}

// story stands in for the controller. It stores what each Decision says, unless writes are refused.
type story struct {
	rollout.Snapshot
	last          rollout.Decision
	refusesWrites bool
}

// A step is one thing that happens in a story.
type step func(*story)

// tell starts with a new Service in a cluster that has one Node in each of east and west. It calls Next after each step.
func tell(steps ...step) *story {
	s := &story{}
	s.Now = time.Unix(1e9, 0)
	s.Config = &rollout.Config{Regions: []string{"east", "west"}, ByRegion: map[string]config.LoadBalancer{"east": {}, "west": {}}, ResyncPeriod: time.Hour}
	s.Service = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "uid"}}
	s.Goal = &rollout.Goal{Service: s.Service}
	s.Nodes = new(nodes.Index).With([]nodes.Node{node("east", "east-1", true), node("west", "west-1", true)}, nil)
	then(steps...)(s)
	return s
}

func then(steps ...step) step {
	return func(s *story) {
		for _, step := range steps {
			step(s)
			s.sync()
		}
	}
}

func (s *story) sync() {
	for range 5 {
		s.last = rollout.Next(s.last.State, s.Snapshot)
		if !s.last.HasWrites() || s.refusesWrites {
			return
		}
		svc := *s.Service
		svc.Annotations = s.last.Annotations.Apply(svc.Annotations)
		if change := s.last.Status; change != nil {
			svc.Status.Conditions = change.Conditions
			if change.Addresses != nil {
				svc.Status.LoadBalancer = *change.Addresses
			}
		}
		s.Service = &svc
	}
	panic("the writes never end")
}

// due describes the passes that can start, as "east:Converge west:Release".
func (s *story) due() string {
	var all []string
	for _, p := range s.last.Passes {
		all = append(all, p.Region+":"+[]string{"Search", "Converge", "Keep", "Release"}[p.Request.Task])
	}
	return strings.Join(all, " ")
}

// published names the regions whose addresses the stored status has.
func (s *story) published() string {
	var all []string
	for _, region := range s.Config.Regions {
		if placement.InStatus(s.Service, netip.MustParseAddr(addressIn[region])) {
			all = append(all, region)
		}
	}
	return strings.Join(all, " ")
}

func node(region, name string, isReady bool) nodes.Node {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if !isReady {
		n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	}
	return nodes.Watched(n, planner.Node{
		Name: name, Location: planner.InConfiguredRegion, Region: region, ServerID: name, Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.1")},
	})
}

func nodeIs(region, name string, isReady bool) step {
	return func(s *story) { s.Nodes = s.Nodes.With([]nodes.Node{node(region, name, isReady)}, nil) }
}

func dies(region string) step    { return nodeIs(region, region+"-1", false) }
func returns(region string) step { return nodeIs(region, region+"-1", true) }

func after(d time.Duration) step { return func(s *story) { s.Now = s.Now.Add(d) } }

func restart(s *story)      { s.last = rollout.Decision{} }
func refuseWrites(s *story) { s.refusesWrites = true }

func newGoal(change func(*rollout.Goal)) step {
	return func(s *story) {
		goal := *s.Goal
		goal.Service = s.Service
		change(&goal)
		s.Goal = &goal
	}
}

var deleted = newGoal(func(g *rollout.Goal) { g.IsDeletion = true })

func edited(changes func(map[string]string) placement.Changes) step {
	return func(s *story) {
		s.Service = s.Service.DeepCopy()
		s.Service.Annotations = changes(s.Service.Annotations).Apply(s.Service.Annotations)
		newGoal(func(*rollout.Goal) {})(s)
	}
}

var wiped = edited(placement.Removal)

// annotated sets each "key=value", under our prefix.
func annotated(pairs ...string) step {
	changes := placement.Changes{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		changes[settings.Prefix+key] = &value
	}
	return edited(func(map[string]string) placement.Changes { return changes })
}

// answers makes the pass that is due in a region. One that waits or fails is to be repeated 5 s later.
func answers(region string, result pass.Result) step {
	return func(s *story) {
		for _, p := range s.last.Passes {
			if p.Region == region {
				s.last.State = s.last.State.Started(p).Finished(p, result, s.Now).RepeatAt(region, s.Now.Add(5*time.Second))
				return
			}
		}
		panic(fmt.Sprintf("no pass is due in %s, only %q", region, s.due()))
	}
}

func serving(region string) pass.Result {
	addresses := []netip.Addr{netip.MustParseAddr(addressIn[region])}
	return pass.Result{
		State: pass.Serving, BalancerID: "lb-" + region, Addresses: addresses, Ingress: placement.Ingress(settings.Settings{}, settings.Rewriting{}, addresses),
		Pools: &pass.Pools{FollowNodes: true, AreComplete: true}, HasLocalMembers: true, GroupNeeds: planner.NoGroupNeeds(),
	}
}

func serves(region string) step { return answers(region, serving(region)) }

func waits(region string) step {
	return answers(region, pass.Result{State: pass.Waiting, BalancerID: "lb-" + region, Wait: pass.Wait{Status: lbaas.PendingUpdate}})
}

func fails(region string) step {
	return answers(region, pass.Result{State: pass.Failed, Err: errors.New(region + " is down")})
}

func isReleased(region string) step {
	return answers(region, pass.Result{State: pass.Absent, Released: true, Group: pass.GroupResult{InPlace: true, Gone: true}, GroupNeeds: planner.NoGroupNeeds()})
}
