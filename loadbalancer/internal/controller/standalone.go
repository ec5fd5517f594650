package controller

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/internal/nodes"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

// standaloneMemoryLife outlasts the time in which an unanswered create may still commit.
const standaloneMemoryLife = 30 * time.Minute

// Standalone is the work for a balancer without a Service, in one region.
type Standalone struct {
	Owner, Region string
	// Service stands for the balancer, and exists only in memory. It has the placement from the last call.
	Service    *corev1.Service
	Members    []planner.Node
	IsDeletion bool
}

// DriveStandalone is a direct call that needs no Kubernetes. It returns the Service as
// it would be stored now, the last decision, and why the work is not done.
func (c *Controller) DriveStandalone(ctx context.Context, work Standalone) (*corev1.Service, rollout.Decision, error) {
	key := string(work.Service.UID) + "/" + work.Region
	unlock, err := c.directCalls.Lock(ctx, key)
	if err != nil {
		return work.Service, rollout.Decision{}, err
	}
	defer unlock()

	s := newService(work.Service)
	s.call = &call{cluster: work.Owner, isDeletion: work.IsDeletion}
	s.view.update(rollout.Goal{Service: work.Service, Cluster: ownership.StandaloneCluster(work.Owner), IsDeletion: work.IsDeletion}, nil, work.Service)
	memory, _ := c.standaloneMemories.Peek(key)
	s.memories[work.Region] = cmp.Or(memory, &regional.Memory{})
	defer c.standaloneMemories.Put(key, s.memories[work.Region])

	members := make([]nodes.Node, len(work.Members))
	for i, member := range work.Members {
		members[i] = nodes.Given(member)
	}
	all, _ := c.config()
	cfg := &rollout.Config{Regions: []string{work.Region}, ByRegion: map[string]config.LoadBalancer{work.Region: forStandalone(all.ByRegion[work.Region])}}
	evidence := rollout.Evidence{Nodes: new(nodes.Index).With(members, nil)}
	sy := &syncer{
		shared: &c.shared, mode: rollout.OneCall, store: noStore{}, fixedConfig: cfg,
		evidence: func(*corev1.Service) rollout.Evidence { return evidence },
		send:     func(*corev1.Service, event) {}, // The decision has the warnings.
	}
	last, err := sy.drive(withLogger(ctx), s)
	return s.view.svc, last, err
}

// forStandalone takes out of a region's config what is meant for Nodes and Services only.
func forStandalone(cfg config.LoadBalancer) config.LoadBalancer {
	cfg.CreateMonitor = new(true)
	cfg.DefaultTLSContainerRef = nil
	cfg.NodeSelector, cfg.MemberRegions = "", config.MembersLocal
	cfg.Publish, cfg.Drain = "", false
	cfg.DrainNodes, cfg.NeverDrainNodes = false, true
	cfg.AdoptCluster = ""
	return cfg
}

// noStore is for a Service that exists only in its view.
type noStore struct{}

func (noStore) annotate(context.Context, *corev1.Service, placement.Changes, ...string) error {
	return nil
}

func (noStore) setStatus(context.Context, *corev1.Service, *corev1.LoadBalancerStatus, []metav1.Condition) error {
	return nil
}
