package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/regions"
)

// mode is what a call may write.
type mode int

const (
	// ensuring may write anything.
	ensuring mode = iota
	// updating may write members and their security groups.
	updating
	// deleting writes to OpenStack, and leaves the annotations until the end.
	deleting
	// planning writes nothing.
	planning
)

// run is one call's work for one Service.
type run struct {
	*LoadBalancer
	mode    mode
	started time.Time
	svc     *corev1.Service
	id      identity
	given   []*corev1.Node
	nodes   []node
	// general is what is wrong with the Service in every region.
	general findings
	// meant holds the keys that stray annotations were most likely meant to be.
	meant map[string]bool
	sites []*site

	// saving guards place and saved while sites run.
	saving sync.Mutex
	place  *placement
	// saved is the Service's annotations as Kubernetes has them.
	saved map[string]string
	// unsaved says that the placement differed from them.
	unsaved bool
}

func (lb *LoadBalancer) newRun(m mode, cluster string, svc *corev1.Service, nodes []*corev1.Node) *run {
	r := &run{
		LoadBalancer: lb, mode: m, started: time.Now(), svc: svc, id: identify(cluster, svc), given: nodes,
		place: readPlacement(svc, lb.names), saved: maps.Clone(svc.Annotations),
	}
	r.general.add(r.place.listFault)
	r.meant = checkKeys(svc, lb.names, &r.general)
	return r
}

// site returns the site of a region, and adds it if need be. Sites must not be running.
func (r *run) site(region string) *site {
	if i := slices.IndexFunc(r.sites, func(s *site) bool { return s.entry.region == region }); i >= 0 {
		return r.sites[i]
	}
	e := r.place.entry(region)
	s := r.newSite(e, e == r.place.home())
	r.sites = append(r.sites, s)
	return s
}

func (r *run) newSite(e *entry, home bool) *site {
	s := &site{run: r, entry: e, lastAddress: e.address, findings: findings{fault: r.general.fault}}
	s.network.Locks = &r.locks
	in := scope{region: e.region, home: home, fallback: r.pool.Default().Config().LoadBalancer}
	if s.region, _ = r.pool.Region(e.region); s.region != nil {
		in.own = s.region.Config().LoadBalancer
	}
	s.opts = readOptions(r.svc, in, &s.findings)
	s.opts.doubt(r.meant, r.svc, e.region, r.names)
	return s
}

// each runs sites at once, so that a region that is down delays no other.
func each(sites []*site, work func(*site) error) {
	var running sync.WaitGroup
	for _, s := range sites {
		running.Go(func() { s.err = multierr.Append(s.err, work(s)) })
	}
	running.Wait()
}

func filter(sites []*site, keep func(*site) bool) []*site {
	return slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return !keep(s) })
}

// openSites makes a site for each region that the Service is in or asks for.
func (r *run) openSites(ctx context.Context) error {
	if len(r.place.entries) == 0 {
		if err := r.findHome(ctx); err != nil {
			return err
		}
	}
	r.place.leaveUnusedHome()
	for _, e := range slices.Clone(r.place.entries) {
		r.site(e.region)
	}
	for _, name := range r.place.listed {
		r.site(name)
	}
	return nil
}

// findHome settles a Service without placed-in where its balancer is, if it may have one already.
func (r *run) findHome(ctx context.Context) error {
	likely := r.place.listed
	if len(likely) == 0 {
		likely = r.names[:1]
	}
	r.place.settleIn(likely[0])
	published := r.place.home().published
	if len(r.names) == 1 || !published && r.place.home().named == "" {
		return nil
	}
	rounds := [][]string{likely}
	if published || len(r.place.listed) == 0 {
		rounds = append(rounds, slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return slices.Contains(likely, name) }))
	}

	// Several addresses mean that someone has removed placed-in, and one hit is not all.
	several := len(r.svc.Status.LoadBalancer.Ingress) > 1
	if several {
		rounds = [][]string{slices.Concat(rounds...)}
	}

	var failures error
	for _, round := range rounds {
		var sites []*site
		for _, name := range round {
			sites = append(sites, r.newSite(r.place.settleIn(name), true))
		}
		each(sites, func(s *site) error {
			b, err := s.find(ctx, true)
			if b != nil {
				s.balancerID = b.ID
			}
			return err
		})
		if found := filter(sites, func(s *site) bool { return s.balancerID != "" }); len(found) > 0 {
			named := filter(found, func(s *site) bool { return s.balancerID == s.entry.named })
			s := append(named, found...)[0]
			r.place.settleIn(s.entry.region).neutron = s.backend.Neutron
			for _, other := range filter(sites, func(o *site) bool { return several && o != s && (o.balancerID != "" || o.err != nil) }) {
				e := r.place.entry(other.entry.region)
				e.stored, e.id, e.neutron = true, other.balancerID, other.backend != nil && other.backend.Neutron
			}
			return nil
		}
		failures = multierr.Append(failures, r.errors(sites))
	}
	if r.place.settleIn(likely[0]); failures != nil {
		return fmt.Errorf("the Service may have a balancer already, and not every region could be searched (set %s to its region to end the search): %w", keyPlacedIn, failures)
	}
	return nil
}

// errors names the region in each, and says once what is wrong in all.
func (r *run) errors(sites []*site) (all error) {
	for _, s := range sites {
		for _, err := range multierr.Errors(s.err) {
			if _, named := errors.AsType[*regions.Error](err); !named && !errors.Is(err, errPending) {
				if errors.Is(r.general.fault, err) {
					continue
				}
				err = &regions.Error{Region: s.entry.region, Err: err}
			}
			if !errors.Is(err, errPending) || !errors.Is(all, errPending) {
				all = multierr.Append(all, err)
			}
		}
	}
	return all
}

func (r *run) allWarnings() []warning {
	all := slices.Clone(r.general.warnings)
	for _, s := range filter(r.sites, func(s *site) bool { return !s.vacant }) {
		for _, w := range s.warnings {
			if len(r.names) > 1 {
				w.message = fmt.Sprintf("region %q: %s", s.entry.region, w.message)
			}
			if !slices.Contains(all, w) {
				all = append(all, w)
			}
		}
	}
	return all
}

// locateNodes orders the Nodes by name, so that no choice depends on the order they came in.
func (r *run) locateNodes(ctx context.Context) {
	r.nodes = make([]node, len(r.given))
	for i, given := range r.given {
		n := &r.nodes[i]
		if n.Node = given; kubenode.Uninitialized(given) && given.Spec.ProviderID == "" {
			n.unresolved = true // The framework calls again when it has its ID.
			continue
		}
		var err error
		n.Location, err = r.locate(ctx, given)
		n.elsewhere = errors.Is(err, regions.ErrUnknownRegion)
		n.unresolved = err != nil && !n.elsewhere && !errors.Is(err, instances.ErrUnmanaged) && len(r.names) > 1
		if _, outage := errors.AsType[*regions.Error](err); outage {
			n.reason = fmt.Errorf("a Node is not added yet: %s", err.Error())
		}
	}
	slices.SortFunc(r.nodes, func(a, b node) int { return strings.Compare(a.Name, b.Name) })
}

// located is an answer of Locate.
type located struct {
	instances.Location
	err error
}

// locate keeps the answer for a Node without a provider ID for a while, since
// that takes a search by name, and every Service asks.
func (lb *LoadBalancer) locate(ctx context.Context, n *corev1.Node) (instances.Location, error) {
	if n.Spec.ProviderID != "" {
		return lb.instances.Locate(ctx, n)
	}
	answer, err := lb.searched.Get(ctx, n.Name+"/"+string(n.UID), func(ctx context.Context) (located, error) {
		at, err := lb.instances.Locate(ctx, n)
		if _, outage := errors.AsType[*regions.Error](err); outage {
			return located{}, err
		}
		return located{at, err}, ctx.Err()
	})
	return answer.Location, cmp.Or(err, answer.err)
}

// allNodes returns the cluster's Nodes, as far as we know them.
func (r *run) allNodes() []*corev1.Node {
	if lister := r.nodeLister.Load(); lister != nil {
		listed, _ := (*lister).List(labels.Everything()) // A lister reads memory and does not fail.
		return slices.Concat(listed, r.given)
	}
	return r.given
}
