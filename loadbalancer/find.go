package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/lbaasclient"
	"github.com/regionstack/regionstack/internal/rest"
	"github.com/regionstack/regionstack/regions"
)

// search is one look for a Service's balancer in one region.
type search struct {
	*site
	// joining admits a balancer that load-balancer-id names, and that the Service is not on yet.
	joining bool
	// refusal says why the balancer that load-balancer-id names is not the Service's.
	refusal string
	// remains is a balancer with the Service's name, and nothing left that shows whose it is.
	remains string
}

// find returns the Service's balancer without its children, or nil, and leaves
// s.backend at the backend that has it, or else at the one for a new balancer.
// An ID that leads nowhere is a fault in the findings.
func (s *site) find(ctx context.Context, joining bool) (*lbaas.Balancer, error) {
	if s.region == nil {
		return nil, fmt.Errorf("%s names a region that the config lacks: restore it there", keyPlacedIn)
	}
	network, err := s.region.Network(ctx)
	if err != nil {
		return nil, err
	}
	s.network.ServiceClient = network
	if !ptr.Deref(s.opts.config.Enabled, true) && s.entry.id == "" {
		return nil, nil
	}

	look := search{site: s, joining: joining}
	b, err := look.backends(ctx)
	switch e := s.entry; {
	case err != nil:
		return nil, err
	case b == nil && e.published && look.remains != "":
		s.fail("load balancer %s has the Service's name, but neither its address nor members, and may be half deleted: "+
			"set %s to that ID to use it, or delete it to get a new one", look.remains, keyID)
	case e.named == "", b != nil && strings.EqualFold(b.ID, e.named):
	case b != nil && b.ID == e.id:
		s.fail("%s is %q, but the Service has load balancer %s: restore that ID, or recreate the Service to move it", keyID, e.named, b.ID)
	case e.named != e.id || look.refusal != "":
		s.fail("%s is %q, and %s: correct the annotation, or remove it to get a new balancer",
			keyID, e.named, cmp.Or(look.refusal, "the region has no such balancer"))
	}
	return b, nil
}

// backends asks the one that placed-in records, the one that the config
// prefers and, for a Service from before our time, the other.
func (s *search) backends(ctx context.Context) (*lbaas.Balancer, error) {
	prefersNeutron, err := s.prefersNeutron(ctx, s.region)
	if err != nil {
		return nil, err
	}
	if !prefersNeutron && !ptr.Deref(s.opts.config.UseOctavia, true) && !s.entry.served() {
		s.warn(reasonIgnored, "use-octavia is false, and Neutron lacks the extension lbaasv2, so Octavia is used")
	}
	e, order := s.entry, []bool{prefersNeutron}
	if e.stored && e.neutron != prefersNeutron {
		order = []bool{e.neutron, prefersNeutron}
	} else if e.id == "" && (e.published || e.named != "") {
		order = append(order, !prefersNeutron)
	}

	var preferred *lbaasclient.Backend
	var missing error
	for _, useNeutron := range order {
		backend, err := s.backendsOf.Open(ctx, s.region, useNeutron)
		if errors.Is(err, regions.ErrNoEndpoint) {
			// A catalog can lose an entry for a while, so that is no proof that nothing is there.
			if useNeutron == prefersNeutron || useNeutron == e.neutron && e.id != "" {
				missing = fmt.Errorf("%w; if the region has no Octavia, set use-octavia or enabled to false in its [LoadBalancer] section", err)
			}
			continue
		} else if err != nil {
			return nil, err
		}
		s.backend = backend
		if useNeutron == prefersNeutron {
			preferred = backend
		}
		if b, err := s.balancers(ctx); b != nil || err != nil {
			return b, err
		}
	}
	s.backend = preferred
	return nil, missing
}

// balancers asks in the order of certainty, and stops at the first answer that fits.
func (s *search) balancers(ctx context.Context) (*lbaas.Balancer, error) {
	type query struct {
		ask func(context.Context, string) ([]*lbaas.Balancer, error)
		key string
	}
	queries := []query{{s.byID, s.entry.id}}
	if s.entry.named != s.entry.id {
		queries = append(queries, query{s.byID, s.entry.named})
	}
	if (capabilities{Backend: s.backend}).has(tags) {
		queries = append(queries, query{s.backend.Tagged, s.id.mark()})
	}
	queries = append(queries, query{s.backend.Named, s.id.name()}, query{s.backend.Named, inTreeName(s.id.uid)})
	if s.entry.published {
		// It had a balancer before our time, perhaps under another name of the cluster.
		queries = append(queries, query{s.backend.NamedLike, s.id.nameSuffix()})
	}

	for _, q := range slices.DeleteFunc(queries, func(q query) bool { return q.key == "" }) {
		candidates, err := q.ask(ctx, q.key)
		if err != nil {
			return nil, err
		}
		var fits []*lbaas.Balancer
		for _, b := range candidates {
			if ok, err := s.fits(ctx, b); err != nil {
				return nil, err
			} else if ok {
				fits = append(fits, b)
			}
		}
		// Twins that both have our mark can both be deleted.
		if len(fits) > 1 && (s.joining || !s.id.marked(fits[0])) {
			return nil, fmt.Errorf("load balancers %s and %s both fit the Service: set %s to the right one, or delete the other",
				fits[0].ID, fits[1].ID, keyID)
		}
		if len(fits) > 0 {
			return fits[0], nil
		}
	}
	return nil, nil
}

func (s *search) byID(ctx context.Context, id string) ([]*lbaas.Balancer, error) {
	if url.PathEscape(id) != id || strings.Trim(id, ".") == "" {
		return nil, nil
	}
	b, err := s.backend.Get(ctx, id)
	switch {
	case errors.Is(err, rest.ErrNotFound):
		return nil, nil
	case rest.Refused(err) && id != s.entry.id:
		s.refusal = "it cannot be read (" + err.Error() + ")"
		return nil, nil
	case err != nil:
		return nil, err
	}
	return []*lbaas.Balancer{b}, nil
}

func (s *search) fits(ctx context.Context, b *lbaas.Balancer) (ok bool, err error) {
	named := strings.EqualFold(b.ID, s.entry.named)
	verdict, refusal := s.id.judge(b, named)
	if !s.joining && s.id.outside(b) {
		return false, nil
	}
	ok = verdict == ours
	// A Service has one balancer in a region. Once that is known, a namesake that has its address or members is another's.
	known := cmp.Or(s.entry.id, s.entry.named, s.balancerID)
	if verdict == unproven && (named || known == "" || strings.EqualFold(known, b.ID)) {
		ok, err = s.proves(ctx, *b)
	}
	if !ok && named {
		s.refusal = refusal
	}
	return ok, err
}

// proves reports whether an unmarked balancer has served this very Service.
func (s *search) proves(ctx context.Context, b lbaas.Balancer) (bool, error) {
	if len(s.svc.Status.LoadBalancer.Ingress) > 0 && b.PortID != "" {
		floating, err := s.network.FloatingIPsOn(ctx, b.PortID)
		if err != nil {
			return false, err
		}
		for _, address := range addressesOf(&b, floating) {
			// Another region may have the same private address.
			if inStatus(s.svc, address) && (s.entry.published || address == s.entry.address) {
				return true, nil
			}
		}
	}
	if err := s.backend.ReadListeners(ctx, &b); err != nil {
		return false, err
	}
	listeners := s.id.listeners(&b)
	if err := s.backend.ReadPools(ctx, &b, listeners, false); err != nil {
		return false, err
	}
	if b.Name == s.id.name() && !slices.ContainsFunc(listeners, func(l *lbaas.Listener) bool { return len(live(l).pool.Members) > 0 }) {
		s.remains = b.ID
	}
	return onlyOurMembers(listeners, s.svc, s.allNodes()), nil
}

func onlyOurMembers(listeners []*lbaas.Listener, svc *corev1.Service, nodes []*corev1.Node) (ok bool) {
	ours := map[netip.Addr]bool{}
	for _, n := range nodes {
		for _, address := range ipsOf(n) {
			ours[address] = true
		}
	}
	for _, l := range listeners {
		for _, m := range live(l).pool.Members {
			ok = ours[m.Address] && slices.ContainsFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.NodePort) == m.Port })
			if !ok {
				return false
			}
		}
	}
	return ok
}
