package health

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A site that has died is silent long before Kubernetes calls its Nodes NotReady. A region is silent if all three hold:
//
//  1. None of its Nodes has renewed its Lease for a while.
//  2. A few of its Nodes, asked only now, do not answer a probe.
//  3. A Node of another region has renewed meanwhile, and answers the same probe.
//
// The second keeps a pause of the API server or of kubelets from counting. The third does
// the same for a firewall, and for a failure of our own network.

// probesInRegion is how many of a quiet region's Nodes are asked, and maxWitnesses how many of all other regions'.
const probesInRegion, maxWitnesses = 3, 8

// Lease is what we have seen of a Node's Lease. Its time is by our own clock, since a Node's may be wrong.
type Lease struct {
	Node, Region string
	Duration     time.Duration
	// SeenAt is when we saw it change. If IsRenewed is false, that is when we first saw it at all.
	SeenAt    time.Time
	IsRenewed bool
}

// overdueAt is 12 s after the last renewal for the usual Lease of 40 s, which a kubelet renews every 10 s.
func (l Lease) overdueAt() time.Time { return l.SeenAt.Add(l.Duration * 3 / 10) }

// Suspicion is a region whose Leases are all overdue, with the names of the Nodes to probe.
type Suspicion struct {
	Region string
	// Nodes are in the region. Witnesses are in others, and have renewed of late.
	Nodes, Witnesses []string
}

// Suspect returns the regions whose Leases are all overdue, and when the next one's may be. That time is zero for never.
func Suspect(leases []Lease, now time.Time) (all []Suspicion, next time.Time) {
	// latest holds the few Leases of each region that become overdue last, the very last first.
	latest := map[string][]Lease{}
	laterFirst := func(a, b Lease) int { return cmp.Or(b.overdueAt().Compare(a.overdueAt()), cmp.Compare(a.Node, b.Node)) }
	for _, l := range leases {
		if at, _ := slices.BinarySearchFunc(latest[l.Region], l, laterFirst); at < probesInRegion {
			few := slices.Insert(latest[l.Region], at, l)
			latest[l.Region] = few[:min(len(few), probesInRegion)]
		}
	}
	// The witnesses are each region's latest, then each region's second, and so on.
	var witnessesByRank [probesInRegion][]string
	for _, region := range slices.Sorted(maps.Keys(latest)) {
		last := latest[region][0]
		if !now.Before(last.overdueAt()) {
			s := Suspicion{Region: region}
			for _, l := range latest[region] {
				s.Nodes = append(s.Nodes, l.Node)
			}
			all = append(all, s)
			continue
		}
		if next.IsZero() || last.overdueAt().Before(next) {
			next = last.overdueAt()
		}
		for rank, l := range latest[region] {
			if l.IsRenewed && now.Before(l.overdueAt()) {
				witnessesByRank[rank] = append(witnessesByRank[rank], l.Node)
			}
		}
	}
	witnesses := slices.Concat(witnessesByRank[:]...)
	for i := range all {
		all[i].Witnesses = witnesses[:min(len(witnesses), maxWitnesses)]
	}
	return all, next
}

// IsSilent judges a suspicion by the Nodes that have answered the probe. A region that was silent needs no witness to stay so.
func (s Suspicion) IsSilent(hasAnswered func(node string) bool, wasSilent bool) bool {
	return !slices.ContainsFunc(s.Nodes, hasAnswered) && (wasSilent || slices.ContainsFunc(s.Witnesses, hasAnswered))
}
