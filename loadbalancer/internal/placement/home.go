package placement

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// SearchResult is what a region answered when it was searched for the Service's balancer.
type SearchResult struct {
	// BalancerID is empty if the region has no such balancer, or if the search failed.
	BalancerID string
	Neutron    bool
	Failed     bool
}

// HasHome reports whether the home region is known.
func (p *Placement) HasHome() bool { return len(p.entries) > 0 }

// Candidate returns the entry that a region would have as the home of a Service without placed-in.
func Candidate(svc *corev1.Service, region string) Entry {
	e := readEntry(svc.Annotations, region, true)
	e.inheritStatus(svc)
	return e
}

// FindHome chooses the home region of a Service without placed-in. Such a Service
// is new, or comes from another controller, or has lost its annotations. If it
// may have a balancer already, its home is where that balancer is.
//
// results holds the searches that have ended. If they are not enough to decide,
// FindHome returns all regions whose results it needs, and must be called again.
// A failed search is not enough: the balancer may be in that region.
func (p *Placement) FindHome(svc *corev1.Service, results map[string]SearchResult) (searchIn []string) {
	likely := p.listed
	if len(likely) == 0 {
		likely = p.configured[:1]
	}
	anyFailed := false
	for _, round := range p.searchRounds(svc, likely) {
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
	p.entries = []*Entry{new(Candidate(svc, likely[0]))}
	p.addListed(svc)
	return nil
}

// searchRounds returns the regions to search. A later round is searched only if the earlier one finds nothing.
func (p *Placement) searchRounds(svc *corev1.Service, likely []string) [][]string {
	home := Candidate(svc, likely[0])
	isNew := !home.InheritsStatus && home.AnnotatedID == ""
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

// mayBeInSeveralRegions is true for a Service with several addresses. Someone has
// then removed placed-in, and the first balancer found may not be the only one.
func mayBeInSeveralRegions(svc *corev1.Service) bool { return len(svc.Status.LoadBalancer.Ingress) > 1 }

// adoptFound makes one of the regions with a balancer the home region. It prefers the one that load-balancer-id names.
func (p *Placement) adoptFound(svc *corev1.Service, found []string, results map[string]SearchResult) {
	isAnnotated := func(region string) bool {
		return strings.EqualFold(results[region].BalancerID, Candidate(svc, region).AnnotatedID)
	}
	home := Candidate(svc, found[max(0, slices.IndexFunc(found, isAnnotated))])
	home.Neutron = results[home.Region].Neutron
	p.entries = []*Entry{&home}

	for _, region := range p.configured {
		result := results[region]
		mayHaveBalancer := result.BalancerID != "" || result.Failed
		if mayBeInSeveralRegions(svc) && region != home.Region && mayHaveBalancer {
			e := p.add(region, svc)
			e.Stored = true
			e.ServedID = result.BalancerID
			e.Neutron = result.Neutron
		}
	}
	p.addListed(svc)
}
