package regional

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutronclient"
	"github.com/regionstack/regionstack/internal/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
	"github.com/regionstack/regionstack/regions"
)

// pass is a request, together with what find has found for it.
type pass struct {
	reconciler *Reconciler
	req        Request
	network    networkReader
	// backend has the balancer, or is the one for a new balancer. It is zero if the region has load balancers turned off.
	backend backend
	// balancer is nil if the Service has none in the region. Its children have not been read.
	balancer *lbaas.Balancer
	// findings holds those of the request, and what find has added.
	findings findings.Findings
}

// find looks for the Service's balancer, and starts a pass with what it finds.
func (r *Reconciler) find(ctx context.Context, req Request) (*pass, error) {
	client, err := r.region.Network(ctx)
	if err != nil {
		return nil, err
	}
	p := &pass{reconciler: r, req: req, network: neutronclient.Client{ServiceClient: client}, findings: req.Findings}
	if !ptr.Deref(req.Settings.Config.Enabled, true) && req.Entry.ServedID == "" {
		return p, nil
	}

	prefersNeutron, err := r.prefersNeutron(ctx, req.Settings.Config)
	if err != nil {
		return nil, err
	}
	fallsBackToOctavia := !prefersNeutron && !ptr.Deref(req.Settings.Config.UseOctavia, true)
	if fallsBackToOctavia && !req.Entry.HasServed() {
		p.findings.Warn(findings.SettingIgnored, "use-octavia is false, and Neutron lacks the extension lbaasv2, so Octavia is used")
	}
	f := finder{req: req, network: p.network}
	if p.balancer, p.backend, err = f.searchBackends(ctx, r, prefersNeutron); err != nil {
		return nil, err
	}
	p.findings.Add(f.checkAnnotatedID(p.balancer))
	return p, nil
}

// finder is one search for a Service's balancer.
type finder struct {
	req     Request
	network networkReader
	// whyNotAnnotated says why the balancer that load-balancer-id names is not the Service's, if it is not.
	whyNotAnnotated string
	// emptyNamesakeID is a balancer with the Service's name and no members, so that nothing shows whose it is.
	emptyNamesakeID string
}

// backendsToSearch returns the backend that placed-in records and the one that the
// config prefers: true for Neutron-LBaaS, and false for Octavia. If the Service may
// have a balancer that placed-in does not record, that can be on either.
func backendsToSearch(e placement.Entry, prefersNeutron bool) []bool {
	mayHaveUnrecordedBalancer := e.ServedID == "" && (e.InheritsStatus || e.AnnotatedID != "")
	switch {
	case e.Stored && e.Neutron != prefersNeutron:
		return []bool{e.Neutron, prefersNeutron}
	case mayHaveUnrecordedBalancer:
		return []bool{prefersNeutron, !prefersNeutron}
	}
	return []bool{prefersNeutron}
}

// searchBackends returns the balancer and its backend. If there is none, it returns the preferred backend.
func (f *finder) searchBackends(ctx context.Context, r *Reconciler, prefersNeutron bool) (*lbaas.Balancer, backend, error) {
	var preferred backend
	var missingEndpoint error
	for _, neutron := range backendsToSearch(f.req.Entry, prefersNeutron) {
		candidate, err := r.openBackend(ctx, neutron)
		if errors.Is(err, regions.ErrNoEndpoint) {
			// A catalog can lose an entry for a while. That does not prove that the balancer has gone.
			hasServedThere := f.req.Entry.ServedID != "" && neutron == f.req.Entry.Neutron
			if neutron == prefersNeutron || hasServedThere {
				missingEndpoint = fmt.Errorf("%w; if the region has no Octavia, set use-octavia or enabled to false in its [LoadBalancer] section", err)
			}
			continue
		}
		if err != nil {
			return nil, backend{}, err
		}
		if b, err := f.searchBackend(ctx, candidate); b != nil || err != nil {
			return b, candidate, err
		}
		if neutron == prefersNeutron {
			preferred = candidate
		}
	}
	return nil, preferred, missingEndpoint
}

// query is one way to list candidates.
type query struct {
	list func(ctx context.Context, key string) ([]*lbaas.Balancer, error)
	key  string
}

// queries returns the most reliable first.
func (f *finder) queries(in backend) (all []query) {
	entry := f.req.Entry
	id := f.req.Identity
	byID := func(ctx context.Context, id string) ([]*lbaas.Balancer, error) { return f.getByID(ctx, in, id) }
	if entry.ServedID != "" {
		all = append(all, query{byID, entry.ServedID})
	}
	if entry.AnnotatedID != "" && entry.AnnotatedID != entry.ServedID {
		all = append(all, query{byID, entry.AnnotatedID})
	}
	if (planner.Capabilities{API: in.api}).Has(planner.Tags) {
		all = append(all, query{in.read.Tagged, id.Mark()})
	}
	all = append(all, query{in.read.Named, id.Name()}, query{in.read.Named, id.InTreeName()})
	if entry.InheritsStatus {
		// Another controller made its balancer, perhaps when the cluster had another name.
		all = append(all, query{in.read.NamedLike, id.NameSuffix()})
	}
	return all
}

// searchBackend stops at the first query that gives a balancer of the Service.
func (f *finder) searchBackend(ctx context.Context, in backend) (*lbaas.Balancer, error) {
	for _, q := range f.queries(in) {
		candidates, err := q.list(ctx, q.key)
		if err != nil {
			return nil, err
		}
		var owned []*lbaas.Balancer
		for _, b := range candidates {
			isOwned, err := f.isOwned(ctx, in, b)
			if err != nil {
				return nil, err
			}
			if isOwned {
				owned = append(owned, b)
			}
		}
		if len(owned) == 0 {
			continue
		}
		// Twins that have the Service's mark can be deleted one after the other.
		canTakeAny := f.req.Task == Release && f.req.Identity.HasMarked(owned[0])
		if len(owned) > 1 && !canTakeAny {
			return nil, fmt.Errorf("load balancers %s and %s both fit the Service: set %s to the right one, or delete the other",
				owned[0].ID, owned[1].ID, settings.KeyID)
		}
		return owned[0], nil
	}
	return nil, nil
}

// getByID returns a list of one balancer, or of none.
func (f *finder) getByID(ctx context.Context, in backend, id string) ([]*lbaas.Balancer, error) {
	if cannotBeAnID := url.PathEscape(id) != id || strings.Trim(id, ".") == ""; cannotBeAnID {
		return nil, nil
	}
	b, err := in.read.Get(ctx, id)
	switch {
	case errors.Is(err, rest.ErrNotFound):
		return nil, nil
	case rest.Refused(err) && id != f.req.Entry.ServedID:
		f.whyNotAnnotated = "it cannot be read (" + err.Error() + ")"
		return nil, nil
	case err != nil:
		return nil, err
	}
	return []*lbaas.Balancer{b}, nil
}

func (f *finder) isOwned(ctx context.Context, in backend, b *lbaas.Balancer) (owned bool, err error) {
	// A Service that is leaving the region does not join a shared balancer there, and has nothing on it to release.
	isLeaving := f.req.Task == Release || f.req.Task == Keep
	if isLeaving && !f.req.Identity.IsAttached(b) {
		return false, nil
	}
	isAnnotated := strings.EqualFold(b.ID, f.req.Entry.AnnotatedID)
	ownership, whyNot := f.req.Identity.Ownership(b, isAnnotated)
	owned = ownership == planner.Owned

	// A Service has one balancer in a region. Once we know which, a namesake is
	// someone else's, even if it has the Service's address or members.
	knownID := cmp.Or(f.req.Entry.ServedID, f.req.Entry.AnnotatedID, f.req.LastSeenID)
	mayBeTheOne := isAnnotated || knownID == "" || strings.EqualFold(knownID, b.ID)
	if ownership == planner.Unproven && mayBeTheOne {
		owned, err = f.hasServedThisService(ctx, in, *b)
	}
	if !owned && isAnnotated {
		f.whyNotAnnotated = whyNot
	}
	return owned, err
}

// hasServedThisService looks for proof in an unmarked balancer's addresses, and then in its members.
func (f *finder) hasServedThisService(ctx context.Context, in backend, b lbaas.Balancer) (bool, error) {
	svc := f.req.Service
	if len(svc.Status.LoadBalancer.Ingress) > 0 && b.PortID != "" {
		floating, err := f.network.FloatingIPsOn(ctx, b.PortID)
		if err != nil {
			return false, err
		}
		for _, address := range planner.AddressesOf(&b, floating) {
			// The status alone is not enough, since another region may have the same private address.
			isOfThisRegion := f.req.Entry.InheritsStatus || address == f.req.Entry.Address
			if isOfThisRegion && placement.InStatus(svc, address) {
				return true, nil
			}
		}
	}
	if err := in.read.ReadListeners(ctx, &b); err != nil {
		return false, err
	}
	listeners := f.req.Identity.Listeners(&b)
	if err := in.read.ReadPools(ctx, &b, listeners, false); err != nil {
		return false, err
	}
	if b.Name == f.req.Identity.Name() && !planner.HaveMembers(listeners) {
		f.emptyNamesakeID = b.ID
	}
	return planner.OnlyOurMembers(listeners, svc, f.req.ClusterAddresses()), nil
}

// checkAnnotatedID returns an error if load-balancer-id does not agree with what
// was found, or if it is needed to decide. The error keeps a balancer from being made.
func (f *finder) checkAnnotatedID(found *lbaas.Balancer) error {
	e := f.req.Entry
	switch {
	case found == nil && e.InheritsStatus && f.emptyNamesakeID != "":
		return fmt.Errorf("load balancer %s has the Service's name, but neither its address nor members, and may be half deleted: "+
			"set %s to that ID to use it, or delete it to get a new one", f.emptyNamesakeID, settings.KeyID)
	case e.AnnotatedID == "", found != nil && strings.EqualFold(found.ID, e.AnnotatedID):
		return nil
	case found != nil && found.ID == e.ServedID:
		return fmt.Errorf("%s is %q, but the Service has load balancer %s: restore that ID, or recreate the Service to move it",
			settings.KeyID, e.AnnotatedID, found.ID)
	case e.AnnotatedID == e.ServedID && f.whyNotAnnotated == "":
		return nil // We wrote the ID, and that balancer was deleted by hand. A new one takes its place.
	}
	return fmt.Errorf("%s is %q, and %s: correct the annotation, or remove it to get a new balancer",
		settings.KeyID, e.AnnotatedID, cmp.Or(f.whyNotAnnotated, "the region has no such balancer"))
}
