// Package locator finds out which region a Node's server is in, and remembers the answers that cost requests.
package locator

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

// LookUp does not ask again while its last answer is younger than this.
const (
	answerLife = time.Minute
	outageLife = 4 * time.Second
)

// Locator is safe for concurrent use. Make one with [New].
type Locator struct {
	instances *instances.Instances
	// hasSeveralRegions is false if the config has one region. A Node whose server cannot be found is then local.
	hasSeveralRegions bool
	answers           *cache.Map[answer]
}

type answer struct {
	location   instances.Location
	err        error
	freshUntil time.Time
}

// New returns a Locator for a config with so many regions.
func New(in *instances.Instances, regionCount int) *Locator {
	return &Locator{instances: in, hasSeveralRegions: regionCount > 1, answers: cache.New[answer](time.Hour)}
}

// MemberAddresses returns the addresses at which a Node can be a member, the best first.
func MemberAddresses(n *corev1.Node) []netip.Addr {
	return kubenode.IPs(n, corev1.NodeInternalIP, corev1.NodeExternalIP)
}

// Describe returns what is known of a Node, and makes no request. If isKnown is false, LookUp can tell more.
func (l *Locator) Describe(n *corev1.Node) (_ planner.Node, isKnown bool) {
	node := planner.Node{
		Name: n.Name, Labels: n.Labels, Addresses: MemberAddresses(n), Uninitialized: kubenode.Uninitialized(n), Location: planner.Unknown,
	}
	if awaitsProviderID(n) {
		return node, true
	}
	found, isKnown := l.withoutRequest(n)
	if !isKnown {
		found, isKnown = l.answers.Peek(keyOf(n))
	}
	switch {
	case isKnown && found.err == nil:
		node.Location = planner.InConfiguredRegion
		node.Region = found.location.Region.Name()
		node.ServerID = found.location.ServerID
	case errors.Is(found.err, regions.ErrUnknownRegion):
		node.Location = planner.InOtherRegion
	case errors.Is(found.err, instances.ErrUnmanaged), !l.hasSeveralRegions:
		node.Location = planner.NoServer
	}
	if isOutage(found.err) {
		// Only the text is kept. The error names the Node's region, which need not be the balancer's.
		node.Outage = fmt.Errorf("a Node's server cannot be found for now: %s", found.err.Error())
	}
	return node, isKnown
}

// LookUp asks OpenStack for a Node's server, if that is needed. It returns false if asking again later may tell more.
func (l *Locator) LookUp(ctx context.Context, n *corev1.Node) (isFinal bool) {
	if _, isKnown := l.withoutRequest(n); isKnown || awaitsProviderID(n) {
		return true
	}
	found, _ := l.answers.Peek(keyOf(n))
	if time.Now().Before(found.freshUntil) {
		return found.isFinal()
	}
	found.location, found.err = l.instances.Locate(ctx, n)
	found.freshUntil = time.Now().Add(answerLife)
	if isOutage(found.err) {
		found.freshUntil = time.Now().Add(outageLife)
	}
	if ctx.Err() == nil {
		l.answers.Put(keyOf(n), found)
	}
	return found.isFinal()
}

func (l *Locator) withoutRequest(n *corev1.Node) (found answer, isKnown bool) {
	ended, end := context.WithCancel(context.Background())
	end() // With such a context, Locate makes no request.
	found.location, found.err = l.instances.Locate(ended, n)
	return found, found.isFinal()
}

func (a answer) isFinal() bool {
	return a.err == nil || errors.Is(a.err, instances.ErrUnmanaged) || errors.Is(a.err, regions.ErrUnknownRegion)
}

// awaitsProviderID reports whether the node controller is about to find the Node's server.
func awaitsProviderID(n *corev1.Node) bool {
	return kubenode.Uninitialized(n) && n.Spec.ProviderID == ""
}

// keyOf holds all that a lookup goes by.
func keyOf(n *corev1.Node) string {
	return fmt.Sprintln(n.Name, n.UID, n.Spec.ProviderID, n.Labels[corev1.LabelTopologyRegion], n.Status.NodeInfo.SystemUUID)
}

func isOutage(err error) bool {
	_, failedInRegion := errors.AsType[*regions.Error](err)
	return failedInRegion
}
