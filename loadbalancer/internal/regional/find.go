package regional

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutronclient"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
	"github.com/regionstack/regionstack/regions"
)

// planning is the part of a pass that only reads. It holds the request, and what find has found for it.
type planning struct {
	reconciler *Reconciler
	// req has the identity that the Service has on its balancer.
	req     Request
	network networkReader
	// backend has the balancer, or is the one for a new balancer. It is zero if the region has load balancers turned off.
	backend backend
	// balancer is nil if the Service has none in the region. Its children have not been read.
	balancer *lbaas.Balancer
	// twins are the other balancers that have the Service's mark.
	twins []*lbaas.Balancer
	// findings holds those of the request, and what find has added.
	findings findings.Findings
	// whyGroupsAreHidden is not nil if Neutron has no security groups, or the login may not read them.
	whyGroupsAreHidden error
	// addressIsGone is pass.Result.AddressIsGone.
	addressIsGone bool
}

// find looks for the Service's balancer, and starts the planning with what it finds.
func (r *Reconciler) find(ctx context.Context, req Request) (*planning, error) {
	client, err := r.region.Network(ctx)
	if err != nil {
		return nil, err
	}
	p := &planning{reconciler: r, req: req, network: neutronclient.Client{ServiceClient: client}, findings: req.Findings}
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
	f := finder{req: req, network: p.network, identities: map[string]ownership.Identity{}}
	if p.balancer, p.backend, err = f.searchBackends(ctx, r, prefersNeutron); err != nil {
		return nil, err
	}
	if req.Task != pass.Search {
		req.Memory.notePass(req.Entry, p.balancer != nil)
	}
	p.findings.Add(f.checkAnnotatedID(p.balancer))
	if p.balancer != nil {
		p.req.Identity = f.identities[p.balancer.ID].Among(p.balancer, req.IsInCluster)
		p.twins = slices.DeleteFunc(f.marked, func(b *lbaas.Balancer) bool { return b.ID == p.balancer.ID })
	}
	return p, nil
}

// finder is one search for a Service's balancer.
type finder struct {
	req     Request
	network networkReader
	// marked holds the balancers with the Service's mark, on the last backend that was searched.
	marked []*lbaas.Balancer
	// identities holds, by its ID, the identity that the Service has on each balancer that is its own.
	identities map[string]ownership.Identity
	// copiedFrom is the balancer that load-balancer-id names, if that annotation was copied from another Service.
	copiedFrom *lbaas.Balancer
	// unadopted is a balancer that adopt-cluster may mean, but where the namesake may be another cluster's.
	unadopted *lbaas.Balancer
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
			if (neutron == prefersNeutron || hasServedThere) && !f.leavesUntouchedRegion() {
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

func (f *finder) isLeaving() bool { return f.req.Task == pass.Release || f.req.Task == pass.Keep }

// leavesUntouchedRegion reports whether the Service is to have no balancer here, and nothing shows that it ever had one.
func (f *finder) leavesUntouchedRegion() bool {
	e := f.req.Entry
	return f.isLeaving() && !e.Stored && !e.HasServed() && e.AnnotatedID == ""
}

// query is one way to list candidates.
type query func(ctx context.Context) ([]*lbaas.Balancer, error)

// queries returns the most reliable first. listed is the result of the first request, which it need not repeat.
func (f *finder) queries(in backend, listed []*lbaas.Balancer) (all []query) {
	entry := f.req.Entry
	id := f.req.Identity
	given := func(balancers []*lbaas.Balancer) query {
		return func(context.Context) ([]*lbaas.Balancer, error) { return balancers, nil }
	}
	named := func(name string) query {
		return func(ctx context.Context) ([]*lbaas.Balancer, error) { return in.read.Named(ctx, name) }
	}
	for _, recorded := range slices.Compact([]string{entry.ServedID, entry.AnnotatedID}) {
		if i := slices.IndexFunc(listed, func(b *lbaas.Balancer) bool { return strings.EqualFold(b.ID, recorded) }); i >= 0 {
			all = append(all, given(listed[i:i+1]))
		} else if recorded != "" {
			all = append(all, func(ctx context.Context) ([]*lbaas.Balancer, error) { return f.getByID(ctx, in, recorded) })
		}
	}
	all = append(all, given(f.marked))
	if in.hasTags() {
		all = append(all, named(id.Name()))
	} else {
		all = append(all, given(listed))
	}
	if in.hasTags() && id.BalancerName() != id.Name() {
		all = append(all, named(id.BalancerName()))
	}
	all = append(all, named(id.InTreeName()))
	if entry.InheritsStatus || (id.Adopts() && !entry.HasServed()) {
		// The balancer was made by another controller or for another cluster, and can have any name.
		all = append(all, func(ctx context.Context) ([]*lbaas.Balancer, error) {
			balancers, err := in.read.All(ctx)
			return slices.DeleteFunc(balancers, func(b *lbaas.Balancer) bool { return !id.MayHaveServed(b) }), err
		})
	}
	return all
}

// listLikely is the first request. It finds the Service's balancer as a read by ID would, and shows its twins too.
func (f *finder) listLikely(ctx context.Context, in backend) ([]*lbaas.Balancer, error) {
	id := f.req.Identity
	switch {
	case in.hasTags():
		return in.read.Tagged(ctx, id.Mark())
	case f.req.MayHaveCustomName: // The name may have changed, and no filter finds the mark.
		balancers, err := in.read.All(ctx)
		return slices.DeleteFunc(balancers, func(b *lbaas.Balancer) bool { return !id.MayHaveServed(b) }), err
	}
	return in.read.Named(ctx, id.Name())
}

// searchBackend stops at the first query that gives a balancer of the Service.
func (f *finder) searchBackend(ctx context.Context, in backend) (*lbaas.Balancer, error) {
	listed, err := f.listLikely(ctx, in)
	if err != nil {
		return nil, err
	}
	isUnmarked := func(b *lbaas.Balancer) bool { return !f.req.Identity.HasMarked(b) }
	f.marked = slices.DeleteFunc(slices.Clone(listed), isUnmarked)

	for _, list := range f.queries(in, listed) {
		candidates, err := list(ctx)
		if err != nil {
			return nil, err
		}
		owned, err := f.ownedAmong(ctx, in, candidates)
		switch {
		case err != nil:
			return nil, err
		case len(owned) == 0:
			continue
		case len(owned) == 1:
			return owned[0], nil
		case slices.ContainsFunc(owned, isUnmarked):
			return nil, fmt.Errorf("load balancers %s and %s both fit the Service: set %s to the right one, or delete the other",
				owned[0].ID, owned[1].ID, settings.KeyID)
		}
		twins, err := readTwins(ctx, f.network, f.req, owned)
		if err != nil {
			return nil, err
		}
		return ownership.BestTwin(twins), nil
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

// checkAnnotatedID returns an error if load-balancer-id does not agree with what
// was found, or if it is needed to decide. The error keeps a balancer from being made.
func (f *finder) checkAnnotatedID(found *lbaas.Balancer) error {
	e := f.req.Entry
	switch {
	case found == nil && f.unadopted != nil:
		return fmt.Errorf("load balancer %s is shared with another cluster, so it is not known whether its Service of this name was in the one that adopt-cluster names: "+
			"if it was, set %s to %s; if not, remove adopt-cluster once the other Services have their addresses",
			f.unadopted.ID, settings.KeyAdopt, f.req.Identity.AdoptableUID(f.unadopted))
	case found == nil && f.copiedFrom != nil:
		return copiedAnnotationsError(f.copiedFrom, f.req.Identity)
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

func copiedAnnotationsError(b *lbaas.Balancer, id ownership.Identity) error {
	err := fmt.Errorf("load balancer %s is another Service's, and the annotations that name it were copied from that Service: "+
		"remove %s, %s and %s, with any suffix; to share that balancer, keep only the last",
		b.ID, settings.KeyPlacedIn, settings.KeyAddress, settings.KeyID)
	if id.NamesakeHasMarked(b) {
		return fmt.Errorf("%w; if this cluster was restored from a backup, set adopt-cluster in the config instead", err)
	}
	return err
}
