package instances

import (
	"math"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/regions"
)

const (
	// A count of the Nodes is reused for countTTLPerNode times their number, and
	// at least for minCountTTL. So counting takes the same small share of the
	// time in a cluster of any size.
	minCountTTL     = 100 * time.Millisecond
	countTTLPerNode = time.Millisecond
)

// demand estimates how many servers each loop is about to ask each region for.
type demand struct {
	// count adds one Node to the counts.
	count func(*corev1.Node, demandCounts)
	nodes *clusterNodes

	mu      sync.Mutex
	counts  demandCounts
	expires time.Time
}

// demandCounts may hold fractions, for Nodes whose region is not known.
type demandCounts map[demandKey]float64

type demandKey struct {
	purpose purpose
	region  *regions.Region
}

// of returns the number of Nodes that a loop looks for in a region. It is zero without informers.
func (d *demand) of(why purpose, r *regions.Region) int {
	if !d.nodes.hasInformer() {
		return 0
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !time.Now().Before(d.expires) {
		nodes := d.nodes.list()
		d.counts = demandCounts{}
		for _, node := range nodes {
			d.count(node, d.counts)
		}
		d.expires = time.Now().Add(max(minCountTTL, time.Duration(len(nodes))*countTTLPerNode))
	}
	return int(math.Round(d.counts[demandKey{why, r}]))
}

// countNode adds a Node to the counts of the loops that ask about it.
func (in *Instances) countNode(node *corev1.Node, counts demandCounts) {
	ref, err := readNodeRef(in.index, node)
	if err != nil || ref.serverID == "" || in.isAnotherControllers(ref) {
		return
	}
	ready, _ := readiness(node)
	_, located := in.knownLocation(ref)
	expected := in.expectedRegions(ref)
	share := 1 / float64(len(expected))
	for _, r := range expected {
		counts[demandKey{purposeOfMetadata(node), r}] += share
		if !ready {
			counts[demandKey{checkLifecycle, r}] += share
		}
		// For Locate, a list saves a read even if the server is in another region.
		if !located && !ref.id.IsZero() {
			counts[demandKey{locate, r}]++
		}
	}
}
