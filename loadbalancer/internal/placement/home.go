package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// SearchResult is what a region answered when it was searched for the Service's balancer.
type SearchResult struct {
	// BalancerID is empty if the region has no such balancer, or if the search failed.
	BalancerID string
	Neutron    bool
	Failed     bool
	// HasGroup is true if the region has a security group of the Service. That is looked for only after a wipe.
	HasGroup bool
}

// HasHome reports whether the home region is known.
func (p *Placement) HasHome() bool { return len(p.entries) > 0 }

// SearchEntry returns the entry with which a region is searched.
func (p *Placement) SearchEntry(svc *corev1.Service, region string) Entry {
	if p.WasWiped() {
		return Entry{Region: region}
	}
	return candidate(svc, region)
}

// candidate returns the entry that a region would have as the home of a Service without placed-in.
func candidate(svc *corev1.Service, region string) Entry {
	e := readEntry(svc, region, true)
	e.inheritStatus(svc)
	return e
}

// FindHome chooses the home region of a Service without placed-in. Such a Service
// is new, or comes from another controller, or has lost its annotations. If it
// may have a balancer already, its home is where that balancer is.
//
// results holds the searches that have ended. If they are not enough to decide,
// FindHome returns all regions whose results it needs. A failed search is not enough:
// the balancer may be in that region. A Service that was wiped has its home at once,
// from its conditions, and its other regions are searched all the same.
//
// adopts says that the Service may take over the balancer of an earlier one.
func (p *Placement) FindHome(svc *corev1.Service, adopts bool, results map[string]SearchResult) (searchIn []string) {
	if p.WasWiped() {
		p.restore(svc, results)
		searchIn = p.unrecalledRegions()
		if slices.ContainsFunc(searchIn, func(region string) bool { _, ended := results[region]; return !ended }) {
			return searchIn
		}
		return nil
	}
	likely := p.listed
	if len(likely) == 0 {
		likely = p.configured[:1]
	}
	anyFailed := false
	for _, round := range p.searchRounds(svc, likely, adopts) {
		searchIn = append(searchIn, round...)
		var found []string
		for _, region := range round {
			result, ended := results[region]
			if !ended {
				return searchIn
			}
			if result.BalancerID != "" {
				found = append(found, region)
			}
			anyFailed = anyFailed || result.Failed
		}
		if len(found) > 0 {
			p.adoptFound(svc, found, results)
			return nil
		}
	}
	if anyFailed {
		return searchIn
	}
	home := candidate(svc, likely[0])
	if len(p.configured) == 1 {
		home.Stored, home.Neutron = recallOnlyRegion(svc)
	}
	p.entries = []*Entry{&home}
	p.addListed(svc)
	return nil
}

// searchRounds returns the regions to search. A later round is searched only if the earlier one finds nothing.
func (p *Placement) searchRounds(svc *corev1.Service, likely []string, adopts bool) [][]string {
	home := candidate(svc, likely[0])
	mayAdoptAnywhere := adopts && !p.ListsRegions()
	isNew := !home.InheritsStatus && home.AnnotatedID == "" && !mayAdoptAnywhere
	others := slices.DeleteFunc(slices.Clone(p.configured), func(name string) bool { return slices.Contains(likely, name) })
	switch {
	case isNew, len(p.configured) == 1:
		return nil
	case mayBeInSeveralRegions(svc):
		return [][]string{slices.Concat(likely, others)}
	case home.InheritsStatus, !p.ListsRegions():
		return [][]string{likely, others}
	}
	return [][]string{likely} // A new Service that asks to share a balancer in the regions that it lists.
}

// mayBeInSeveralRegions is true for a Service that may have been wiped, and has no conditions
// that say where it was. The first balancer found may then not be the only one.
func mayBeInSeveralRegions(svc *corev1.Service) bool {
	// One name can stand for the addresses of all regions.
	hasHostname := slices.ContainsFunc(svc.Status.LoadBalancer.Ingress, func(i corev1.LoadBalancerIngress) bool { return i.Hostname != "" })
	return hasSeveralAddresses(svc) || (hasHostname && svc.Annotations[settings.KeyID] == "")
}

func hasSeveralAddresses(svc *corev1.Service) bool { return len(svc.Status.LoadBalancer.Ingress) > 1 }

// adoptFound makes one of the regions with a balancer the home region. It prefers the one that load-balancer-id names.
func (p *Placement) adoptFound(svc *corev1.Service, found []string, results map[string]SearchResult) {
	isAnnotated := func(region string) bool {
		return strings.EqualFold(results[region].BalancerID, candidate(svc, region).AnnotatedID)
	}
	home := candidate(svc, found[max(0, slices.IndexFunc(found, isAnnotated))])
	home.Neutron = results[home.Region].Neutron
	p.entries = []*Entry{&home}

	for _, region := range p.configured {
		result := results[region]
		mayHaveBalancer := result.BalancerID != "" || (result.Failed && hasSeveralAddresses(svc))
		if mayBeInSeveralRegions(svc) && region != home.Region && mayHaveBalancer {
			e := p.add(region, svc)
			e.Stored = true
			e.ServedID = result.BalancerID
			e.Neutron = result.Neutron
		}
	}
	p.addListed(svc)
}
