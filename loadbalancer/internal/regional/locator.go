package regional

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/regions"
)

// Locator tells which region each Node is in. All regions' Reconcilers share one.
//
// Every Service asks about every Node, so the answers that cost requests are kept for a while.
type Locator struct {
	instances *instances.Instances
	// hasSeveralRegions is false if the config has one region. A Node whose server cannot be found is then local.
	hasSeveralRegions bool
	// searches holds the answers for Nodes without a provider ID, which take a search by name.
	searches *cache.Map[lookup]
	// failures is kept for less time than the first retry of a Service takes.
	failures *cache.Map[error]
}

type lookup struct {
	location instances.Location
	err      error
}

// NewLocator returns a Locator for a config with so many regions.
func NewLocator(in *instances.Instances, regionCount int) *Locator {
	return &Locator{
		instances:         in,
		hasSeveralRegions: regionCount > 1,
		searches:          cache.New[lookup](time.Minute),
		failures:          cache.New[error](4 * time.Second),
	}
}

// MemberAddresses returns the addresses at which a Node can be a member, the best first.
func MemberAddresses(n *corev1.Node) []netip.Addr {
	return kubenode.IPs(n, corev1.NodeInternalIP, corev1.NodeExternalIP)
}

// Locate returns the Nodes, in the same order, with what can be found out about their servers.
func (l *Locator) Locate(ctx context.Context, nodes []*corev1.Node) []planner.Node {
	located := make([]planner.Node, len(nodes))
	for i, n := range nodes {
		located[i] = l.describe(n, func() lookup { return l.lookUp(ctx, n) })
	}
	return located
}

// Known returns what is known of a Node without a request. It returns nil for nil.
func (l *Locator) Known(n *corev1.Node) *planner.Node {
	if n == nil {
		return nil
	}
	return new(l.describe(n, func() lookup {
		ended, end := context.WithCancel(context.Background())
		end() // With such a context, Locate makes no request.
		location, err := l.instances.Locate(ended, n)
		return lookup{location, err}
	}))
}

func (l *Locator) describe(n *corev1.Node, lookUp func() lookup) planner.Node {
	node := planner.Node{Name: n.Name, Labels: n.Labels, Addresses: MemberAddresses(n), Uninitialized: kubenode.Uninitialized(n)}
	if node.Uninitialized && n.Spec.ProviderID == "" {
		node.Location = planner.Unknown // The framework calls again when the Node has its provider ID.
		return node
	}
	found := lookUp()
	switch {
	case found.err == nil:
		node.Location = planner.InConfiguredRegion
		node.Region = found.location.Region.Name()
		node.ServerID = found.location.ServerID
	case errors.Is(found.err, regions.ErrUnknownRegion):
		node.Location = planner.InOtherRegion
	case errors.Is(found.err, instances.ErrUnmanaged), !l.hasSeveralRegions:
		node.Location = planner.NoServer
	default:
		node.Location = planner.Unknown
	}
	if isOutage(found.err) {
		// Only the text is kept. The error names the Node's region, which need not be the balancer's.
		node.Outage = fmt.Errorf("a Node's server cannot be found for now: %s", found.err.Error())
	}
	return node
}

func isOutage(err error) bool {
	_, failedInRegion := errors.AsType[*regions.Error](err)
	return failedInRegion
}

func (l *Locator) lookUp(ctx context.Context, n *corev1.Node) lookup {
	key := n.Name + "/" + string(n.UID) + "/" + n.Spec.ProviderID
	if err, failedLately := l.failures.Peek(key); failedLately {
		return lookup{err: err}
	}
	var found lookup
	if n.Spec.ProviderID == "" {
		found = l.searchByName(ctx, key, n)
	} else {
		found.location, found.err = l.instances.Locate(ctx, n)
	}
	tookNoRequest := errors.Is(found.err, instances.ErrUnmanaged) || errors.Is(found.err, regions.ErrUnknownRegion)
	if found.err != nil && !tookNoRequest && ctx.Err() == nil {
		l.failures.Put(key, found.err)
	}
	return found
}

// searchByName keeps every answer but an outage, so also "no server has this name".
func (l *Locator) searchByName(ctx context.Context, key string, n *corev1.Node) lookup {
	found, err := l.searches.Get(ctx, key, func(ctx context.Context) (lookup, error) {
		location, err := l.instances.Locate(ctx, n)
		if isOutage(err) {
			return lookup{}, err
		}
		return lookup{location, err}, ctx.Err()
	})
	if err != nil {
		return lookup{err: err}
	}
	return found
}
